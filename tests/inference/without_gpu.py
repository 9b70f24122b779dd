"""Checks of the CUDA path that need a process of their own. `test_cuda.py` runs them."""

import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch

from dsie_torch.inference import Search, api, gpu, launch, solve
from dsie_torch.inference.gpu import cuda
from tests.inference import problems

METHODS = "local_search", "exact"


def bags():
    larger = problems.larger_bags(2, 6, 12, 5, [-3, -2, 3, np.inf])
    return problems.batch([*problems.small_bags(1, 74), *larger])


def simulate(output):
    """Solve through `run_on_cuda` in Numba's simulator, which also checks every index."""
    cuda.as_cuda_array = lambda tensor, sync: tensor.numpy()
    cuda.external_stream = lambda handle: 0
    torch.cuda.current_stream = lambda device: SimpleNamespace(cuda_stream=0)
    api.run_on_cpu = gpu.run_on_cuda
    gpu._SCRATCH_BYTES = 200_000  # 43 threads: two blocks, some idle, some with two bags
    solutions = {name: solve(*bags(), name, seed=3) for name in METHODS}
    np.savez(output, **{name: torch.cat(solution) for name, solution in solutions.items()})


def compile_to_machine_code(output):
    """Compile for an H100, with the argument types of a real launch."""
    scores, offsets, bonus = bags()
    tensors = scores, offsets, bonus, offsets, offsets, offsets, *launch.scratch(2, 12, 5)
    arguments = *(tensor.numpy() for tensor in tensors), 3, Search().for_kernel()
    kernel, device = gpu.on_cuda, SimpleNamespace(compute_capability=(9, 0))
    signature = tuple(map(kernel.typeof_pyval, arguments))
    with mock.patch("numba.cuda.dispatcher.get_current_device", return_value=device):
        ptx, _ = cuda.compile_ptx(kernel.py_func, signature, cc=device.compute_capability)

    from cuda.core import Program, ProgramOptions

    program = Program(ptx, "ptx", ProgramOptions(arch="sm_90"))
    Path(output).write_bytes(program.compile("cubin").code)


if __name__ == "__main__":
    {"simulate": simulate, "compile": compile_to_machine_code}[sys.argv[1]](sys.argv[2])
