"""The list tables of docs/lists.md, and the random samples whose labels give their precision.

Samples go to `samples.csv`. Fill in its `right` column with y or n, and run again with `--labels`.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd

from dsie_torch import expand
from dsie_torch.cpi.seeds import name_keys
from dsie_torch.io.decoding import open_text
from dsie_torch.io.tables import read_table, write_table

RANKINGS = {
    "default": {},
    "paper, η = 10": {"ranking": "paper"},
    "paper, η = 3": {"ranking": "paper", "eta_pattern": 3},
}
SAMPLE, BEST, NARROW = 100, 1_000, 30


def new_names(result, label):
    rows = result.entities
    return rows[(rows["class"] == label) & ~rows["is_seed"]]


def gazetteer(path):
    with open_text(path) as stream:
        return name_keys([line.strip() for line in stream if line.strip()])


def precision(sample, labels):
    """The share of `sample` labelled right, once all of it is labelled."""
    marks = [labels.get(key) for key in zip(sample["class"], sample["entity"], strict=True)]
    return f"{marks.count('y')}/{len(marks)}" if all(marks) else "unlabelled"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("DSIE_DATA"))
    parser.add_argument("--out", type=Path, default=Path("runs/lists"))
    parser.add_argument("--labels", type=Path, help="a samples.csv with `right` filled in")
    parser.add_argument("--sample-seed", type=int, default=2006)
    options = parser.parse_args()
    if options.data is None:
        parser.error("give --data, or set DSIE_DATA")
    root, labels = options.data, {}
    if options.labels:
        judged = read_table(options.labels, ["class", "entity", "right"]).frame
        labels = judged.set_index(["class", "entity"])["right"].str.lower().to_dict()
    docs, samples = str(root / "news/*.txt.zst"), []
    known = {kind: gazetteer(root / f"gazetteers/{kind}.txt.zst") for kind in ("LOC", "ORG", "PER")}

    print("| Ranking | Class | Patterns | New names | Precision | Gazetteer match | Hidden seeds |")
    print("|---|---|---|---|---|---|---|")
    for name, settings in RANKINGS.items():
        result = expand(docs, root / "news/seeds.csv", **settings)
        if not settings:
            result.save(options.out, overwrite=True)
        for label, counts in result.metrics["classes"].items():
            new = new_names(result, label)
            sample = new.sample(min(SAMPLE, len(new)), random_state=options.sample_seed)
            samples.append(sample.assign(run=name))
            match = np.isin(name_keys(new["entity"][:BEST].tolist()), known[label]).sum()
            print(
                f"| {name} | {label} | {counts['patterns']:,} | {len(new):,} "
                f"| {precision(sample, labels)} | {match / min(BEST, len(new) or 1):.2f} "
                f"| {counts['recall']:.2f} |"
            )

    print(f"\n| Class | New names | Right of the best {NARROW} |\n|---|---|---|")
    for label, seeds in pd.read_csv(Path(__file__).with_name("narrow_seeds.csv")).groupby("class"):
        new = new_names(expand(docs, seeds), label)
        samples.append(new[:NARROW].assign(run="narrow"))
        print(f"| {label} | {len(new):,} | {precision(samples[-1], labels)} |")
    if not options.labels:
        sheet = pd.concat(samples)[["run", "class", "entity", "sentence"]].assign(right="")
        write_table(sheet, options.out / "samples.csv")


if __name__ == "__main__":
    main()
