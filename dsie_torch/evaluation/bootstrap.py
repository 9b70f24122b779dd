"""Average precision on resampled test sets, for a paired test of two systems."""

from collections.abc import Sequence

import numpy as np

from dsie_torch.evaluation.significance import Ranking
from dsie_torch.jit import kernel
from dsie_torch.ragged import offsets_of, row_of_each


@kernel
def _average_precision(
    uses: np.ndarray, units: np.ndarray, truth: np.ndarray, closes: np.ndarray
) -> float:
    """Of items in their order, each counted as often as its unit is used."""
    taken = hits = earlier = 0
    area = 0.0
    for item in range(len(units)):
        count = int(uses[units[item]])
        taken += count
        hits += count * truth[item]
        area += closes[item] * (hits - earlier) * hits / max(taken, 1)
        earlier += closes[item] * (hits - earlier)
    return area / max(hits, 1)


def _in_order(run: Ranking) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Down to the last true item: each one's unit, its truth, and whether it closes its place."""
    taken = run.curve.taken
    order = np.argsort(run.places, kind="stable")[: taken.max(initial=0)]
    closes = np.zeros(len(order), bool)
    closes[taken - 1] = True
    return row_of_each(offsets_of(run.sizes))[order].astype(np.int32), run.truth[order], closes


def resampled(runs: Sequence[Ranking], resamples: int, seed: int) -> np.ndarray:
    """[runs, resamples] AP on bootstrap samples of one test set, each drawn once for all runs."""
    rng, units, ordered = np.random.default_rng(seed), len(runs[0].sizes), [*map(_in_order, runs)]
    scores = np.empty((len(runs), resamples))
    for column in scores.T:
        # Bytes stay in the cache. A unit is drawn 256 times with a chance below 1 / 256!.
        uses = np.bincount(rng.integers(units, size=units), minlength=units).astype(np.uint8)
        column[:] = [_average_precision(uses, *items) for items in ordered]
    return scores


def bootstrap(
    systems: Sequence[Sequence[Ranking]], resamples: int = 2000, seed: int = 0
) -> np.ndarray:
    """[systems, resamples] mean AP, redrawing the test units for all and each system's runs."""
    means, every = [], resampled([run for runs in systems for run in runs], resamples, seed)
    for number, scores in enumerate(np.split(every, np.cumsum([*map(len, systems)])[:-1])):
        drawn = np.random.default_rng([seed, number + 1]).integers(len(scores), size=scores.shape)
        means.append(np.take_along_axis(scores, drawn, 0).mean(axis=0))
    return np.stack(means)


def bootstrap_p(gaps: np.ndarray) -> float:
    """Two-sided p from resampled differences; never 0, which a finite sample cannot show."""
    rarer = min(np.sum(gaps <= 0), np.sum(gaps >= 0))
    return min(1.0, 2 * (int(rarer) + 1) / (len(gaps) + 1))
