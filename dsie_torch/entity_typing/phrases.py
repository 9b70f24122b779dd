"""Every short phrase of a text, with its occurrences and what a dictionary says of it."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dsie_torch.keys import KeyTable, first_positions, span_keys
from dsie_torch.ragged import row_of_each
from dsie_torch.table import Table
from dsie_torch.text.naming import Occurrences, is_word
from dsie_torch.text.text import Text

_LENGTHS = 4, 8  # tokens: the bounds on the longest phrase, which the listed names set
_PROPER = 0.7  # of a class's names, the share with a capital from which all need one
_FREQUENT, _OWN = 1e-3, 0.01  # a word this frequent ends no name, unless listed in this share
_FEWEST_USES = 100  # of such a word, since in a small text every word is frequent
_LONGEST_ABBREVIATION = 10  # characters


def _usual_case(text: Text) -> np.ndarray:
    """[tokens] with words that open a sentence, or stand in a headline, as others write them."""
    sentence = row_of_each(text.sentence_offsets)
    lower = np.array([word.islower() for word in text.words])[text.tokens]
    telling = (np.bincount(sentence, lower) > 0)[sentence]
    telling &= ~np.roll(np.isin(text.words, [*':"\u201c\u00ab'])[text.tokens], 1)
    telling[text.sentence_offsets[:-1]] = False
    uses = np.bincount(text.tokens[telling], minlength=len(text.words))
    form = pd.factorize(np.array([word.lower() for word in text.words], object))[0]
    best = pd.Series(uses).groupby(form).transform("idxmax").to_numpy()
    return np.where(telling | (uses[best] == 0)[text.tokens], text.tokens, best[text.tokens])


def _believed(text: Text, tokens: np.ndarray, table: Table) -> Occurrences:
    """Matches, but for lower-case ones of an acronym, or of a class that the text capitalises."""
    found = table.occurrences(text)
    found = found.take(table.meaning[found.name] >= 0)
    capitals = np.array([word != word.lower() for word in text.words])[tokens].cumsum()
    capitals = np.append(0, capitals)
    has = capitals[found.end] > capitals[found.start]
    kind = table.certainties(table.meaning[found.name]).argmax(axis=1)
    shares = pd.Series(has).groupby([kind, found.name]).mean().groupby(level=0).mean()
    acronym = np.array([table.spellings[name].isupper() for name in found.name.tolist()], bool)
    found = found.take(has | ~(acronym | (shares.reindex(kind).to_numpy() > _PROPER)))
    return found.take(found.outermost)


@dataclass(frozen=True)
class Phrases:
    text: Text
    tokens: np.ndarray  # in their usual case
    start: np.ndarray  # [occurrences]
    end: np.ndarray
    phrase: np.ndarray  # the listed ones have the lowest numbers
    free: np.ndarray  # bool: it cuts no listed name
    listed: np.ndarray  # bool [listed phrases, classes]

    @classmethod
    def of(cls, text: Text, table: Table) -> Phrases:
        tokens = _usual_case(text)
        found, size = _believed(text, tokens, table), len(tokens)
        uses = np.bincount(tokens, minlength=len(text.words))
        own = np.bincount(tokens[np.append(found.start, found.end - 1)], minlength=len(uses))
        grammar = (uses > max(_FREQUENT * size, _FEWEST_USES)) & (own < _OWN * uses)
        edge = is_word(text) & ~grammar[tokens]
        longest = int(np.clip(np.quantile(np.append(found.end - found.start, 1), 0.99), *_LENGTHS))
        start = np.flatnonzero(edge).repeat(longest)
        last = start + np.resize(np.arange(longest), len(start))
        fits = last < text.sentence_offsets[text.sentence_of(start) + 1]
        fits[fits] = edge[last[fits]]
        start, end = np.append(found.start, start[fits]), np.append(found.end, last[fits] + 1)
        phrase, matches = KeyTable().add(span_keys(tokens, start, end)), len(found.start)
        names = found.name[first_positions(phrase[:matches])]
        kept = (phrase >= len(names)) | (np.arange(len(phrase)) < matches)
        start, end, phrase = start[kept], end[kept], phrase[kept]
        steps = np.bincount(found.start + 1, minlength=size + 1)
        inside = (steps - np.bincount(found.end, minlength=size + 1)).cumsum() > 0
        free = ~(inside[start] | inside[end]) | (phrase < len(names))
        listed = table.certainties(table.meaning[names]) > 0
        return cls(text, tokens, start, end, phrase, free, listed)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.phrase)

    @cached_property
    def spans(self) -> np.ndarray:
        """[phrases, 2] the first occurrence of each."""
        return np.stack([self.start, self.end], 1)[first_positions(self.phrase)]

    @cached_property
    def abbreviations(self) -> np.ndarray:
        """The occurrences that stand in brackets after words that hold their letters in order."""
        text, words = self.text, self.text.words
        opens, closes = (np.isin(words, [*marks])[self.tokens] for marks in ("([", ")],;"))
        rows = []
        for at in np.flatnonzero(opens[self.start - 1] & np.append(closes, False)[self.end]):
            bracket, short = self.start[at] - 1, text.spell(self.start[at], self.end[at])
            letters = [one for one in short if one.isalnum()]
            marked = short != short.lower() and sum(not one.islower() for one in letters) > 1
            if marked and len(short) <= _LONGEST_ABBREVIATION and bracket > 0:
                before = text.spell(max(bracket - 2 * len(letters) - 3, 0), bracket)
                pattern = r"(?>.*?\b{})".format("".join(letters[:1]))
                pattern += "".join(f"(?>.*?{one})" for one in letters[1:])
                rows += [at] * bool(re.match(pattern, before, re.IGNORECASE | re.DOTALL))
        return np.array(rows, np.int64)

    def mentions(self, chosen: np.ndarray, merit: np.ndarray) -> np.ndarray:
        """Occurrences of the `chosen` phrases, in order and apart: the longest, then the best."""
        rows = np.flatnonzero(chosen[self.phrase] & self.free)
        rows = rows[np.lexsort((-merit[self.phrase[rows]], (self.start - self.end)[rows]))]
        taken, kept = np.zeros(len(self.tokens), bool), []
        for at, start, end in zip(rows, self.start[rows], self.end[rows], strict=True):
            if not taken[start:end].any():
                taken[start:end] = True
                kept.append(at)
        return np.array(kept, np.int64)[np.argsort(self.start[kept])]
