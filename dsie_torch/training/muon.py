"""Muon (Jordan et al. 2024), which takes a small network further than Adam in few steps.

Torch's own always works in bfloat16, which is thirty times slower on a CPU that lacks it.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch

from dsie_torch.nn.precision import fast_dtype

_MOMENTUM, _ROUNDS = 0.9, 5
_POLYNOMIAL = 3.4445, -4.775, 2.0315  # the authors': it drives singular values to about 1


def orthogonalised(matrices: torch.Tensor) -> torch.Tensor:
    """Roughly `U @ Vh` of the singular value decomposition of each. Wide ones cost less."""
    (linear, cubic, quintic), norms = _POLYNOMIAL, torch.linalg.matrix_norm(matrices, keepdim=True)
    matrices = (matrices / (norms + 1e-7)).to(fast_dtype(matrices.device))
    for _ in range(_ROUNDS):
        gram = matrices @ matrices.mT
        factor = (gram @ gram).mul_(quintic).add_(gram, alpha=cubic)
        matrices = (factor @ matrices).add_(matrices, alpha=linear)
    return matrices


def _wide(matrix: torch.Tensor) -> torch.Tensor:
    return matrix.T if matrix.shape[0] > matrix.shape[1] else matrix


class Muon(torch.optim.Optimizer):
    """For the matrices of hidden layers. Its steps are as large as AdamW's at the same rate."""

    def __init__(self, matrices: Iterable[torch.Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            alike = defaultdict(list)
            for weight in (own for own in group["params"] if own.grad is not None):
                state = self.state[weight]
                state["momentum"] = weight.grad.add(state.get("momentum", 0), alpha=_MOMENTUM)
                ahead = _wide(weight.grad.add(state["momentum"], alpha=_MOMENTUM))
                alike[ahead.shape].append((_wide(weight), ahead))
            for (_, width), own in alike.items():
                weights, directions = zip(*own, strict=True)
                for weight, update in zip(
                    weights, orthogonalised(torch.stack(directions)), strict=True
                ):
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(update, alpha=0.2 * width**0.5 * group["lr"])
