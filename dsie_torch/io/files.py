"""Opening inputs, and writing outputs so that a failure leaves nothing half-written."""

import hashlib
import json
import lzma
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import platformdirs
from xopen import xopen

from dsie_torch.errors import InputError, require

StrPath = str | os.PathLike[str]


def cache_folder() -> Path:
    """Where compiled kernels and downloads are kept."""
    return Path(os.environ.get("DSIE_CACHE") or platformdirs.user_cache_dir("dsie_torch"))


def existing_file(path: StrPath) -> Path:
    file = Path(path).expanduser()
    require(not file.is_dir(), f"{path} is a folder, but a file is needed")
    require(file.exists(), f"{path}: no such file")
    return file


@contextmanager
def open_bytes(path: StrPath) -> Iterator[IO[bytes]]:
    """Open a file that may be compressed (.gz, .zst, .xz, .bz2)."""
    file = existing_file(path)
    try:
        with xopen(file, "rb", threads=0) as stream:
            yield stream
    except Exception as error:
        # Each decompressor has an error class of its own, with no common base.
        damaged = isinstance(error, OSError | EOFError | lzma.LZMAError | zlib.error)
        if damaged or type(error).__name__ in ("ZstdError", "IsalError", "error"):
            raise InputError(f"{path} cannot be read: {error}") from error
        raise


def fingerprint(path: StrPath) -> str:
    with existing_file(path).open("rb") as stream:
        return "sha256:" + hashlib.file_digest(stream, "sha256").hexdigest()


@contextmanager
def atomic(path: StrPath) -> Iterator[Path]:
    """Yield a path to write a file or folder at; on success it takes the place of `path`."""
    target = Path(path).expanduser()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as scratch:
        draft = Path(scratch) / target.name
        yield draft
        if draft.is_dir() and target.is_dir():
            shutil.move(target, Path(scratch) / f"{target.name}.replaced")
        draft.replace(target)


def write_json(path: StrPath, value: Any) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def output_folder(path: StrPath, results: tuple[str, ...], overwrite: bool = False) -> Path:
    """Check, before any work is done, that writing `results` there would destroy nothing."""
    folder = Path(path).expanduser()
    require(folder.is_dir() or not folder.exists(), f"out={path} is a file, not a folder")
    taken = [name for name in results if (folder / name).exists()]
    require(
        overwrite or not taken,
        f"{path} already holds {', '.join(taken)}: choose another out=, or set overwrite=true",
    )
    return folder
