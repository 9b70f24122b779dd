"""A hidden file that lists, with checksums, what one command or the cache wrote in a folder."""

import json
import zlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path


def checksum(file: Path) -> str:
    """It need only tell damage and edits, and must be quick on gigabytes."""
    code = size = 0
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            code, size = zlib.crc32(block, code), size + len(block)
    return f"{size}:{code:08x}"


def files_in(folder: Path, among: Iterable[Path] | None = None) -> list[str]:
    """All but folders, at any depth, relative to `folder`. A link counts as a file."""
    names = []
    for path in sorted(folder.iterdir()) if among is None else among:
        if path.is_dir() and not path.is_symlink():
            names += files_in(folder, sorted(path.iterdir()))
        else:
            names.append(path.relative_to(folder).as_posix())
    return names


def ledger_of(folder: Path, author: str) -> Path:
    return folder / f".dsie-{author}.json"


def write_ledger(folder: Path, author: str) -> None:
    sums = {name: checksum(folder / name) for name in files_in(folder)}
    ledger_of(folder, author).write_text(json.dumps(sums, indent=2) + "\n")


def read_ledger(folder: Path, author: str) -> dict[str, str] | None:
    try:
        return dict(json.loads(ledger_of(folder, author).read_bytes()))
    except OSError, ValueError, TypeError:
        return None


def without_results(files: Iterable[Path]) -> list[Path]:
    """Results and caches may lie among the user's documents, but are none of them."""

    @cache
    def listed(folder: Path) -> set[Path]:
        found = folder.glob(ledger_of(folder, "*").name)
        authors = {file.stem.removeprefix(".dsie-") for file in found} - {"example"}
        return {folder / name for author in authors for name in read_ledger(folder, author) or ()}

    return [file for file in files if not any(file in listed(up) for up in file.parents[:3])]
