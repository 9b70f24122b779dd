"""Plain text: where one document ends and the next begins."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from statistics import median_low
from typing import IO

from dsie_torch.io.decoding import open_text
from dsie_torch.io.scope import stated_layout
from dsie_torch.io.wrapping import margin_of, paragraphs

# Text with no boundary for this many characters is cut at a line end, to keep memory flat.
LONGEST_DOCUMENT = 100_000
_LONG_PARAGRAPH = 1_000  # characters: when most are longer, they are articles
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n\s*")
_BLANK_LINES = re.compile(r"\n(?:[^\S\n]*\n){2}\s*")
_BOUNDARIES = {"files": re.compile(r"\Z."), "gaps": _BLANK_LINES}
_NOTES = {
    "lines": "lines read as a document each (see layout=)",
    "files": "whole files read as a document each (see layout=)",
    "gaps": "documents taken to end at two blank lines (see layout=)",
}


def _layout(start: str, margin: int, alone: bool) -> str:
    """Told from the start of a file, which is `alone` or one of several."""
    start = start.strip()
    blocks = [paragraphs(block, margin) for block in _BLANK_LINE.split(start)]
    sizes = [len(text) for block in blocks for _, text in block]
    long, lines = median_low(sizes) > _LONG_PARAGRAPH, len(sizes) / len(blocks)
    if alone and len(blocks) == 1:
        many = lines >= 50 or (lines >= 3 and median_low(sizes) > _LONG_PARAGRAPH / 2)
        return "lines" if many else "files"
    if lines >= (5 if long else 300):
        return "lines"
    # Blank lines part documents if what lies between them is more than a paragraph.
    if len(blocks) > 2 and (long or median_low(map(len, blocks)) > 1):
        return "blocks"
    gaps = len(_BLANK_LINES.findall(start))
    if not alone and len(start) <= LONGEST_DOCUMENT:
        return "files"
    return "gaps" if gaps >= 2 and 1.5 * (gaps + 1) <= len(blocks) <= 60 * gaps else "blocks"


def _pieces(text: str, stream: IO[str], boundary: re.Pattern[str]) -> Iterator[str]:
    """Cut `text` and the rest, losing none of it, at boundaries and where a piece is too long."""
    limit, start = LONGEST_DOCUMENT, 0
    while True:
        if len(text) - start <= limit:
            text, start = text[start:] + stream.read(10 * limit), 0
        if not text:
            return
        end = start + limit
        if found := boundary.search(text, start, end):
            end = found.end()
        elif end < len(text):
            cuts = (text.rfind(mark, start, end) + len(mark) for mark in (".\n", "\n", ". ", " "))
            end = next((cut for cut in cuts if cut > start + 2), end)
        yield text[start:end]
        start = end


def are_articles(files: list[Path]) -> bool:
    """Whether nearly all are a document each. Then so is the odd one that looks like several."""
    layouts = []
    for file in files[:: 1 + len(files) // 20] if len(files) >= 5 else ():
        with open_text(file) as stream:
            start = stream.read(2 * LONGEST_DOCUMENT)
        layouts.append(_layout(start, margin_of(start), alone=False))
    return layouts.count("files") > 0.7 * len(layouts)


def plain_documents(
    file: Path, alone: bool, article: bool, notes: Counter[str]
) -> Iterator[tuple[int, str, list[str]]]:
    """Each document's first line, its text with a paragraph a line, and its lines in the file."""
    with open_text(file) as stream:
        start = stream.read(2 * LONGEST_DOCUMENT)
        margin, line, stated = margin_of(start), 1, stated_layout.get()
        whole = article and len(start) <= LONGEST_DOCUMENT
        layout = stated or ("files" if whole else _layout(start, margin, alone))
        # Nothing is in doubt about a file of one line, or about one block among other files.
        doubt = "\n" in start.strip() if alone else layout != "files" or "\n\n" in start.strip()
        for piece in _pieces(start, stream, _BOUNDARIES.get(layout, _BLANK_LINE)):
            if text := piece.strip():
                first, parts = (
                    line + piece.count("\n", 0, piece.index(text[0])),
                    paragraphs(text, margin),
                )
                if layout != "lines":
                    parts = [(0, "\n".join([part for _, part in parts]))]
                if doubt and not stated and layout in _NOTES:
                    notes[_NOTES[layout]] += len(parts)
                lines = text.split("\n")
                for (above, part), (below, _) in pairwise([*parts, (len(lines), "")]):
                    yield first + above, part.strip(), lines[above:below]
            line += piece.count("\n")
