"""Which mentions name the same entity: `Holt` after `Mira Holt`, and `Acme` or `Acme Corp`."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dsie_torch.extraction.passages import Passages
from dsie_torch.extraction.table import FactTable
from dsie_torch.jit import kernel
from dsie_torch.keys import KeyTable, find_slot, mix, span_key, span_keys

_LONGEST_PREFIX, _FEWEST_CUTS = 3, 2
_SHORTENED, _STRAY = 0.5, 1.5
_DEPENDENT_SHARE = 0.3  # of a short name's uses, those that must follow a longer form
_TABLE_VOTES = 2  # as if a name of the table had been seen this often with no longer form
_FEWEST_COMPANIES, _COMPANY_SHARE, _DROPPED_SHARE = 10, 0.001, 0.35


@kernel
def _antecedents(
    words: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    documents: np.ndarray,
    independent: np.ndarray,
    by_prefix: np.ndarray,
) -> np.ndarray:
    """The latest earlier name of the document that each mention ends or opens, else itself."""
    capacity = 16
    while capacity < 2 * (_LONGEST_PREFIX + 1) * len(starts):
        capacity *= 2
    slots, full = np.zeros((capacity, 2), np.int64), np.arange(len(starts))
    for mention in range(len(starts)):
        start, end, salt = starts[mention], ends[mention], mix(1, documents[mention])
        earlier = slots[find_slot(slots, mix(salt, span_key(words, start, end))), 1] - 1
        if earlier >= 0 and not independent[mention]:
            full[mention] = earlier
        if end - start == 1:
            continue
        for length in range(min(end - start, _LONGEST_PREFIX + 1) if by_prefix[mention] else 1):
            part = (
                span_key(words, start, start + length) if length else span_key(words, end - 1, end)
            )
            key = mix(salt, part)
            slot = find_slot(slots, key)
            slots[slot, 0], slots[slot, 1] = key, full[mention] + 1
    return full


def _full_forms(
    part: Passages, words: np.ndarray, independent: np.ndarray, by_prefix: np.ndarray
) -> np.ndarray:
    documents = part.documents_at(part.spans[:, 0])
    return _antecedents(words, part.starts, part.ends, documents, independent, by_prefix)


class Resolved(NamedTuple):
    full: np.ndarray  # [mentions] the mention that spells the name out, often itself
    keys: np.ndarray  # [mentions] equal for mentions of one entity
    entities: np.ndarray  # [mentions] in the table, or -1
    stray: np.ndarray  # [mentions] a lone word that is rarely a whole name, and has no longer form


@dataclass(frozen=True)
class ShortForms:
    independent: np.ndarray  # keys of names that mean themselves, as `France` after `Air France`
    designators: np.ndarray  # keys of last words that a name can do without: `Inc`
    reducible: np.ndarray  # keys of names that the text itself shortens: `Apple Inc`

    @cached_property
    def _independent(self) -> KeyTable:
        return KeyTable(self.independent)

    def doubt(self, names: Resolved) -> np.ndarray:
        """[mentions] Log-odds to take off a fact for a name that may be the wrong one, or half."""
        shortened = names.full != np.arange(len(names.full))
        return _SHORTENED * shortened + _STRAY * names.stray

    def resolve(self, part: Passages, table: FactTable) -> Resolved:
        words, keys, ends = part.token_keys, part.keys.copy(), part.ends.copy()
        # Other names are too often opened by a different entity: `Senate Budget Committee`.
        designated = np.isin(words[ends - 1], self.designators)
        full = _full_forms(part, words, self._independent.find(keys) >= 0, designated)
        entities, at = table.find(keys), np.flatnonzero(designated)
        while len(at):
            at = at[(entities[at] < 0) & np.isin(words[ends[at] - 1], self.designators)]
            ends[at] -= 1
            shorter, length = (
                span_keys(words, part.starts[at], ends[at]),
                ends[at] - part.starts[at],
            )
            free = (self._independent.find(shorter) < 0) | np.isin(keys[at], self.reducible)
            same = (length > 1) | ((length == 1) & free)
            at, shorter = at[same], shorter[same]
            keys[at], entities[at] = shorter, table.find(shorter)
        # `Goldman Sachs` is the table's, even if `Goldman Sachs Bank` came first.
        listed = (entities >= 0) & (part.ends - part.starts > 1)
        source = np.where(listed, np.arange(len(keys)), full)
        entities = entities[source]
        lone = (part.ends - part.starts == 1) & (self._independent.find(part.keys) < 0)
        stray = lone[source] & (entities < 0) & (part.types[source] < 0)
        keys = keys[source]
        keys[entities >= 0] = table.keys[entities[entities >= 0]]
        return Resolved(source, keys, entities, stray)


def learn_short_forms(parts: Iterable[Passages], table: FactTable) -> ShortForms:
    columns = []
    for part in parts:
        words = part.token_keys
        every = np.ones(len(part.keys), bool)
        full = _full_forms(part, words, ~every, every)
        shortened = full != np.arange(len(full))
        cut = np.zeros(len(full), bool)
        cut[full[shortened & (words[part.starts] == words[part.starts[full]])]] = True
        long = part.ends - part.starts > 1
        columns.append((part.keys, shortened, cut, long, words[part.ends - 1]))
    keys, shortened, cut, long, last = map(np.concatenate, zip(*columns, strict=True))
    distinct, first, names = np.unique(keys, return_index=True, return_inverse=True)
    uses = np.bincount(names) + _TABLE_VOTES * (table.find(distinct) >= 0)
    independent = (uses > _TABLE_VOTES) & (np.bincount(names, shortened) < _DEPENDENT_SHARE * uses)

    reducible = np.bincount(names, cut) >= np.maximum(_FEWEST_CUTS, _DROPPED_SHARE * uses)

    long = long[first]
    words, endings = np.unique(last[first][long], return_inverse=True)
    ended = np.bincount(endings)
    dropped = np.bincount(endings, (np.bincount(names, cut) > 0)[long])
    common = ended >= max(_FEWEST_COMPANIES, _COMPANY_SHARE * long.sum())
    designators = words[common & (dropped >= _DROPPED_SHARE * ended)]
    reducible &= np.isin(last[first], designators)
    return ShortForms(distinct[independent], designators, distinct[reducible])
