"""Where in its file a passage stands."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple


class Places(NamedTuple):
    file: str
    unit: str = ""  # such as page or line
    numbers: Sequence[int] = ()
    starts: Sequence[int] = (0,)  # where in the document's text each of those begins
    columns: dict[str, str] | None = None  # the other cells of its row
    day: int = 0  # its date, as an ordinal


def starts_of(pieces: Iterable[str], text: str) -> list[int]:
    """Where the pieces begin in a text that was made of them by changing only what parts them."""
    starts, end = [], 0
    for piece in pieces:
        starts.append(max(end, text.find(piece, end)))
        end = starts[-1] + len(piece)
    return starts


def cite(places: Sequence[Any], start: int, end: int) -> str:
    """
    >>> pages = Places("a.pdf", "page", [1, 3], [0, 50])
    >>> cite(pages, 0, 50), cite(pages, 40, 60), cite(Places("a.docx"), 0, 9)
    ('a.pdf, page 1', 'a.pdf, pages 1-3', 'a.docx')
    """
    file, unit, numbers, starts, *_ = places
    if not numbers:
        return file
    first, last = (numbers[max(bisect_right(starts, at) - 1, 0)] for at in (start, end - 1))
    return f"{file}, {unit} {first}" if first == last else f"{file}, {unit}s {first}-{last}"
