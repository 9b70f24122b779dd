"""The averaged perceptron as a torch optimiser."""

from collections.abc import Callable, Iterable
from typing import Any

import torch

from dsie_torch.errors import require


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
