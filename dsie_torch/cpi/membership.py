"""What name lists say about each token of a sentence, as tagger features."""

from collections.abc import Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from dsie_torch.cpi.seeds import bare
from dsie_torch.io.conll import tags_of
from dsie_torch.keys import KeyTable
from dsie_torch.ragged import offsets_of, row_of_each
from dsie_torch.text.names import NameMatcher, tokenize_names, word_keys
from dsie_torch.text.tokens import Vocabulary

_PLACES = "SBIE"  # a word's place in a name: sole, first, inner, last


class Listed(NamedTuple):
    match: str  # the token's BIOES tag in the longest listed name
    main: str  # the class and place in which the lists mostly have its word
    features: list[str]


class Membership:
    """Lists are matched in any letter case, by this package's tokens, whatever the text's are."""

    def __init__(self, classes: Sequence[str], names: Sequence[str]) -> None:
        self._vocabulary = Vocabulary()
        self._classes = list(classes)
        names = [bare(name) for name in names]
        ids, offsets = tokenize_names(names, self._vocabulary)
        self._matcher = NameMatcher(names, self._vocabulary.words)
        self._labels, labels = np.unique(self._classes, return_inverse=True)
        self._words = KeyTable()
        words = self._words.add(word_keys(self._vocabulary.words)[ids])
        name, at = row_of_each(offsets), np.arange(len(ids))
        first, last = at == offsets[name], at == offsets[name + 1] - 1
        places = np.select([first & last, first, last], [0, 1, 3], 2)
        self._counts = np.zeros((len(self._words), len(self._labels), len(_PLACES)), np.int32)
        np.add.at(self._counts, (words, labels[name], places), 1)
        self._describe = cache(self._describe_word)

    def _describe_word(self, word: int) -> tuple[str, list[str]]:
        """A word's main class, and its features: which lists have it, how often and where."""
        if word < 0:
            return "none", []
        counts = self._counts[word]
        totals = counts.sum(axis=1)
        features = []
        for label, row, total in zip(self._labels, counts, totals, strict=True):
            if total:
                share = int(2.99 * total / totals.sum())
                features += [f"in={label}", f"share={label}{share}"]
                features += [
                    f"place={label}{_PLACES[at]}" for at in np.flatnonzero(4 * row >= total)
                ]
                features += [f"alone={label}"] * bool(row[0])
        best = totals.argmax()
        main = f"{self._labels[best]}{_PLACES[counts[best].argmax()]}"
        return main, [*features, f"names={self._labels[best]}{int(np.log(totals[best]))}"]

    def features(self, sentences: Sequence[Sequence[str]]) -> list[list[Listed]]:
        tokens = [word for words in sentences for word in words]
        ids, offsets = tokenize_names(tokens, self._vocabulary)
        token = row_of_each(offsets)
        limits = offsets[offsets_of(np.array([len(words) for words in sentences], np.int64))]
        starts, ends, names = self._matcher.find(ids, limits)
        spans = zip(token[starts].tolist(), token[ends - 1].tolist(), names.tolist(), strict=True)
        matched = tags_of([(a, b + 1, self._classes[name]) for a, b, name in spans], len(tokens))
        used, ids = np.unique(ids, return_inverse=True)
        spelled = [self._vocabulary.words[word] for word in used]
        words = np.append(self._words.find(word_keys(spelled))[ids], -1)
        leading = np.where(np.diff(offsets), words[offsets[:-1]], -1).tolist()
        pairs = zip(matched, leading, strict=True)
        listed = (Listed(tag, *self._describe(word)) for tag, word in pairs)
        return [list(islice(listed, len(words))) for words in sentences]
