"""Hill climbing from several starts (Ritter et al. 2013, section 5.2)."""

import numpy as np

from dsie_torch.inference.moves import (
    MIN_GAIN,
    change_sentences,
    move_witness,
    relabel,
    toggle_label,
)
from dsie_torch.inference.workspace import (
    ACTIVE,
    ALLOWED,
    BASE,
    CLAIMED,
    COUNTS,
    GAIN,
    ORDER,
    REMEMBERED_STARTS,
    SEEN,
    TRIAL,
    WORTH,
    best_allowed,
    cheapest_witness,
)
from dsie_torch.jit import inline_kernel, leaf_kernel
from dsie_torch.keys import mix
from dsie_torch.settings import KernelOptions

_MAX_ROUNDS = 10_000  # a guard against circles that huge scores could open despite MIN_GAIN


@inline_kernel
def _random_below(seed: int, draw: int, limit: int) -> int:
    return (((mix(mix(seed, draw), 0) >> 16) & 0xFFFFFFFF) * limit) >> 32


@inline_kernel
def _set_worth(
    scores: np.ndarray, bonus: np.ndarray, active: np.ndarray, worth: np.ndarray
) -> None:
    """An infinite bonus is worth more than all else in the bag, which ranks labellings alike."""
    ceiling = 1.0
    for label in active:
        if bonus[label] < np.inf:
            ceiling += abs(bonus[label])
        for sentence in range(len(scores)):
            ceiling += abs(scores[sentence, label] - scores[sentence, 0])
    for label in active:
        worth[label] = bonus[label] if bonus[label] < np.inf else 2 * ceiling


@inline_kernel
def _sample_plan(
    active: np.ndarray, worth: np.ndarray, seed: int, restart: int, ints: np.ndarray
) -> tuple[int, int]:
    """Choose the allowed labels and an order for the facts. Returns (facts, the plan's key)."""
    allowed, order = ints[ALLOWED], ints[ORDER]
    facts, key = 0, 1
    for label in active:
        allowed[label] = 1
        if worth[label] < 0:
            allowed[label] = restart if restart < 2 else _random_below(seed, label, 2)
            key = mix(key, allowed[label])
        elif worth[label] > 0:
            place = _random_below(seed, label, facts + 1)
            order[facts] = order[place]
            order[place] = label
            facts += 1
            key = mix(key, place)
    return facts, key


@inline_kernel
def _is_new(key: int, seen: np.ndarray, tried: int) -> bool:
    for place in range(min(tried, REMEMBERED_STARTS)):
        if seen[place] == key:
            return False
    seen[tried % REMEMBERED_STARTS] = key
    return True


@inline_kernel
def _follow_plan(
    scores: np.ndarray, active: np.ndarray, facts: int, ints: np.ndarray, reals: np.ndarray
) -> None:
    """Each sentence takes its best allowed label; then each fact in turn takes a witness."""
    trial, claimed, base = ints[TRIAL], ints[CLAIMED], reals[BASE]
    for sentence in range(len(scores)):
        trial[sentence] = best_allowed(scores[sentence], active, ints[ALLOWED])
        base[sentence] = scores[sentence, trial[sentence]]
        claimed[sentence] = 0
    for label in ints[ORDER, :facts]:
        witness, regret = cheapest_witness(scores, label, trial, base, claimed)
        if regret < reals[WORTH, label]:
            claimed[witness], trial[witness] = 1, label


@inline_kernel
def _climb(
    scores: np.ndarray,
    active: np.ndarray,
    options: KernelOptions,
    ints: np.ndarray,
    reals: np.ndarray,
) -> float:
    """Improve `ints[TRIAL]` until no move gains, and return its objective."""
    trial, counts, worth = ints[TRIAL], ints[COUNTS], reals[WORTH]
    for label in active:
        counts[label] = 0
    for sentence in range(len(scores)):
        counts[trial[sentence]] += 1
    for _ in range(_MAX_ROUNDS):
        if not (
            change_sentences(scores, active, worth, trial, counts)
            or (options.relabel_move and relabel(scores, active, worth, trial, counts, reals[GAIN]))
            or (options.witness_move and move_witness(scores, active, worth, trial, counts))
            or (
                options.label_move
                and toggle_label(scores, active, worth, trial, counts, ints[CLAIMED])
            )
        ):
            break
    total = 0.0
    for sentence in range(len(scores)):
        total += scores[sentence, trial[sentence]]
    for label in active:
        if counts[label] > 0:
            total += worth[label]
    return total


@leaf_kernel
def local_search(
    scores: np.ndarray,
    bonus: np.ndarray,
    labels: np.ndarray,
    count: int,
    seed: int,
    options: KernelOptions,
    ints: np.ndarray,
    reals: np.ndarray,
) -> None:
    """Write the best local optimum over the first `count` active labels to `labels`."""
    active, trial = ints[ACTIVE, :count], ints[TRIAL]
    _set_worth(scores, bonus, active, reals[WORTH])
    best, tried = -np.inf, 0
    for restart in range(options.restarts):
        stream = mix(seed, restart)
        if options.random_starts:
            for sentence in range(len(scores)):
                trial[sentence] = active[_random_below(stream, sentence, count)]
        else:
            facts, key = _sample_plan(active, reals[WORTH], stream, restart, ints)
            if not _is_new(key, ints[SEEN], tried):
                continue  # the same start would climb to the same place
            tried += 1
            _follow_plan(scores, active, facts, ints, reals)
        total = _climb(scores, active, options, ints, reals)
        if total > best + MIN_GAIN:
            best = total
            for sentence in range(len(scores)):
                labels[sentence] = trial[sentence]
