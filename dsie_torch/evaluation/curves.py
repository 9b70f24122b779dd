"""Precision-recall curves and average precision."""

from typing import NamedTuple

import numpy as np


class Curve(NamedTuple):
    """A point for each score at which recall rises. Tied scores are taken together."""

    hits: np.ndarray  # true items at or above the score
    taken: np.ndarray  # all items at or above it

    @property
    def positives(self) -> int:
        return int(self.hits[-1]) if len(self.hits) else 0

    @property
    def precision(self) -> np.ndarray:
        return self.hits / self.taken

    @property
    def recall(self) -> np.ndarray:
        return self.hits / max(self.positives, 1)

    @property
    def average_precision(self) -> float:
        """The step-wise area under the curve."""
        return float(np.diff(self.recall, prepend=0) @ self.precision)

    @property
    def best_f1(self) -> float:
        return float((2 * self.hits / (self.taken + self.positives)).max(initial=0))

    def thinned(self, points: int) -> Curve:
        """At most `points` of the points, with the first and the last, for drawing."""
        kept = np.linspace(0, len(self.hits) - 1, min(points, len(self.hits))).round().astype(int)
        return Curve(self.hits[kept], self.taken[kept])


def precision_recall(scores: np.ndarray, truth: np.ndarray) -> Curve:
    """
    >>> precision_recall(np.array([3, 2, 2, 1]), np.array([True, True, False, False])).precision
    array([1.        , 0.66666667])
    """
    thresholds, counts = np.unique(-scores[truth], return_counts=True)
    return Curve(np.cumsum(counts), np.searchsorted(np.sort(-scores), thresholds, "right"))
