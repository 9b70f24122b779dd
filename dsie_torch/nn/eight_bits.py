"""A pretrained model's matrix products in 8-bit integers, on a CPU that lacks bfloat16."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from dsie_torch.jit import inline_kernel, kernel
from dsie_torch.nn.precision import has_only_fast_integers, in_fast_dtype

_NARROWEST = 128  # a narrower layer gains nothing
_TOP_VALUE, _TOP_WEIGHT = 255, 63  # AVX2 adds two products in 16 bits, so a weight gets only 7


@inline_kernel
def _ordered(bits: int) -> np.int32:
    """A float's bits as an integer that sorts as the float does, and back."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@kernel
def _round(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """[rows, (low, step)] Each row has a scale of its own, so it does not depend on its batch."""
    scales = np.empty((len(values), 2), np.float32)
    bits, edges = values.view(np.int32), scales.view(np.int32)
    for row in range(len(values)):
        least = most = _ordered(bits[row, 0])
        for at in range(values.shape[1]):  # of floats, the compiler would take one at a time
            least, most = min(least, _ordered(bits[row, at])), max(most, _ordered(bits[row, at]))
        edges[row, 0], edges[row, 1] = _ordered(least), _ordered(most)
        low = scales[row, 0]
        scales[row, 1] = max(scales[row, 1] - low, 1e-12) / _TOP_VALUE
        factor = np.float32(1) / scales[row, 1]
        for at in range(values.shape[1]):
            levels[row, at] = np.int32((values[row, at] - low) * factor + np.float32(0.5))
    return scales


@kernel
def _restore(products: np.ndarray, scales: np.ndarray, sums: np.ndarray, bias: np.ndarray) -> None:
    for row in range(len(products)):
        low, step = scales[row, 0], scales[row, 1]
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
        rows = values.reshape(-1, values.shape[-1]).contiguous()
        levels = torch.empty(rows.shape, dtype=torch.uint8)
        scales = _round(rows.numpy(), levels.numpy())
        weights, plain = (self._packed, self._scales, self._zeros, None), (1.0, 0)
        products = torch.ops.onednn.qlinear_pointwise(
            levels, *plain, *weights, *plain, torch.float32, "none", [], ""
        )
        _restore(products.numpy(), scales, self._sums, self._bias)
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
