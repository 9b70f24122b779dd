"""Read a file of instances, telling its format by its content."""

from collections.abc import Callable, Iterator
from typing import IO, Any

import orjson

from dsie_torch.errors import InputError
from dsie_torch.io.corpus import BadRow, Corpus, CorpusBuilder
from dsie_torch.io.files import StrPath, open_bytes
from dsie_torch.io.formats import cotype, hoffmann, lin, multir, opennre, tacred, tagged
from dsie_torch.io.limits import bounded_lines, read_whole

Parser = Callable[[CorpusBuilder, Any], None]
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


def _parser_for(row: Any) -> Parser:
    if isinstance(row, dict):
        for key, module in (("sentText", cotype), ("subj_start", tacred), ("h", opennre)):
            if key in row:
                return module.add_row
    elif isinstance(row, str) and lin.END in row:
        return lin.add_row
    elif isinstance(row, str) and row.count("\t") >= 7:
        return hoffmann.add_row
    raise BadRow(
        "not a known format (OpenNRE, CoType, TACRED, Lin, Hoffmann's judgements, MultiR protobuf, "
        "CoNLL)"
    )


def _json_problem(error: orjson.JSONDecodeError) -> str:
    return f"broken JSON at column {error.colno}: {error.msg}"


def _lines(stream: IO[bytes], path: StrPath, is_json: bool) -> Iterator[tuple[str, int, Any]]:
    for number, line in enumerate(bounded_lines(stream, path), 1):
        line = line.removeprefix(_BYTE_ORDER_MARK).rstrip(b"\r\n")
        if not line or line.isspace():
            continue
        try:
            text = line.decode()
            yield "line", number, orjson.loads(text) if is_json else text
        except UnicodeDecodeError as error:
            raise InputError.at(path, number, "not UTF-8 text; save the file as UTF-8") from error
        except orjson.JSONDecodeError as error:
            raise InputError.at(path, number, _json_problem(error)) from error


def _items(stream: IO[bytes], path: StrPath) -> Iterator[tuple[str, int, Any]]:
    try:
        items = orjson.loads(read_whole(stream, path).removeprefix(_BYTE_ORDER_MARK))
    except orjson.JSONDecodeError as error:
        raise InputError.at(path, error.lineno, _json_problem(error)) from error
    return (("item", number, item) for number, item in enumerate(items, 1))


def _add_rows(corpus: CorpusBuilder, rows: Iterator[tuple[str, int, Any]], path: StrPath) -> None:
    parser = None
    for unit, number, row in rows:
        try:
            parser = parser or _parser_for(row)
            parser(corpus, row)
        except BadRow as problem:
            raise InputError(f"{path}, {unit} {number}: {problem}") from problem


def read_instances(path: StrPath) -> Corpus:
    """Read OpenNRE, CoType, TACRED, Lin, Hoffmann's judgements, MultiR protobuf or CoNLL."""
    with open_bytes(path) as stream:
        start = stream.read(4096)
    first = start.removeprefix(_BYTE_ORDER_MARK).lstrip()[:1]
    corpus = CorpusBuilder()
    with open_bytes(path) as stream:
        if multir.looks_like(start):
            multir.add_bags(corpus, stream, str(path))
        elif tagged.looks_like(start):
            tagged.add_sentences(corpus, path)
        elif first == b"[":
            _add_rows(corpus, _items(stream, path), path)
        else:
            _add_rows(corpus, _lines(stream, path, is_json=first == b"{"), path)
    return corpus.build(str(path))
