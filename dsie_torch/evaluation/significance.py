"""Paired tests of a difference in average precision between two systems on one test set."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np

from dsie_torch.errors import InputError
from dsie_torch.evaluation.curves import Curve
from dsie_torch.io.files import atomic
from dsie_torch.jit import kernel
from dsie_torch.ragged import offsets_of, row_of_each


class Ranking(NamedTuple):
    """All that a run's average precision depends on, item by item, in the test file's order."""

    places: np.ndarray  # [items] how many distinct scores of true items lie above the item's
    truth: np.ndarray  # bool [items]
    sizes: np.ndarray  # [units] the items of each row, or pair, which are resampled together

    @classmethod
    def of(cls, scores: np.ndarray, truth: np.ndarray, sizes: np.ndarray) -> Ranking:
        places = np.searchsorted(np.unique(-scores[truth]), -scores)
        return cls(places.astype(np.int32), truth, sizes[sizes > 0])

    @property
    def curve(self) -> Curve:
        hits = np.bincount(self.places[self.truth])
        return Curve(hits.cumsum(), np.bincount(self.places)[: len(hits)].cumsum())

    @property
    def precisions(self) -> np.ndarray:
        """The precision at each true item. Their mean is the average precision."""
        return self.curve.precision[self.places[self.truth]]

    def save(self, path: Path) -> None:
        with atomic(path) as draft:
            np.savez_compressed(draft, places=self.places, truth=self.truth, sizes=self.sizes)

    @classmethod
    def load(cls, path: Path) -> Ranking:
        try:
            with path.open("rb") as stream:
                return cls(**np.load(stream, allow_pickle=False))
        except (ValueError, TypeError, EOFError, BadZipFile, ZlibError) as error:
            raise InputError(f"{path} is damaged: write it anew with dsie evaluate") from error


@kernel
def _average_precision(
    uses: np.ndarray, units: np.ndarray, truth: np.ndarray, closes: np.ndarray
) -> float:
    """Of items in their order, each counted as often as its unit is used."""
    taken = hits = earlier = 0
    area = 0.0
    for item in range(len(units)):
        count = uses[units[item]]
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
        uses = np.bincount(rng.integers(units, size=units), minlength=units)
        column[:] = [_average_precision(uses, *items) for items in ordered]
    return scores


def t_test(first: Sequence[Ranking], second: Sequence[Ranking]) -> float:
    """Two-sided p, pairing the precision at each true item, averaged over a system's runs."""
    from scipy.special import stdtr

    ours, theirs = (np.mean([run.precisions for run in runs], axis=0) for runs in (first, second))
    gaps = ours - theirs
    if len(gaps) < 2 or np.allclose(gaps, 0):
        return 1.0
    with np.errstate(divide="ignore"):
        statistic = gaps.mean() / gaps.std(ddof=1) * np.sqrt(len(gaps))
    return float(2 * stdtr(len(gaps) - 1, -abs(statistic)))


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
