"""Matrix products in bfloat16 or 8-bit integers, on the devices where those are faster."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from dsie_torch.nn import eight_bits

_SIZES = 4  # between one power of two and the next
_FEWEST_INPUTS, _FEWEST_OUTPUTS = 128, 64  # of a layer that gains by 8 bits


@cache
def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def _exact() -> bool:
    return os.environ.get("DSIE_FLOAT32") == "1"


def fast_dtype(device: torch.device) -> torch.dtype:
    return torch.bfloat16 if _has_bfloat16(device) and not _exact() else torch.float32


def has_only_fast_integers(device: torch.device) -> bool:
    usable = device.type == "cpu" and torch.cpu._is_avx2_supported()
    return (
        usable and torch.backends.mkldnn.is_available() and not (_has_bfloat16(device) or _exact())
    )


def in_fast_dtype(device: torch.device) -> torch.autocast:
    """A context for layers that are not `Dense`."""
    return torch.autocast(device.type, torch.bfloat16, fast_dtype(device) == torch.bfloat16)


def usual_size(size: int, dtype: torch.dtype) -> int:
    """One of a few sizes, a little above. The CPU compiles a bfloat16 kernel for each new shape.

    >>> [usual_size(size, torch.bfloat16) for size in (3, 100, 1_500)]
    [16, 112, 1536]
    """
    step = 1 if dtype == torch.float32 else max(16, (1 << size.bit_length()) // (2 * _SIZES))
    return -(-size // step) * step


def _takes_integers(layer: nn.Linear) -> bool:
    if torch.is_grad_enabled():
        eight_bits.forget(layer)
        return False
    wide = layer.in_features >= _FEWEST_INPUTS and layer.out_features >= _FEWEST_OUTPUTS
    return wide and has_only_fast_integers(layer.weight.device)


class _EightBits(TorchFunctionMode):
    def __init__(self, layers: list[nn.Linear]) -> None:
        super().__init__()
        self._layers = {layer.weight: layer for layer in layers}

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is nn.functional.linear and (layer := self._layers.get(args[1])):
            return eight_bits.product(layer, args[0])
        return function(*args, **kwargs or {})


def at_full_speed(model: nn.Module) -> AbstractContextManager[Any]:
    """A context in which to call a pretrained model."""
    layers = [one for one in model.modules() if isinstance(one, nn.Linear) and _takes_integers(one)]
    return _EightBits(layers) if layers else in_fast_dtype(next(model.parameters()).device)


class Dense(nn.Linear):
    """From [rows, inputs]. The weights stay in float32, and the result has the `fast_dtype`."""

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        dtype, rows = fast_dtype(values.device), len(values)
        if rows and _takes_integers(self):
            return eight_bits.product(self, values)
        if dtype == torch.float32:
            return super().forward(values)
        values = values.to(dtype)
        if spare := usual_size(rows, dtype) - rows:
            values = torch.cat([values, values.new_zeros(spare, values.shape[1])])
        bias = None if self.bias is None else self.bias.to(dtype)
        result = nn.functional.linear(values, self.weight.to(dtype), bias)
        return result[:rows] if spare else result
