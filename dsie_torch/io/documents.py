"""Documents, streamed from files, folders and globs, or from what Python holds."""

import datetime
import glob
import html
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from html.entities import html5
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dsie_torch.errors import InputError, require
from dsie_torch.io import limits
from dsie_torch.io.converters import converted, converter_of
from dsie_torch.io.decoding import format_of
from dsie_torch.io.extent import Extent
from dsie_torch.io.files import StrPath
from dsie_torch.io.ledger import without_results
from dsie_torch.io.offsets import Mention, MentionCheck
from dsie_torch.io.plain import are_articles, plain_documents
from dsie_torch.io.records import (
    AllColumns,
    MissingColumns,
    as_text,
    read_records,
    records_of,
    source_name,
    table_format,
)
from dsie_torch.io.scope import only_paths
from dsie_torch.io.wrapping import ended, unwrapped
from dsie_torch.text.citing import Places, starts_of

_PLAIN_FORMATS = ("", ".txt", ".text")
_COLUMNS = ["text"], ["id", "mentions"]
_LIKE_A_PATH = re.compile(r"[/\\*]|\.\w{1,8}$")
_ENTITY = re.compile(r"&(#\d{1,7};|#[xX][0-9a-fA-F]{1,6};|\w{2,32};)")


class Document(NamedTuple):
    id: str
    text: str
    mentions: tuple[Mention, ...] | None = None  # character spans, if the user gave any


class Placed(Document):
    """One that knows where in its file it stands. That is no part of its value as a tuple."""

    places: Places

    def at(self, places: Places) -> Placed:
        self.places = places
        return self


# Also a Series, spaCy's Docs, and rows with a `text`, such as those of a Hugging Face dataset.
type DocumentSource = StrPath | pd.DataFrame | Mapping[str, str] | Iterable[Any]
_WHOLE = str, Document, Mapping, pd.Series  # iterating over these does not give their documents


def _decode_entity(match: re.Match[str]) -> str:
    return html.unescape(match[0]) if match[1][0] == "#" else html5.get(match[1], match[0])


def _unescape(text: str) -> str:
    """Unlike `html.unescape`, this leaves `cut&copy` alone."""
    return _ENTITY.sub(_decode_entity, text) if "&" in text else text


def is_text(source: object) -> bool:
    """Whether it is a string that names no file, and reads as a sentence.

    >>> [is_text(one) for one in ("Mira founded Brightlane", "old news", "my old news.txt")]
    [True, False, False]
    """
    if not isinstance(source, str) or only_paths.get():
        return False
    sentence = ended(source) and not source.endswith(("/.", "/..")) and "*" not in source
    prose = (
        "\n" in source or sentence or (source.count(" ") > 1 and not _LIKE_A_PATH.search(source))
    )
    return prose and not os.path.exists(os.path.expanduser(source))  # noqa: PTH110, PTH111 - never raise


def _holds_documents(file: Path, named: bool) -> bool:
    if not file.is_file():
        return False
    if converter_of(file):
        return True
    if not table_format(file):
        return named or format_of(file) in _PLAIN_FORMATS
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
    if not isinstance(source, str | os.PathLike) or is_text(source):
        return []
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
        if (real := Path(os.path.realpath(file))) not in seen:  # or a link would double its text
            seen.add(real)
            chosen[file] = _holds_documents(file, file in matches)
    if skipped is not None:
        skipped.update(f"file with no documents: {f.name}" for f in chosen if not chosen[f])
    require(
        any(chosen.values()),
        f"{source} holds no documents: they must be text, PDF, DOCX, HTML, e-mail, Markdown or "
        "XML files, or tables with a text column",
    )
    return [file for file in chosen if chosen[file]]


def document_names(files: list[Path]) -> list[str]:
    """How the ids of their documents start: with their paths below the folder that they share."""
    root = os.path.commonpath([file.absolute().parent for file in files])
    return [file.absolute().relative_to(root).as_posix() for file in files]


def _day(cells: dict[str, str], skipped: Counter[str]) -> int:
    """Only the year first, since 01/02/2024 may be either of two days."""
    for date in (cell for name, cell in cells.items() if name.casefold() == "date"):
        try:
            return datetime.date.fromisoformat(date.strip()[:10].replace("/", "-")).toordinal()
        except ValueError:
            skipped["date that is not YYYY-MM-DD, and so is not in first_seen or last_seen"] += 1
    return 0


