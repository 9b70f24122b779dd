"""Compute a record once, however many processes ask for it at the same time."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from dsie_torch.io.files import StrPath, atomic
from dsie_torch.io.store import Record, load_record, save_record


def digest_of(key: Any) -> str:
    """A short name for a JSON value and this version of the library."""
    digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):  # other code, other results
        digest.update(source.read_bytes())
    return digest.hexdigest()[:24]


def cached(kind: type[Record], folder: StrPath, key: Any, compute: Callable[[], Record]) -> Record:
    """`key` is any JSON value that covers everything on which the result depends.

    The record's arrays are memory-mapped.
    """
    return cached_at(kind, Path(folder).expanduser() / digest_of(key), compute)


def cached_at(kind: type[Record], entry: Path, compute: Callable[[], Record]) -> Record:
    """For a result that outlives a version of the library. The path must cover its inputs."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(entry.with_suffix(".lock")):
        if not entry.exists():
            record = compute()
            with atomic(entry) as draft:
                save_record(record, draft, "record")
    return load_record(kind, entry, "record", mapped=True)
