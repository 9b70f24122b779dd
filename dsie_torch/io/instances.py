"""Read a file of instances, telling its format by its content."""

from collections.abc import Callable, Iterator
from json import JSONDecodeError
from typing import IO, Any

from dsie_torch.errors import InputError, require
from dsie_torch.io.corpus import BadRow, Corpus, CorpusBuilder
from dsie_torch.io.decoding import open_text, parse_json
from dsie_torch.io.files import StrPath, open_bytes
from dsie_torch.io.formats import cotype, hoffmann, lin, multir, opennre, tacred, tagged
from dsie_torch.io.limits import bounded_lines, read_whole
from dsie_torch.io.scope import reads_files

Parser = Callable[[CorpusBuilder, Any], None]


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


def _json_problem(error: JSONDecodeError) -> str:
    return f"broken JSON at column {error.colno}: {error.msg}"


def _lines(stream: IO[str], path: StrPath, is_json: bool) -> Iterator[tuple[str, int, Any]]:
    for number, line in enumerate(bounded_lines(stream, path), 1):
        if line.isspace():
            continue
        try:
            line = line.removeprefix("\ufeff").rstrip("\r\n")
            yield "line", number, parse_json(line) if is_json else line
        except JSONDecodeError as error:
            raise InputError.at(path, number, _json_problem(error)) from error


def _items(stream: IO[str], path: StrPath) -> Iterator[tuple[str, int, Any]]:
    try:
        items = parse_json(read_whole(stream, path))
    except JSONDecodeError as error:
        raise InputError.at(path, error.lineno, _json_problem(error)) from error
    return (("item", number, item) for number, item in enumerate(items, 1))


def _add_rows(corpus: CorpusBuilder, rows: Iterator[tuple[str, int, Any]], path: StrPath) -> None:
    parser, doubt = None, ""
    for unit, number, row in rows:
        try:
            parser = parser or _parser_for(row)
            parser(corpus, row)
        except BadRow as problem:
            raise InputError(f"{path}, {unit} {number}: {problem}") from problem
        if corpus.doubt and not doubt:
            doubt = f"{path}, {unit} {number}: {corpus.doubt}"
    require(corpus.trust >= 0, doubt)


@reads_files
def read_instances(path: StrPath, *, encoding: str | None = None, sentences: bool = True) -> Corpus:
    """Read OpenNRE, CoType, TACRED, Lin, Hoffmann's judgements, MultiR protobuf or CoNLL.

    Without `sentences`, only their tokens stay in memory.
    """
    corpus = CorpusBuilder(sentences)
    with open_bytes(path) as one, open_bytes(path) as other:
        if multir.looks_like(one.read(4096)):
            multir.add_bags(corpus, other, str(path))
            return corpus.build(str(path))
    with open_text(path) as stream:
        start = stream.read(4096)
    first = start.lstrip()[:1]
    with open_text(path) as stream:
        if tagged.looks_like(start):
            tagged.add_sentences(corpus, path)
        elif first == "[":
            _add_rows(corpus, _items(stream, path), path)
        else:
            _add_rows(corpus, _lines(stream, path, is_json=first == "{"), path)
    return corpus.build(str(path))
