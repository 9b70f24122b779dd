"""Give each rewarded label a witness sentence of its own, at the least total regret.

This is the Hungarian method with shortest augmenting paths, O(m^2 (n + m)) for m facts. SciPy
has one, but a kernel cannot call it. Columns past the n sentences mean "no witness".
"""

import numpy as np

from dsie_torch.inference.workspace import (
    BASE,
    COLUMN_PRICE,
    DISTANCE,
    ORDER,
    OWNER,
    PREVIOUS,
    ROW_PRICE,
    TRIAL,
    VISITED,
)
from dsie_torch.jit import inline_kernel, leaf_kernel


@inline_kernel
def _cost_of_no_witness(bonus: float, row: int, spare: int, excused: int) -> float:
    """A finite bonus can be given up at its price; of the infinite ones, exactly `excused` are."""
    if bonus == np.inf:
        return 0.0 if spare < excused else np.inf
    return bonus if spare == row else np.inf


@inline_kernel
def _augment(
    scores: np.ndarray,
    bonus: np.ndarray,
    new_row: int,
    facts: int,
    excused: int,
    ints: np.ndarray,
    reals: np.ndarray,
) -> None:
    owner, previous, visited = ints[OWNER], ints[PREVIOUS], ints[VISITED]
    row_price, column_price, distance = reals[ROW_PRICE], reals[COLUMN_PRICE], reals[DISTANCE]
    sentences = len(scores)
    root = sentences + facts
    for column in range(root + 1):
        distance[column], visited[column] = np.inf, 0
    owner[root], row_price[new_row], reached = new_row, 0.0, root
    while owner[reached] >= 0:
        visited[reached], row = 1, owner[reached]
        label = ints[ORDER, row]
        nearest, step = -1, np.inf
        for column in range(root):
            if visited[column] == 1:
                continue
            if column < sentences:
                cost = reals[BASE, column] - scores[column, label]
            else:
                cost = _cost_of_no_witness(bonus[label], row, column - sentences, excused)
            cost -= row_price[row] + column_price[column]
            if cost < distance[column]:
                distance[column], previous[column] = cost, reached
            if distance[column] < step:
                nearest, step = column, distance[column]
        for column in range(root + 1):
            if visited[column] == 1:
                row_price[owner[column]] += step
                column_price[column] -= step
            else:
                distance[column] -= step
        reached = nearest
    while reached != root:
        owner[reached] = owner[previous[reached]]
        reached = previous[reached]


@leaf_kernel
def assign_witnesses(
    scores: np.ndarray, bonus: np.ndarray, facts: int, ints: np.ndarray, reals: np.ndarray
) -> float:
    """Move witnesses into `ints[TRIAL]`, and return their regrets plus the finite bonuses lost.

    `ints[ORDER]` lists the rewarded labels, infinite ones first. `reals[BASE]` holds what each
    sentence scores if it is no witness.
    """
    sentences, owner, order = len(scores), ints[OWNER], ints[ORDER]
    excused = -sentences
    for row in range(facts):
        excused += bonus[order[row]] == np.inf
    for column in range(sentences + facts + 1):
        owner[column], reals[COLUMN_PRICE, column] = -1, 0.0
    for row in range(facts):
        _augment(scores, bonus, row, facts, excused, ints, reals)
    cost = 0.0
    for column in range(sentences + facts):
        if owner[column] >= 0:
            label = order[owner[column]]
            if column < sentences:
                ints[TRIAL, column] = label
                cost += reals[BASE, column] - scores[column, label]
            elif bonus[label] < np.inf:
                cost += bonus[label]
    return cost
