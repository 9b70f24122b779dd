"""Files as text, in the encoding that the user states."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import orjson

from dsie_torch.errors import InputError
from dsie_torch.io.files import StrPath, open_bytes
from dsie_torch.io.limits import read_whole
from dsie_torch.io.scope import encoding_of, named_encoding

_COMPRESSIONS = (".gz", ".zst", ".xz", ".bz2")
_PART = 1 << 16  # characters
_LONG_NUMBER = re.compile(r'": ?-?\d{19}')
_PAST_ASCII = re.compile(r"[^\0-\x7f]")
_HALF_PAIR = re.compile("[\ud800-\udfff]")


def format_of(path: StrPath) -> str:
    """
    >>> format_of("Facts.CSV.gz")
    '.csv'
    """
    file = Path(path)
    return (file.with_suffix("") if file.suffix.lower() in _COMPRESSIONS else file).suffix.lower()


@contextmanager
def _decoded(path: StrPath, errors: str, newline: str | None = None) -> Iterator[IO[str]]:
    codec = codecs.lookup(encoding_of(Path(path))).name
    with open_bytes(path) as stream:
        yield io.TextIOWrapper(stream, "utf-8-sig" if codec == "utf-8" else codec, errors, newline)


def _first_bad_line(path: StrPath) -> int:
    """Where marking the bad bytes and dropping them first give different text."""
    line = 1
    with _decoded(path, "replace") as marked, _decoded(path, "ignore") as dropped:
        with suppress(UnicodeError):  # UTF-16 with no byte-order mark
            while (part := marked.readline(_PART)) and part == dropped.readline(_PART):
                line += part.endswith("\n")
        return line


def _not_text(path: StrPath, line: int, example: str) -> InputError:
    return InputError.at(
        path,
        line,
        f"not text in {encoding_of(Path(path))}: save the file as UTF-8, or state its encoding, as "
        f"in encoding={example}:{Path(path).name} (for all files, encoding={example})",
    )


def _refuse_utf8(path: StrPath) -> None:
    """Nearly any bytes are valid in a one-byte encoding, so a bare key would garble in silence."""
    file, codec = Path(path), encoding_of(Path(path))
    if named_encoding(file) or codecs.lookup(codec).name.startswith("utf-8"):
        return
    lines, first = 1, 0
    with open_bytes(path) as stream, suppress(UnicodeDecodeError):
        text = io.TextIOWrapper(stream, "utf-8")
        while part := text.read(_PART):
            if not first and not part.isascii():
                first = lines + _PAST_ASCII.split(part, 1)[0].count("\n")
            lines += part.count("\n")
        if first:
            raise InputError.at(
                path,
                first,
                f"this is valid UTF-8, which encoding={codec} would garble: name the files that "
                f"are in {codec}, as in encoding={codec}:NAME",
            )


@contextmanager
def open_text(path: StrPath, newline: str | None = None) -> Iterator[IO[str]]:
    """Stream a file, maybe compressed, in the job's encoding: UTF-8 unless another is stated."""
    try:
        with _decoded(path, "replace") as stream:
            if stream.read(4096).count("\0") >= 4:  # valid in most encodings, but never text
                raise _not_text(path, 1, "utf-16")
        _refuse_utf8(path)
        with _decoded(path, "strict", newline) as stream:
            yield stream
    except UnicodeError as error:
        raise _not_text(path, _first_bad_line(path), "cp1252") from error


def whole_text(path: StrPath) -> str:
    with open_text(path) as stream:
        return read_whole(stream, path)


def parse_json(text: str) -> Any:
    """All that Python's `json.dumps` writes: NaN, long integers, and half an emoji, as U+FFFD."""
    if not _LONG_NUMBER.search(text):  # which orjson would round
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(text)
    try:
        return json.loads(
            _HALF_PAIR.sub("\ufffd", json.dumps(json.loads(text), ensure_ascii=False))
        )
    except json.JSONDecodeError:
        raise
    except (RecursionError, ValueError) as error:
        raise json.JSONDecodeError("nested too deeply, or an endless number", text, 0) from error
