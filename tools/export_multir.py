"""Write a training file's bags, with our features, as MultiR protobuf."""

import argparse
import gzip
from pathlib import Path

import numpy as np
from google.protobuf import proto

from dsie_torch import DataSettings, prepare
from dsie_torch.io.formats.multir import bag_message


def export(data, path):
    ids, rows, bags = data.bags.features.ids, data.bags.features.offsets, data.bags.offsets
    names = np.array([f"{feature:x}" for feature in range(len(data.keys))], object)
    labels = np.array(data.labels)
    with gzip.open(path, "wb", compresslevel=1) as stream:
        for bag, facts in enumerate(data.bags.facts):
            relations = ",".join(labels[facts]) or "NA"
            message = bag_message()(sourceGuid=f"h{bag}", destGuid=f"t{bag}", relType=relations)
            for row in range(bags[bag], bags[bag + 1]):
                features = names[ids[rows[row] : rows[row + 1]]].tolist()
                message.mention.add(
                    filename="", sourceId=0, destId=0, feature=features, sentence=""
                )
            proto.serialize_length_prefixed(message, stream)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("output", type=Path, help="such as train.pb.gz")
    options = parser.parse_args()
    export(prepare(DataSettings(options.train)), options.output)
