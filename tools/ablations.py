"""What each part of `extract` earns: F1 on labelled tasks with that part taken out."""

import argparse
import os
import tempfile
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import torch

from dsie_torch import DNMAR_AUTO, extract, nn, score
from dsie_torch.facts import pooling, scores, votes
from dsie_torch.reading import Linker, crops, known_names, network, roles, study, tokens
from dsie_torch.reading.capitals import CapitalsFinder
from dsie_torch.settings import NetworkSettings


def at_its_word(self, bags, chosen):
    return nn.HardConstraints()(torch.from_numpy(bags.facts[chosen]))


def unrevised(self, hidden, odds, layout):
    return odds.new_zeros(layout.bag.max() + 1, odds.shape[1])


def uncorroborated(model, rows, table, labels):
    return rows["score"]


ONE_NETWORK = replace(DNMAR_AUTO, scorer=NetworkSettings(networks=1))
# Each gives a patch and further arguments of `extract`.
PARTS = {
    "nothing": lambda: (nullcontext(), {}),
    "missing-data": lambda: (patch.object(known_names.KnownNames, "bonus", at_its_word), {}),
    "finder": lambda: (nullcontext(), {"finder": CapitalsFinder()}),
    "other-pairs": lambda: (patch.object(network.PairNetwork, "_revised", unrevised), {}),
    "slow-embeddings": lambda: (patch.object(tokens, "_EMBEDDING_SCALE", 1), {}),
    "second-network": lambda: (nullcontext(), {"recipe": ONE_NETWORK}),
    "roles": lambda: (patch.object(roles, "_WEIGHT", 0), {}),
    "corroboration": lambda: (patch.object(pooling, "corroborated", uncorroborated), {}),
    "shared-phrases": lambda: (patch.object(scores, "_SHARED", 0), {}),
    "crops": lambda: (patch.object(crops, "_CLOSE", -1), {}),
    "first-sentence": lambda: (patch.object(votes, "_LEAD", 0), {}),
    "distance": lambda: (patch.object(network, "_DISTANCE", 0), {}),
    "short-forms": lambda: (nullcontext(), {"linker": Linker()}),
    "stems": lambda: (patch.object(study, "has_stemmer", lambda _: False), {}),
    "nesting": lambda: (patch.object(study, "_NESTED", 1), {}),
    # The thorough reading of a small text: every shortcut for a large one is forced on.
    "thoroughness": lambda: (patch.object(study, "_LARGE", 0), {"recipe": ONE_NETWORK}),
    "network": lambda: (nullcontext(), {"recipe": replace(DNMAR_AUTO, scorer="sparse")}),
}


def measured(task, part):
    (patched, more), aliases = PARTS[part](), task / "aliases.csv"
    inputs = task / "docs.jsonl.zst", task / "facts.csv", aliases if aliases.exists() else None
    with patched, tempfile.TemporaryDirectory() as out:
        extractor = extract(*inputs, workers=1, **more).extractor
        extractor.extract(task / "labelled.jsonl", workers=1).save(out)
        figures = score(out, task / "labelled.jsonl")
    return f"{figures['f1']:.2f} ({figures['best']['f1']:.2f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("DSIE_DATA"))
    parser.add_argument("--tasks", default="newswire,russian")
    parser.add_argument("--parts", default=",".join(PARTS))
    options = parser.parse_args()
    if options.data is None:
        parser.error("give --data, or set DSIE_DATA")
    for part in options.parts.split(","):
        cells = [measured(options.data / "gold" / task, part) for task in options.tasks.split(",")]
        print("|", " | ".join([part, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
