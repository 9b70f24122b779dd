"""The figures of docs/review.md: what verdicts, drawn from labels, do for the facts not judged."""

import argparse
import os
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from dsie_torch import Extractor, extract
from dsie_torch.facts.clues import lessons
from dsie_torch.pipelines.score import _figures, _numbered, _of_rows, _read_labelled

READING = {"min_score": 0.03, "workers": 1}


def trained(task, verdicts=None):
    aliases = task / "aliases.csv" if (task / "aliases.csv").exists() else None
    inputs = task / "docs.jsonl.zst", task / "facts.csv", aliases
    return extract(*inputs, verdicts=verdicts, workers=1).extractor


def new_rows(result, numbers):
    """With `gold`, the labelled fact that each is, or -1."""
    rows = result.evidence.query("not in_kb")
    return rows.assign(gold=[numbers.get(one, -1) for one in _of_rows(rows)])


def unjudged_ap(rows, judged, settled, numbers):
    """Over the labelled facts that neither the table nor a verdict has `settled`."""
    spelt = set(_of_rows(judged))
    rows = rows[
        ~rows["gold"].isin(settled) & np.array([one not in spelt for one in _of_rows(rows)])
    ]
    rows = rows.assign(right=(rows["gold"] >= 0) & ~rows["gold"].duplicated())
    return _figures(rows, len({*numbers.values()} - settled))["ap"]


def measured(task, model, counts, retrain):
    labelled = task / "labelled.jsonl"
    numbers, first = _numbered(_read_labelled(labelled)[0]), model.extract(labelled, **READING)
    known = {numbers[one] for one in _of_rows(first.known) if one in numbers}
    rows = new_rows(first, numbers)
    orders = {"best first": rows, "teach the most": rows.iloc[np.argsort(-lessons(rows, 2))]}
    for name, ordered in orders.items():
        for count in counts:
            judged = ordered[:count]
            verdicts = judged[["head", "relation", "tail"]].assign(verdict=judged["gold"] >= 0)
            settled, results = known | {*judged["gold"]} - {-1}, {"applied": first}
            if count:
                results["applied"] = model.extract(labelled, verdicts=verdicts, **READING)
            if count and retrain:
                results["trained"] = trained(task, verdicts).extract(labelled, **READING)
            before = unjudged_ap(rows, judged, settled, numbers)
            for way, result in results.items():
                after = unjudged_ap(new_rows(result, numbers), judged, settled, numbers)
                yield f"{name}, {way}", count, before, after


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("DSIE_DATA"))
    parser.add_argument("--tasks", default="newswire,wikipedia,chemicals,russian,chinese")
    parser.add_argument("--counts", default="0,25,50,100,200")
    parser.add_argument("--retrain", action="store_true", help="also train anew with the verdicts")
    parser.add_argument("--out", type=Path, default=Path("runs/verdict-results"))
    options = parser.parse_args()
    if options.data is None:
        parser.error("give --data, or set DSIE_DATA")
    counts, gains = [*map(int, options.counts.split(","))], {}
    print(
        "| Task | Order | Verdicts | AP without them | AP with them | Gain |\n" + "|---" * 6 + "|"
    )
    for name in options.tasks.split(","):
        task, folder = options.data / "gold" / name, options.out / name
        if not folder.exists():  # a model that an earlier call left is used again
            trained(task).save(folder)
        for way, count, before, after in measured(
            task, Extractor.load(folder), counts, options.retrain
        ):
            gains.setdefault(way, {0: [0]}).setdefault(count, []).append(gain := after / before - 1)
            print(
                f"| {name} | {way} | {count} | {before:.3f} | {after:.3f} | {gain:+.0%} |",
                flush=True,
            )
    figure = Figure(layout="constrained")
    axes = figure.add_subplot(xlabel="Verdicts", ylabel="Mean gain in AP of the other facts, %")
    for way, own in gains.items():
        axes.plot([*own], [100 * np.mean(each) for each in own.values()], marker="o", label=way)
    axes.legend()
    figure.savefig(options.out / "verdicts.png")


if __name__ == "__main__":
    main()
