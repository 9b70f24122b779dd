"""The spellings of some entities: which entity a key means, and where a text has them."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from dsie_torch.keys import KeyTable, first_positions, string_keys
from dsie_torch.ragged import offsets_of, take_rows
from dsie_torch.text.forms import ALIAS, GUESS, ID, PROPER
from dsie_torch.text.naming import Matcher, Naming, Occurrences
from dsie_torch.text.text import Text

_STOPS = re.compile(r"[.!?。]")


def capital_counts(words: list[str]) -> np.ndarray:
    """How many each has; -1 in a script with none."""
    counts = (
        -1 if word.lower() == word.upper() else 0 if word.islower() else sum(map(str.isupper, word))
        for word in words
    )
    return np.fromiter(counts, np.int32, len(words))


def capitals_of(text: Text, positions: np.ndarray) -> np.ndarray:
    return text.per_word(capital_counts)[text.tokens[positions]]


class Spellings:
    """The half of a `Table` that knows no facts."""

    spellings: list[str]
    entity_of: np.ndarray
    naming: Naming
    kinds: np.ndarray

    @cached_property
    def kind(self) -> np.ndarray:
        """[spellings] See `text.forms`."""
        return np.pad(self.kinds, (0, len(self.spellings) - len(self.kinds)))

    def _keys_of(self, names: Sequence[str], kinds: np.ndarray) -> np.ndarray:
        keys, ids = self.naming.of_names(names), np.flatnonzero(kinds == ID)
        keys[ids] = string_keys([names[at] for at in ids.tolist()])
        return keys

    @cached_property
    def keys(self) -> np.ndarray:
        """[spellings] An entity's key is that of its own name."""
        return self._keys_of(self.spellings, self.kind)

    @cached_property
    def names(self) -> np.ndarray:
        """[spellings] The one that shows each entity to a reader: for an id, its first alias."""
        names, aliases = np.arange(len(self.spellings)), np.flatnonzero(self.kind <= ALIAS)
        aliases = aliases[self.kind[self.entity_of[aliases]] == ID][::-1]
        names[self.entity_of[aliases]] = aliases
        return names

    def described(self, entities: np.ndarray) -> pd.DataFrame:
        """The `label` that the facts give each, a `name` to read, and its `id` if it has one."""
        own, names = (
            [self.spellings[at] for at in each.tolist()]
            for each in (entities, self.names[entities])
        )
        ids = np.where(self.kind[entities] == ID, np.array(own, object), "")
        return pd.DataFrame({"label": own, "name": names, "id": ids}, dtype=object)

    @cached_property
    def _meanings(self) -> tuple[KeyTable, np.ndarray, np.ndarray, np.ndarray]:
        """The keys; the spelling that counts for each; and its entities, flat, with offsets."""
        keys, order = KeyTable(), np.argsort(self.kind, kind="stable")
        numbers = keys.add(self.keys[order])
        firsts = order[first_positions(numbers)]
        best = self.kind[order] == self.kind[firsts][numbers]
        size = len(self.spellings)
        cells = np.unique(numbers[best].astype(np.int64) * size + self.entity_of[order[best]])
        numbers, entities = np.divmod(cells, max(size, 1))
        return keys, firsts, entities, offsets_of(np.bincount(numbers, minlength=len(keys)))

    @cached_property
    def meaning(self) -> np.ndarray:
        """[spellings + 1] The entity of each, or -1 if its key has several. The last is for -1."""
        keys, _, entities, offsets = self._meanings
        sole = np.where(np.diff(offsets) == 1, entities[offsets[:-1]], -1)
        return np.append(sole[keys.find(self.keys)], -1)

    def meanings(self, spellings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The entities that some spellings may mean, flat, and their offsets."""
        keys, _, entities, offsets = self._meanings
        at, offsets = take_rows(offsets, keys.find(self.keys[spellings]))
        return entities[at], offsets

    def spelling_of(self, keys: np.ndarray) -> np.ndarray:
        """The spelling that counts for each key of `naming`, or -1."""
        known, firsts = self._meanings[:2]
        numbers = known.find(keys)
        return np.where(numbers >= 0, firsts[numbers], -1) if len(firsts) else numbers.astype(int)

    def kind_of(self, keys: np.ndarray) -> np.ndarray:
        """The kind of that spelling. What the table lacks is at best a guess."""
        spellings = self.spelling_of(keys)
        kinds = np.full(len(keys), GUESS)
        kinds[spellings >= 0] = self.kind[spellings[spellings >= 0]]
        return kinds

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The entity that each key of `naming` spells beyond doubt, or -1."""
        return np.where(self.kind_of(keys) == GUESS, -1, self.meaning[self.spelling_of(keys)])

    def find_names(self, names: Sequence[str]) -> np.ndarray:
        """The same for names or ids."""
        by_id = self.find(string_keys(names))
        return np.where(by_id >= 0, by_id, self.find(self.naming.of_names(names)))

    @cached_property
    def _matcher(self) -> tuple[Matcher, np.ndarray]:
        firsts = self._meanings[1]
        firsts = firsts[self.kind[firsts] != ID]
        return Matcher([self.spellings[at] for at in firsts.tolist()], self.naming), firsts

    def written_right(self, text: Text, found: Occurrences) -> np.ndarray:
        """bool: it has the capitals that its kind needs, and no full stop that its name lacks."""
        start, end, names = found
        first, last = capitals_of(text, start), capitals_of(text, end - 1)
        right = (self.kind[names] < PROPER) | ((first != 0) & (last != 0))
        for at in np.flatnonzero(right & (self.kind[names] >= PROPER) & (first == 1)).tolist():
            right[at] = end[at] - start[at] > 1 or not self.spellings[names[at]].isupper()
        opens = text.sentence_of(start)
        for at in np.flatnonzero(opens != text.sentence_of(end - 1)).tolist():
            last_word = text.words[text.tokens[text.sentence_offsets[opens[at] + 1] - 1]]
            if _STOPS.match(last_word):  # and not a line break
                right[at] &= bool(_STOPS.search(self.spellings[names[at]][:-1]))
        return right

    def occurrences(self, text: Text, inflected: bool = False) -> Occurrences:
        """Of its spellings, nested ones too; or those that `Matcher.guess` adds."""
        matcher, firsts = self._matcher
        found = matcher.guess(text) if inflected else matcher.find(text)
        found = found._replace(name=firsts[found.name])
        return found.take(self.written_right(text, found))

    @cached_property
    def _lengths(self) -> np.ndarray:
        """[spellings] The most tokens that a spelling with its key has."""
        names = Text.of([name.replace("_", " ") for name in self.spellings])
        return (
            pd.Series(np.diff(names.document_offsets))
            .groupby(self.keys)
            .transform("max")
            .to_numpy()
        )

    def spelt_in(self, text: Text) -> Occurrences:
        """The longest names, none overlapping, for finders that weigh each match by its capitals.

        Not across lines, nor in more tokens than the table gives it (`to day`), nor `@name`.
        """
        found = self.occurrences(text)
        start, end, names = found
        kept = (end - start <= self._lengths[names]) & (self.kind[names] != GUESS)
        for at in np.flatnonzero(text.sentence_of(start) != text.sentence_of(end - 1)).tolist():
            kept[at] &= bool(_STOPS.search(self.spellings[names[at]][:-1]))
        words = zip(text.tokens[start].tolist(), names.tolist(), strict=True)
        handles = [text.words[word][0] == "@" != self.spellings[name][0] for word, name in words]
        found = found.take(kept & ~np.array(handles, bool))
        found = found.take(found.outermost)
        return found.take(found.start >= np.append(0, found.end)[:-1])
