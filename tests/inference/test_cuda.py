"""The GPU path: against the CPU where there is a GPU, and simulated and compiled where not."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch

from dsie_torch.inference import solve
from dsie_torch.nn import SparseLinear
from dsie_torch.training import Trainer, TrainerSettings
from tests.inference import problems, without_gpu

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def run_apart(check, output, **environment):
    subprocess.run(
        [sys.executable, "-m", without_gpu.__name__, check, output],
        cwd=Path(__file__).parents[2],
        env=os.environ | environment,
        check=True,
    )


def test_the_simulated_kernel_gives_the_cpus_solutions(tmp_path):
    run_apart("simulate", tmp_path / "found.npz", NUMBA_ENABLE_CUDASIM="1", NUMBA_DISABLE_JIT="1")
    simulated = np.load(tmp_path / "found.npz")
    for method in without_gpu.METHODS:
        solution = solve(*without_gpu.bags(), method, seed=3)
        assert solution.searched.sum() > 10
        assert simulated[method].tolist() == torch.cat(solution).tolist()


@pytest.mark.skipif(not find_spec("numba_cuda"), reason="needs the cuda extra (but no GPU)")
def test_the_kernel_compiles_to_gpu_machine_code(tmp_path):
    run_apart("compile", tmp_path / "kernel.cubin")
    code = (tmp_path / "kernel.cubin").read_bytes()
    assert code.startswith(b"\x7fELF")
    assert b"on_cuda" in code


@needs_gpu
@pytest.mark.parametrize("method", ["local_search", "exact", "astar"])
def test_cuda_gives_the_cpus_solutions(method):
    larger = problems.larger_bags(2, 100, 10 if method == "astar" else 200, 5, [-8, -2, 3, 100])
    batch = problems.batch([*problems.small_bags(1, 3000), *larger])
    found = solve(*(tensor.cuda() for tensor in batch), method, seed=3)
    assert all(part.is_cuda for part in found)
    assert torch.equal(torch.cat(found).cpu(), torch.cat(solve(*batch, method, seed=3)))


@needs_gpu
@pytest.mark.parametrize("method", ["local_search", "exact"])
def test_training_on_cuda_takes_the_cpus_steps(method):
    bags, bonus = problems.training_set(labels=12)
    weights = []
    for device in ("cpu", "cuda"):
        scorer = SparseLinear(problems.FEATURES, 12)
        settings = TrainerSettings(epochs=4, batch_size=64, device=device)
        Trainer(problems.model_of(scorer, bonus, method), bags, settings=settings).fit()
        assert scorer.weight.device.type == device
        weights.append(scorer.weight.detach().cpu())
    torch.testing.assert_close(*weights)
