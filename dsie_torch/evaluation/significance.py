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
