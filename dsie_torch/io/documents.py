"""Documents, streamed from files, folders, globs, DataFrames or strings."""

import glob
import html
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from html.entities import html5
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from dsie_torch.errors import InputError, require
from dsie_torch.io import limits
from dsie_torch.io.decoding import format_of
from dsie_torch.io.files import StrPath
from dsie_torch.io.ledger import without_results
from dsie_torch.io.offsets import Mention, MentionCheck
from dsie_torch.io.plain import are_articles, plain_documents
from dsie_torch.io.records import (
    TABLE_FORMATS,
    MissingColumns,
    as_text,
    read_records,
    source_name,
    table_format,
)
from dsie_torch.io.wrapping import unwrapped

_PLAIN_FORMATS = ("", ".txt", ".text", ".md")
_ENTITY = re.compile(r"&(#\d{1,7};|#[xX][0-9a-fA-F]{1,6};|\w{2,32};)")


class Document(NamedTuple):
    id: str
    text: str
    mentions: tuple[Mention, ...] | None = None  # character spans, if the user gave any


DocumentSource: TypeAlias = StrPath | pd.DataFrame | Mapping[str, str] | Iterable[str | Document]


def _decode_entity(match: re.Match[str]) -> str:
    return html.unescape(match[0]) if match[1][0] == "#" else html5.get(match[1], match[0])


def _unescape(text: str) -> str:
    """Unlike `html.unescape`, this leaves `cut&copy` alone."""
    return _ENTITY.sub(_decode_entity, text) if "&" in text else text


def _holds_documents(file: Path) -> bool:
    if not table_format(file):
        return True
    try:
        next(read_records(file, ["text"]), None)
    except MissingColumns:
        return False
    return True


def _visible_files(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Through links too, which may lead in a circle."""
    if (real := folder.resolve()) not in seen:
        seen.add(real)
        for path in sorted(folder.iterdir()):
            if not path.name.startswith((".", "~$", "__MACOSX")):
                yield from _visible_files(path, seen) if path.is_dir() else [path]


def document_files(source: DocumentSource, skipped: Counter[str] | None = None) -> list[Path]:
    """The files that `source` names, sorted; none for documents held in memory.

    In a folder or a glob, files that hold no documents are passed over and noted in `skipped`.
    """
    if not isinstance(source, str | os.PathLike):
        return []
    require("\n" not in str(source), "a string is taken as a path: give texts as a list")
    path = Path(source).expanduser()
    if os.path.exists(path) and not path.is_dir():  # noqa: PTH110 - a long glob must not raise
        return [path]
    found = [str(path)] if path.is_dir() else glob.glob(str(path), recursive=True)  # noqa: PTH207
    require(found, f"{source}: no such file or folder")
    chosen: dict[Path, bool] = {}
    matches = dict.fromkeys(map(Path, sorted(found)))
    seen: set[Path] = set()
    inside = (_visible_files(match, seen) if match.is_dir() else [match] for match in matches)
    for file in without_results(chain.from_iterable(inside)):
        known = file in matches or format_of(file) in _PLAIN_FORMATS + TABLE_FORMATS
        if (real := Path(os.path.realpath(file))) not in seen:  # or a link would double its text
            seen.add(real)
            chosen[file] = known and file.is_file() and _holds_documents(file)
    if skipped is not None:
        skipped.update(f"file with no documents: {f.name}" for f in chosen if not chosen[f])
    require(
        any(chosen.values()),
        f"{source} holds no documents: they must be .txt files, or tables with a text column",
    )
    return [file for file in chosen if chosen[file]]


def document_names(files: list[Path]) -> list[str]:
    """How the ids of their documents start: with their paths below the folder that they share."""
    root = os.path.commonpath([file.absolute().parent for file in files])
    return [file.absolute().relative_to(root).as_posix() for file in files]


def _table_documents(
    source: Path | pd.DataFrame, name: str, skipped: Counter[str]
) -> Iterator[Document]:
    check = MentionCheck(source_name(source), skipped)
    for line, (cell, label, given) in read_records(source, ["text"], ["id", "mentions"]):
        if isinstance(cell, list | dict | np.ndarray):
            raise InputError.at(source_name(source), line, "text must be one string, not a list")
        text, label = as_text(cell), as_text(label) or f"{name}:{line}"
        if len(text) > limits.LONGEST_LINE:
            problem = f"the text is longer than {limits.LONGEST_LINE:,} characters: split it"
            raise InputError.at(source_name(source), line, problem)
        if not text.strip():
            skipped["row with no text"] += 1
        elif not isinstance(given, list | tuple | np.ndarray):
            if as_text(given):
                skipped["mentions that are not a list"] += 1
            yield Document(label, _unescape(unwrapped(text)))
        else:  # the user's offsets count the text as given, so its entities stay
            yield Document(label, unwrapped(text), check(given, text, line))
    check.settle()


def read_documents(
    source: DocumentSource, skipped: Counter[str] | None = None
) -> Iterator[Document]:
    """Stream the documents of `source`, counting in `skipped` whatever is left out or odd.

    HTML entities are decoded, except in documents that bring their own mentions.
    """
    skipped = Counter() if skipped is None else skipped
    if isinstance(source, pd.DataFrame):
        yield from _table_documents(source, "row", skipped)
    elif isinstance(source, str | os.PathLike):
        files = document_files(source, skipped)
        plain = dict.fromkeys(file for file in files if not table_format(file))
        articles = are_articles([*plain])
        for file, name in zip(files, document_names(files), strict=True):
            if file not in plain:
                yield from _table_documents(file, name, skipped)
            else:
                for line, text in plain_documents(file, len(plain) == 1, articles, skipped):
                    yield Document(f"{name}:{line}", _unescape(text))
    else:
        check = MentionCheck("the documents", skipped)
        items = source.items() if isinstance(source, Mapping) else enumerate(source)
        for line, (label, item) in enumerate(items, 1):
            if isinstance(item, Document):
                check(item.mentions or (), item.text, line)
                yield item
            elif not isinstance(item, str):
                raise InputError(f"document {label} is a {type(item).__name__}, not a string")
            elif item.strip():
                yield Document(str(label), _unescape(unwrapped(item)))
            else:
                skipped["row with no text"] += 1
        check.settle()
