"""Local search's moves. Each changes `labels` and `counts` only for a gain, and says if it did.

`active` lists the labels in play, `worth` is their bonus, and `counts` is how many sentences
hold each. With n sentences and A active labels, a move costs O(nA) for each label it tries.
"""

import numpy as np

from dsie_torch.jit import inline_kernel, leaf_kernel

MIN_GAIN = 1e-9  # so that rounding cannot send the search in a circle


@inline_kernel
def _assign(labels: np.ndarray, counts: np.ndarray, sentence: int, label: int) -> None:
    counts[labels[sentence]] -= 1
    counts[label] += 1
    labels[sentence] = label


@inline_kernel
def _best_change(
    row: np.ndarray,
    active: np.ndarray,
    worth: np.ndarray,
    counts: np.ndarray,
    old: int,
    lost: float,
) -> tuple[int, float]:
    """The best label in place of `old`, and its gain once a bonus of `lost` is given up."""
    best, most = old, -np.inf
    for label in active:
        if label != old:
            gain = row[label] - row[old] + ((worth[label] if counts[label] == 0 else 0.0) - lost)
            if gain > most:
                best, most = label, gain
    return best, most


@leaf_kernel
def change_sentences(
    scores: np.ndarray,
    active: np.ndarray,
    worth: np.ndarray,
    labels: np.ndarray,
    counts: np.ndarray,
) -> bool:
    """The paper's first move, for each sentence in turn: best-first order would be quadratic."""
    moved = False
    for sentence in range(len(scores)):
        old = labels[sentence]
        lost = worth[old] if counts[old] == 1 else 0.0
        label, gain = _best_change(scores[sentence], active, worth, counts, old, lost)
        if gain > MIN_GAIN:
            _assign(labels, counts, sentence, label)
            moved = True
    return moved


@leaf_kernel
def relabel(
    scores: np.ndarray,
    active: np.ndarray,
    worth: np.ndarray,
    labels: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
) -> bool:
    """The paper's second move: every sentence that holds one label takes another."""
    source, target, most = -1, -1, MIN_GAIN
    for old in active:
        if counts[old] < 2:
            continue
        for label in active:
            sums[label] = 0.0
        for sentence in range(len(scores)):
            if labels[sentence] == old:
                for label in active:
                    sums[label] += scores[sentence, label]
        label, gain = _best_change(sums, active, worth, counts, old, worth[old])
        if gain > most:
            source, target, most = old, label, gain
    if source < 0:
        return False
    for sentence in range(len(scores)):
        if labels[sentence] == source:
            _assign(labels, counts, sentence, target)
    return True


@leaf_kernel
def move_witness(
    scores: np.ndarray,
    active: np.ndarray,
    worth: np.ndarray,
    labels: np.ndarray,
    counts: np.ndarray,
) -> bool:
    """A fact's only witness hands it to another sentence, and takes its own best label."""
    giver, taker, fallback, most = -1, -1, -1, MIN_GAIN
    for witness in range(len(scores)):
        fact = labels[witness]
        if counts[fact] > 1 or worth[fact] <= 0:
            continue
        for other in range(len(scores)):
            if other == witness:
                continue
            old = labels[other]
            counts[old] -= 1
            lost = worth[old] if counts[old] == 0 else 0.0
            label, gain = _best_change(scores[witness], active, worth, counts, fact, lost)
            counts[old] += 1
            gain += scores[other, fact] - scores[other, old]
            if gain > most:
                giver, taker, fallback, most = witness, other, label, gain
    if giver < 0:
        return False
    _assign(labels, counts, taker, labels[giver])
    _assign(labels, counts, giver, fallback)
    return True


@inline_kernel
def _after_toggle(
    row: np.ndarray, active: np.ndarray, worth: np.ndarray, counts: np.ndarray, old: int, label: int
) -> int:
    """A sentence's label once `label` is opened (if unused) or closed (if used)."""
    if counts[label] == 0:
        witness = counts[old] == 1 and worth[old] > 0
        return label if row[label] > row[old] and not witness else old
    if old != label:
        return old
    best = 0
    for other in active:
        if other != label and (counts[other] > 0 or worth[other] >= 0) and row[other] > row[best]:
            best = other
    return best


@inline_kernel
def _loses_a_fact(
    active: np.ndarray,
    worth: np.ndarray,
    planned: np.ndarray,
    counts: np.ndarray,
) -> bool:
    for fact in active:
        if worth[fact] > 0 and counts[fact] > 0:
            kept = 0
            for sentence in range(len(planned)):
                kept += planned[sentence] == fact
            if kept == 0:
                return True
    return False


@leaf_kernel
def toggle_label(
    scores: np.ndarray,
    active: np.ndarray,
    worth: np.ndarray,
    labels: np.ndarray,
    counts: np.ndarray,
    planned: np.ndarray,
) -> bool:
    """Open a penalised label for all who prefer it, or close it and send each to its next best."""
    moved = False
    for label in active:
        if worth[label] >= 0:
            continue
        gain = worth[label] if counts[label] == 0 else -worth[label]
        for sentence in range(len(scores)):
            old = labels[sentence]
            new = _after_toggle(scores[sentence], active, worth, counts, old, label)
            gain += scores[sentence, new] - scores[sentence, old]
            planned[sentence] = new
        if gain <= MIN_GAIN or _loses_a_fact(active, worth, planned[: len(scores)], counts):
            continue
        moved = True
        for sentence in range(len(scores)):
            _assign(labels, counts, sentence, planned[sentence])
    return moved
