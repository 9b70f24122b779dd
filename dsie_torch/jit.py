"""Numba compilation, with a disk cache that cannot go stale."""

import contextlib
import hashlib
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.extending import is_jitted

from dsie_torch.cache_folder import cache_folder


@cache
def _digest(module_name: str) -> str:
    """Hash a module's source and that of the kernels it imports.

    Numba watches only a function's own file, so it would keep running an edited callee's old code.
    """
    module = sys.modules[module_name]
    imported = {value.py_func.__module__ for value in vars(module).values() if is_jitted(value)}
    digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
    for name in sorted(imported - {module_name}):
        digest.update(_digest(name).encode())
    return digest.hexdigest()[:16]


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    if is_jitted(compiled):
        config: Any = numba.config
        usual = config.CACHE_DIR
        config.CACHE_DIR = str(cache_folder() / "kernels" / _digest(function.__module__))
        with contextlib.suppress(RuntimeError):  # no writable folder: compile in every process
            compiled.enable_caching()
        config.CACHE_DIR = usual
    return compiled


kernel = partial(_compile, _nrt=True)
parallel_kernel = partial(_compile, _nrt=True, parallel=True)
# For functions that allocate nothing: passing arrays then costs no reference counting.
leaf_kernel = partial(_compile, _nrt=False)
inline_kernel = partial(_compile, _nrt=False, forceinline=True)
