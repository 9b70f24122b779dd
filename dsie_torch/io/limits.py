"""How much the readers accept. docs/formats.md lists these beside every other limit."""

import io
import zipfile
from collections.abc import Iterator
from functools import partial
from os import PathLike
from typing import IO, Any, AnyStr

from dsie_torch.errors import InputError, require

LONGEST_LINE = 20_000_000  # characters; also of a cell, and so of a document in a table
LARGEST_WHOLE = 2_000_000_000  # bytes of a file that cannot be streamed
MOST_EXPANSION, FREE_EXPANSION = 500, 100_000_000  # times its size, past this many bytes
_CHUNK = 1 << 20

_Path = str | PathLike[str]


def check_expansion(path: _Path, stored: int, expanded: int) -> None:
    require(
        expanded <= max(FREE_EXPANSION, MOST_EXPANSION * stored),
        f"{path} decompresses to over {MOST_EXPANSION} times its size, which is the limit: "
        "if that is meant, decompress it first",
    )


def check_whole(path: _Path, size: int) -> None:
    require(
        size <= LARGEST_WHOLE,
        f"{path} holds over {LARGEST_WHOLE:,} bytes, the limit for a format that is read whole: "
        "split it, or save it with a row a line",
    )


def checked_archive(path: _Path, data: bytes) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(data))
    size = sum(part.file_size for part in archive.infolist())
    check_expansion(path, len(data), size)
    check_whole(path, size)
    return archive


class _Metered(io.RawIOBase):
    def __init__(self, stream: IO[bytes], stored: IO[bytes], path: _Path) -> None:
        self._stream, self._stored, self._path = stream, stored, path

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(min(len(buffer), _CHUNK))
        check_expansion(self._path, self._stored.tell(), self._stream.tell())
        buffer[: len(data)] = data
        return len(data)


def metered(stream: IO[bytes], stored: IO[bytes], path: _Path) -> IO[bytes]:
    """`stream`, which decompresses `stored`, refused once it passes the limit on expansion."""
    if stream is stored:
        return stream
    checked = _Metered(stream, stored, path)
    # Trying the start at the decompressor's speed refuses sooner than a parser would get there.
    while stored.tell() <= _CHUNK and checked.read(_CHUNK):
        pass
    stream.seek(0)
    return io.BufferedReader(checked, _CHUNK)


def read_whole[AnyStr: (bytes, str)](stream: IO[AnyStr], path: _Path) -> AnyStr:
    parts, size = [], 0
    while part := stream.read(_CHUNK):
        check_whole(path, size := size + len(part))
        parts.append(part)
    return part.join(parts)


def bounded_lines[AnyStr: (bytes, str)](stream: IO[AnyStr], path: _Path) -> Iterator[AnyStr]:
    """The lines of `stream`, without ever holding more than `LONGEST_LINE` of one."""
    for number, line in enumerate(iter(partial(stream.readline, LONGEST_LINE + 1), stream.read(0))):
        if len(line) > LONGEST_LINE:
            problem = f"the line is longer than {LONGEST_LINE:,} characters, which is the limit"
            raise InputError.at(path, number + 1, problem)
        yield line
