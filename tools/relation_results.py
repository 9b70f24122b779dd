"""The table and the plot of docs/results.md: each model on the NYT and GIDS data, over 3 seeds."""

import argparse
import csv
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from dsie_torch import DNMAR, DNMAR_STAR, MULTIR, DataSettings, prepare, train
from dsie_torch.evaluation.curves import precision_recall
from dsie_torch.evaluation.plots import plot_curves

RECIPES = {"MultiR": MULTIR, "DNMAR": DNMAR, "DNMAR*": DNMAR_STAR}
PAPER_FILES = {"MultiR": "multir", "DNMAR": "dnmar", "DNMAR*": "dnmar_star"}
SEEDS = range(3)


def paper_curve(path):
    with path.open() as stream:
        truth = np.array(
            [row["correct"] == "true" for row in csv.DictReader(stream, delimiter="\t")]
        )
    return precision_recall(-np.arange(len(truth)), truth)


def runs(data, recipe, batch_size=1024):
    trainer = replace(recipe.trainer, batch_size=batch_size)
    return [train(data[seed], replace(recipe, seed=seed, trainer=trainer)) for seed in SEEDS]


def cell(finished, split):
    scores = [run.metrics[split]["ap"] for run in finished]
    collapsed = sum(run.metrics["status"] != "ok" for run in finished)
    return f"{np.mean(scores):.3f} ± {np.std(scores):.3f}" + f" ({collapsed} collapsed)" * bool(
        collapsed
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("DSIE_DATA"))
    parser.add_argument("--out", type=Path, default=Path("runs/results"))
    options = parser.parse_args()
    if options.data is None:
        parser.error("give --data, or set DSIE_DATA")
    root = options.data
    settings = DataSettings(
        root / "nyt/train.jsonl", root / "nyt/dev.jsonl", root / "nyt/sentential.txt"
    )
    nyt = [prepare(settings)] * len(SEEDS)
    hidden = [prepare(replace(settings, hide_facts=0.5), seed) for seed in SEEDS]
    gids = [prepare(DataSettings(root / "gids/train.tsv", test=root / "gids/test.tsv"))] * len(
        SEEDS
    )
    lines = [
        "| Model | Paper | Sentential | Half the facts hidden | 16 bags a batch | Manual (tuning set) "
        "| GIDS, held-out |",
        "|---|---|---|---|---|---|---|",
    ]
    curves = {}
    for name, recipe in RECIPES.items():
        usual = runs(nyt, recipe)
        paper = paper_curve(root / "paper-curves" / f"{PAPER_FILES[name]}.tsv")
        curves |= {name: usual[0].results["test"].overall, f"{name}, paper": paper}
        tests = (usual, runs(hidden, recipe), runs(nyt, recipe, batch_size=16))
        cells = [
            *(cell(done, "test") for done in tests),
            cell(usual, "dev"),
            cell(runs(gids, recipe), "test"),
        ]
        lines.append(f"| {name} | {paper.average_precision:.3f} | {' | '.join(cells)} |")
    plot_curves(options.out / "sentential.png", "NYT, sentential protocol (seed 0)", curves)
    (options.out / "results.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
    print("\n".join(lines))


if __name__ == "__main__":
    main()
