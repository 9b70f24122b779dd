"""When two spellings are one name, and where a text has any of many names.

Letter case, accents, spaces and punctuation never tell names apart. Saved models hold these keys,
so a change to `name_key` needs a new format version.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import Stemmer

from dsie_torch.jit import inline_kernel, kernel
from dsie_torch.keys import KeyTable, code_points, find_id, mix
from dsie_torch.ragged import offsets_of
from dsie_torch.text.text import Text

_BASE = 0x1E3779B97F4A7C15
# A mark between digits, a `#` that opens no hashtag, and `%`, all change what is named.
_MEANINGFUL = re.compile(r"((?<=\d)[.,:](?=\d)|#(?!\w)|%)")
_MOST_MARKS = 3  # in a row, inside a name
_LEGAL = "inc incorporated corp corporation co company ltd limited llc llp plc gmbh ag sa nv bv spa"
_ENDINGS = frozenset(_LEGAL.split())


class _Silent(dict[int, int | None]):
    """A table for `str.translate` that fills itself."""

    def __missing__(self, code: int) -> int | None:
        silent = unicodedata.category(chr(code))[0] in "PZC" or 0x300 <= code <= 0x36F
        return self.setdefault(code, None if silent or chr(code) == "`" else code)


_SILENT = _Silent()


@lru_cache(1 << 18)
def name_key(name: str) -> str:
    """
    >>> name_key("São_Paulo") == name_key("sao paulo"), name_key("J. P. Morgan"), name_key("$1.5m")
    (True, 'jpmorgan', '$1.5m')
    """
    parts = _MEANINGFUL.split(unicodedata.normalize("NFKD", name).casefold())
    parts[::2] = (part.translate(_SILENT) for part in parts[::2])
    return "".join(parts)


def is_legal_ending(word: str) -> bool:
    return not word.islower() and name_key(word) in _ENDINGS


@inline_kernel
def _extended(key: int, factor: int, more: int) -> np.int64:
    return np.int64(np.uint64(key) * np.uint64(factor) + np.uint64(more))


@kernel
def _hashes(codes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """[strings, (key, factor)] A joined string's key is `first key * factor + second key`."""
    hashes = np.empty((len(offsets) - 1, 2), np.int64)
    for string in range(len(hashes)):
        key, factor = np.int64(0), np.int64(1)
        for at in range(offsets[string], offsets[string + 1]):
            key, factor = _extended(key, _BASE, codes[at] + 1), _extended(factor, _BASE, 0)
        hashes[string, 0], hashes[string, 1] = key, factor
    return hashes


