"""Exact inference, as facility location: branch and bound over which penalised labels to open.

A node opens some and closes some. Its value is that of the best labelling with the open ones,
an assignment problem. Every node covers the same number of infinite bonuses, so values hold
finite terms only.
"""

import numpy as np

from dsie_torch.inference.assignment import assign_witnesses
from dsie_torch.inference.workspace import (
    ACTIVE,
    ALLOWED,
    BASE,
    BRANCHES,
    CONTESTED,
    FREE_CHOICE,
    GAIN,
    ORDER,
    SLACK,
    TRIAL,
    best_allowed,
)
from dsie_torch.jit import inline_kernel, leaf_kernel

_CLOSED, _OPEN, _UNDECIDED = range(3)


@inline_kernel
def _list_facts(bonus: np.ndarray, active: np.ndarray, order: np.ndarray) -> int:
    facts = 0
    for infinite in (True, False):
        for label in active:
            if bonus[label] > 0 and (bonus[label] == np.inf) == infinite:
                order[facts] = label
                facts += 1
    return facts


@inline_kernel
def _open_indispensable(
    scores: np.ndarray,
    bonus: np.ndarray,
    active: np.ndarray,
    facts: int,
    state: np.ndarray,
    reals: np.ndarray,
) -> None:
    """Open each label that pays for itself even if all are open and its best sentences witness."""
    gain, largest = reals[GAIN], reals[SLACK]
    for label in active:
        gain[label], largest[label] = bonus[label], 0.0
    for sentence in range(len(scores)):
        best, first, second = 0, -np.inf, -np.inf
        for label in active:
            score = scores[sentence, label]
            if score > first:
                best, first, second = label, score, first
            elif score > second:
                second = score
        gain[best] += first - second
        largest[best] = max(largest[best], first - second)
    for label in active:
        if bonus[label] < 0 and gain[label] > facts * largest[label]:
            state[label] = _OPEN


@inline_kernel
def _list_contested(scores: np.ndarray, active: np.ndarray, ints: np.ndarray) -> int:
    """Most sentences prefer an open label to every undecided one, so no node need look at them."""
    count = 0
    for sentence in range(len(scores)):
        best = best_allowed(scores[sentence], active, ints[ALLOWED])
        ints[FREE_CHOICE, sentence], ints[CONTESTED, count] = best, sentence
        for label in active:
            if scores[sentence, label] > scores[sentence, best]:
                count += 1
                break
    return count


@inline_kernel
def _node_value(
    scores: np.ndarray,
    bonus: np.ndarray,
    active: np.ndarray,
    contested: np.ndarray,
    facts: int,
    ints: np.ndarray,
    reals: np.ndarray,
) -> float:
    value = 0.0
    for sentence in range(len(scores)):
        ints[TRIAL, sentence] = ints[FREE_CHOICE, sentence]
    for sentence in contested:
        ints[TRIAL, sentence] = best_allowed(scores[sentence], active, ints[ALLOWED])
    for sentence in range(len(scores)):
        reals[BASE, sentence] = scores[sentence, ints[TRIAL, sentence]]
        value += reals[BASE, sentence]
    for label in active:
        if bonus[label] < 0 and ints[ALLOWED, label] == _OPEN:
            value += bonus[label]
    return value - assign_witnesses(scores, bonus, facts, ints, reals)


@inline_kernel
def _headroom(
    scores: np.ndarray,
    bonus: np.ndarray,
    active: np.ndarray,
    contested: np.ndarray,
    ints: np.ndarray,
    reals: np.ndarray,
) -> tuple[float, int]:
    """At most how much the undecided labels can add, and which to branch on (-1 if none helps).

    For any price v_i >= 0 on each sentence, they add at most
    sum_i v_i + sum_r max(0, sum_i max(0, score_ir - base_i - v_i) - penalty_r).
    With no prices that is the sum of their net gains; pricing a sentence that several labels
    want stops it being counted for each.
    """
    state, base, gain, slack = ints[ALLOWED], reals[BASE], reals[GAIN], reals[SLACK]
    for label in active:
        gain[label] = bonus[label]
    for sentence in contested:
        for label in active:
            if state[label] == _UNDECIDED:
                gain[label] += max(0.0, scores[sentence, label] - base[sentence])
    branch, most = -1, 0.0
    for label in active:
        slack[label] = gain[label] if state[label] == _UNDECIDED else 0.0
        if slack[label] > most:
            branch, most = label, slack[label]
    if branch < 0:
        return 0.0, branch
    headroom = 0.0
    for sentence in contested:
        first = second = 0.0
        for label in active:
            wanted = min(slack[label], scores[sentence, label] - base[sentence])
            first, second = max(first, wanted), max(second, min(first, wanted))
        if second > 0:
            headroom += second
            for label in active:
                slack[label] -= min(second, max(0.0, scores[sentence, label] - base[sentence]))
    for label in active:
        headroom += max(0.0, slack[label])
    return headroom, branch


@leaf_kernel
def branch_and_bound(
    scores: np.ndarray,
    bonus: np.ndarray,
    labels: np.ndarray,
    count: int,
    max_nodes: int,
    ints: np.ndarray,
    reals: np.ndarray,
) -> bool:
    """Write the best labelling found to `labels`, and return whether it is proven optimal."""
    active, state, branches = ints[ACTIVE, :count], ints[ALLOWED], ints[BRANCHES]
    for label in active:
        state[label] = _UNDECIDED if bonus[label] < 0 else _OPEN
    facts = _list_facts(bonus, active, ints[ORDER])
    _open_indispensable(scores, bonus, active, facts, state, reals)
    contested = ints[CONTESTED, : _list_contested(scores, active, ints)]
    best, depth = -np.inf, 0
    for _ in range(max_nodes):
        value = _node_value(scores, bonus, active, contested, facts, ints, reals)
        if value > best:
            best = value
            for sentence in range(len(scores)):
                labels[sentence] = ints[TRIAL, sentence]
        headroom, label = _headroom(scores, bonus, active, contested, ints, reals)
        if label >= 0 and value + headroom > best:
            state[label], branches[depth] = _OPEN, label
            depth += 1
            continue
        while depth > 0 and state[branches[depth - 1]] == _CLOSED:
            depth -= 1
            state[branches[depth]] = _UNDECIDED
        if depth == 0:
            return True
        state[branches[depth - 1]] = _CLOSED
    return False
