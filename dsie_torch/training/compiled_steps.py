"""The steps of `AutogradSteps` for a sparse linear perceptron on the CPU, without autograd."""

import numba
import numpy as np
import torch

from dsie_torch.data.bags import Bags
from dsie_torch.inference import Search
from dsie_torch.inference.launch import UNPROVEN, cpu_workers, scratch, solve_bag
from dsie_torch.inference.settings import KernelOptions
from dsie_torch.jit import inline_kernel, kernel, leaf_kernel, parallel_kernel
from dsie_torch.keys import find_slot, mix
from dsie_torch.nn.sparse_linear import SparseLinear, sum_rows
from dsie_torch.training.optimizer import AveragedPerceptron


@kernel
def _gather(
    batch: np.ndarray, bag_offsets: np.ndarray, row_offsets: np.ndarray, ids: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The batch's feature ids, row offsets and bag offsets."""
    taken_bags = np.zeros(len(batch) + 1, np.int64)
    size = 0
    for place, bag in enumerate(batch):
        first, last = bag_offsets[bag], bag_offsets[bag + 1]
        taken_bags[place + 1] = taken_bags[place] + last - first
        size += row_offsets[last] - row_offsets[first]
    taken_ids, taken_rows = np.empty(size, np.int32), np.zeros(taken_bags[-1] + 1, np.int32)
    _copy(batch, bag_offsets, row_offsets, ids, taken_rows, taken_ids)
    return taken_ids, taken_rows, taken_bags


@leaf_kernel
def _copy(
    batch: np.ndarray,
    bag_offsets: np.ndarray,
    row_offsets: np.ndarray,
    ids: np.ndarray,
    taken_rows: np.ndarray,
    taken_ids: np.ndarray,
) -> None:
    rows = size = 0
    for bag in batch:
        first, last = bag_offsets[bag], bag_offsets[bag + 1]
        source, target = ids[row_offsets[first] : row_offsets[last]], taken_ids[size:]
        for position in range(len(source)):
            target[position] = source[position]
        for row in range(first, last):
            rows += 1
            taken_rows[rows] = size + row_offsets[row + 1] - row_offsets[first]
        size += len(source)


@inline_kernel
def _argmax(row: np.ndarray) -> int:
    beaten = 0
    for label in range(len(row)):  # this loop vectorises, and NA mostly wins
        beaten |= row[label] > row[0]
    best = 0
    for label in range(len(row) if beaten else 0):
        if row[label] > row[best]:
            best = label
    return best


@leaf_kernel
def _label_share(worker: int, step: tuple, fixed: tuple, seed: int, options: KernelOptions) -> int:
    scores, offsets, batch, predicted, labels = step
    bonus, hard, rewarded, bag_offsets, targets, wide, ints, reals = fixed
    unproven, workers = 0, len(ints)
    for place in range(worker * len(batch) // workers, (worker + 1) * len(batch) // workers):
        bag, start, end = batch[place], offsets[place], offsets[place + 1]
        open_question = rewarded[bag]
        for row in range(start, end):
            predicted[row], labels[row] = _argmax(scores[row]), 0
            open_question |= predicted[row] != 0
        if not open_question:
            continue
        for label in range(scores.shape[1]):
            wide[worker, 0, label] = (
                -np.inf if hard and bonus[bag, label] < 0 else bonus[bag, label]
            )
        for row in range(start, end):
            for label in range(scores.shape[1]):
                wide[worker, 1 + row - start, label] = scores[row, label]
        unproven += (
            solve_bag(
                wide[worker, 1 : 1 + end - start],
                wide[worker, 0],
                labels[start:end],
                mix(seed, bag),
                options,
                ints[worker],
                reals[worker],
            )
            == UNPROVEN
        )
        for row in range(start, end):
            targets[bag_offsets[bag] + row - start] = labels[row]
    return unproven


@parallel_kernel
def _label(workers: int, step: tuple, fixed: tuple, seed: int, options: KernelOptions) -> int:
    unproven = 0
    for worker in numba.prange(workers):
        unproven += _label_share(np.int64(worker), step, fixed, seed, options)
    return unproven


@kernel
def _update(
    weight: np.ndarray,
    lag: np.ndarray,
    ids: np.ndarray,
    offsets: np.ndarray,
    predicted: np.ndarray,
    labels: np.ndarray,
    steps: int,
    lr: float,
    clip: float,
) -> int:
    wrong = np.flatnonzero(predicted != labels)
    entries, capacity = 2 * (offsets[wrong + 1] - offsets[wrong]).sum(), 2
    while capacity < 3 * entries // 2:
        capacity *= 2
    slots = np.zeros((capacity, 2), np.int64)
    cells, nets, count = np.empty(entries, np.int64), np.zeros(entries, np.int32), 0
    for row in wrong:
        for feature in ids[offsets[row] : offsets[row + 1]]:
            for label, sign in ((labels[row], 1), (predicted[row], -1)):
                cell = feature * weight.shape[1] + label
                slot = find_slot(slots, cell)
                if slots[slot, 1] == 0:
                    cells[count] = cell
                    count += 1
                    slots[slot, 0], slots[slot, 1] = cell, count
                nets[slots[slot, 1] - 1] += sign
    flat_weight, flat_lag = weight.ravel(), lag.ravel()
    for entry in range(count):
        change = np.float32(lr * min(clip, max(-clip, nets[entry])))
        flat_weight[cells[entry]] += change
        flat_lag[cells[entry]] += np.float32(steps) * change
    return len(wrong)


class CompiledSteps:
    def __init__(
        self,
        scorer: SparseLinear,
        optimizer: AveragedPerceptron,
        bags: Bags,
        bonus: torch.Tensor,
        search: Search,
    ) -> None:
        self._weight, self._optimizer, self._bags = scorer.weight, optimizer, bags
        self._bonus = bonus.contiguous().numpy()
        self._rewarded = self._bonus.max(axis=1) > 0
        self._largest_bag = int(np.diff(bags.offsets).max())
        self._options = search.for_kernel()

    def run(
        self, order: np.ndarray, batch_size: int, seed: int, hard: bool
    ) -> tuple[np.ndarray, int, int]:
        """Returns each sentence's target, the mistakes, and the bags with no proven optimum."""
        bags, weight, workers = self._bags, self._weight.detach(), cpu_workers()
        state, group = self._optimizer.state[self._weight], self._optimizer.param_groups[0]
        weights, rule = (
            (weight.numpy(), state["lag"].numpy()),
            (float(group["lr"]), float(group["clip"])),
        )
        targets = np.zeros(len(bags.features), np.int32)
        wide = np.empty((workers, self._largest_bag + 1, weight.shape[1]))
        ints, reals = (part.numpy() for part in scratch(workers, *wide.shape[1:]))
        fixed = self._bonus, hard, self._rewarded, bags.offsets, targets, wide, ints, reals
        mistakes = unproven = 0
        for start in range(0, len(order), batch_size):
            batch = order[start : start + batch_size]
            ids, rows, offsets = _gather(
                batch, bags.offsets, bags.features.offsets, bags.features.ids
            )
            scores = sum_rows(weight, torch.from_numpy(ids), torch.from_numpy(rows)).numpy()
            predicted, labels = np.empty((2, len(scores)), np.int64)
            step = scores, offsets, batch, predicted, labels
            unproven += _label(workers, step, fixed, seed, self._options)
            mistakes += _update(*weights, ids, rows, predicted, labels, state["steps"], *rule)
            state["steps"] += 1
        return targets, mistakes, unproven
