"""A table of docs/results.md: `dsie extract` on a labelled task's text, and on ten times as much.

Each further copy permutes the rarer letters, so that words, names and facts grow with it.
"""

import argparse
import json
import os
import random
import tempfile
from collections import Counter
from pathlib import Path

from timing import dsie

from dsie_torch.io.decoding import open_text

COPIES = 1, 10


def write_copies(file, texts, copies):
    uses = Counter(letter for text in texts for letter in text if letter.isalpha())
    small = [letter for letter, _ in uses.most_common() if not letter.isupper()]
    rare = small[len(small) // 2 :]
    with file.open("w") as stream:
        for copy in range(copies):
            others = random.Random(copy).sample(rare, len(rare)) if copy else rare
            cipher = str.maketrans("".join(rare), "".join(others))
            stream.writelines(json.dumps({"text": text.translate(cipher)}) + "\n" for text in texts)


def measure(task, folder, keys):
    """The model that is applied is always the smaller text's."""
    with open_text(task / "docs.jsonl.zst") as stream:
        texts = [json.loads(line)["text"] for line in stream]
    for copies in COPIES:
        write_copies(docs := folder / f"{copies}.jsonl", texts, copies)
        jobs = {
            "train and extract": (f"facts={task}/facts.csv", f"out={folder}/{copies}"),
            "apply": (f"model_dir={folder}/{COPIES[0]}/model", f"out={folder}/applied"),
        }
        for name, job in jobs.items():
            seconds, gigabytes, _ = dsie("extract", f"docs={docs}", *job, *keys)
            sizes = json.loads((folder / f"{copies}/metrics.json").read_bytes())["corpus"]
            cells = task.name, f"{sizes['tokens']:,}", name, f"{seconds:.0f} s, {gigabytes:.1f} GB"
            print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("DSIE_DATA"))
    parser.add_argument("--tasks", default="russian,chinese")
    parser.add_argument("keys", nargs="*", help="further keys, such as workers=1")
    options = parser.parse_args()
    if options.data is None:
        parser.error("give --data, or set DSIE_DATA")
    for task in options.tasks.split(","):
        with tempfile.TemporaryDirectory() as folder:
            measure(options.data / "gold" / task, Path(folder), options.keys)


if __name__ == "__main__":
    main()
