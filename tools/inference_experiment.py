"""The inference experiment of Ritter et al. (2013, section 5.3), on problems from real training.

Each model is trained with its defaults. After every epoch, each bag of two or more sentences,
scored by the weights of that moment, is one problem. `exact` gives the optimum to compare with.
"""

import argparse
import time
from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import torch

from dsie_torch import DNMAR, DNMAR_STAR, MULTIR, DataSettings, InputError, prepare
from dsie_torch.evaluation.plots import plot
from dsie_torch.inference import Search, solve
from dsie_torch.pipelines.training import make_trainer
from dsie_torch.ragged import row_of_each, take_rows

PAPER = {"witness_move": False, "label_move": False, "random_starts": True}
SEARCHES = {
    "default": Search(),
    "paper's two moves": Search(**PAPER),
    "single move": Search(**PAPER, relabel_move=False),
}
SOLVERS = Search(), Search("exact"), Search("astar", max_memory_mb=64)
SIZES = np.array([2, 3, 5, 10, 20, 50, 100, 200])  # where each group of bag sizes starts
POOLED_SIZES = (2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000)
SEEDS = 3
TIMED = 20  # problems for each point of the plot


def subset(problems, bags):
    scores, offsets, bonus = problems
    rows, taken = take_rows(offsets.numpy(), bags)
    return scores[rows], torch.from_numpy(taken), bonus[bags]


def epochs_of_problems(paths):
    for path in paths:
        data = prepare(DataSettings(path))
        several = np.flatnonzero(np.diff(data.bags.offsets) > 1)
        for recipe, seed in product((MULTIR, DNMAR, DNMAR_STAR), range(SEEDS)):
            trainer = make_trainer(data, replace(recipe, seed=seed))
            bonus = recipe.bonus(data).double()
            for _ in trainer.epochs():
                scores = trainer.model.scores(data.bags).double()
                yield subset((scores, torch.from_numpy(data.bags.offsets), bonus), several)


def objectives(problems, labels):
    """For each bag: the infinite bonuses earned, and the sum of the finite terms."""
    scores, offsets, bonus = (part.numpy() for part in problems)
    bag, labels = row_of_each(offsets), labels.numpy()
    used = np.zeros(bonus.shape, bool)
    used[bag, labels] = True
    total = np.bincount(bag, scores[np.arange(len(labels)), labels])
    infinite = bonus == np.inf
    return (used & infinite).sum(axis=1), total + np.where(used & ~infinite, bonus, 0).sum(axis=1)


def count_misses(paths):
    """Counts by group of sizes, some unsettled problems of each group, and the last epoch's."""
    counts, samples = defaultdict(lambda: np.zeros(len(SIZES), int)), defaultdict(list)
    rng = np.random.default_rng(0)
    for seed, problems in enumerate(epochs_of_problems(paths)):
        group = np.searchsorted(SIZES, problems[1].diff(), "right") - 1
        exact = solve(*problems, "exact")
        covered, best = objectives(problems, exact.labels)
        marks = {"problems": group >= 0, "unsettled": exact.searched.numpy()}
        marks["exact: not proven"] = ~exact.proven.numpy()
        for name, search in SEARCHES.items():
            found = objectives(problems, solve(*problems, search, seed=seed).labels)
            marks[f"{name}: misses"] = (found[0] < covered) | (found[1] < best - 1e-6)
            beaten = (found[0] > covered) | (found[0] == covered) & (found[1] > best + 1e-6)
            assert not (beaten & exact.proven.numpy()).any(), "a proven optimum was beaten"
        for name, mark in marks.items():
            counts[name] += np.bincount(group[mark], minlength=len(SIZES))
        for number in np.unique(group[marks["unsettled"]]):
            bag = rng.choice(np.flatnonzero(marks["unsettled"] & (group == number)), 1)
            samples[number].append(subset(problems, bag))
    chosen = [
        [bags[at] for at in rng.permutation(len(bags))[:TIMED]]
        for _, bags in sorted(samples.items())
    ]
    return counts, chosen, problems


def pooled(problems, size, rng):
    """A harder bag than real ones: sentences of unrelated pairs, under one pair's facts."""
    scores, _, bonus = problems
    facts = bonus[rng.choice(np.flatnonzero(bonus.max(dim=1).values > 0), 1)]
    return scores[rng.integers(len(scores), size=size)], torch.tensor([0, size]), facts


def seconds_per_bag(bags, search):
    """The mean, or None if the solver gave up on one. Copies share out the cost of the call."""
    seconds = 0.0
    for bag in bags:
        copies = 1 if search.method == "astar" else max(1, 2000 // len(bag[0]))
        problems = subset(bag, np.zeros(copies, int))
        began = time.perf_counter()
        try:
            proven = solve(*problems, search).proven.all()
        except InputError:
            return None
        seconds += (time.perf_counter() - began) / copies
        if search.method == "exact" and not proven:
            return None
    return seconds / len(bags)


def plot_times(path, series):
    with plot(path) as axes:
        for (kind, groups), line in zip(series.items(), ("-", "--"), strict=True):
            for colour, search in enumerate(SOLVERS):
                points = []
                for bags in groups:
                    if (seconds := seconds_per_bag(bags, search)) is None:
                        break
                    points.append((np.mean([len(bag[0]) for bag in bags]), seconds * 1000))
                name = f"{search.method}, {kind}"
                print(f"{name}:", ", ".join(f"{size:.0f}: {ms:.3g} ms" for size, ms in points))
                axes.loglog(*zip(*points, strict=True), f"C{colour}o{line}", ms=4, label=name)
        axes.set(xlabel="sentences in the bag", ylabel="milliseconds a bag, on one thread")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.3)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), frameon=False, ncols=2)


def print_table(counts):
    ends = [f"-{end - 1}" for end in SIZES[1:]] + ["+"]
    names = [f"{start}{end}".replace("2-2", "2") for start, end in zip(SIZES, ends, strict=True)]
    table = np.stack(list(counts.values()), 1)
    print("| Sentences |", " | ".join(counts), "|\n" + "|---" * (len(counts) + 1) + "|")
    for name, row in zip([*names, "all"], [*table, table.sum(axis=0)], strict=True):
        if row[0]:
            print(f"| {name} |", " | ".join(f"{count:,}" for count in row), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", nargs="+", help="training files; the last gives the pooled bags")
    parser.add_argument("--plot", type=Path, default=Path("runs/inference_time.png"))
    options = parser.parse_args()
    torch.set_num_threads(1)
    counts, real, last = count_misses(options.train)
    print_table(counts)
    rng = np.random.default_rng(0)
    mixed = [[pooled(last, size, rng) for _ in range(TIMED)] for size in POOLED_SIZES]
    plot_times(options.plot, {"real unsettled bags": real, "pooled sentences": mixed})
