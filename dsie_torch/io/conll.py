"""CoNLL files: a token a line, its tag last, in IOB1, BIO or BIOES."""

from collections.abc import Sequence
from typing import NamedTuple

from dsie_torch.errors import InputError, require
from dsie_torch.io.decoding import open_text
from dsie_torch.io.files import StrPath
from dsie_torch.io.limits import bounded_lines

LONGEST_SENTENCE = 50_000  # tokens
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
    """
    spans: list[Span] = []
    previous = "O"
    for at, tag in enumerate(tags):
        if tag[0] in "IEL" and previous[0] in "BI" and previous[2:] == tag[2:]:
            spans[-1] = (spans[-1][0], at + 1, tag[2:])
        elif tag != "O":
            spans.append((at, at + 1, tag[2:]))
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
    return text == "O" or (len(text) > 2 and text[0] in "BIESLU" and text[1] == "-")


def read_conll(path: StrPath) -> list[Sentence]:
    sentences: list[Sentence] = []
    rows: list[list[str]] = []
    width = document = 0

    def finish() -> None:
        if rows:
            words, *columns, tags = zip(*rows, strict=True)
            sentences.append(Sentence(words, columns, spans_of(tags), document))
            rows.clear()

    with open_text(path) as stream:
        for line, text in enumerate(bounded_lines(stream, path), 1):
            cells = [
                cell for cell in text.strip().split("\t" if "\t" in text.strip() else " ") if cell
            ]
            if not cells or cells[0] == "-DOCSTART-":
                finish()
                document += bool(cells)
            elif len(cells) > 1 and _is_tag(cells[-1]):
                width = width or len(cells)
                if len(cells) != width:
                    raise InputError.at(path, line, f"{len(cells)} columns, not {width} as before")
                if len(rows) == LONGEST_SENTENCE:
                    problem = f"the sentence passes the limit of {LONGEST_SENTENCE:,} tokens"
                    raise InputError.at(path, line, f"{problem}: put blank lines between sentences")
                rows.append(cells)
            elif rows or not text.startswith("# "):  # a comment can only come before a sentence
                problem = "expected a token and then its tag (O, B-TYPE, I-TYPE, ...), not"
                raise InputError.at(path, line, f"{problem} {text.strip()[:60]!r}")
    finish()
    require(sentences, f"{path} holds no tokens")
    return sentences
