"""Names word by word, as the corpus index, the tagger's lists and the name model read them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dsie_torch.jit import kernel, leaf_kernel
from dsie_torch.keys import KeyTable, find_id, mix, string_keys
from dsie_torch.ragged import offsets_of
from dsie_torch.text.tokens import Vocabulary
from dsie_torch.text.words import WordProperty, normal_form

_NAMES_A_CALL = 100_000


class Matches(NamedTuple):
    starts: np.ndarray  # [matches] in tokens, ascending
    ends: np.ndarray  # [matches] end excluded
    names: np.ndarray  # [matches] index into the names


def word_keys(words: Sequence[str]) -> np.ndarray:
    """Keys that depend on no vocabulary, and are equal for words that differ only in case."""
    return string_keys([normal_form(word, ignore_case=True) for word in words])


def tokenize_names(names: Sequence[str], vocabulary: Vocabulary) -> tuple[np.ndarray, np.ndarray]:
    """The word ids of all names, flat, and their offsets [names + 1]."""
    ids, lengths = [np.empty(0, np.int32)], [np.empty(0, np.int64)]
    for first in range(0, len(names), _NAMES_A_CALL):
        part = names[first : first + _NAMES_A_CALL]
        tokens = vocabulary.tokenize("\n".join(part))
        starts = offsets_of(np.fromiter(map(len, part), np.int64, len(part)) + 1)
        ids.append(tokens.ids)
        lengths.append(np.diff(np.searchsorted(tokens.starts, starts)))
    return np.concatenate(ids), offsets_of(np.concatenate(lengths))


@kernel
def _prefix_keys(keys: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    prefixes = np.empty_like(keys)
    for name in range(len(offsets) - 1):
        key = 1
        for position in range(offsets[name], offsets[name + 1]):
            key = mix(key, keys[position])
            prefixes[position] = key
    return prefixes


@leaf_kernel
def _longest_matches(
    ids: np.ndarray,
    offsets: np.ndarray,
    keys: np.ndarray,
    first_prefix: np.ndarray,
    slots: np.ndarray,
    name_of_prefix: np.ndarray,
    found: np.ndarray,
) -> int:
    count = 0
    for sentence in range(len(offsets) - 1):
        start, limit = offsets[sentence], offsets[sentence + 1]
        while start < limit:
            prefix = first_prefix[ids[start]]
            if prefix < 0:
                start += 1
                continue
            key = mix(1, keys[ids[start]])
            name, best, end = -1, start + 1, start + 1
            while prefix >= 0:
                if name_of_prefix[prefix] >= 0:
                    name, best = name_of_prefix[prefix], end
                if end == limit:
                    break
                key = mix(key, keys[ids[end]])
                prefix = find_id(slots, key)
                end += 1
            if name >= 0:
                found[count, 0], found[count, 1], found[count, 2] = start, best, name
                count += 1
            start = best
    return count


class NameMatcher:
    """Finds `names` in text whose token ids index `words`, a list that may keep growing.

    Names with the same tokens are one name, under the index of the first.

    >>> vocabulary = Vocabulary()
    >>> matcher = NameMatcher(["York", "New York"], vocabulary.words)
    >>> [part.tolist() for part in matcher.find(vocabulary.tokenize("in new york").ids)]
    [[1], [3], [1]]
    """

    def __init__(self, names: Sequence[str], words: list[str]) -> None:
        own = Vocabulary()
        ids, offsets = tokenize_names(names, own)
        self._prefixes = KeyTable()
        prefixes = self._prefixes.add(_prefix_keys(word_keys(own.words)[ids], offsets))
        named = np.flatnonzero(np.diff(offsets))
        whole = prefixes[offsets[named + 1] - 1]
        distinct, first = np.unique(whole, return_index=True)
        self._name_of_prefix = np.full(len(self._prefixes), -1, np.int32)
        self._name_of_prefix[distinct] = named[first]
        self._keys = WordProperty(words, word_keys)
        self._first_prefix = WordProperty(words, self._prefixes_of_last)

    def _prefixes_of_last(self, words: list[str]) -> np.ndarray:
        keys = self._keys.values[len(self._keys.values) - len(words) :]
        return self._prefixes.find(_prefix_keys(keys, np.arange(len(keys) + 1)))

    def find(self, ids: np.ndarray, sentence_offsets: np.ndarray | None = None) -> Matches:
        """Leftmost, longest matches. They never overlap, nor cross the end of a sentence."""
        offsets = np.array([0, len(ids)]) if sentence_offsets is None else sentence_offsets
        tables = (self._first_prefix.values, self._prefixes.slots, self._name_of_prefix)
        found = np.empty((len(ids), 3), np.int64)  # only the rows that get filled take memory
        count = _longest_matches(ids, offsets, self._keys.values, *tables, found)
        return Matches(*found[:count].T.copy())
