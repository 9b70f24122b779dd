"""Run the per-bag kernels on CUDA threads. Imported only when scores are on a GPU."""

import warnings

import numpy as np
import torch

from dsie_torch.errors import InputError
from dsie_torch.inference.launch import scratch, solve_share
from dsie_torch.inference.workspace import INT_ROWS, REAL_ROWS, width
from dsie_torch.settings import KernelOptions

vars(np).setdefault("row_stack", np.vstack)  # numba-cuda 0.30 imports what NumPy 2.5 removed
from numba import cuda  # noqa: E402

_BLOCK = 32
_SCRATCH_BYTES = 1 << 28


@cuda.jit
def on_cuda(
    scores: np.ndarray,
    offsets: np.ndarray,
    bonus: np.ndarray,
    bag_ids: np.ndarray,
    labels: np.ndarray,
    outcomes: np.ndarray,
    ints: np.ndarray,
    reals: np.ndarray,
    seed: int,
    options: KernelOptions,
) -> None:
    arrays = (scores, offsets, bonus, bag_ids, labels, outcomes, ints, reals)
    solve_share(np.int64(cuda.grid(1)), arrays, seed, options)  # type: ignore[call-arg]


def run_on_cuda(tensors: tuple, shape: tuple[int, int], seed: int, options: KernelOptions) -> None:
    """A thread for each bag, as far as scratch memory allows, on torch's own stream."""
    if not cuda.is_available():
        raise InputError(
            "search on a GPU needs Numba's CUDA target: "
            'pip install "numba-cuda[cu13]", '
            "or cu12 beside a torch built for CUDA 12"
        )
    device = tensors[0].device
    affordable = _SCRATCH_BYTES // (8 * (INT_ROWS + REAL_ROWS) * width(*shape))
    workers = max(1, min(len(tensors[2]), affordable))
    with cuda.gpus[device.index or 0]:
        stream = cuda.external_stream(torch.cuda.current_stream(device).cuda_stream)
        held = (*tensors, *scratch(workers, *shape, device))
        arrays = [cuda.as_cuda_array(tensor, sync=False) for tensor in held]
        blocks = -(-workers // _BLOCK)
        with warnings.catch_warnings():  # few bags make a small grid, which no user can mend
            warnings.filterwarnings("ignore", ".*Grid size")
            on_cuda[blocks, _BLOCK, stream](*arrays, seed, options)
