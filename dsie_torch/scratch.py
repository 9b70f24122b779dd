"""Private folders for work in progress, which outlive no process for long."""

import atexit
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from filelock import FileLock

_PREFIX = ".dsie-scratch-"
_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_pending: list[tuple[int, Callable[[], None]]] = []


@atexit.register
def _clean_all() -> None:
    while _pending:
        process, clean = _pending.pop()
        if process == os.getpid():  # a fork leaves its parent's files alone
            with suppress(Exception):
                clean()


def _terminate(number: int, _: object) -> None:
    """An exception could be swallowed, or wait for threads, so this cleans up and dies."""
    _clean_all()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process ignores the signal


def _swap_handlers(old: object, new: Callable[[int, object], None] | signal.Handlers) -> None:
    if threading.current_thread() is threading.main_thread():
        for number in _SIGNALS:
            if signal.getsignal(number) == old:
                signal.signal(number, new)


@contextmanager
def cleaning_up(clean: Callable[[], None]) -> Iterator[None]:
    """Call `clean` on leaving, or on SIGTERM or SIGHUP unless the program handles those itself."""
    _pending.append(entry := (os.getpid(), clean))
    _swap_handlers(signal.SIG_DFL, _terminate)
    try:
        yield
    finally:
        if entry in _pending:
            if entry[0] == os.getpid():
                clean()
            _pending.remove(entry)
            if not _pending:
                _swap_handlers(_terminate, signal.SIG_DFL)


def _remove(root: Path, lock: FileLock) -> None:
    # Workers may still be writing: once renamed, the folder gains no files.
    with suppress(OSError):
        (root / "work").rename(root / "done")
    shutil.rmtree(root / "done", ignore_errors=True)
    shutil.rmtree(root, ignore_errors=True)  # still locked: its maker may be about to use it
    lock.release()
    with suppress(OSError):  # Windows keeps a lock's file until now
        root.rmdir()


def sweep_scratch(parent: Path | None = None) -> None:
    """Remove what killed processes left. A live one holds its folder's lock."""
    for root in Path(parent or tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # locked, or another user's
            if not root.is_symlink():
                lock = FileLock(root / "lock", timeout=0)
                lock.acquire()
                _remove(root, lock)


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """An empty folder for this user alone, in `parent` or else in the temporary folder."""
    sweep_scratch(parent)
    while True:
        root = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        lock = FileLock(root / "lock", thread_local=False)
        with cleaning_up(partial(_remove, root, lock)):
            try:
                lock.acquire()
                (root / "work").mkdir(0o700)
            except FileNotFoundError:  # another process swept it up before it was locked
                continue
            yield root / "work"
            return
