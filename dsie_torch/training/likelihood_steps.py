"""Adagrad steps on `MarginalLoss` for a sparse linear scorer, a bag at a time, without autograd.

Column 0 of the weights, NA's, stays 0, so the other columns are log-odds.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import torch

from dsie_torch.jit import inline_kernel, kernel
from dsie_torch.keys import mix
from dsie_torch.nn.scorers import SparseLinear, SparseScorer
from dsie_torch.simd import prefetch, sum_rows_into
from dsie_torch.training.steps import MOST_HELD_OUT, Epoch, Job, check_bounds

_FOLDS = 2
_FAINT = 0.2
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


def _side_by_side(task: Callable[[int], Any], folds: Iterable[int]) -> list[Any]:
    with ThreadPoolExecutor(min(_FOLDS, torch.get_num_threads())) as pool:
        return list(pool.map(task, folds))


class LikelihoodSteps:
    """The scorer is the mean of two that each learn from half the pairs, side by side.

    So every bag has a score from a model that never saw it, and none need be held out. Those scores
    go to the missing-data model after the first epoch, and calibrate the final weights.
    A half learns a bag at a time, so ranks past the second only receive the weights.
    """

    def __init__(self, job: Job, scorer: SparseScorer, linear: SparseLinear, rate: float) -> None:
        bags, ranks = job.bags, job.ranks
        self._job, self._own = job, range(ranks.rank, _FOLDS, ranks.size)
        features = check_bounds(bags, linear)
        sizes = (
            int(np.diff(each).max()) for each in (bags.offsets, features.offsets[bags.offsets])
        )
        self._layout = Layout(features.ids, features.offsets, bags.offsets, *sizes)
        self._steps = Steps(float(rate), float(scorer.dropout), _FAINT)
        self.fold = job.draws() % _FOLDS
        assert scorer.bias is not None
        self._bias, start = scorer.bias.numpy().copy(), linear.weight.detach().numpy()
        self._weight, self._squares = np.zeros((2, _FOLDS, *start.shape), np.float32)
        if start.any():
            self._weight[:, :, 1:] = start[:, 1:]
        self._bonus = job.dense_bonus(np.arange(len(bags)))

    def held_out_odds(self, bags: np.ndarray) -> np.ndarray:
        """[bags, labels] the odds of being stated, each by the model that never saw the bag."""
        odds = np.empty((len(bags), len(self._bias)), np.float32)

        def score(fold: int) -> None:
            unseen = self.fold[bags] == (fold + 1) % _FOLDS
            odds[unseen] = stated_odds(self._weight[fold], self._bias, self._layout, bags[unseen])

        _side_by_side(score, range(_FOLDS))
        return odds

    def _held_out(self) -> tuple[Any, ...]:
        rng = np.random.default_rng([self._job.seed, 0, 1])
        held = np.sort(rng.permutation(len(self._job.bags))[:MOST_HELD_OUT])
        return self._job.bags, held, self.held_out_odds(held), rng

    def run(self, epoch: Epoch) -> torch.Tensor:
        job = self._job

        def one_pass(fold: int) -> tuple[int, float, float]:
            model = self._weight[fold], self._squares[fold], self._bias
            own = epoch.order[self.fold[epoch.order] == fold]
            return learn(*model, self._layout, self._bonus, own, self._steps, epoch.seed)

        counts = [(*each, 0) for each in _side_by_side(one_pass, self._own)]
        for fold, arrays in enumerate(zip(self._weight, self._squares, strict=True)):
            job.ranks.copy_from(fold % job.ranks.size, map(torch.from_numpy, arrays))
        if epoch.number == 1 and job.model.missing.held_out:
            job.model.missing.estimate(*self._held_out())
            self._bonus = job.dense_bonus(np.arange(len(job.bags)))
        return torch.tensor(counts, dtype=torch.float64).view(-1, 4).sum(dim=0)

    def final_weights(self) -> dict[str, torch.Tensor]:
        missing = self._job.model.missing
        slope, shift = missing.calibration(*self._held_out()) if missing.held_out else (1.0, 0.0)
        weight, bias = self._weight.sum(axis=0), self._bias * slope + shift
        weight *= slope / _FOLDS
        bias[0] = 0
        return {
            "scorer.linear.weight": torch.from_numpy(weight),
            "scorer.bias": torch.from_numpy(bias),
        }

    def state_dict(self) -> dict[str, torch.Tensor]:
        state = {
            "weight": torch.from_numpy(self._weight),
            "squares": torch.from_numpy(self._squares),
        }
        return state | self._job.model.missing.state_dict(prefix="missing.")

    def load_state_dict(self, state: dict[str, torch.Tensor]) -> None:
        self._weight[:], self._squares[:] = state["weight"].numpy(), state["squares"].numpy()
        self._job.model.load_state_dict(state, strict=False)
        self._bonus = self._job.dense_bonus(np.arange(len(self._job.bags)))
