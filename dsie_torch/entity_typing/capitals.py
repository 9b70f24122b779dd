"""Find names in text whose capitals cannot be trusted.

Any one writer may shout, or use no capitals at all. The careful sentences of a whole corpus still
show which names are proper, and so count in any case (`chicago`), and which are everyday words
that count only where a careful writer gave them a capital (`Destiny`).
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dsie_torch.cpi.corpus import Spans
from dsie_torch.entity_typing.knowledge import Capitals
from dsie_torch.extraction.spans import overlapping
from dsie_torch.keys import KeyTable, string_keys
from dsie_torch.ragged import row_of_each
from dsie_torch.shards.batches import Batch
from dsie_torch.text.names import NameMatcher, word_keys
from dsie_torch.text.tokens import Vocabulary
from dsie_torch.text.words import WordProperty

_OTHER, _OPENER, _LOWER, _CAPITAL, _LETTER = range(5)
_MOST_CAPITALS = 0.7  # of a careful sentence's words
_LONGEST_NAME = 5  # tokens, of a name that is not listed
_PROPER_SHARE = 0.5
_FUNCTION_SHARE, _FUNCTION_RATE = 0.2, 2e-4  # its uses with a capital; its share of all words
_MARKUP_RATE, _MARKUP_USES = 2e-3, 1000
_LONE_LETTER = re.compile(r"\w(['\u2019][a-z]{1,2})?")  # `I`, `I'm`: capitals that say nothing


def _kind(word: str) -> int:
    if not word[0].isalpha():
        return _OPENER if word[0] in '@:"\u201c\u201e\u00ab(|*' else _OTHER
    if word == word.upper() == word.lower():  # a script with no case
        return _OTHER
    return _LETTER if _LONE_LETTER.fullmatch(word) else _LOWER if word == word.lower() else _CAPITAL


class _Reading(NamedTuple):
    """A flag for each token of a batch."""

    capital: np.ndarray
    letter: np.ndarray
    careful: np.ndarray  # its sentence mixes the cases
    telling: np.ndarray  # it is a word inside such a sentence, so its case means something
    first: np.ndarray  # it opens a sentence

    def crowded(self, starts: np.ndarray, ends: np.ndarray, capital: np.ndarray) -> np.ndarray:
        """Which spans have a neighbour in their sentence that `capital` marks."""
        before = capital[starts - 1] & ~self.first[starts] & ~self.first[starts - 1]
        return before | np.append(capital & ~self.first, False)[ends]


class _Reader:
    def __init__(self, vocabulary: Vocabulary) -> None:
        words = vocabulary.words
        self._kinds = WordProperty(words, lambda new: np.fromiter(map(_kind, new), np.int8))
        self.keys = WordProperty(words, lambda new: word_keys(new, ignore_case=True))

    def read(self, batch: Batch) -> _Reading:
        kinds, sentence = self._kinds.values[batch.tokens.ids], row_of_each(batch.sentence_offsets)
        capital, word = kinds == _CAPITAL, (kinds == _CAPITAL) | (kinds == _LOWER)
        capitals, words = (np.bincount(sentence, flags) for flags in (capital, word))
        careful = ((capitals > 0) & (capitals <= _MOST_CAPITALS * words))[sentence]
        first = np.diff(sentence, prepend=-1) > 0
        inside = ~first & (np.roll(kinds, 1) != _OPENER)
        return _Reading(capital, kinds == _LETTER, careful, careful & word & inside, first)


def learn_capitals(batches: Iterable[Batch], names: list[str], vocabulary: Vocabulary) -> Capitals:
    reader, matcher = _Reader(vocabulary), NameMatcher(names, vocabulary.words, ignore_case=True)
    by_name = np.zeros((len(names), 2))  # in lower case; with a capital, and no other next to it
    by_word = np.zeros((0, 4))  # in lower case; with a capital; at a sentence's edge; anywhere
    for batch in batches:
        reading, tokens, size = reader.read(batch), batch.tokens.ids, len(vocabulary.words)
        capital, telling = reading.capital, reading.telling
        edge = reading.first | np.roll(reading.first, -1)
        uses = (tokens[telling & ~capital], tokens[telling & capital], tokens[edge], tokens)
        by_word = np.pad(by_word, ((0, size - len(by_word)), (0, 0)))
        by_word += np.stack([np.bincount(ids, minlength=size) for ids in uses], 1)
        starts, ends, found = matcher.find(tokens, batch.sentence_offsets)
        told = telling[ends - 1] & ~(capital[ends - 1] & reading.crowded(starts, ends, capital))
        np.add.at(by_name, (found[told], 1 * capital[ends[told] - 1]), 1)
    word_key = reader.keys.values[: len(by_word)]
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
        everyday_names=string_keys(names)[by_name[:, 1] < _PROPER_SHARE * by_name.sum(axis=1)],
        everyday_words=keys[upper < _PROPER_SHARE * told],
        function_words=keys[function | np.isin(keys, markup)],
    )


class NameFinder:
    """The listed `names`, and the runs of capitals that could be new ones."""

    def __init__(self, names: list[str], capitals: Capitals, vocabulary: Vocabulary) -> None:
        self._reader = _Reader(vocabulary)
        everyday = np.isin(string_keys(names), capitals.everyday_names)
        tags = [f"#{names[at]}" for at in np.flatnonzero(~everyday) if names[at].isalnum()]
        self._everyday_names = np.pad(everyday, (0, len(tags)))
        self._matcher = NameMatcher([*names, *tags], vocabulary.words, ignore_case=True)
        self._everyday = KeyTable(capitals.everyday_words)
        self._function = KeyTable(capitals.function_words)

    def find(self, batch: Batch) -> Spans:
        tokens, reading = batch.tokens.ids, self._reader.read(batch)
        keys = self._reader.keys.values[tokens]
        everyday, function = self._everyday.find(keys) >= 0, self._function.find(keys) >= 0
        capital = reading.capital & ~function
        named = capital & reading.careful & (reading.telling | ~everyday)
        continues = named & np.roll(named, 1) & ~reading.first
        first = np.flatnonzero(named & ~continues)
        last = np.flatnonzero(named & ~np.append(continues, False)[1:]) + 1

        starts, ends, names = self._matcher.find(tokens, batch.sentence_offsets)
        kept = ~self._everyday_names[names] | np.isin(ends, last)
        doubtful = (reading.letter | function)[starts] | reading.crowded(starts, ends, capital)
        kept &= (ends - starts > 1) | ~doubtful
        closes = np.append(last, 0)
        for edge in (starts, ends):  # `New York` is no name in `New York Times`
            kept &= closes[np.searchsorted(first, edge) - 1] <= edge
        starts, ends = starts[kept], ends[kept]
        new = ~overlapping(first, last, starts, ends) & (last - first <= _LONGEST_NAME)
        attested = np.isin(keys[first], keys[capital & reading.telling])  # not only as an opening
        new &= (last - first > 1) | (attested & ~everyday[first])
        return np.append(starts, first[new]), np.append(ends, last[new])
