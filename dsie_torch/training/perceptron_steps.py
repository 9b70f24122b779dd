"""The steps of `AveragedPerceptron` on a `SparseLinear`, on the CPU and without autograd.

Shuffled bags and rare features make a step wait on memory, so the kernels ask for both ahead.
"""

import time
from itertools import pairwise
from typing import NamedTuple

import numba
import numpy as np
import torch

from dsie_torch.inference import Search
from dsie_torch.inference.launch import UNPROVEN, cpu_workers, scratch, solve_bag
from dsie_torch.jit import inline_kernel, kernel, leaf_kernel, parallel_kernel
from dsie_torch.keys import KeyTable, first_positions, mix, span_keys
from dsie_torch.leaves import call_at
from dsie_torch.nn.scorers import SparseLinear
from dsie_torch.ragged import offsets_of, row_of_each
from dsie_torch.settings import KernelOptions
from dsie_torch.simd import prefetch, sum_rows_into
from dsie_torch.training.optimizer import running_mean
from dsie_torch.training.steps import Epoch, Job, check_bounds
from dsie_torch.training.threads import ThreadChooser

_LINE = 16  # four-byte values in a cache line
_AHEAD = 4  # bags between asking for memory and using it
_RUN = 1024  # features gathered before any is scored
_FEW = 20_000  # sentences, on which threads save less time than their kernel takes to compile


class _State(NamedTuple):
    weight: np.ndarray
    in_use: np.ndarray  # [features] 0 where the weights are all 0, as most rare features' stay
    ids: np.ndarray
    row_offsets: np.ndarray
    bag_offsets: np.ndarray
    bonus: np.ndarray  # the distinct rows
    bonus_row: np.ndarray  # [bags]
    rewarded: np.ndarray  # [bags] some bonus is above 0
    targets: np.ndarray  # [sentences] written only for bags that went to the solver
    first_bag: int  # where these bags start among those of all ranks
    max_nodes: int | None  # None for local search
    # The rest has a row for each worker.
    taken: np.ndarray  # the features in use of a run of bags
    ends: np.ndarray  # where each row ends in `taken`
    scores: np.ndarray
    wide: np.ndarray  # the solvers take doubles: a bag's bonus, then its scores
    labels: np.ndarray  # (predicted, target) for a bag
    ints: np.ndarray
    reals: np.ndarray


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


@inline_kernel
def _ask_for_bags(state: _State, batch: np.ndarray, place: int) -> None:
    """Each look-up needs the one before it, so the further a bag, the earlier its stage."""
    last = len(batch) - 1
    prefetch(state.bag_offsets, batch[min(place + 3 * _AHEAD, last)])
    prefetch(state.row_offsets, state.bag_offsets[batch[min(place + 2 * _AHEAD, last)]])
    start = state.row_offsets[state.bag_offsets[batch[min(place + _AHEAD, last)]]]
    for line in range(4):
        prefetch(state.ids, start + line * _LINE)


@leaf_kernel
def _gather(
    state: _State, batch: np.ndarray, place: int, taken: np.ndarray, ends: np.ndarray
) -> int:
    """Take the features in use of the bags from `place` on, and return where that stopped."""
    size, rows = np.uint64(0), 0
    while place < len(batch) and size < _RUN and rows < _RUN:
        _ask_for_bags(state, batch, place)
        bag = batch[place]
        for row in range(state.bag_offsets[bag], state.bag_offsets[bag + 1]):
            for feature in state.ids[state.row_offsets[row] : state.row_offsets[row + 1]]:
                taken[size] = feature
                size += state.in_use[np.uint32(feature)]
            rows += 1
            ends[rows] = size
        prefetch(state.rewarded, bag)
        prefetch(state.bonus_row, bag)
        place += 1
    ends[rows + 1] = ends[rows + 2] = size  # scoring looks two rows ahead
    return place


@leaf_kernel
def _solve(
    state: _State, worker: int, bag: int, hard: bool, seed: int, options: KernelOptions
) -> int:
    sentences = state.bag_offsets[bag + 1] - state.bag_offsets[bag]
    wide, scores, bonus = (
        state.wide[worker],
        state.scores[worker],
        state.bonus[state.bonus_row[bag]],
    )
    for label in range(len(bonus)):
        wide[0, label] = -np.inf if hard and bonus[label] < 0 else bonus[label]
    for row in range(sentences):
        for label in range(len(bonus)):
            wide[1 + row, label] = scores[row, label]
    labels, ints, reals = state.labels[worker, 1], state.ints[worker], state.reals[worker]
    bag_scores, bag_seed = wide[1 : 1 + sentences], mix(seed, state.first_bag + bag)
    return solve_bag(
        bag_scores, wide[0], labels[:sentences], bag_seed, options, state.max_nodes, ints, reals
    )


