"""Hard-wrapped text: telling a margin's line breaks from the author's, and taking them out."""

import re
from collections.abc import Iterator
from itertools import pairwise

_NARROWEST, _WIDEST = 45, 120  # margins, in characters
_MANY = 8  # line breaks that show how a text was wrapped
UNSPACED = "\u0e00-\u0eff\u2e80-\u9fff\uff00-\uffef"  # Thai, Lao, Chinese and Japanese
_BREAKABLE = re.compile(f"\\S |[{UNSPACED}]")
_FIRST_WORD = re.compile(f"\\s*([^\\s{UNSPACED}]+|.?)")
_TIGHT = re.compile(f"[{UNSPACED}]\n[{UNSPACED}]|\\w-\n(?!(and|or|to) )\\w")
_STOPS = tuple(".!?:\u2026\u3002\uff01\uff1f\u061f\u0964")
_CLOSERS = " \"')]\u2019\u201d\u00bb\u300d"


def ended(line: str) -> bool:
    return line.rstrip(_CLOSERS).endswith(_STOPS)


def _reach(line: str, after: str) -> int:
    """How long the line would be with one more word."""
    word = _FIRST_WORD.match(after)
    return len(line) + 1 + len(word[1]) if line and word and word[1] else 0


def _runs(lines: list[str], margin: int) -> Iterator[tuple[int, int]]:
    """The ranges of lines that each make a paragraph."""
    start = 0
    for at, (line, after) in enumerate(pairwise(lines), 1):
        reach = _reach(line, after)
        goes_on = reach > 0.7 * margin and after.lstrip()[:1].islower() and not ended(line)
        if not (reach >= margin or goes_on) or (len(line) > 1.5 * margin and " " in line):
            yield start, at
            start = at
    yield start, len(lines)


def margin_of(text: str) -> int:
    """The length that no line was let reach, or 0 if the line breaks are the author's."""
    if not 0 < len(text) <= _WIDEST * (text.count("\n") + 1) or "\n" not in text:
        return 0
    lines = [line.rstrip() for line in text.split("\n")]
    sizes = sorted(len(line) for line in lines if _BREAKABLE.search(line)) or [0]
    widest = sizes[len(sizes) * 49 // 50]  # a table or an address may stick out
    if not (_NARROWEST if len(lines) < 3 * _MANY else 30) <= widest <= _WIDEST:
        return 0
    # Before a small letter the break is surely the margin's. Some programs leave it ragged.
    sure = sorted(_reach(*two) for two in pairwise(lines) if two[0] and two[1][:1].islower())
    margin = int(0.85 * widest)
    if len(sure) >= _MANY:
        margin = min(max(margin, sure[len(sure) // 50]), widest + 1)
    runs = [(start, end) for start, end in _runs(lines, margin) if end - start > 1]
    inner = [ended(line) for start, end in runs for line in lines[start : end - 1]]
    mid_sentence = 2 * sum(inner) < len(inner) >= sum(map(bool, lines)) / 4
    finished = 2 * sum(ended(lines[end - 1]) for _, end in runs) > len(runs)
    flowing = len(inner) >= max(3, 0.6 * sum(map(bool, lines))) and sure and ". " in text
    return margin if mid_sentence and (finished or flowing) else 0


def paragraphs(text: str, margin: int = 0) -> list[tuple[int, str]]:
    """Each paragraph on one line, after the number of lines above it.

    Without the `margin` of its file, the text is judged on its own.
    """
    margin = margin or margin_of(text)
    if not margin:
        return list(enumerate(text.split("\n")))
    lines, found = [line.rstrip() for line in text.split("\n")], []
    for start, end in _runs(lines, margin):
        parts = [lines[start]]
        for line in map(str.lstrip, lines[start + 1 : end]):
            parts += "" if _TIGHT.search(f"{parts[-1][-2:]}\n{line[:4]}") else " ", line
        found.append((start, "".join(parts)))
    return found


def unwrapped(text: str) -> str:
    """With spaces for a margin's line breaks, so that every offset stays as it is."""
    if not (margin := margin_of(text)):
        return text
    lines = text.split("\n")
    runs = _runs([line.rstrip() for line in lines], margin)
    return "\n".join(" ".join(lines[start:end]).replace("\r", " ") for start, end in runs)
