"""Find names in a sentence, for the formats that give no offsets."""

from collections import Counter
from itertools import product

from dsie_torch.io.corpus import BadRow
from dsie_torch.text.words import without_accents

Span = tuple[int, int]
NOWHERE: Span = (0, 0)
MAX_OCCURRENCES = 1_000  # of a row's names in its sentence: each is compared with each


def check_occurrences(count: int) -> None:
    if count > MAX_OCCURRENCES:
        raise BadRow(f"the names occur more than {MAX_OCCURRENCES:,} times in the sentence")


def _find_all(text: str, name: str) -> list[Span]:
    spans, start = [], text.find(name) if name else -1
    while start >= 0:
        spans.append((start, start + len(name)))
        start = text.find(name, start + len(name))
    return spans


def _plain(text: str) -> str:
    """Lower case and no accents, a character for a character, so that offsets still hold."""
    if text.isascii():
        return text.lower()
    return "".join((without_accents(letter).lower() or letter)[0] for letter in text)


def whole_words(text: str, spans: list[Span]) -> list[Span]:
    """The spans that are not inside a longer word, or all of them if each one is."""
    whole = [
        (start, end)
        for start, end in spans
        if not (text[end : end + 1].isalnum() or (start and text[start - 1].isalnum()))
    ]
    return whole or spans


def occurrences(text: str, name: str, notes: Counter[str]) -> list[Span]:
    if name and text.count(name) == 1:
        start = text.find(name)
        return [(start, start + len(name))]
    spans = _find_all(text, name) or _find_all(_plain(text), _plain(name))
    if not spans:
        notes["names missing from their sentence, kept with an empty span"] += 1
    return whole_words(text, spans) or [NOWHERE]


def closest(heads: list[Span], tails: list[Span]) -> tuple[Span, Span]:
    """The nearest two occurrences; ones that overlap come last."""
    if len(heads) == len(tails) == 1:
        return heads[0], tails[0]

    check_occurrences(len(heads) + len(tails))

    def gap(pair: tuple[Span, Span]) -> tuple[bool, int]:
        between = max(pair)[0] - min(pair)[1]
        return between < 0, between

    return min(product(heads, tails), key=gap)
