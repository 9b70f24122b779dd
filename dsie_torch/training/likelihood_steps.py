"""Adagrad steps on `MarginalLoss` for a sparse linear scorer, a bag at a time, without autograd.

Column 0 of the weights, NA's, stays 0, so the other columns are log-odds.
"""

from typing import Any, NamedTuple

import numpy as np

from dsie_torch.jit import inline_kernel, kernel
from dsie_torch.keys import mix
from dsie_torch.simd import prefetch, sum_rows_into

_ONE = np.float32(1)
_LIMIT = np.float32(30)  # of log-odds, a bonus included
_UNITS = np.float32(2**20)  # whole numbers add up alike in any order of the labels
_LINE = 16  # four-byte values in a cache line


class Layout(NamedTuple):
    ids: np.ndarray
    row_offsets: np.ndarray
    bag_offsets: np.ndarray
    most_rows: int  # of a bag
    most_ids: int  # of a bag


class Steps(NamedTuple):
    rate: float
    dropout: float
    faint: float  # a sentence with less gradient takes a step this large, and that much more rarely


@inline_kernel
def _exp(value: Any) -> Any:
    """Within 0.3% up to the limit and 0.01% up to 8. Unlike the library's, it vectorises."""
    small = min(max(value, -_LIMIT), _LIMIT) * np.float32(1 / 64)
    series = np.float32(1 / 24) + small * np.float32(1 / 120)
    series = np.float32(1 / 2) + small * (np.float32(1 / 6) + small * series)
    result = _ONE + small * (_ONE + small * series)
    for _ in range(6):
        result *= result
    return result


@inline_kernel
def _join(
    scores: np.ndarray, bias: np.ndarray, scale: float, some: np.ndarray, none: np.ndarray
) -> None:
    """Turn a sentence's scores into probabilities, and add it to its bag's noisy-or.

    Both `some` and its complement are kept, since either may be too near 1 to give the other.
    """
    for label in range(len(scores)):
        odds = _exp(scores[label] * scale + bias[label])
        silent = _ONE / (_ONE + odds)
        scores[label] = odds * silent
        some[label] += none[label] * odds * silent
        none[label] *= silent


@inline_kernel
def _ask_ahead(layout: Layout, order: np.ndarray, place: int) -> None:
    last = len(order) - 1
    prefetch(layout.bag_offsets, order[min(place + 6, last)])
    prefetch(layout.row_offsets, layout.bag_offsets[order[min(place + 4, last)]])
    start = layout.row_offsets[layout.bag_offsets[order[min(place + 2, last)]]]
    for line in range(3):
        prefetch(layout.ids, start + line * _LINE)


@inline_kernel
def _ask_for_rows(table: np.ndarray, rows: np.ndarray) -> None:
    for row in rows:
        prefetch(table, row * table.shape[1])
        prefetch(table, row * table.shape[1] + _LINE)


@inline_kernel
def _uniform(state: int) -> tuple[int, float]:
    state = state * 6364136223846793005 + 1442695040888963407
    return state, ((state >> 40) & 0xFFFFFF) / 2**24


@kernel
def learn(
    weight: np.ndarray,
    squares: np.ndarray,
    bias: np.ndarray,
    layout: Layout,
    bonus: np.ndarray,
    order: np.ndarray,
    steps: Steps,
    seed: int,
) -> tuple[int, float, float]:
    """One pass over the bags of `order`.

    Returns the sentences that were far from their targets, and the expected numbers of facts
    missing in the text and in the table.
    """
    labels, rate, scale = len(bias), np.float32(steps.rate), np.float32(1 / (1 - steps.dropout))
    kept, ends = np.empty(layout.most_ids + 1, np.int32), np.zeros(layout.most_rows + 1, np.int64)
    chances = np.empty((layout.most_rows, labels), np.float32)
    some, none, pull = np.empty((3, labels), np.float32)
    in_text, in_table = np.zeros((2, labels))
    mistakes = 0
    for place, bag in enumerate(order):
        _ask_ahead(layout, order, place)
        prefetch(bonus, order[min(place + 2, len(order) - 1)] * labels)
        first, rows = layout.bag_offsets[bag], layout.bag_offsets[bag + 1] - layout.bag_offsets[bag]
        state, size = mix(seed, bag), 0
        some[:], none[:] = 0, 1
        for row in range(rows):
            for at in range(layout.row_offsets[first + row], layout.row_offsets[first + row + 1]):
                state, draw = _uniform(state)
                kept[size] = layout.ids[at]
                size += draw >= steps.dropout
            ends[row + 1] = size
            _ask_for_rows(weight, kept[ends[row] : size])
            sum_rows_into(weight, kept[ends[row] : size], chances[row])
            _join(chances[row], bias, scale, some, none)
        bonuses = bonus[bag]
        for label in range(labels):
            odds = _exp(bonuses[label])
            share = odds / (some[label] * odds + none[label])  # posterior / prior, of a sentence
            pull[label] = _ONE - share
            in_text[label] += (_ONE - some[label] * share) * (bonuses[label] > 0)
            in_table[label] += some[label] * share * (bonuses[label] < 0)
        pull[0] = 0
        for row in range(rows):
            gradient, units = chances[row], np.int64(0)
            for label in range(labels):
                gradient[label] *= pull[label]
                units += np.int32(abs(gradient[label]) * _UNITS)
            length = units / _UNITS
            mistakes += int(length > 0.5)
            if length < steps.faint:
                state, draw = _uniform(state)
                if draw * steps.faint >= length:
                    continue
                boost = np.float32(steps.faint / length)
                for label in range(labels):
                    gradient[label] *= boost
            _ask_for_rows(squares, kept[ends[row] : ends[row + 1]])
            for feature in kept[ends[row] : ends[row + 1]]:
                weights, sums = weight[feature], squares[feature]
                for label in range(labels):
                    sums[label] += gradient[label] * gradient[label]
                    weights[label] -= rate * gradient[label] / np.sqrt(_ONE + sums[label])
    return mistakes, in_text[1:].sum(), in_table[1:].sum()


@kernel
def stated_odds(
    weight: np.ndarray, bias: np.ndarray, layout: Layout, bags: np.ndarray
) -> np.ndarray:
    """[bags, labels] the odds that some sentence of the bag states the label."""
    odds = np.empty((len(bags), len(bias)), np.float32)
    scores, some, none = np.empty((3, len(bias)), np.float32)
    for place, bag in enumerate(bags):
        some[:], none[:] = 0, 1
        for row in range(layout.bag_offsets[bag], layout.bag_offsets[bag + 1]):
            ids = layout.ids[layout.row_offsets[row] : layout.row_offsets[row + 1]]
            sum_rows_into(weight, ids, scores)
            _join(scores, bias, _ONE, some, none)
        for label in range(len(bias)):
            odds[place, label] = some[label] / (none[label] + np.float32(1e-12))
    return odds
