"""Drop the labels that cannot help, and settle the bags that need no search. O(nK) a bag.

A label is *free* if its bonus is 0 or more, *rewarded* if above 0, and *penalised* if below.
A sentence's *base* is its best score among the free labels.
"""

import numpy as np

from dsie_torch.inference.workspace import ACTIVE, BASE, CLAIMED, GAIN, cheapest_witness
from dsie_torch.jit import inline_kernel, leaf_kernel


@inline_kernel
def _best_alone(row: np.ndarray, bonus: np.ndarray) -> int:
    best = 0
    for label in range(1, len(bonus)):
        # Two infinite bonuses are equal, but their difference is NaN.
        edge = 0.0 if bonus[label] == bonus[best] else bonus[label] - bonus[best]
        if edge > row[best] - row[label]:
            best = label
    return best


@inline_kernel
def _dominates(
    scores: np.ndarray, bonus: np.ndarray, base: np.ndarray, rival: int, label: int
) -> bool:
    """Whether `rival` costs no more than `label` and scores as well wherever `label` helps."""
    if bonus[rival] < bonus[label]:
        return False
    for sentence in range(len(scores)):
        if scores[sentence, label] > max(base[sentence], scores[sentence, rival]):
            return False
    return True


@inline_kernel
def _add_penalised(
    scores: np.ndarray, bonus: np.ndarray, free: int, ints: np.ndarray, reals: np.ndarray
) -> int:
    """Append the penalised labels that might pay for themselves to the active ones."""
    active, base, gain = ints[ACTIVE], reals[BASE], reals[GAIN]
    for label in range(len(bonus)):
        gain[label] = 0.0
    for sentence in range(len(scores)):
        floor = base[sentence]
        for label in range(len(bonus)):
            gain[label] += max(0.0, scores[sentence, label] - floor)
    count = free
    for label in range(len(bonus)):
        if bonus[label] < 0 and gain[label] > -bonus[label]:
            active[count] = label
            count += 1
    for place in range(count - 1, free - 1, -1):
        for rival in range(free, count):
            if rival != place and _dominates(scores, bonus, base, active[rival], active[place]):
                count -= 1
                active[place] = active[count]
                break
    return count


@inline_kernel
def _grant_every_wish(
    scores: np.ndarray,
    bonus: np.ndarray,
    labels: np.ndarray,
    count: int,
    ints: np.ndarray,
    reals: np.ndarray,
) -> bool:
    """Give each label the sentences it would take if alone. With no clash, that is optimal."""
    active, claimed, base = ints[ACTIVE], ints[CLAIMED], reals[BASE]
    for place in range(count - 1, 0, -1):
        label = active[place]
        if bonus[label] < 0:
            for sentence in range(len(scores)):
                if scores[sentence, label] > base[sentence]:
                    if claimed[sentence] == 1:
                        return False
                    claimed[sentence], labels[sentence] = 1, label
        elif bonus[label] > 0:
            witness, regret = cheapest_witness(scores, label, labels, base, claimed)
            for sentence in range(len(scores)):
                if base[sentence] - scores[sentence, label] < min(regret, bonus[label]):
                    return False
            if regret < bonus[label]:
                claimed[witness], labels[witness] = 1, label
    return True


@leaf_kernel
def screen(
    scores: np.ndarray, bonus: np.ndarray, labels: np.ndarray, ints: np.ndarray, reals: np.ndarray
) -> int:
    """Return 0 if `labels` now holds an optimum, else how many labels `ints[ACTIVE]` lists."""
    if len(scores) == 0:
        return 0
    if len(scores) == 1:
        labels[0] = _best_alone(scores[0], bonus)
        return 0
    active = ints[ACTIVE]
    free = 0
    for label in range(len(bonus)):
        if bonus[label] >= 0:
            active[free] = label
            free += 1
    for sentence in range(len(scores)):
        best = 0
        for place in range(1, free):
            if scores[sentence, active[place]] > scores[sentence, best]:
                best = active[place]
        labels[sentence] = best
        reals[BASE, sentence] = scores[sentence, best]
        ints[CLAIMED, sentence] = 0
    count = _add_penalised(scores, bonus, free, ints, reals)
    return 0 if _grant_every_wish(scores, bonus, labels, count, ints, reals) else count