def _flat(strings: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    lengths = np.fromiter(map(len, strings), np.int64, len(strings))
    return code_points("".join(strings)), offsets_of(lengths)


@kernel
def _span_hashes(
    tokens: np.ndarray, words: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    keys = np.zeros(len(starts), np.int64)
    for span in range(len(starts)):
        for word in tokens[starts[span] : ends[span]]:
            keys[span] = _extended(keys[span], words[word, 1], words[word, 0])
    return keys


@dataclass(frozen=True)
class Naming:
    """`name_key` as 64-bit numbers, after a Snowball `stemmer` if the text inflects its names."""

    stemmer: str | None = None

    def _forms(self, words: list[str]) -> list[str]:
        if self.stemmer:
            stem = Stemmer.Stemmer(self.stemmer, 0).stemWords
            lower = [word.lower() if word.isalpha() else "" for word in words]
            # Twice, since a name's own last letters can look like an ending: Ivanov, Ivanova.
            words = [own or word for own, word in zip(stem(stem(lower)), words, strict=True)]
        return [*map(name_key, words)]

    def of_words(self, words: list[str]) -> np.ndarray:
        """[words, (key, factor)] The key of a mark is 0."""
        return _hashes(*_flat(self._forms(words)))

    def of_spans(self, text: Text, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        return _span_hashes(text.tokens, text.per_word(self.of_words), starts, ends)

    def spelt(self, names: Sequence[str]) -> list[str]:
        forms = [*map(name_key, names)]
        if self.stemmer:
            text = Text.of(names)
            words = np.array(self._forms(text.words), object)[text.tokens].tolist()
            forms = ["".join(words[a:b]) for a, b in pairwise(text.document_offsets.tolist())]
        return [form or name for form, name in zip(forms, names, strict=True)]

    def of_names(self, names: Sequence[str]) -> np.ndarray:
        return _hashes(*_flat(self.spelt(names)))[:, 0].copy()


PLAIN = Naming()


def is_word(text: Text) -> np.ndarray:
    """[tokens] False for the marks that no key counts."""
    return text.per_word(PLAIN.of_words)[:, 0].astype(bool)[text.tokens]


@inline_kernel
def _bit(bits: np.ndarray, key: int) -> tuple[int, int]:
    place = mix(key, 0) & (8 * len(bits) - 1)
    return place >> 3, 1 << (place & 7)


@kernel
def _mark_prefixes(codes: np.ndarray, offsets: np.ndarray, bits: np.ndarray) -> None:
    for name in range(len(offsets) - 1):
        key = np.int64(0)
        for at in range(offsets[name], offsets[name + 1]):
            key = _extended(key, _BASE, codes[at] + 1)
            byte, bit = _bit(bits, key)
            bits[byte] |= bit


@kernel
def _all_matches(
    tokens: np.ndarray, bounds: np.ndarray, words: np.ndarray, bits: np.ndarray, slots: np.ndarray
) -> np.ndarray:
    found = np.empty((len(tokens) // 4 + 16, 3), np.int64)
    count = 0
    for part in range(len(bounds) - 1):
        for start in range(bounds[part], bounds[part + 1]):
            key = marks = 0
            for at in range(start, bounds[part + 1]):
                if words[tokens[at], 0] == 0:
                    marks += 1
                    if at == start or marks > _MOST_MARKS:
                        break
                    continue
                key = _extended(key, words[tokens[at], 1], words[tokens[at], 0])
                marks = 0
                byte, bit = _bit(bits, key)
                if not bits[byte] & bit:
                    break
                name = find_id(slots, key)
                if name >= 0:
                    if count == len(found):
                        found = np.concatenate((found, found))
                    found[count, 0], found[count, 1], found[count, 2] = start, at + 1, name
                    count += 1
    return found[:count]


class Occurrences(NamedTuple):
    """By their start, the longest first."""

    start: np.ndarray  # in tokens
    end: np.ndarray  # excluded
    name: np.ndarray  # the first of the names that have its key

    def take(self, rows: np.ndarray) -> "Occurrences":
        return Occurrences(*(part[rows] for part in self))

    @property
    def outermost(self) -> np.ndarray:
        """bool: it lies inside no other."""
        return self.end > np.append(0, np.maximum.accumulate(self.end))[:-1]


class Matcher:
    """
    >>> found = Matcher(["York", "New-York"]).find(Text.of(["In new york."]))
    >>> [part.tolist() for part in found], found.outermost.tolist()
    ([[1, 2], [3, 3], [1, 0]], [True, False])
    """

    def __init__(self, names: Sequence[str], naming: Naming = PLAIN) -> None:
        self._naming, (codes, offsets) = naming, _flat(naming.spelt(names))
        keys, self._firsts = np.unique(_hashes(codes, offsets)[:, 0], return_index=True)
        self._keys = KeyTable(keys)
        # One bit for each prefix. A bit that is set by chance costs only one more step.
        self._prefixes = np.zeros(2 << len(codes).bit_length(), np.uint8)
        _mark_prefixes(codes, offsets, self._prefixes)

    def find(self, text: Text) -> Occurrences:
        """Every occurrence, nested ones too. None crosses the end of a document."""
        tables = text.per_word(self._naming.of_words), self._prefixes, self._keys.slots
        found = _all_matches(text.tokens, text.document_offsets, *tables)
        starts, ends, names = found[np.lexsort((-found[:, 1], found[:, 0]))].T.copy()
        return Occurrences(starts, ends, self._firsts[names])