def _table_documents(
    rows: Any, source: str, name: str, skipped: Counter[str], unit: str = ""
) -> Iterator[Document]:
    check, columns = MentionCheck(source, skipped), AllColumns(source_name(rows), *_COLUMNS)
    for line, (cell, label, given, *others) in records_of(rows, columns):
        if isinstance(cell, list | dict | np.ndarray):
            raise InputError.at(source, line, "text must be one string, not a list")
        text, label = as_text(cell), as_text(label) or f"{name}:{line}"
        cells = {
            column: as_text(one)
            for column, one in zip(columns.others, others, strict=True)
            if pd.api.types.is_scalar(one) and as_text(one)
        }
        places = Places(name, unit, [line]) if unit else Places(label)
        places = places._replace(columns=cells or None, day=_day(cells, skipped))
        if len(text) > limits.LONGEST_LINE:
            problem = f"the text is longer than {limits.LONGEST_LINE:,} characters: split it"
            raise InputError.at(source, line, problem)
        if not text.strip():
            skipped["row with no text"] += 1
        elif not isinstance(given, list | tuple | np.ndarray):
            if as_text(given):
                skipped["mentions that are not a list"] += 1
            yield Placed(label, _unescape(unwrapped(text))).at(places)
        else:  # the user's offsets count the text as given, so its entities stay
            yield Placed(label, unwrapped(text), check(given, text, line)).at(places)
    check.settle()


def _converted_documents(file: Path, name: str, skipped: Counter[str]) -> Iterator[Document]:
    for part in converted(file, name, skipped):
        places = Places(name + part.inside, part.unit, part.numbers, part.starts)
        yield Placed(part.id or places.file, part.text, part.mentions).at(places)


def _file_documents(files: list[Path], skipped: Counter[str], extent: Extent) -> Iterator[Document]:
    """One scan or damaged file among many is noted. Only if none gives text is that an error."""
    others = {file for file in files if converter_of(file)}
    plain = dict.fromkeys(file for file in files if file not in others and not table_format(file))
    articles, problems, found = are_articles([*plain]), [], len(others) < len(files)
    for file, name in zip(extent.through(files), document_names(files), strict=True):
        if file in plain:
            alone = len(plain) == 1
            for line, text, lines in plain_documents(file, alone, articles, skipped):
                text = _unescape(text)
                starts = starts_of((_unescape(one.strip()) for one in lines), text)
                places = Places(name, "line", [*range(line, line + len(lines))], starts)
                yield Placed(f"{name}:{line}", text).at(places)
        elif file not in others:
            unit = "row" if table_format(file) in (".xlsx", ".parquet", ".json") else "line"
            yield from _table_documents(file, str(file), name, skipped, unit)
        else:
            count = 0
            try:
                for document in _converted_documents(file, name, skipped):
                    count, found = count + 1, True
                    yield document
            except InputError as error:
                problems.append(str(error))
                skipped[
                    f"{f'read only to document {count:,}' if count else 'not read'}: {error}"
                ] += 1
                skipped["unreadable files in all"] += 1
    more = f"; and {len(problems) - 5:,} more files" if len(problems) > 5 else ""
    require(found, "; ".join(problems[:5]) + more)


def _is_spacy(item: object) -> bool:
    return hasattr(item, "ents") and hasattr(item, "user_data")


def _held_documents(source: Any, skipped: Counter[str]) -> Iterator[Document]:
    check = MentionCheck("the documents", skipped)
    source = [source] if isinstance(source, str | Document) or _is_spacy(source) else source
    require(isinstance(source, Iterable), f"docs is a {type(source).__name__}, not a path or texts")
    items = source.items() if isinstance(source, Mapping | pd.Series) else enumerate(source)
    for line, (label, item) in enumerate(items, 1):
        if _is_spacy(item):
            spans = tuple(
                (one.start_char, one.end_char, one.label_, one.kb_id_) for one in item.ents
            )
            label, text = item.user_data.get("id", label), unwrapped(item.text)
            yield Document(str(label), text, check(spans, text, line) or None)
        elif isinstance(item, Document):
            check(item.mentions or (), item.text, line)
            yield item
        elif isinstance(item, str) and item.strip():
            yield Document(str(label), _unescape(unwrapped(item)))
        elif isinstance(item, str) or (isinstance(source, pd.Series) and pd.isna(item) is True):
            skipped["row with no text"] += 1
        else:
            raise InputError(f"document {label} is a {type(item).__name__}, not a string")
    check.settle()


def read_documents(
    source: DocumentSource, skipped: Counter[str] | None = None, extent: Extent | None = None
) -> Iterator[Document]:
    """Stream the documents of `source`, counting in `skipped` whatever is left out or odd.

    HTML entities are decoded, except in documents that bring their own mentions.
    """
    skipped = Counter() if skipped is None else skipped
    if files := document_files(source, skipped):
        yield from _file_documents(files, skipped, extent or Extent(source))
        return
    held: Any = source
    rows = isinstance(held, pd.DataFrame) or isinstance(getattr(held, "column_names", 0), list)
    if (
        not rows
        and isinstance(held, Iterable)
        and not isinstance(held, _WHOLE)
        and not _is_spacy(held)
    ):
        first = list(islice(rest := iter(held), 1))
        held, rows = chain(first, rest), bool(first) and isinstance(first[0], Mapping)
    if rows:
        yield from _table_documents(held, source_name(source), "row", skipped)
    else:
        yield from _held_documents(held, skipped)
