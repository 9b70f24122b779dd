"""The steps of `AveragedPerceptron` on a `SparseLinear`, on the CPU and without autograd."""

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
from dsie_torch.training.optimizer import running_mean
from dsie_torch.training.threads import ThreadChooser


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
def _label_share(
    worker: int, workers: int, step: tuple, fixed: tuple, seed: int, options: KernelOptions
) -> int:
    scores, offsets, batch, predicted, labels = step
    bonus, hard, rewarded, bag_offsets, targets, wide, ints, reals = fixed
    unproven = 0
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
        unproven += _label_share(np.int64(worker), workers, step, fixed, seed, options)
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
        change = np.float32(np.sign(nets[entry]))
        flat_weight[cells[entry]] += change
        flat_lag[cells[entry]] += np.float32(steps) * change
    return len(wrong)


class CompiledSteps:
    def __init__(
        self, scorer: SparseLinear, bags: Bags, bonus: torch.Tensor, search: Search
    ) -> None:
        self._weight, self._bags, self._options = scorer.weight.detach(), bags, search.for_kernel()
        self._lag, self._steps = np.zeros(scorer.weight.shape, np.float32), 0
        self._bonus = bonus.detach().cpu().contiguous().numpy()
        self._rewarded = self._bonus.max(axis=1) > 0
        workers, largest = cpu_workers(), int(np.diff(bags.offsets).max())
        self._chooser = ThreadChooser(workers)
        # The solvers take doubles: row 0 gets a bag's bonus, and the rest its scores.
        wide = np.empty((workers, largest + 1, bonus.shape[1]))
        self._scratch = wide, *(part.numpy() for part in scratch(workers, *wide.shape[1:]))

    def run(
        self, order: np.ndarray, batch_size: int, seed: int, hard: bool
    ) -> tuple[np.ndarray, int, int]:
        """Returns each sentence's target, the mistakes, and the bags with no proven optimum."""
        bags, weight, chooser = self._bags, self._weight.numpy(), self._chooser
        layout = bags.offsets, bags.features.offsets, bags.features.ids
        targets = np.zeros(len(bags.features), np.int32)
        fixed = self._bonus, hard, self._rewarded, bags.offsets, targets, *self._scratch
        mistakes = unproven = 0
        with chooser.in_charge():
            for start in range(0, len(order), batch_size):
                batch = order[start : start + batch_size]
                ids, rows, offsets = _gather(batch, *layout)
                scores = sum_rows(self._weight, torch.from_numpy(ids), torch.from_numpy(rows))
                predicted, labels = np.empty((2, len(rows) - 1), np.int64)
                job = (
                    (scores.numpy(), offsets, batch, predicted, labels),
                    fixed,
                    seed,
                    self._options,
                )
                threads = chooser.threads
                unproven += _label(threads, *job) if threads > 1 else _label_share(0, 1, *job)
                mistakes += _update(weight, self._lag, ids, rows, predicted, labels, self._steps)
                self._steps += 1
                chooser.step_done(len(ids))
        return targets, mistakes, unproven

    def final_weights(self) -> dict[str, torch.Tensor]:
        return {"weight": running_mean(self._weight, torch.from_numpy(self._lag), self._steps)}
