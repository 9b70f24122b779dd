"""Counting by 64-bit keys."""

import numpy as np

from dsie_torch.keys import KeyTable, first_positions, row_keys
from dsie_torch.ragged import offsets_of, row_of_each


def occurrences(keys: np.ndarray) -> np.ndarray:
    """
    >>> occurrences(np.array([7, 5, 7])).tolist()
    [2, 1, 2]
    """
    ids = KeyTable().add(keys)
    return np.bincount(ids)[ids]


def distinct_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Where each distinct pair first occurs."""
    return first_positions(KeyTable().add(row_keys(first, second)))


def best_of_each(groups: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """For each group, where its largest value first occurs, or -1 if it is empty.

    >>> best_of_each(np.array([0, 2, 2]), np.array([1, 1, 5]), 3).tolist()
    [0, -1, 2]
    """
    largest = np.full(size, -np.inf)
    np.maximum.at(largest, groups, values.astype(float))
    winners = np.flatnonzero(values == largest[groups])[::-1]
    best = np.full(size, -1)
    best[groups[winners]] = winners
    return best


def positions_in(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every position inside the spans, and the span that each belongs to.

    >>> [part.tolist() for part in positions_in(np.array([4, 9]), np.array([6, 10]))]
    [[4, 5, 9], [0, 0, 1]]
    """
    offsets = offsets_of(ends - starts)
    spans = row_of_each(offsets)
    return np.arange(offsets[-1]) + (starts - offsets[:-1])[spans], spans
