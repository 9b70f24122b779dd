"""The cache: an entry is computed once, for its owner alone, and again if it is damaged."""

import hashlib
import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from dsie_torch.io.files import StrPath, atomic
from dsie_torch.io.ledger import checksum, files_in, read_ledger, write_ledger
from dsie_torch.io.scope import stated_encoding, stated_layout
from dsie_torch.io.store import load_record, save_record


@cache
def _code() -> bytes:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).digest()


def digest_of(key: Any) -> str:
    """A short name for a JSON value, how the job reads files, and this version of the library."""
    key = [key, stated_encoding.get(), stated_layout.get()]
    return hashlib.sha256(json.dumps(key, sort_keys=True).encode() + _code()).hexdigest()[:24]


def _is_whole(entry: Path) -> bool:
    sums = read_ledger(entry, "cache") or {}
    try:
        return bool(sums) and all(checksum(entry / name) == sums[name] for name in sums)
    except OSError:
        return False


def cached_folder(entry: Path, write: Callable[[Path], object]) -> Path:
    """`entry`, filled by `write` unless some process has done so. Its path covers its inputs."""
    if _is_whole(entry):
        return entry
    entry.parent.mkdir(0o700, parents=True, exist_ok=True)
    with FileLock(entry.with_name(f".{entry.name}.lock"), mode=0o600):
        if not _is_whole(entry):
            with atomic(entry) as draft:
                draft.mkdir(0o700)
                write(draft)
                write_ledger(draft, "cache")
                for name in files_in(draft):
                    (draft / name).chmod(0o600)
    return entry


def cached_at[Record](kind: type[Record], entry: Path, compute: Callable[[], Record]) -> Record:
    """A record whose arrays are memory-mapped. It outlives a version of the library."""
    cached_folder(entry, lambda draft: save_record(compute(), draft, "record"))
    return load_record(kind, entry, "record", mapped=True)


def cached[Record](
    kind: type[Record], folder: StrPath, key: Any, compute: Callable[[], Record]
) -> Record:
    """`key` is any JSON value that covers everything on which the result depends."""
    return cached_at(kind, Path(folder).expanduser() / digest_of(key), compute)
