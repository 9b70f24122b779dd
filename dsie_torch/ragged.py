"""Rows of different lengths, held as one flat array plus offsets."""

import numpy as np


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """
    >>> offsets_of(np.array([2, 0, 1])).tolist()
    [0, 2, 2, 3]
    """
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def row_of_each(offsets: np.ndarray) -> np.ndarray:
    """
    >>> row_of_each(np.array([0, 2, 2, 3])).tolist()
    [0, 0, 2]
    """
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def take_rows(offsets: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat positions of some rows' values, and the offsets of those rows once gathered.

    >>> [part.tolist() for part in take_rows(np.array([0, 2, 2, 3]), np.array([2, 0]))]
    [[2, 0, 1], [0, 1, 3]]
    """
    lengths = offsets[rows + 1] - offsets[rows]
    taken = offsets_of(lengths)
    return np.repeat(offsets[rows] - taken[:-1], lengths) + np.arange(taken[-1]), taken