@leaf_kernel
def _label_share(
    worker: int,
    workers: int,
    state: _State,
    order: np.ndarray,
    found: np.ndarray,
    hard: bool,
    seed: int,
    options: KernelOptions,
) -> int:
    """List this worker's mistakes in `found[worker]`: a count, then (row, predicted, target)."""
    batch = order[worker * len(order) // workers : (worker + 1) * len(order) // workers]
    weight, taken, ends = state.weight, state.taken[worker], state.ends[worker]
    scores, labels, width = state.scores[worker], state.labels[worker], weight.shape[1]
    unproven = wrong = place = 0
    while place < len(batch):
        run, done = batch[place : _gather(state, batch, place, taken, ends)], 0
        place += len(run)
        for bag in run:
            first, open_question = state.bag_offsets[bag], state.rewarded[bag]
            sentences = state.bag_offsets[bag + 1] - first
            for row in range(sentences):
                for feature in taken[ends[done + 2] : ends[done + 3]]:
                    for line in range(0, width, _LINE):
                        prefetch(weight, feature * width + line)
                    prefetch(weight, feature * width + width - 1)  # rows are not aligned
                sum_rows_into(weight, taken[ends[done] : ends[done + 1]], scores[row])
                labels[0, row] = _argmax(scores[row])
                open_question |= labels[0, row] != 0
                done += 1
            if not open_question:
                continue
            unproven += _solve(state, worker, bag, hard, seed, options) == UNPROVEN
            for row in range(sentences):
                state.targets[first + row] = labels[1, row]
                if labels[0, row] != labels[1, row]:
                    wrong += 1
                    entry = found[worker, wrong]
                    entry[0], entry[1], entry[2] = first + row, labels[0, row], labels[1, row]
    found[worker, 0, 0] = wrong
    return unproven


@parallel_kernel
def _label(
    share: int,
    workers: int,
    state: _State,
    order: np.ndarray,
    found: np.ndarray,
    hard: bool,
    seed: int,
    options: KernelOptions,
) -> int:
    """`share` is the address of `_label_share`."""
    unproven = 0
    for worker in numba.prange(workers):
        job = np.int64(worker), workers, state, order, found, hard, seed, options
        unproven += call_at(share, job)  # type: ignore[call-arg]
    return unproven


@kernel
def _cells_to_change(
    found: np.ndarray, ids: np.ndarray, offsets: np.ndarray, width: int
) -> tuple[np.ndarray, int]:
    """Flat places in the weights, by turns one to lower and one to raise; and the mistakes."""
    size = mistakes = 0
    for share in found:
        mistakes += share[0, 0]
        for row in share[1 : 1 + share[0, 0], 0]:
            size += 2 * (offsets[row + 1] - offsets[row])
    cells, size = np.empty(size, np.int64), 0
    for share in found:
        for entry in range(1, 1 + share[0, 0]):
            row, predicted, target = share[entry, 0], share[entry, 1], share[entry, 2]
            for feature in ids[offsets[row] : offsets[row + 1]]:
                cells[size], cells[size + 1] = feature * width + predicted, feature * width + target
                size += 2
    return cells, mistakes


@leaf_kernel
def _update(
    weight: np.ndarray,
    width: int,
    in_use: np.ndarray,
    cells: np.ndarray,
    numbers: np.ndarray,
    ledger: np.ndarray,
    steps: int,
) -> None:
    """`ledger[numbers[i]]` is (lag, net change in this step) of `cells[i]`."""
    for entry, number in enumerate(numbers):
        ledger[number, 1] += 2 * (entry & 1) - 1
    for entry, number in enumerate(numbers):
        prefetch(weight, cells[min(entry + 8 * _AHEAD, len(cells) - 1)])
        change = min(max(ledger[number, 1], np.float32(-1)), np.float32(1))
        weight[cells[entry]] += change
        in_use[np.uint64(cells[entry]) // np.uint64(width)] = 1
        ledger[number, 0] += np.float32(steps) * change
        ledger[number, 1] = 0


def _distinct_rows(bonus: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Most bags share their bonus with many others. Returns the rows, and each bag's."""
    bits, starts = bonus.view(f"u{bonus.itemsize}").ravel(), np.arange(len(bonus)) * bonus.shape[1]
    numbers = KeyTable().add(span_keys(bits, starts, starts + bonus.shape[1]))
    return bonus[first_positions(numbers)], numbers


class PerceptronSteps:
    """Each rank takes neighbouring bags, so that it reads only its own part of mapped arrays."""

    def __init__(self, job: Job, scorer: SparseLinear, search: Search) -> None:
        features, share = check_bounds(job.bags, scorer), job.ranks.share(job.bags)
        offsets = job.bags.offsets[share.start : share.stop + 1]
        rows = features.offsets[offsets[0] : offsets[-1] + 1]
        ids, rows, offsets = features.ids[rows[0] : rows[-1]], rows - rows[0], offsets - offsets[0]
        self._share, self._facts = share, job.bags.facts[share]
        self._bag_of_row, self._fact_count = row_of_each(offsets), int(self._facts.sum())
        bonus = job.dense_bonus(np.arange(share.start, share.stop))
        # NumPy asks for huge pages and torch does not, which is a sixth of a large epoch.
        scorer.weight.data = torch.from_numpy(scorer.weight.detach().numpy().copy())
        self._weight, self._options = scorer.weight.detach(), search.for_kernel()
        self._ranks = job.ranks
        # Few weights ever change, so only those have a lag for averaging.
        self._changed, self._ledger, self._steps = KeyTable(), np.zeros((0, 2), np.float32), 0
        self._sizes, workers = np.diff(offsets), cpu_workers() if offsets[-1] > _FEW else 1
        self._chooser, self._version = ThreadChooser(workers), self._weight._version
        largest, labels = int(self._sizes.max()), bonus.shape[1]
        most_features = np.diff(rows[offsets]).max()
        bonuses, bonus_row = _distinct_rows(bonus)
        ints, reals = scratch(workers, largest, labels)
        self._state = _State(
            weight=self._weight.numpy(),
            in_use=self._weight.any(dim=1).numpy().view(np.uint8),
            ids=ids,
            row_offsets=rows,
            bag_offsets=offsets,
            bonus=bonuses,
            bonus_row=bonus_row,
            rewarded=(bonuses.max(axis=1) > 0)[bonus_row],
            targets=np.zeros(0, np.int32),
            first_bag=share.start,
            max_nodes=None if self._options.local else search.max_nodes,
            taken=np.zeros((workers, _RUN + most_features + 1), np.int32),
            ends=np.zeros((workers, _RUN + largest + _LINE), np.int64),
            scores=np.zeros((workers, largest + _LINE, labels), np.float32),
            wide=np.zeros((workers, largest + 1, labels)),
            labels=np.zeros((workers, 2, largest + _LINE), np.int64),
            ints=ints.numpy(),
            reals=reals.numpy(),
        )

    def run(self, epoch: Epoch) -> torch.Tensor:
        order, cuts, share = epoch.order, epoch.cuts, self._share
        if self._ranks.size > 1:
            own = np.flatnonzero((order >= share.start) & (order < share.stop))
            order, cuts = order[own] - share.start, np.searchsorted(own, cuts)
        targets = np.zeros(self._state.bag_offsets[-1], np.int32)
        state = self._state._replace(targets=targets)
        if self._version != self._weight._version:  # the caller has changed the weights
            self._version, state.in_use[:] = self._weight._version, self._weight.any(dim=1).numpy()
        sentences = np.diff(offsets_of(self._sizes[order])[cuts])
        found = np.zeros((len(state.ints), 1 + sentences.max(), 3), np.int64)
        mistakes = unproven = code = 0
        for (start, end), size in zip(pairwise(cuts.tolist()), sentences.tolist(), strict=True):
            job = state, order[start:end], found, epoch.hard, epoch.seed, self._options
            threads, began = self._chooser.threads, time.perf_counter()
            if threads > 1:
                code = code or _label_share.address(0, 1, *job)
                unproven += _label(code, threads, *job)
            else:
                unproven += _label_share(0, 1, *job)
            self._chooser.step_done(time.perf_counter() - began, size)
            mistakes += self._learn(found[:threads])
        rows = np.flatnonzero(targets != 0)
        cells = np.sort(self._bag_of_row[rows] * self._facts.shape[1] + targets[rows])
        stated = cells[np.diff(cells, prepend=-1) > 0]
        known = int(self._facts.ravel()[stated].sum())
        return torch.tensor([mistakes, self._fact_count - known, len(stated) - known, unproven])

    def _learn(self, found: np.ndarray) -> int:
        weight, in_use, ids, offsets = self._state[:4]
        cells, mistakes = _cells_to_change(found, ids, offsets, weight.shape[1])
        if self._ranks.size > 1:
            cells = self._ranks.gather(torch.from_numpy(cells)).numpy()
        numbers = self._changed.add(cells)
        if len(self._changed) > len(self._ledger):
            self._ledger = np.pad(self._ledger, ((0, len(self._changed)), (0, 0)))
        _update(weight.ravel(), weight.shape[1], in_use, cells, numbers, self._ledger, self._steps)
        self._steps += 1
        return mistakes

    def final_weights(self) -> dict[str, torch.Tensor]:
        mean, cells = self._weight.clone(), torch.from_numpy(self._changed.keys)
        lag = torch.from_numpy(self._ledger[: len(cells), 0])
        mean.view(-1)[cells] = running_mean(mean.view(-1)[cells], lag, self._steps)
        return {"scorer.linear.weight": mean}

    def state_dict(self) -> dict[str, torch.Tensor]:
        cells = torch.from_numpy(np.flatnonzero(self._state.weight != 0))
        return {
            "cells": cells,
            "weights": self._weight.view(-1)[cells],
            "changed": torch.from_numpy(self._changed.keys),
            "lag": torch.from_numpy(self._ledger[: len(self._changed), 0].copy()),
            "steps": torch.tensor(self._steps),
        }

    def load_state_dict(self, state: dict[str, torch.Tensor]) -> None:
        self._weight.zero_().view(-1)[state["cells"]] = state["weights"]
        self._changed, self._steps = KeyTable(state["changed"].numpy()), int(state["steps"])
        self._ledger = np.pad(state["lag"].numpy()[:, None], ((0, 0), (0, 1)))
