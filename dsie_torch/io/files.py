"""Opening inputs, and writing outputs so that a failure leaves nothing half-written."""

import errno
import hashlib
import json
import lzma
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from weakref import WeakValueDictionary

from xopen import xopen

from dsie_torch.errors import InputError, require
from dsie_torch.io.limits import metered, read_whole
from dsie_torch.io.scope import copy_of
from dsie_torch.scratch import scratch_folder

StrPath = str | os.PathLike[str]
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_opened = WeakValueDictionary[Path, IO[bytes]]()


def existing_file(path: StrPath) -> Path:
    file = Path(path).expanduser()
    require(not file.is_dir(), f"{path} is a folder, but a file is needed")
    require(file.exists(), f"{path}: no such file")
    return file if file.is_file() else copy_of(file)


@contextmanager
def open_bytes(path: StrPath) -> Iterator[IO[bytes]]:
    """Open a file that may be compressed (.gz, .zst, .xz, .bz2)."""
    file = existing_file(path)
    try:
        with file.open("rb") as stored, xopen(stored, "rb", threads=0) as stream:
            _opened[file] = stored
            yield metered(stream, stored, path)
    except Exception as error:
        # Each decompressor has an error class of its own, with no common base.
        damaged = isinstance(error, OSError | EOFError | lzma.LZMAError | zlib.error)
        if damaged or type(error).__name__ in ("ZstdError", "IsalError", "error"):
            raise InputError(f"{path} cannot be read: {error}") from error
        raise


def position_in(path: StrPath) -> int:
    """How many of its stored bytes have been streamed, or 0 if it is not open."""
    stored = _opened.get(existing_file(path))
    return 0 if stored is None or stored.closed else stored.tell()


def whole_bytes(path: StrPath) -> bytes:
    with open_bytes(path) as stream:
        return read_whole(stream, path)


def fingerprint(*paths: StrPath) -> str:
    """Of one file, its SHA-256; of several, that of their fingerprints."""
    if len(paths) != 1:
        return "sha256:" + hashlib.sha256("".join(map(fingerprint, paths)).encode()).hexdigest()
    with existing_file(paths[0]).open("rb") as stream:
        return "sha256:" + hashlib.file_digest(stream, "sha256").hexdigest()


@contextmanager
def drafts_in(folder: Path, target: StrPath) -> Iterator[Path]:
    """A folder for drafts of `target`, on the same disk. Old outputs go beside it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with scratch_folder(folder) as scratch:
            (drafts := scratch / "new").mkdir()
            yield drafts
    except OSError as error:
        if error.errno in _NO_ROOM:  # a failed write names no file
            raise OSError(error.errno, os.strerror(error.errno), os.fspath(target)) from error
        raise


def _flush(drafts: Path) -> None:
    """Or a power cut could leave empty files in place of the old ones."""
    for file in filter(Path.is_file, drafts.rglob("*")):
        with file.open("ab") as stream:
            os.fsync(stream.fileno())


def swap(old: list[Path], new: list[tuple[Path, Path]], drafts: Path) -> None:
    """Move `old` away and each (draft, target) in; or, if anything interrupts, neither."""
    _flush(drafts)
    moves = [(path, drafts.parent / str(at)) for at, path in enumerate(old) if path.exists()] + new
    try:
        for source, target in moves:
            source.replace(target)
    except BaseException:
        for source, target in reversed(moves):
            if target.exists() and not source.exists():
                target.replace(source)
        raise


@contextmanager
def atomic(path: StrPath) -> Iterator[Path]:
    """Yield a path to write a file or folder at; on success it takes the place of `path`."""
    given = Path(path).expanduser()
    if given.is_fifo() or given.is_char_device():  # such as /dev/stdout: it must not be replaced
        yield given
        return
    target = given.resolve()
    with drafts_in(target.parent, path) as drafts:
        draft = drafts / given.name
        yield draft
        if draft.is_dir() and target.is_dir():
            swap([target], [(draft, target)], drafts)
        else:
            _flush(drafts)
            draft.replace(target)


def write_json(path: StrPath, value: Any) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n", encoding="utf-8")
