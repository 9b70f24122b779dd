"""Matrix products in bfloat16, on the devices where that is several times faster."""

import os
from functools import cache

import torch
from torch import nn

_SIZES = 4  # between one power of two and the next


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


class Dense(nn.Linear):
    """From [rows, inputs]. The weights stay in float32, and the result has the `fast_dtype`."""

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        dtype, rows = fast_dtype(values.device), len(values)
        if dtype == torch.float32:
            return super().forward(values)
        values = values.to(dtype)
        if spare := usual_size(rows, dtype) - rows:
            values = torch.cat([values, values.new_zeros(spare, values.shape[1])])
        bias = None if self.bias is None else self.bias.to(dtype)
        result = nn.functional.linear(values, self.weight.to(dtype), bias)
        return result[:rows] if spare else result
