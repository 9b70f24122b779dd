"""What the networks see of a word: its spelling's features, and a vector learned from the text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy import sparse

from dsie_torch.keys import KeyTable, row_keys, string_keys
from dsie_torch.numerics import embed, ppmi, unit_rows
from dsie_torch.text.text import Text

_DIMENSIONS, _CONTEXTS, _MOST_VECTORS = 64, 4_000, 60_000
STATISTICS = 3  # the last columns of a vector: frequency, and uses with and without a capital
# For each of a token's features, the fewest uses that earn an embedding, and the most embeddings.
_LIMITS = {
    "word": (3, 12_000),
    "with the word before": (8, 6_000),
    "with the word after": (8, 6_000),
    "first letters": (5, 3_000),
    "last three": (5, 3_000),
    "last two": (5, 1_000),
    "shape": (3, 1_000),
    "spacing": (1, 3),
}
WORD, PAIRS, PARTS = slice(0, 1), slice(1, 3), slice(3, 6)
_DIGIT, _RUN = re.compile(r"\d"), re.compile(r"(.)\1+")


@lru_cache(1 << 18)
def _views(word: str) -> tuple[str, ...]:
    low = _DIGIT.sub("0", word.lower())
    kinds = (
        "X" if one.isupper() else "x" if one.islower() else "o" if one.isalpha() else one
        for one in _DIGIT.sub("0", word)
    )
    return low, low[:4], low[-3:], low[-2:], _RUN.sub(r"\1", "".join(kinds))


def _view_keys(words: list[str]) -> np.ndarray:
    return string_keys([view for word in words for view in _views(word)]).reshape(-1, 5)


def forms_of(text: Text) -> np.ndarray:
    """[words] keys that are equal for words that differ only in case, or in which digits."""
    return text.per_word(_view_keys)[:, 0]


def shapes_of(text: Text) -> np.ndarray:
    """[words] keys of the kinds of their characters."""
    return text.per_word(_view_keys)[:, -1]


def _feature_keys(
    text: Text, tokens: np.ndarray, positions: np.ndarray, first: np.ndarray
) -> np.ndarray:
    """[positions, features] Nothing is read across the start of a window, which `first` marks."""
    form, *others = text.per_word(_view_keys)[tokens].T
    before, after = np.roll(form, 1) * ~first, np.roll(form * ~first, -1)
    opens = text.sentence_offsets[text.sentence_of(positions)] == positions
    place = np.where(opens, 2, text.spacing[positions])
    keys = np.stack([form, row_keys(before, form), row_keys(form, after), *others, place], 1)
    return keys * len(_LIMITS) + np.arange(len(_LIMITS))


def _vectors(text: Text) -> tuple[np.ndarray, np.ndarray]:
    """By the words one and two places away, on each side (Levy et al. 2015)."""
    keys, form = np.unique(forms_of(text), return_inverse=True)
    counts = np.bincount(form[text.tokens], minlength=len(keys))
    order = np.argsort(-counts, kind="stable")
    rank, size = np.argsort(order)[form][text.tokens], min(_MOST_VECTORS, (counts > 1).sum())
    if size < 2:
        return keys[:0], np.zeros((0, _DIMENSIONS + STATISTICS), np.float16)
    blocks = []
    for shift in (-2, -1, 1, 2):
        other = np.roll(rank, shift)
        kept = (rank < size) & (other < _CONTEXTS)
        cells = np.ones(kept.sum(), np.float32), (rank[kept], other[kept])
        blocks.append(sparse.csr_array(cells, (size, _CONTEXTS)))
    weighted = unit_rows(ppmi(sparse.hstack(blocks, "csr"), power=0.75), 9.0)
    counts = counts[order[:size]]
    vectors = 3 * embed(weighted, _DIMENSIONS, 16) * (counts / (counts + 1))[:, None]
    capital = np.array([word[0].isupper() for word in text.words])[text.tokens]
    telling = capital.copy()
    telling[text.sentence_offsets[:-1]] = False
    upper, lower = (np.bincount(rank, flags, size)[:size] for flags in (telling, ~capital))
    rate, told = np.log1p(1e5 * counts / len(rank)) / 5, upper + lower + 1
    return keys[order[:size]], np.column_stack([vectors, rate, upper / told, lower / told]).astype(
        np.float16
    )


@dataclass(frozen=True, eq=False)
class Lexicon:
    features: np.ndarray  # keys
    forms: np.ndarray  # keys
    vectors: np.ndarray  # float16 [forms, width]

    @classmethod
    def of(cls, taught: Text, others: Sequence[Text]) -> "Lexicon":
        """Features are those of the text that is learned from. Vectors also use the `others`."""
        first = np.zeros(len(taught.tokens), bool)
        first[taught.windows[:-1]] = True
        kept = []
        for keys, (fewest, most) in zip(
            _feature_keys(taught, taught.tokens, np.arange(len(first)), first).T,
            _LIMITS.values(),
            strict=True,
        ):
            distinct, counts = np.unique(keys, return_counts=True)
            kept.append(
                distinct[np.argsort(-counts, kind="stable")[: min(most, (counts >= fewest).sum())]]
            )
        return cls(np.concatenate(kept), *_vectors(Text.joined(others)))

    @cached_property
    def _tables(self) -> tuple[KeyTable, KeyTable, np.ndarray]:
        padded = np.pad(self.vectors.astype(np.float32), ((0, 1), (0, 0)))
        return KeyTable(self.features), KeyTable(self.forms), padded

    def ids_of(
        self, text: Text, tokens: np.ndarray, positions: np.ndarray, first: np.ndarray
    ) -> np.ndarray:
        """[tokens, features] of which 0 is any that it lacks."""
        keys = _feature_keys(text, tokens, positions, first)
        return self._tables[0].find(keys.ravel()).reshape(keys.shape) + 1

    def vectors_of(self, text: Text, words: np.ndarray) -> np.ndarray:
        _, forms, vectors = self._tables
        return vectors[forms.find(forms_of(text)[words])]
