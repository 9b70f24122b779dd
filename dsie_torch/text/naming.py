"""When two spellings are one name, and where a text has any of many names.

Letter case, accents, spaces and punctuation never tell names apart. Saved models hold these keys,
so a change to `name_key` needs a new format version.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dsie_torch.jit import inline_kernel, kernel
from dsie_torch.keys import KeyTable, code_points, find_id, first_positions, mix
from dsie_torch.ragged import offsets_of
from dsie_torch.text.language import stemmer_of
from dsie_torch.text.text import Text
from dsie_torch.text.tokens import MARKUP

_BASE = 0x1E3779B97F4A7C15
# A mark between digits, a `#` that opens no hashtag, and `%`, all change what is named.
_MEANINGFUL = re.compile(r"((?<=\d)[.,:](?=\d)|#(?!\w)|%)")
_MOST_MARKS = 3  # in a row, inside a name
_NO_PREFIX = -2
_CLOSERS = dict(zip('(["«»“„「《\uff08', ')]"»«”“」》\uff09', strict=True))
_MARK = re.compile(f"[{re.escape(''.join([*_CLOSERS, *_CLOSERS.values()]))}]")
_SIGNS = re.compile(f"[™℠®©]|{MARKUP.pattern}", re.I)
# Accents; the vowel points of Hebrew and Arabic, its stretching stroke, Hindi's dot; apostrophes
# that Unicode calls letters; variation selectors; and symbols that serve as punctuation.
_OPTIONAL = re.compile(
    "[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670\u0640\u093c\u02b9-\u02bf\ufe00-\ufe0f"
    "\U000e0100-\U000e01ef`~\u2212]"
)
# Letters that writers exchange, and that no Unicode normal form joins.
_ALIKE = dict(
    zip(
        "\u0131øłđðħ\u0649\u06cc\u06a9\u0629\u0671\u0901æœ",
        [*"ioldd", *"h\u064a\u064a\u0643\u0647\u0627\u0902", "ae", "oe"],
        strict=True,
    )
)
_LONGEST_ENDING, _SHORTEST_STEM = 5, 4  # letters
# The conjunctions, prepositions and articles that Arabic and Hebrew join to the next word.
_PROCLITIC = re.compile("[وف]?[بكل]?(?:ال)?|[וש]?[בכלמה]?")
_PROCLITIC_LETTERS = 4


class _Folding(dict[int, str]):
    """A table for `str.translate` that fills itself."""

    def __missing__(self, code: int) -> str:
        letter = chr(code)
        if unicodedata.category(letter)[0] in "PZC" or _OPTIONAL.match(letter):
            return self.setdefault(code, "")
        return self.setdefault(code, str(unicodedata.decimal(letter, _ALIKE.get(letter, letter))))


_FOLDING = _Folding()


@lru_cache(1 << 18)
def name_key(name: str) -> str:
    """
    >>> name_key("São_Paulo") == name_key("sao paulo"), name_key("J. P. Morgan"), name_key("$1.5m")
    (True, 'jpmorgan', '$1.5m')
    """
    parts = _MEANINGFUL.split(unicodedata.normalize("NFKD", _SIGNS.sub("", name)).casefold())
    parts[::2] = (part.translate(_FOLDING) for part in parts[::2])
    return "".join(parts)


def _closed(name: str) -> str:
    """A name ends in a word, which may leave a bracket or a quotation open."""
    open_marks: list[str] = []
    for mark in _MARK.finditer(name):
        if open_marks and mark[0] == _CLOSERS[open_marks[-1]]:
            open_marks.pop()
        elif mark[0] in _CLOSERS and (mark[0] not in '"«»' or name[: mark.start()][-1:] in " -("):
            open_marks.append(mark[0])
    return name + "".join(_CLOSERS[mark] for mark in reversed(open_marks))


@lru_cache(1 << 16)
def readable(name: str) -> str:
    """A name from the text, without the markup and line breaks inside it.

    >>> readable("Mira</b>\\n  **Holt"), readable('head of «Acme (UK'), readable('Acme" chief')
    ('Mira Holt', 'head of «Acme (UK)»', 'Acme" chief')
    """
    return _closed(" ".join(MARKUP.sub("", name).replace("**", "").split()).strip("_") or name)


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


def _words_of(names: Sequence[str]) -> Text:
    return Text.of([name.replace("_", " ") for name in names])


def _stemmable(word: str) -> str:
    """Vowel signs are not letters to `str.isalpha`, so only the edges are asked."""
    if not word[0].isalpha() or word[-1].isdigit() or word[-1] == ".":
        return ""
    return unicodedata.normalize("NFKC", word).lower().replace("\u0307", "")


@dataclass(frozen=True)
class Naming:
    """`name_key` as 64-bit numbers, after a Snowball `stemmer` if the text inflects its names."""

    stemmer: str | None = None

    def forms(self, words: list[str]) -> np.ndarray:
        if self.stemmer:
            stem, lower = stemmer_of(self.stemmer).stemWords, [*map(_stemmable, words)]
            # Twice, since a name's own last letters can look like an ending: Ivanov, Ivanova.
            words = [own or word for own, word in zip(stem(stem(lower)), words, strict=True)]
        return np.array([*map(name_key, words)], object)

    def of_words(self, words: list[str]) -> np.ndarray:
        """[words, (key, factor)] The key of a mark is 0."""
        return _hashes(*_flat(self.forms(words).tolist()))

    def of_spans(self, text: Text, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        return _span_hashes(text.tokens, text.per_word(self.of_words), starts, ends)

    def spelt(self, names: Sequence[str]) -> list[str]:
        if self.stemmer:
            text = _words_of(names)
            words = self.forms(text.words)[text.tokens].tolist()
            forms = ["".join(words[a:b]) for a, b in pairwise(text.document_offsets.tolist())]
        else:
            forms = [*map(name_key, names)]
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


@inline_kernel
def _name_of(key: int, bits: np.ndarray, slots: np.ndarray) -> int:
    """Or -1 if the key may only begin a name."""
    byte, bit = _bit(bits, key)
    return find_id(slots, key) if bits[byte] & bit else _NO_PREFIX


@kernel
def _all_matches(
    tokens: np.ndarray, bounds: np.ndarray, words: np.ndarray, bits: np.ndarray, slots: np.ndarray
) -> np.ndarray:
    found = np.empty((len(tokens) // 4 + 16, 3), np.int64)
    alone, count = np.empty(len(words), np.int32), 0  # a small table, which settles most tokens
    for word in range(len(words)):
        alone[word] = _name_of(words[word, 0], bits, slots) if words[word, 0] else _NO_PREFIX
    for part in range(len(bounds) - 1):
        for start in range(bounds[part], bounds[part + 1]):
            if alone[tokens[start]] == _NO_PREFIX:
                continue
            key = marks = 0
            for at in range(start, bounds[part + 1]):
                if words[tokens[at], 0] == 0:
                    marks += 1
                    if marks > _MOST_MARKS:
                        break
                    continue
                key = _extended(key, words[tokens[at], 1], words[tokens[at], 0])
                marks = 0
                name = alone[tokens[at]] if at == start else _name_of(key, bits, slots)
                if name == _NO_PREFIX:
                    break
                if name >= 0:
                    if count == len(found):
                        found = np.concatenate((found, found))
                    found[count, 0], found[count, 1], found[count, 2] = start, at + 1, name
                    count += 1
    return found[:count]


@kernel
def _uninflected(codes: np.ndarray, offsets: np.ndarray, stems: np.ndarray) -> np.ndarray:
    """[words] The longest of the `stems` that opens each and leaves a short ending, or -1."""
    found = np.full(len(offsets) - 1, -1)
    for word in range(len(found)):
        key, start, end = np.int64(0), offsets[word], offsets[word + 1]
        for at in range(start, end):
            key = _extended(key, _BASE, codes[at] + 1)
            size, rest = at + 1 - start, end - at - 1
            if rest == 0 or (size >= _SHORTEST_STEM and rest <= min(_LONGEST_ENDING, size)):
                stem = find_id(stems, key)
                found[word] = stem if stem >= 0 else found[word]
    return found


def _semitic(words: list[str]) -> np.ndarray:
    return np.array(["\u05d0" <= word[0] <= "\u064a" for word in words], bool)


def _unprefixed(word: str) -> list[str]:
    """What may be left of a word without the particles that are joined to its front."""
    key = name_key(word)
    cuts = range(1, min(_PROCLITIC_LETTERS, len(key) - 3) + 1)
    rests = [key[cut:] for cut in cuts if _PROCLITIC.fullmatch(key[:cut])]
    return rests + ["\u0627" + rest for rest in rests if rest[0] == "ل"]  # an article's lost letter


def _korean(words: list[str]) -> np.ndarray:
    return np.array(
        ["\uac00" <= word[0] <= "\ud7a3" or "\u1100" <= word[0] <= "\u11ff" for word in words], bool
    )


class Occurrences(NamedTuple):
    """By their start, the longest first."""

    start: np.ndarray  # in tokens
    end: np.ndarray  # excluded
    name: np.ndarray  # the first of the names that have its key

    def take(self, rows: np.ndarray) -> Occurrences:
        return Occurrences(*(part[rows] for part in self))

    def joined(self, other: Occurrences) -> Occurrences:
        both = Occurrences(*map(np.append, self, other, strict=True))
        return both.take(np.lexsort((-both.end, both.start)))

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
        self._names, self._naming = names, naming
        codes, offsets = _flat(naming.spelt(names))
        keys, self._firsts = np.unique(_hashes(codes, offsets)[:, 0], return_index=True)
        self._keys = KeyTable(keys)
        # One bit for each prefix. A bit that is set by chance costs only one more step.
        self._prefixes = np.zeros(2 << len(codes).bit_length(), np.uint8)
        _mark_prefixes(codes, offsets, self._prefixes)

    def _found(self, text: Text, words: np.ndarray) -> Occurrences:
        tables = words, self._prefixes, self._keys.slots
        found = _all_matches(text.tokens, text.document_offsets, *tables)
        # Korean joins its particles to the end of a name, but nothing to its front.
        korean, start = text.per_word(_korean), found[:, 0]
        inside = korean[text.tokens[start]] & korean[text.tokens[start - 1]] & (start > 0)
        found = found[~inside | text.spacing[start]] if inside.any() else found
        starts, ends, names = found[np.lexsort((-found[:, 1], found[:, 0]))].T.copy()
        return Occurrences(starts, ends, self._firsts[names])

    def find(self, text: Text) -> Occurrences:
        """Every occurrence, nested ones too. None crosses the end of a document."""
        return self._found(text, text.per_word(self._naming.of_words))

    @cached_property
    def _stems(self) -> tuple[KeyTable, np.ndarray]:
        """The names' words, also without a last letter that an ending may take the place of."""
        forms = self._naming.forms(_words_of(self._names).words)
        whole = [form for form in forms if form and not any(map(str.isdigit, form))]
        long = [form for form in whole if len(form) > _SHORTEST_STEM]
        stems = KeyTable()
        firsts = first_positions(stems.add(_hashes(*_flat(whole + [f[:-1] for f in long]))[:, 0]))
        return stems, _hashes(*_flat(whole + long))[firsts]

    def guess(self, text: Text) -> Occurrences:
        """Occurrences in which a word has another ending or a particle in front. Many are chance.

        >>> [part.tolist() for part in Matcher(["Tampere"]).guess(Text.of(["Asun Tampereella"]))]
        [[1], [2], [0]]
        """
        (stems, bases), words = self._stems, text.per_word(self._naming.of_words)
        stem = _uninflected(*_flat(text.per_word(self._naming.forms).tolist()), stems.slots)
        semitic = np.flatnonzero(text.per_word(_semitic)).tolist()
        rests = [(at, rest) for at in semitic for rest in _unprefixed(text.words[at])]
        if rests:
            owners, forms = np.array([at for at, _ in rests]), [rest for _, rest in rests]
            own = stems.find(self._naming.of_words(forms)[:, 0])
            better = (own >= 0) & (stems.find(words[owners, 0]) < 0)
            stem[owners[better][::-1]] = own[better][::-1]  # the longest rest wins
        guessed = words.copy()
        guessed[stem >= 0] = bases[stem[stem >= 0]]
        changed = np.append(0, (guessed[:, 0] != words[:, 0])[text.tokens].cumsum())
        found = self._found(text, guessed)
        return found.take(changed[found.end] > changed[found.start])
