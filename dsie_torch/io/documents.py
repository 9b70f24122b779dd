"""Documents, streamed from files, folders, globs, DataFrames or strings."""

import glob
import html
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from html.entities import html5
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from dsie_torch.errors import InputError, require
from dsie_torch.io import limits
from dsie_torch.io.decoding import format_of, open_text
from dsie_torch.io.files import StrPath
from dsie_torch.io.ledger import without_results
from dsie_torch.io.records import TABLE_FORMATS, MissingColumns, as_text, read_records, source_name

# Plain text with no blank line for this many characters is cut at a line end, to keep memory flat.
LONGEST_PLAIN_DOCUMENT = 100_000
_PLAIN_FORMATS = ("", ".txt", ".text", ".md")
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n\s*")
_MARGINS = (45, 120)  # characters, in hard-wrapped text
_STOPS, _CLOSERS = tuple(".!?:"), "\"')]\u2019\u201d\u00bb"
_ENTITY = re.compile(r"&(#\d{1,7};|#[xX][0-9a-fA-F]{1,6};|\w{2,32};)")

Mention = tuple[int, int, str | None]  # start, end (excluded) and type


class Document(NamedTuple):
    id: str
    text: str
    mentions: tuple[Mention, ...] | None = None  # character spans, if the user gave any


DocumentSource: TypeAlias = StrPath | pd.DataFrame | Iterable[str | Document]


def _decode_entity(match: re.Match[str]) -> str:
    return html.unescape(match[0]) if match[1][0] == "#" else html5.get(match[1], match[0])


def _unescape(text: str) -> str:
    """Unlike `html.unescape`, this leaves `cut&copy` alone."""
    return _ENTITY.sub(_decode_entity, text) if "&" in text else text


def _holds_documents(file: Path) -> bool:
    if format_of(file) not in TABLE_FORMATS:
        return True
    try:
        next(read_records(file, ["text"]), None)
    except MissingColumns:
        return False
    return True


def _visible_files(folder: Path) -> list[Path]:
    hidden = (".", "~$", "__MACOSX")
    return [
        file
        for file in sorted(folder.rglob("*"))
        if file.is_file() and not any(p.startswith(hidden) for p in file.relative_to(folder).parts)
    ]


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
    inside = (_visible_files(match) if match.is_dir() else [match] for match in matches)
    for file in without_results(chain.from_iterable(inside)):
        known = file in matches or format_of(file) in _PLAIN_FORMATS + TABLE_FORMATS
        chosen[file] = known and _holds_documents(file)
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


def _plain_pieces(file: Path) -> Iterator[str]:
    """Cut the text, losing none of it, at blank lines and wherever a piece grows too long."""
    limit = LONGEST_PLAIN_DOCUMENT
    text, start = "", 0
    with open_text(file) as stream:
        while True:
            if len(text) - start <= limit:
                text, start = text[start:] + stream.read(10 * limit), 0
            if not text:
                return
            end = start + limit
            if blank := _BLANK_LINE.search(text, start, end):
                end = blank.end()
            elif end < len(text):
                cuts = (text.rfind(mark, start, end) + len(mark) for mark in ("\n", ". ", " "))
                end = next((cut for cut in cuts if cut > start + 2), end)
            yield text[start:end]
            start = end


def _unwrap(text: str) -> str:
    """Join a paragraph's lines if a margin broke them: each is full, and most stop mid-sentence."""
    if not _MARGINS[0] <= text.find("\n") <= _MARGINS[1]:
        return text
    lines = text.split("\n")
    margin = max(map(len, lines))
    full = all(
        len(one) + len(after.lstrip().partition(" ")[0]) >= 0.85 * margin
        for one, after in pairwise(lines)
    )
    ended = [line.rstrip().rstrip(_CLOSERS).endswith(_STOPS) for line in lines]
    wrapped = margin <= _MARGINS[1] and full and ended[-1] and 2 * sum(ended[:-1]) < len(lines)
    return " ".join(lines) if wrapped else text


def _plain_documents(file: Path, name: str) -> Iterator[Document]:
    line = 1
    for piece in _plain_pieces(file):
        if text := piece.strip():
            first = line + piece.count("\n", 0, piece.index(text[0]))
            yield Document(f"{name}:{first}", _unescape(_unwrap(text)))
        line += piece.count("\n")


def _mention(given: Any, text: str) -> Mention:
    name = None
    if isinstance(given, dict):
        name = given.get("text", given.get("name"))
        span: Any = given.get("pos", (given.get("start"), given.get("end")))
        given = (*span, given.get("type", given.get("label")))
    given = (*given, None) if len(given) == 2 else given
    start, end, kind = given
    if not all(isinstance(offset, int | np.integer) for offset in (start, end)):
        raise ValueError("start and end must be whole numbers")
    if not 0 <= start < end <= len(text):
        raise ValueError(f"{start}..{end} is not inside the text's {len(text)} characters")
    if name is not None and name != text[start:end]:
        raise ValueError(f"characters {start}..{end} are {text[start:end]!r}, not {name!r}")
    return int(start), int(end), as_text(kind) or None


def _table_documents(
    source: Path | pd.DataFrame, name: str, skipped: Counter[str]
) -> Iterator[Document]:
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
            yield Document(label, _unescape(text))
        else:
            try:  # the user's offsets count the text as given, so its entities stay
                mentions = tuple(_mention(mention, text) for mention in given)
            except (ValueError, TypeError) as error:
                problem = f"a mention is [start, end, type] in characters, end excluded: {error}"
                raise InputError.at(source_name(source), line, problem) from error
            yield Document(label, text, mentions)


def read_documents(
    source: DocumentSource, skipped: Counter[str] | None = None
) -> Iterator[Document]:
    """Stream the documents of `source`, counting in `skipped` whatever is left out.

    HTML entities are decoded, except in documents that bring their own mentions.
    """
    skipped = Counter() if skipped is None else skipped
    if isinstance(source, pd.DataFrame):
        yield from _table_documents(source, "row", skipped)
    elif isinstance(source, str | os.PathLike):
        files = document_files(source, skipped)
        for file, name in zip(files, document_names(files), strict=True):
            if format_of(file) in TABLE_FORMATS:
                yield from _table_documents(file, name, skipped)
            else:
                yield from _plain_documents(file, name)
    else:
        for number, item in enumerate(source):
            if isinstance(item, Document):
                yield item
            elif not isinstance(item, str):
                raise InputError(f"document {number} is a {type(item).__name__}, not a string")
            elif item.strip():
                yield Document(str(number), _unescape(item))
            else:
                skipped["row with no text"] += 1
