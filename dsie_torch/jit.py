"""Numba compilation, with a disk cache that cannot go stale.

Numba bakes callees and constants into a kernel, yet watches only the kernel's own file. So each
kernel is kept in a folder that is named after everything it refers to.
"""

import contextlib
import hashlib
import inspect
import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.runtime import rtsys
from numba.extending import is_jitted

from dsie_torch.cache_folder import cache_folder
from dsie_torch.leaves import Leaf

_PATIENCE = 0.5  # seconds
_FIRST_RUN = not os.path.isdir(cache_folder() / "kernels")  # noqa: PTH112 - it never raises


@cache
def _source(file: str) -> bytes:
    return hashlib.sha256(Path(file).read_bytes()).digest()


def _names(code: CodeType) -> set[str]:
    inner = (_names(item) for item in code.co_consts if isinstance(item, CodeType))
    return set(code.co_names).union(*inner)


def _parts(value: Any, names: list[str], package: str, seen: set[object]) -> Iterator[bytes]:
    """What `value` brings into a kernel of `package` whose code uses `names`."""
    value = inspect.unwrap(value)  # kernels and intrinsics wrap plain functions
    held: list[Any] = []
    if isinstance(value, np.ndarray):
        yield repr((value.dtype, value.shape)).encode() + value.tobytes()
    elif isinstance(value, int | float | complex | str | bytes | np.generic | np.dtype):
        yield repr(value).encode()
    elif isinstance(value, tuple):
        held = [*value, type(value)]
    elif isinstance(value, FunctionType | ModuleType | type):
        home = getattr(value, "__module__", value.__name__)
        yield f"{home}.{value.__name__}".encode()
        visit = value if isinstance(value, FunctionType) else (value, *names)
        if home.partition(".")[0] != package or visit in seen:
            return
        seen.add(visit)
        if isinstance(value, FunctionType):
            yield _source(value.__code__.co_filename)
            names = sorted(_names(value.__code__))
            cells = (cell.cell_contents for cell in value.__closure__ or ())
            held = [*map(value.__globals__.get, names), value.__defaults__, *cells]
        else:
            held = [getattr(value, name, None) for name in ("_fields", *names)]
    for item in held:
        yield from _parts(item, names, package, seen)


_first_miss = cache(time.monotonic)


@cache
def _explain_wait() -> None:
    """Logs get this only from the very first run, or their lines would depend on the cache."""
    if _FIRST_RUN or (sys.stderr and sys.stderr.isatty()):
        print(f"compiling kernels, which {cache_folder()} keeps for later runs", file=sys.stderr)


class _Cache:
    """Numba's cache of one kernel, opened on first use, when all that it refers to exists."""

    def __init__(self, compiled: Any) -> None:
        self._compiled, self._no_cache = compiled, compiled._cache

    def __getattr__(self, name: str) -> Any:
        return getattr(self._files, name)

    def load_overload(self, signature: Any, context: Any) -> Any:
        files, found = self._files, None
        rtsys.initialize(context)
        try:  # the public method would first import all of Numba's compiler
            found = getattr(files, "_load_overload", files.load_overload)(signature, context)
        except Exception:  # a damaged file can fail in any way
            files.flush()
        if found is None and time.monotonic() - _first_miss() > _PATIENCE:
            _explain_wait()
        return found

    @cached_property
    def _files(self) -> Any:
        compiled, package = self._compiled, self._compiled.__module__.partition(".")[0]
        compiled._cache = self._no_cache
        config: Any = numba.config
        usual = config.CACHE_DIR
        # With no source file or no writable folder, every process compiles.
        with contextlib.suppress(RuntimeError, OSError):
            own = _source(__file__), _source(inspect.getfile(Leaf))
            parts = b"\0".join([*own, *_parts(compiled, [], package, set())])
            digest = hashlib.sha256(parts).hexdigest()[:16]
            config.CACHE_DIR = str(cache_folder() / "kernels" / digest)
            compiled.enable_caching()
        config.CACHE_DIR = usual
        files, compiled._cache = compiled._cache, self
        return files


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(**options)(function)
    if is_jitted(compiled):
        if not options["_nrt"]:
            compiled = Leaf(function, targetoptions=compiled.targetoptions)
        with contextlib.suppress(OSError):
            _source(function.__code__.co_filename)  # as imported, should it be edited meanwhile
        compiled._cache = _Cache(compiled)
    return compiled


kernel = partial(_compile, _nrt=True)
parallel_kernel = partial(_compile, _nrt=True, parallel=True)
# For functions that allocate nothing: passing arrays then costs no reference counting.
leaf_kernel = partial(_compile, _nrt=False)
inline_kernel = partial(_compile, _nrt=False, forceinline=True)
