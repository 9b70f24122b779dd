"""What the networks see of a word: its spelling's features, and a vector learned from the text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dsie_torch.keys import KeyTable, first_positions, row_keys, string_keys
from dsie_torch.numerics import embed, ppmi, unit_rows
from dsie_torch.text.text import Text
from dsie_torch.text.words import normal_form

_DIMENSIONS, _CONTEXTS, _MOST_WORDS, _MOST_PAIRS = 64, 4_000, 60_000, 60_000
# The last columns of a vector: frequency, and a word's uses with and without a capital, or the
# share that a pair has in the uses of each of its words.
STATISTICS = 3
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


def _views(word: str) -> tuple[str, ...]:
    word = normal_form(word)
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


class _Ranked(NamedTuple):
    keys: np.ndarray  # the commonest first
    counts: np.ndarray
    rank: np.ndarray  # [tokens] in those

    @classmethod
    def of(cls, keys: np.ndarray) -> _Ranked:
        numbers = KeyTable().add(keys)
        counts = np.bincount(numbers)
        order = np.argsort(-counts, kind="stable")
        return cls(keys[first_positions(numbers)][order], counts[order], np.argsort(order)[numbers])

    def repeated(self, most: int) -> _Ranked:
        size = min(most, (self.counts > 1).sum())
        return _Ranked(self.keys[:size], self.counts[:size], self.rank)

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.rank, values, len(self.keys))[: len(self.keys)]


def _by_contexts(items: _Ranked, contexts: list[np.ndarray]) -> np.ndarray:
    """Vectors by what stands one and two places away, on each side (Levy et al. 2015)."""
    size, blocks = len(items.keys), []
    if size < 2:
        return np.zeros((size, _DIMENSIONS))
    for context, shift in product(contexts, (-2, -1, 1, 2)):
        other = np.roll(context, shift)
        kept = (items.rank < size) & (other < _CONTEXTS)
        cells = np.ones(kept.sum(), np.float32), (items.rank[kept], other[kept])
        blocks.append(sparse.csr_array(cells, (size, _CONTEXTS)))
    weighted = unit_rows(ppmi(sparse.hstack(blocks, "csr"), power=0.75), 9.0)
    return 3 * embed(weighted, _DIMENSIONS, 16) * (items.counts / (items.counts + 1))[:, None]


def _vectors(text: Text) -> tuple[np.ndarray, np.ndarray]:
    """Of words, and of pairs of them, which are the words of a script without spaces."""
    form, _, _, ending, shape = text.per_word(_view_keys)[text.tokens].T
    every = _Ranked.of(form)
    words = every.repeated(_MOST_WORDS)
    pairs = _Ranked.of(row_keys(form, np.roll(form, -1))).repeated(_MOST_PAIRS)
    # In a small text most neighbours are rare, and only their endings recur.
    contexts = [words.rank, _Ranked.of(row_keys(ending, shape)).rank]
    capital = np.array([word[0].isupper() for word in text.words])[text.tokens]
    telling = capital.copy()
    telling[text.sentence_offsets[:-1]] = False
    upper, lower, uses = words.sums(telling), words.sums(~capital), every.counts[every.rank]
    rate, told = np.log1p(1e5 * words.counts / len(form)) / 5, upper + lower + 1
    bound = (1 + np.log(pairs.counts**2 / pairs.sums(own)) / 4 for own in (uses, np.roll(uses, -1)))
    columns = (
        [_by_contexts(words, contexts), rate, upper / told, lower / told],
        [_by_contexts(pairs, contexts), np.log(pairs.counts) / 3, *bound],
    )
    vectors = np.vstack([np.column_stack(own) for own in columns])
    return np.append(words.keys, pairs.keys), vectors.astype(np.float16)


@dataclass(frozen=True, eq=False)
class Lexicon:
    features: np.ndarray  # keys
    forms: np.ndarray  # keys of words, and of pairs of words
    vectors: np.ndarray  # float16 [forms, width]

    @classmethod
    def of(cls, taught: Text, others: Sequence[Text]) -> Lexicon:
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
    def _tables(self) -> tuple[KeyTable, KeyTable]:
        return KeyTable(self.features), KeyTable(self.forms)

    @cached_property
    def padded(self) -> np.ndarray:
        """The vectors after a row of zeros, which is for any form that it lacks."""
        return np.pad(self.vectors, ((1, 0), (0, 0)))

    def ids_of(
        self, text: Text, tokens: np.ndarray, positions: np.ndarray, first: np.ndarray
    ) -> np.ndarray:
        """[tokens, features] of which 0 is any that it lacks."""
        keys = _feature_keys(text, tokens, positions, first)
        return self._tables[0].find(keys.ravel()).reshape(keys.shape) + 1

    def vectors_of(self, text: Text, words: np.ndarray) -> np.ndarray:
        return self.padded[self._tables[1].find(forms_of(text)[words]) + 1].astype(np.float32)

    def rows_of(self, text: Text, tokens: np.ndarray, first: np.ndarray) -> np.ndarray:
        """[tokens, 3] in `padded`: its word, and that with the one before, and the one after."""
        forms, form = self._tables[1], forms_of(text)[tokens]
        before = np.where(first, -1, forms.find(row_keys(np.roll(form, 1), form)))
        return np.stack([forms.find(form), before, np.roll(before, -1)], 1) + 1
