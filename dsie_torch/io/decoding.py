"""Files as text, whichever way they were saved."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import charset_normalizer

from dsie_torch.errors import InputError, require
from dsie_torch.io.files import StrPath, open_bytes

_COMPRESSIONS = (".gz", ".zst", ".xz", ".bz2")
_SAMPLE_BYTES = 8 << 20


def format_of(path: StrPath) -> str:
    """
    >>> format_of("Facts.CSV.gz")
    '.csv'
    """
    file = Path(path)
    return (file.with_suffix("") if file.suffix.lower() in _COMPRESSIONS else file).suffix.lower()


def _encoding(path: StrPath) -> str:
    with open_bytes(path) as stream:
        sample = stream.read(_SAMPLE_BYTES)
    if len(sample) == _SAMPLE_BYTES:
        cut = max(sample.rfind(b" "), sample.rfind(b"\n"), 0)
        sample = sample[: cut + cut % 2]  # between two characters in each of the encodings
    try:  # a detector would take valid UTF-8 with rare characters for Windows-1252
        encoding, text = "utf-8-sig", sample.decode()
    except UnicodeDecodeError:
        match = charset_normalizer.from_bytes(sample, cp_isolation=["utf_16", "cp1252"]).best()
        encoding, text = (match.encoding, str(match)) if match else ("", "")
    require(
        encoding and text.count("\0", 0, 4096) < 4,
        f"{path} is not text in UTF-8, UTF-16 or Windows-1252: save it as UTF-8",
    )
    return encoding


@contextmanager
def open_text(path: StrPath, newline: str | None = None) -> Iterator[IO[str]]:
    """Stream a file, maybe compressed, in UTF-8, UTF-16 or Windows-1252."""
    encoding = _encoding(path)
    with open_bytes(path) as stream:
        try:
            yield io.TextIOWrapper(stream, encoding, newline=newline)
        except UnicodeDecodeError as error:
            near = error.object[max(0, error.start - 20) : error.end + 20]
            raise InputError(f"{path} mixes encodings, at {near!r}: save it as UTF-8") from error
