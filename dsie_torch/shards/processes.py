"""Local worker processes that are replaced when one dies.

loky starts them afresh and, unlike multiprocessing, never runs the user's script again.
"""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

import cloudpickle
from loky import BrokenProcessPool, ProcessPoolExecutor, cpu_count

from dsie_torch.errors import InputError
from dsie_torch.scratch import scratch_folder

__all__ = ["ProcessPool", "are_waiting", "cpu_count", "kept_processes"]

_ATTEMPTS = 4
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
_SETTINGS = _ONE_THREAD | {
    # loky takes a growth of 300 MB for a leak, and would restart a worker whose caches are filling.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "2e9",
    # glibc caches the scraps around torch's aligned blocks, which then never join up for reuse.
    "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0",
}
_waiting = ContextVar[dict[int, ProcessPoolExecutor] | None]("waiting", default=None)  # by size


@contextmanager
def kept_processes() -> Iterator[None]:
    """Here a pool leaves its processes to the next, with what they have imported and remember."""
    with _waiting.set(waiting := dict[int, ProcessPoolExecutor]()):
        try:
            yield
        finally:
            for executor in waiting.values():
                executor.shutdown(kill_workers=True)


def are_waiting(size: int) -> bool:
    return size in (_waiting.get() or ())


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@lru_cache(1)
def _job(folder: Path) -> tuple[Callable[..., Any], Any]:
    return cloudpickle.loads((folder / "job").read_bytes())


def _run(folder: Path, ticket: int) -> None:
    function, context = _job(folder)
    shard = cloudpickle.loads((folder / f"shard-{ticket}").read_bytes())
    (folder / f"result-{ticket}").write_bytes(cloudpickle.dumps(function(context, shard)))


class ProcessPool:
    """Data goes through a private folder: a worker killed halfway through a pipe would hang it."""

    def __init__(self, function: Callable[..., Any], context: Any, size: int) -> None:
        self.size = size
        self._scratch = ExitStack()
        self._folder = self._scratch.enter_context(scratch_folder())
        (self._folder / "job").write_bytes(cloudpickle.dumps((function, context)))
        self._tickets = count()
        self._futures: dict[int, Future[None] | None] = {}
        self._start()

    def _start(self) -> None:
        self._executor = (_waiting.get() or {}).pop(self.size, None) or ProcessPoolExecutor(
            self.size, initializer=_follow, initargs=(os.getpid(),), env=_SETTINGS
        )
        for ticket in self._futures:
            self._send(ticket)

    def _send(self, ticket: int) -> None:
        self._futures[ticket] = None
        with suppress(BrokenProcessPool):  # `result` starts a new one
            self._futures[ticket] = self._executor.submit(_run, self._folder, ticket)

    def submit(self, shard: Any) -> int:
        ticket = next(self._tickets)
        (self._folder / f"shard-{ticket}").write_bytes(cloudpickle.dumps(shard))
        self._send(ticket)
        return ticket

    def _take(self, ticket: int) -> Any:
        del self._futures[ticket]
        result = cloudpickle.loads((self._folder / f"result-{ticket}").read_bytes())
        for name in ("shard", "result"):
            (self._folder / f"{name}-{ticket}").unlink()
        return result

    def result(self, ticket: int) -> Any:
        for _ in range(_ATTEMPTS):
            with suppress(BrokenProcessPool):
                if future := self._futures[ticket]:
                    future.result()
                    return self._take(ticket)
            self._executor.shutdown(kill_workers=True)
            self._start()
        raise InputError(
            f"worker processes died {_ATTEMPTS} times on the same text, perhaps for lack of "
            "memory: try workers=1"
        )

    def close(self) -> None:
        if self._futures or (waiting := _waiting.get()) is None or self.size in waiting:
            self._executor.shutdown(kill_workers=True)
        else:
            waiting[self.size] = self._executor
        self._scratch.close()
