"""Find names in text whose capitals cannot be trusted.

Any one writer may shout, or use no capitals at all. The careful sentences of a whole corpus still
show which names are proper, and so count in any case (`chicago`), and which are everyday words
that count only where a careful writer gave them a capital (`Destiny`).
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dsie_torch.ragged import row_of_each
from dsie_torch.reading.mentions import Found, TableFinder, cuts_none, overlapping
from dsie_torch.table import Table
from dsie_torch.text.memory import remembered
from dsie_torch.text.names import word_keys
from dsie_torch.text.text import Text
from dsie_torch.text.tokens import Vocabulary

_OTHER, _OPENER, _LOWER, _CAPITAL, _LETTER = range(5)
_CASUAL, _EDITED = 0.7, 0.99  # of a careful sentence's words, the most that have a capital
_LONGEST_NAME = 5  # tokens, of a name that is not listed
_PROPER_SHARE = 0.5
_FUNCTION_SHARE, _FUNCTION_RATE = 0.2, 2e-4  # its uses with a capital; its share of all words
_MARKUP_RATE, _MARKUP_USES = 2e-3, 1000
_LONE_LETTER = re.compile(r"\w(['\u2019][a-z]{1,2})?")  # `I`, `I'm`: capitals that say nothing


@dataclass(frozen=True)
class Capitals:
    """What a corpus shows of the use of capitals, as keys."""

    everyday_names: np.ndarray  # listed names that are mostly written in lower case
    everyday_words: np.ndarray  # words that are
    function_words: np.ndarray  # the frequent ones among them, and markup such as `RT`
    # Unlisted words that are used like the listed names, or not at all like them.
    name_words: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    no_names: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))


def _kind(word: str) -> int:
    if not word[0].isalpha():
        return _OPENER if word[0] in '@:"\u201c\u201e\u00ab(|*' else _OTHER
    if word == word.upper() == word.lower():  # a script with no case
        return _OTHER
    return _LETTER if _LONE_LETTER.fullmatch(word) else _LOWER if word == word.lower() else _CAPITAL


def _kinds(words: list[str]) -> np.ndarray:
    return np.fromiter(map(_kind, words), np.int8)


class _Reading(NamedTuple):
    """A flag for each token of a text."""

    capital: np.ndarray
    letter: np.ndarray
    careful: np.ndarray  # its sentence mixes the cases
    telling: np.ndarray  # it is a word inside such a sentence, so its case means something
    first: np.ndarray  # it opens a sentence

    def crowded(self, starts: np.ndarray, ends: np.ndarray, capital: np.ndarray) -> np.ndarray:
        """Which spans have a neighbour in their sentence that `capital` marks."""
        before = capital[starts - 1] & ~self.first[starts] & ~self.first[starts - 1]
        return before | np.append(capital & ~self.first, False)[ends]


def _read(text: Text, most_capitals: float) -> _Reading:
    kinds = text.per_word(_kinds)[text.tokens]
    sentence = row_of_each(text.sentence_offsets)
    capital, word = kinds == _CAPITAL, (kinds == _CAPITAL) | (kinds == _LOWER)
    capitals, words = (np.bincount(sentence, flags) for flags in (capital, word))
    careful = ((capitals > 0) & (capitals <= most_capitals * words))[sentence]
    first = np.diff(sentence, prepend=-1) > 0
    inside = ~first & (np.roll(kinds, 1) != _OPENER)
    return _Reading(capital, kinds == _LETTER, careful, careful & word & inside, first)


def learn_capitals(texts: Iterable[Text], table: Table, most_capitals: float = _CASUAL) -> Capitals:
    vocabulary = Vocabulary()
    by_name = np.zeros((len(table.spellings), 2))  # in lower case; with a capital that stands alone
    by_word = np.zeros((0, 4))  # in lower case; with a capital; at a sentence's edge; anywhere
    for text in texts:
        reading, tokens = _read(text, most_capitals), vocabulary.adopt(text.words, text.tokens)
        capital, telling, size = reading.capital, reading.telling, len(vocabulary.words)
        edge = reading.first | np.roll(reading.first, -1)
        uses = (tokens[telling & ~capital], tokens[telling & capital], tokens[edge], tokens)
        by_word = np.pad(by_word, ((0, size - len(by_word)), (0, 0)))
        by_word += np.stack([np.bincount(ids, minlength=size) for ids in uses], 1)
        starts, ends, found = table.spelt_in(text)
        told = telling[ends - 1] & ~(capital[ends - 1] & reading.crowded(starts, ends, capital))
        np.add.at(by_name, (found[told], 1 * capital[ends[told] - 1]), 1)
    word_key = remembered(word_keys, vocabulary.words)
    often = by_word[:, 3] >= max(_MARKUP_USES, _MARKUP_RATE * by_word[:, 3].sum())
    markup = [
        word_key[word]
        for word in np.flatnonzero(often & (2 * by_word[:, 2] > by_word[:, 3]))
        if vocabulary.words[word].isupper()
    ]
    keys, folded = np.unique(word_key, return_inverse=True)
    lower, upper = (np.bincount(folded, side, len(keys)) for side in by_word.T[:2])
    told = lower + upper
    function = (upper < _FUNCTION_SHARE * told) & (told > _FUNCTION_RATE * told.sum())
    return Capitals(
        everyday_names=table.keys[by_name[:, 1] < _PROPER_SHARE * by_name.sum(axis=1)],
        everyday_words=keys[upper < _PROPER_SHARE * told],
        function_words=keys[function | np.isin(keys, markup)],
    )


class CapitalsFinder(TableFinder):
    """The table's names, and the runs of capitals that could be new ones.

    With no `capitals` it needs no training: each text is taken to be edited, and shows its own.
    """

    def __init__(self, capitals: Capitals | None = None) -> None:
        super().__init__()
        self.capitals = capitals

    def forward(self, text: Text, table: Table) -> Found:
        usage = self.capitals or learn_capitals([text], table, _EDITED)
        reading = _read(text, _CASUAL if self.capitals else _EDITED)
        words = text.per_word(word_keys)
        everyday = np.isin(words, usage.everyday_words)[text.tokens]
        function, keys = np.isin(words, usage.function_words)[text.tokens], words[text.tokens]
        capital = reading.capital & ~function
        named = capital & reading.careful & (reading.telling | ~everyday)
        continues = named & np.roll(named, 1) & ~reading.first
        first = np.flatnonzero(named & ~continues)
        last = np.flatnonzero(named & ~np.append(continues, False)[1:]) + 1

        starts, ends, names = table.spelt_in(text)
        runs, listed = Found.of(first, last), Found.of(starts, ends)
        kept = ~np.isin(table.keys[names], usage.everyday_names) | np.isin(ends, last)
        doubtful = (reading.letter | function)[starts] | reading.crowded(starts, ends, capital)
        kept &= (ends - starts > 1) | ~doubtful
        if not self.capitals:  # a term that the table spells with no capital needs none
            kept |= np.array([table.spellings[name].islower() for name in names.tolist()], bool)
        listed = listed.take(kept & cuts_none(listed, runs))  # not `New York` in `New York Times`
        new = ~overlapping(runs, listed) & (last - first <= _LONGEST_NAME)
        attested = np.isin(keys[first], keys[capital & reading.telling])  # not only as an opening
        attested &= ~np.isin(keys[first], usage.no_names)
        found = listed + runs.take(new & ((last - first > 1) | (attested & ~everyday[first])))
        if not len(usage.name_words):
            return found
        at = np.flatnonzero(np.isin(words, usage.name_words)[text.tokens] & ~function)
        alone = Found.of(at, at + 1).take(~reading.crowded(at, at + 1, capital))
        return found + alone.take(~overlapping(alone, found.in_order()))
