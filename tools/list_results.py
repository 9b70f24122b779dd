"""The list tables of docs/results.md, and the random samples whose labels give their precision.

Each run's samples go to `samples-RUN.csv`. Fill in `right` with y or n, and run again.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd

from dsie_torch import expand
from dsie_torch.io.decoding import open_text
from dsie_torch.io.tables import read_table, write_table
from dsie_torch.text.naming import PLAIN

RUNS = {
    "default": {},
    "sized": {"size": 30_000},
    "paper": {"ranking": "paper"},
    "paper-3": {"ranking": "paper", "eta_pattern": 3},
}
SIZES = {"LOC": 3_000, "ORG": 15_000, "PER": 30_000}  # of the sized run's lists
SAMPLE, BEST, NARROW = 100, 1_000, 30


def new_names(result, label):
    rows = result.entities
    return rows[(rows["class"] == label) & ~rows["is_seed"]]


def gazetteer(path):
    with open_text(path) as stream:
        return PLAIN.of_names([line.strip() for line in stream if line.strip()])


def broad_lists(run, options):
    """For each class: its sample, and its cells of the table."""
    docs, seeds = (options.data / "news" / name for name in ("*.txt.zst", "seeds.csv"))
    result = expand(docs, seeds, held_out=0.25 * (run == "default"), **RUNS[run])
    if run == "default":
        result.save(options.out, overwrite=True)
    for label, counts in result.metrics["classes"].items():
        new = new_names(result, label)[: SIZES[label] if run == "sized" else None]
        known = gazetteer(options.data / f"gazetteers/{label}.txt.zst")
        match = np.isin(PLAIN.of_names(new["entity"][:BEST].tolist()), known).sum()
        cells = f"{counts['patterns']:,} | {len(new):,} | {match / min(BEST, len(new) or 1):.2f}"
        yield label, new.sample(min(SAMPLE, len(new)), random_state=options.sample_seed), cells


def narrow_lists(_, options):
    for label, seeds in pd.read_csv(Path(__file__).with_name("narrow_seeds.csv")).groupby("class"):
        result = expand(options.data / "news/*.txt.zst", seeds, held_out=0)
        new = new_names(result, label)
        yield label, new[:NARROW], f"{len(result.patterns):,} | {len(new):,} |"


def labelled(samples, sheet):
    """`samples` with the labels that `sheet` already holds, which is then brought up to date."""
    keys, labels = ["class", "entity"], {}
    if sheet.exists():
        labels = read_table(sheet, [*keys, "right"]).frame.set_index(keys)["right"].to_dict()
    marks = [labels.get(key, "") for key in samples[keys].itertuples(index=False)]
    samples = samples[[*keys, "sentence"]].assign(right=marks)
    write_table(samples, sheet)
    return samples


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("DSIE_DATA"))
    parser.add_argument("--out", type=Path, default=Path("runs/lists"))
    parser.add_argument("--runs", nargs="+", choices=[*RUNS, "narrow"], default=[*RUNS, "narrow"])
    parser.add_argument("--sample-seed", type=int, default=2006)
    options = parser.parse_args()
    if options.data is None:
        parser.error("give --data, or set DSIE_DATA")
    print("| Run | Class | Patterns | New names | Gazetteer match | Right |")
    print("|---|---|---|---|---|---|")
    for run in options.runs:
        rows = list((narrow_lists if run == "narrow" else broad_lists)(run, options))
        samples = pd.concat([sample for _, sample, _ in rows])
        samples = labelled(samples, options.out / f"samples-{run}.csv")
        for label, _, cells in rows:
            marks = samples.loc[samples["class"] == label, "right"].str.lower().tolist()
            right = f"{marks.count('y')}/{len(marks)}" if all(marks) else "unlabelled"
            print(f"| {run} | {label} | {cells} | {right} |", flush=True)


if __name__ == "__main__":
    main()
