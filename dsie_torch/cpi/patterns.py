"""Patterns: the words before and after a slot, as in `a spokesman for -ENT- said`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dsie_torch.cpi.corpus import Spans, TextIndex, context_form
from dsie_torch.jit import inline_kernel, kernel
from dsie_torch.keys import KeyTable, find_id, mix, span_keys, string_keys
from dsie_torch.ragged import offsets_of
from dsie_torch.text.tokens import Vocabulary

SLOT = "-ENT-"


class Pattern(NamedTuple):
    left: tuple[str, ...]  # context forms, in reading order
    right: tuple[str, ...]

    def __str__(self) -> str:
        return " ".join([*self.left, SLOT, *self.right])

    @classmethod
    def parse(cls, text: str) -> Pattern:
        """
        >>> Pattern.parse("Mayor of -ENT-, 45")
        Pattern(left=('mayor', 'of'), right=(',', '0'))
        """
        sides = text.split(SLOT)
        if len(sides) != 2 or text.strip() == SLOT:
            raise ValueError(f"a pattern is {SLOT} once, with words on one or both sides")
        vocabulary = Vocabulary()
        ids = [vocabulary.tokenize(side).ids for side in sides]
        return cls(*(tuple(context_form(vocabulary.words[word]) for word in side) for side in ids))

    def mirrored(self) -> Pattern:
        return Pattern(self.right[::-1], self.left[::-1])


def sequence_keys(sequences: Sequence[Sequence[str]]) -> np.ndarray:
    offsets = offsets_of(np.array([len(words) for words in sequences], np.int64))
    keys = string_keys([word for words in sequences for word in words])
    return span_keys(keys, offsets[:-1], offsets[1:])


def pattern_keys(patterns: Sequence[Pattern]) -> np.ndarray:
    return sequence_keys([(*left, SLOT, *right) for left, right in patterns])


_SLOT_KEY = int(string_keys([SLOT])[0])


@inline_kernel
def _context_key(
    tokens: np.ndarray, forms: np.ndarray, start: int, end: int, left: int, right: int
) -> int:
    """The key of the pattern around a span, or 0 if it would reach into another sentence."""
    if start < left or end + right > len(tokens):
        return 0
    key = 1
    for position in range(start - left, start):
        if position > start - left and tokens[position] == 0:
            return 0
        key = mix(key, forms[tokens[position]])
    key = mix(key, _SLOT_KEY)
    for position in range(end, end + right):
        if position < end + right - 1 and tokens[position] == 0:
            return 0
        key = mix(key, forms[tokens[position]])
    return key


@kernel
def context_keys(
    tokens: np.ndarray,
    forms: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    left: int,
    right: int,
) -> np.ndarray:
    keys = np.empty(len(starts), np.int64)
    for span in range(len(starts)):
        keys[span] = _context_key(tokens, forms, starts[span], ends[span], left, right)
    return keys


@kernel
def _match(
    tokens: np.ndarray,
    forms: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    shapes: np.ndarray,
    slots: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    spans, patterns = [], []
    for span in range(len(starts)):
        for shape in range(len(shapes)):
            left, right = shapes[shape, 0], shapes[shape, 1]
            key = _context_key(tokens, forms, starts[span], ends[span], left, right)
            pattern = find_id(slots, key)
            if pattern >= 0:
                spans.append(span)
                patterns.append(pattern)
    return np.array(spans), np.array(patterns)


def match(
    corpus: TextIndex, patterns: Sequence[Pattern], spans: Spans
) -> tuple[np.ndarray, np.ndarray]:
    """Index pairs (span, pattern) where the span fills the slot. The patterns must be distinct."""
    shapes = sorted({(len(left), len(right)) for left, right in patterns})
    sizes = np.array(shapes, np.int64).reshape(-1, 2)
    slots = KeyTable(pattern_keys(patterns)).slots
    return _match(corpus.tokens, corpus.form_keys, *spans, sizes, slots)


def pattern_around(corpus: TextIndex, start: int, end: int, left: int, right: int) -> Pattern:
    sides = (corpus.tokens[start - left : start], corpus.tokens[end : end + right])
    return Pattern(*(tuple(context_form(corpus.words[word]) for word in side) for side in sides))
