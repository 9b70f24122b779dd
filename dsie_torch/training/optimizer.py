"""The averaged perceptron as a torch optimiser, and what any optimiser's steps may need."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.optim.lr_scheduler import LambdaLR

from dsie_torch.errors import require


def needs_dense(optimizer: torch.optim.Optimizer) -> bool:
    """Most optimisers refuse a sparse gradient."""
    sparse = torch.optim.SGD, torch.optim.Adagrad, torch.optim.SparseAdam, AveragedPerceptron
    decays = any(group.get("weight_decay") for group in optimizer.param_groups)
    return decays or not isinstance(optimizer, sparse)


def clip_gradients(weights: Iterable[torch.Tensor], norm: float) -> None:
    """As `torch.nn.utils.clip_grad_norm_`, which takes no sparse gradient."""
    parts = []
    for weight in weights:
        if weight.grad is not None:
            weight.grad = weight.grad.coalesce() if weight.grad.is_sparse else weight.grad
            parts.append(weight.grad.values() if weight.grad.is_sparse else weight.grad)
    if parts:
        scale = (norm / (torch.stack([part.norm() for part in parts]).norm() + 1e-6)).clamp(max=1)
        for part in parts:
            part.mul_(scale)


def warm_up_and_decay(optimizer: torch.optim.Optimizer, steps: int) -> LambdaLR:
    """The rate rises for a twentieth of the steps, and then falls to 0."""
    return LambdaLR(optimizer, lambda step: min(0.05 + 20 * step / steps, 1 - step / steps))


def running_mean(weight: torch.Tensor, lag: torch.Tensor, steps: int) -> torch.Tensor:
    """The mean of the weights after steps 1..T, where `lag` is sum((t - 1) * change_t)."""
    return torch.add(weight, lag, alpha=-1 / max(steps, 1))


class AveragedPerceptron(torch.optim.Optimizer):
    """Steps against the gradient, with each weight's net change in a step clipped to +-`clip`.

    Unclipped, a batch pushes frequent features past alpha_MID at once, and the model then believes
    itself. A step with a sparse gradient touches only the rows that it names, averaging included.
    """

    def __init__(self, params: Iterable[torch.Tensor], lr: float = 1.0, clip: float = 1.0) -> None:
        require(lr > 0 and clip > 0, f"lr and clip must be above 0, not {lr} and {clip}")
        super().__init__(params, {"lr": lr, "clip": clip})

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        super().add_param_group(param_group)
        for weight in self.param_groups[-1]["params"]:
            self.state[weight] = {"steps": 0, "lag": torch.zeros_like(weight)}

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    self._update(weight, weight.grad, group["lr"], group["clip"])
                self.state[weight]["steps"] += 1
        return loss

    @torch.no_grad()
    def _update(self, weight: torch.Tensor, grad: torch.Tensor, lr: float, clip: float) -> None:
        state = self.state[weight]
        where: Any = ...
        if grad.is_sparse:
            grad = grad.coalesce()
            where, grad = tuple(grad.indices()), grad.values()
        change = -lr * grad.clamp(-clip, clip)
        weight[where] += change
        state["lag"][where] += state["steps"] * change

    @torch.no_grad()
    def averaged(self, weight: torch.Tensor) -> torch.Tensor:
        """A new tensor: the mean of `weight` over all steps so far."""
        state = self.state[weight]
        return running_mean(weight, state["lag"], state["steps"])
