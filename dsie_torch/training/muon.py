"""Muon (Jordan et al. 2024), which takes a small network further than Adam in few steps.

Torch's own works in bfloat16, which is thirty times slower on a CPU that lacks it.
"""

from collections.abc import Iterable
from typing import Any

import torch

_MOMENTUM, _ROUNDS = 0.9, 5
_POLYNOMIAL = 3.4445, -4.775, 2.0315  # the authors': it drives singular values to about 1


def orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """Roughly `U @ Vh` of its singular value decomposition."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    (linear, cubic, quintic), matrix = _POLYNOMIAL, matrix / (matrix.norm() + 1e-7)
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(
            gram.addmm(gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear
        )
    return matrix


class Muon(torch.optim.Optimizer):
    """For the matrices of hidden layers. Its steps are as large as AdamW's at the same rate."""

    def __init__(self, matrices: Iterable[torch.Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in (own for own in group["params"] if own.grad is not None):
                state = self.state[weight]
                state["momentum"] = _MOMENTUM * state.get("momentum", 0) + weight.grad
                update = orthogonalised(weight.grad + _MOMENTUM * state["momentum"])
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update, alpha=0.2 * max(weight.shape) ** 0.5 * group["lr"])
