"""A pretrained model's matrix products in 8-bit integers, on a CPU that lacks bfloat16."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from dsie_torch.jit import kernel
from dsie_torch.nn.precision import has_only_fast_integers, in_fast_dtype

_NARROWEST = 128  # a narrower layer gains nothing
_TOP_VALUE, _TOP_WEIGHT = 255, 63  # AVX2 adds two products in 16 bits, so a weight gets only 7


@kernel
def _levels(values: np.ndarray, lows: np.ndarray, steps: np.ndarray) -> np.ndarray:
    levels = np.empty(values.shape, np.uint8)
    for row in range(len(values)):
        low, scale = lows[row], np.float32(1) / steps[row]
        for at in range(values.shape[1]):
            levels[row, at] = np.int32((values[row, at] - low) * scale + np.float32(0.5))
    return levels


@kernel
def _restore(
    products: np.ndarray, lows: np.ndarray, steps: np.ndarray, sums: np.ndarray, bias: np.ndarray
) -> None:
    for row in range(len(products)):
        low, step = lows[row], steps[row]
        for at in range(len(sums)):
            products[row, at] = products[row, at] * step + low * sums[at] + bias[at]


class _Layer:
    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        self._scales = weight.abs().amax(1).clamp(min=1e-12) / _TOP_WEIGHT
        levels = (weight / self._scales[:, None]).round()
        self._sums = (levels.sum(1) * self._scales).numpy()
        self._bias = np.zeros_like(self._sums) if bias is None else bias.detach().numpy()
        self._packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), None)
        self._zeros = torch.zeros(len(weight), dtype=torch.int64)

    def __call__(self, values: torch.Tensor) -> torch.Tensor:
        # Each row is rounded on a scale of its own, so that it does not depend on its batch.
        rows = values.reshape(-1, values.shape[-1]).contiguous()
        lows = rows.amin(1).numpy()
        steps = (rows.amax(1).numpy() - lows).clip(1e-12) / _TOP_VALUE
        levels = torch.from_numpy(_levels(rows.numpy(), lows, steps))
        weights, plain = (self._packed, self._scales, self._zeros, None), (1.0, 0)
        products = torch.ops.onednn.qlinear_pointwise(
            levels, *plain, *weights, *plain, torch.float32, "none", [], ""
        )
        _restore(products.numpy(), lows, steps, self._sums, self._bias)
        return products.view(*values.shape[:-1], -1)


# Not in the model, which keeps its float32 weights to be saved, tuned or sent to a worker.
_rounded: WeakKeyDictionary[nn.Module, dict[torch.Tensor, _Layer]] = WeakKeyDictionary()


class _EightBits(TorchFunctionMode):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        if model not in _rounded:
            _rounded[model] = {
                part.weight: _Layer(part.weight, part.bias)
                for part in model.modules()
                if isinstance(part, nn.Linear) and min(part.weight.shape) >= _NARROWEST
            }
        self._layers = _rounded[model]

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is nn.functional.linear and (layer := self._layers.get(args[1])):
            return layer(args[0])
        return function(*args, **kwargs or {})


def at_full_speed(model: nn.Module) -> AbstractContextManager[Any]:
    """A context in which to call a pretrained model."""
    device = next(model.parameters()).device
    if torch.is_grad_enabled():
        _rounded.pop(model, None)  # its weights are about to change
    elif has_only_fast_integers(device):
        return _EightBits(model)
    return in_fast_dtype(device)
