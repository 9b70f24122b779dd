"""Which type a name usually stands for, by its spelling, its uses and the dictionary."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from dsie_torch.keys import KeyTable, code_points, span_keys, string_keys
from dsie_torch.ragged import offsets_of, row_of_each
from dsie_torch.text.names import tokenize_names
from dsie_torch.text.tokens import Vocabulary
from dsie_torch.text.words import normal_form

PLACES = ("word ", "first ", "last ")
_EDGE = 0.7  # the value of a first or a last word


def plain_word(word: str) -> str:
    return normal_form(word, ignore_case=True).lstrip("#") or word


def plain_names(names: Sequence[str]) -> list[str]:
    """Names as this model reads them. `name_key` would lose the words.

    >>> plain_names(["#Steelers", "Jay-Z", "New_York"])
    ['steelers', 'jay - z', 'new york']
    """
    vocabulary = Vocabulary()
    ids, offsets = tokenize_names([name.replace("_", " ") for name in names], vocabulary)
    words, ends = np.array([*map(plain_word, vocabulary.words)], object)[ids], offsets.tolist()
    return [" ".join(words[start:end]) for start, end in pairwise(ends)]


def spelling(names: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (name, key, value) of each feature of some plain names."""
    rows, spelt, values = [], [], []
    for row, name in enumerate(names):
        words = name.split(" ")
        own = [f"length {min(len(words), 4)}", *(PLACES[0] + word for word in words)]
        values += [1, *[1 / len(words)] * len(words)]
        if len(words) > 1:
            own += [PLACES[1] + words[0], PLACES[2] + words[-1]]
            values += [_EDGE] * 2
        spelt += own
        rows += [row] * len(own)
    parts = [(np.array(rows, np.int64), string_keys(spelt), np.array(values))]
    codes = code_points("".join(f"\n{name}\n" for name in names))
    offsets = offsets_of(np.fromiter(map(len, names), np.int64, len(names)) + 2)
    owners = row_of_each(offsets)
    for size in (3, 4):
        starts = np.flatnonzero(np.arange(len(codes)) + size <= offsets[owners + 1])
        share = (2 * np.diff(offsets)[owners[starts]] - 5.0).clip(1) ** -0.5
        parts.append((owners[starts], span_keys(codes, starts, starts + size), share))
    owner, key, value = map(np.concatenate, zip(*parts, strict=True))
    return owner, key, value


@dataclass(frozen=True)
class NameModel:
    keys: np.ndarray  # [features] of spelling
    weight: np.ndarray  # [features, types]
    seen: np.ndarray  # keys of the plain names that the documents had
    usage: np.ndarray  # [seen, types] what the words around them there say
    bias: np.ndarray  # [types]
    listing: np.ndarray  # [types] how much a listing of each type counts
    doubt: float  # how much the lack of one does

    @cached_property
    def _tables(self) -> tuple[KeyTable, KeyTable]:
        return KeyTable(self.keys), KeyTable(self.seen)

    def log_probabilities(self, names: Sequence[str], listed: np.ndarray) -> np.ndarray:
        """[names, types] for plain names, and their scores in the dictionary."""
        features, seen = self._tables
        found = seen.find(string_keys(names))
        usage = self.usage[found] * (found >= 0)[:, None]
        scores = usage + self.bias + listing_evidence(listed, self.listing, self.doubt)
        rows, keys, values = spelling(names)
        ids = features.find(keys)
        for kind, weight in enumerate(self.weight.T):
            scores[:, kind] += np.bincount(rows, weight[ids] * values * (ids >= 0), len(names))
        return scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)


def listing_evidence(listed: np.ndarray, listing: np.ndarray, doubt: float) -> np.ndarray:
    """The log-likelihood of each name's scores, were it of each type, up to a constant.

    A name whose best score is 0.8 is, one time in five, in the dictionary by mistake.

    >>> np.exp(listing_evidence(np.array([[1, 0], [0.5, 0]]), np.array([2, 2]), 0.5)).round(1)
    array([[2.5, 0.5],
           [2. , 1. ]], dtype=float32)
    """
    mistaken = 1 - listed.max(axis=1, keepdims=True)
    return np.log(listed * listing + doubt + mistaken, dtype=np.float32)
