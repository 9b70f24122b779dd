"""Scratch memory for one worker: two matrices whose rows the kernels use as arrays."""

import numpy as np

from dsie_torch.jit import inline_kernel

# Rows of `ints`.
ACTIVE, CLAIMED, TRIAL, COUNTS, ALLOWED, ORDER, SEEN, OWNER, PREVIOUS, VISITED, BRANCHES = range(11)
FREE_CHOICE, CONTESTED = CLAIMED, COUNTS  # exact inference has no other use for these two
INT_ROWS = 11
# Rows of `reals`.
BASE, GAIN, WORTH, ROW_PRICE, COLUMN_PRICE, DISTANCE, SLACK = range(7)
REAL_ROWS = 7
REMEMBERED_STARTS = 32


def width(largest_bag: int, labels: int) -> int:
    return max(largest_bag + labels + 1, REMEMBERED_STARTS)


@inline_kernel
def best_allowed(row: np.ndarray, active: np.ndarray, allowed: np.ndarray) -> int:
    """A sentence's best label among the allowed ones. NA always is one, and wins ties."""
    best = 0
    for label in active:
        if allowed[label] == 1 and row[label] > row[best]:
            best = label
    return best


@inline_kernel
def cheapest_witness(
    scores: np.ndarray, label: int, labels: np.ndarray, base: np.ndarray, claimed: np.ndarray
) -> tuple[int, float]:
    """The unclaimed sentence that gives up least by taking `label`, and how much; or -1."""
    witness, least = -1, np.inf
    for sentence in range(len(scores)):
        regret = base[sentence] - scores[sentence, label]
        cheaper = regret < least or (regret == least and labels[sentence] == label)
        if cheaper and claimed[sentence] == 0:
            witness, least = sentence, regret
    return witness, least
