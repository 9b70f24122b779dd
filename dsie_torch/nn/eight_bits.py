"""A linear layer's products in 8-bit integers, which a CPU works out twice as fast."""

from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import nn

from dsie_torch.jit import inline_kernel, kernel

_TOP_VALUE, _TOP_WEIGHT = 255, 63  # AVX2 adds two products in 16 bits, so a weight gets only 7
_ROWS = 64  # inputs grow to a multiple of this, since each new shape compiles a kernel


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
    def __init__(self, layer: nn.Linear) -> None:
        self.state, weight, bias = _state(layer), layer.weight, layer.bias
        self._scales = weight.abs().amax(1).clamp(min=1e-12) / _TOP_WEIGHT
        levels = (weight / self._scales[:, None]).round()
        self._sums = (levels.sum(1) * self._scales).numpy()
        self._bias = np.zeros_like(self._sums) if bias is None else bias.detach().numpy()
        self._packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), None)
        self._zeros = torch.zeros(len(weight), dtype=torch.int64)

    def __call__(self, values: torch.Tensor) -> torch.Tensor:
        rows = values.reshape(-1, values.shape[-1]).contiguous()
        levels = torch.empty(-(-len(rows) // _ROWS) * _ROWS, rows.shape[1], dtype=torch.uint8)
        scales = _round(rows.numpy(), levels.numpy())
        weights, plain = (self._packed, self._scales, self._zeros, None), (1.0, 0)
        products = torch.ops.onednn.qlinear_pointwise(
            levels, *plain, *weights, *plain, torch.float32, "none", [], ""
        )[: len(rows)]
        _restore(products.numpy(), scales, self._sums, self._bias)
        return products.view(*values.shape[:-1], -1)


# Not in the layer, which keeps its float32 weights to be saved, tuned or sent to a worker.
_rounded: WeakKeyDictionary[nn.Linear, _Layer] = WeakKeyDictionary()


def _state(layer: nn.Linear) -> tuple[int, int]:
    return layer.weight.data_ptr(), layer.weight._version


def forget(layer: nn.Linear) -> None:
    """Call this before it learns: a fused optimiser leaves no mark on the weights."""
    _rounded.pop(layer, None)


def product(layer: nn.Linear, values: torch.Tensor) -> torch.Tensor:
    """About `layer(values)`, with no gradient."""
    if layer not in _rounded or _rounded[layer].state != _state(layer):
        _rounded[layer] = _Layer(layer)
    return _rounded[layer](values)
