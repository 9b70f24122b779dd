"""CoNLL files: a token a line, its tag last, in IOB1, BIO or BIOES."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, dropwhile
from typing import NamedTuple

from dsie_torch.errors import InputError
from dsie_torch.io.decoding import open_text
from dsie_torch.io.files import StrPath
from dsie_torch.io.limits import bounded_lines

LONGEST_SENTENCE = 50_000  # tokens
_COMMENT = re.compile(r"#(\s|$)")
_TAG, _UNTYPED = re.compile(r"O|[BIESLU](-.+)?"), "NAME"
Span = tuple[int, int, str]  # first token, end (excluded) and type


class Sentence(NamedTuple):
    words: Sequence[str]
    columns: Sequence[Sequence[str]] = ()  # those between word and tag, such as POS and chunk
    spans: Sequence[Span] = ()
    document: int = 0  # equal for the sentences of one document


def spans_of(tags: Sequence[str]) -> list[Span]:
    """Entities as conlleval reads them, in any of the schemes.

    >>> spans_of(["I-PER", "B-PER", "E-PER", "O", "S-LOC"])
    [(0, 1, 'PER'), (1, 3, 'PER'), (4, 5, 'LOC')]
    >>> spans_of(["B", "I", "B", "O"])
    [(0, 2, 'NAME'), (2, 3, 'NAME')]
    """
    spans: list[Span] = []
    previous = "O"
    for at, tag in enumerate(tags):
        if tag[0] in "IEL" and previous[0] in "BI" and previous[2:] == tag[2:]:
            spans[-1] = (spans[-1][0], at + 1, spans[-1][2])
        elif tag != "O":
            spans.append((at, at + 1, tag[2:] or _UNTYPED))
        previous = tag
    return spans


def tags_of(spans: Sequence[Span], length: int) -> list[str]:
    """BIOES tags."""
    tags = ["O"] * length
    for start, end, kind in spans:
        places = "S" if end - start == 1 else "B" + "I" * (end - start - 2) + "E"
        tags[start:end] = [f"{place}-{kind}" for place in places]
    return tags


def _is_tag(text: str) -> bool:
    return _TAG.fullmatch(text) is not None


class _Row(NamedTuple):
    line: int
    cells: list[str]
    text: str


def _blocks(path: StrPath) -> Iterator[tuple[int, list[_Row]]]:
    """Each sentence's document and lines."""
    document, rows = 0, list[_Row]()
    with open_text(path) as stream:
        for line, text in enumerate(chain(bounded_lines(stream, path), [""]), 1):
            text = text.rstrip()
            parts = text.split("\t" if "\t" in text.lstrip(" ") else " ")
            cells = [cell.strip(" ") or " " for cell in parts if cell]
            if cells and cells[0] != "-DOCSTART-":
                if len(rows) == LONGEST_SENTENCE:
                    problem = f"the sentence passes the limit of {LONGEST_SENTENCE:,} tokens"
                    raise InputError.at(path, line, f"{problem}: put blank lines between sentences")
                rows.append(_Row(line, cells, text))
                continue
            if rows:
                yield document, rows
            document, rows = document + bool(cells), []


def _after_comments(rows: list[_Row], token: _Row | None = None) -> list[_Row]:
    """A sentence may also start with `#`, in a row that is shaped like another `token`."""

    def is_comment(row: _Row) -> bool:
        if token and len(row.cells) == len(token.cells) and _is_tag(row.cells[-1]):
            alike = ("\t" in row.text) == ("\t" in token.text)
            return _COMMENT.match(row.text) is not None and (not alike or "=" in row.cells[1:])
        return _COMMENT.match(row.text) is not None

    return list(dropwhile(is_comment, rows))


def _is_numbered(rows: list[_Row]) -> bool:
    numbers = [row.cells[0] for row in rows]
    return any(numbers == [str(first + at) for at in range(len(rows))] for first in (1, 0))


def read_conll(path: StrPath) -> list[Sentence]:
    blocks = list(_blocks(path))
    first = next((row for _, rows in blocks for row in _after_comments(rows)), None)
    if first is None:
        raise InputError(f"{path} holds no tokens")
    width = len(first.cells)
    word = int(width > 2 and all(_is_numbered(_after_comments(rows)) for _, rows in blocks))
    # GermEval and Universal NER put nested tags, or remarks, after the tag.
    tag = 2 if word and _is_tag(first.cells[2]) else width - 1
    sentences = []
    for document, block in blocks:
        rows = []
        for line, cells, text in _after_comments(block, None if word else first):
            if len(cells) == width - 1 and text[0] in " \t":
                cells = [" ", *cells]  # the token is white space
            if len(cells) < 2 or not _is_tag(cells[tag if len(cells) == width else -1]):
                problem = "expected a token and then its tag (O, B-TYPE, I-TYPE, ...), not"
                raise InputError.at(path, line, f"{problem} {text.strip()[:60]!r}")
            if len(cells) != width:
                raise InputError.at(path, line, f"{len(cells)} columns, not {width} as before")
            rows.append(cells[word : tag + 1])
        if rows:
            words, *columns, tags = zip(*rows, strict=True)
            sentences.append(Sentence(words, columns, spans_of(tags), document))
    return sentences
