"""Run the per-bag kernels over a batch. `gpu.py` launches the same ones on CUDA."""

import numba
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from dsie_torch.inference.exact import branch_and_bound
from dsie_torch.inference.local_search import local_search
from dsie_torch.inference.screening import screen
from dsie_torch.inference.workspace import INT_ROWS, REAL_ROWS, width
from dsie_torch.jit import leaf_kernel, parallel_kernel
from dsie_torch.keys import mix
from dsie_torch.settings import KernelOptions

# What became of a bag.
SCREENED, PROVEN, UNPROVEN = range(3)


@leaf_kernel
def solve_bag(
    scores: np.ndarray,
    bonus: np.ndarray,
    labels: np.ndarray,
    seed: int,
    options: KernelOptions,
    max_nodes: int | None,
    ints: np.ndarray,
    reals: np.ndarray,
) -> int:
    """With None for `max_nodes`, exact inference is not even compiled."""
    count = screen(scores, bonus, labels, ints, reals)
    if count == 0:
        return SCREENED
    if max_nodes is None or options.local:
        local_search(scores, bonus, labels, count, seed, options, ints, reals)
        return UNPROVEN
    proven = branch_and_bound(scores, bonus, labels, count, max_nodes, ints, reals)
    return PROVEN if proven else UNPROVEN


@leaf_kernel
def solve_share(worker: int, arrays: tuple, seed: int, options: KernelOptions) -> None:
    scores, offsets, bonus, bag_ids, labels, outcomes, ints, reals = arrays
    if worker >= len(ints):
        return
    for bag in range(worker, len(bonus), len(ints)):
        start, end = offsets[bag], offsets[bag + 1]
        outcomes[bag] = solve_bag(
            scores[start:end],
            bonus[bag],
            labels[start:end],
            mix(seed, bag_ids[bag]),
            options,
            options.max_nodes,
            ints[worker],
            reals[worker],
        )


@parallel_kernel
def _on_cpu(workers: int, arrays: tuple, seed: int, options: KernelOptions) -> None:
    for worker in numba.prange(workers):
        solve_share(np.int64(worker), arrays, seed, options)


def cpu_workers() -> int:
    """Hold Numba to torch's thread count, which Numba's start-up would otherwise reset."""
    wanted = torch.get_num_threads()
    workers = min(wanted, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    numba.set_num_threads(workers)
    if torch.get_num_threads() != wanted:
        torch.set_num_threads(wanted)
    return workers


def limit_threads(most: int) -> None:
    """For a process that shares the cores with others."""
    most = min(most, torch.get_num_threads())
    threadpool_limits(most)
    torch.set_num_threads(most)
    cpu_workers()


def scratch(
    workers: int, largest_bag: int, labels: int, device: torch.device | str = "cpu"
) -> tuple[torch.Tensor, torch.Tensor]:
    size = width(largest_bag, labels)
    return (
        torch.zeros((workers, INT_ROWS, size), dtype=torch.int64, device=device),
        torch.zeros((workers, REAL_ROWS, size), dtype=torch.float64, device=device),
    )


def run_on_cpu(tensors: tuple, shape: tuple[int, int], seed: int, options: KernelOptions) -> None:
    workers = min(cpu_workers(), len(tensors[2]))
    arrays = tuple(tensor.numpy() for tensor in (*tensors, *scratch(workers, *shape)))
    _on_cpu(workers, arrays, seed, options)
