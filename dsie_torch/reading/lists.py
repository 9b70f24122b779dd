"""Lists of names, such as `A, B and C`. What is said of a list is said of each of its names."""

import numpy as np

from dsie_torch.keys import KeyTable, row_keys, span_keys
from dsie_torch.reading.lexicon import forms_of
from dsie_torch.reading.reader import Linked
from dsie_torch.table import Table
from dsie_torch.text.naming import is_word

_LONGEST, _FEWEST = 3, 5  # tokens of a joiner, and its uses
# Of the names that a joiner joins, the least share of one type; and the most with a fact.
_ALIKE, _RELATED = 0.7, 0.05


def _neighbours(linked: Linked) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The outermost mentions; a key of what parts each from the next, or 0; and if of one type."""
    text, found = linked.text, linked.found
    at = np.flatnonzero(found.end > np.append(0, np.maximum.accumulate(found.end))[:-1])
    start, end, types = found.end[at[:-1]], found.start[at[1:]], linked.mentions.type[at]
    near = (
        (end > start)
        & (end - start <= _LONGEST)
        & (text.sentence_of(start - 1) == text.sentence_of(end))
    )
    keys = span_keys(forms_of(text)[text.tokens], start, np.where(near, end, start)) * near
    return at, keys, near & (types[:-1] == types[1:]) & (types[1:] >= 0)


def learn_joiners(linked: Linked, table: Table) -> np.ndarray:
    """Keys of the words that come between names of one type, and state nothing of the two."""
    at, keys, alike = _neighbours(linked)
    one, other = linked.links.entities[at[:-1]], linked.links.entities[at[1:]]
    related = (table.tuples.find(row_keys(one, other)) >= 0) | (
        table.tuples.find(row_keys(other, one)) >= 0
    )
    distinct, own, uses = np.unique(keys, return_inverse=True, return_counts=True)
    shares = [np.bincount(own, flags, len(uses)) / uses for flags in (alike, related)]
    return distinct[(uses >= _FEWEST) & (shares[0] >= _ALIKE) & (shares[1] <= _RELATED)]


def _edges(linked: Linked, joiners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[mentions] The first and the last name of each one's list. A mark needs a joiner after it."""
    (at, keys, alike), found = _neighbours(linked), linked.found
    words = np.append(0, is_word(linked.text).cumsum())
    # A name before a mark opens no clause of its own, so its guessed type need not agree.
    closing = np.append(np.diff(words) == 0, True)[found.end[at[1:]]]
    joined = (alike | closing) & np.isin(keys, joiners)
    marked = alike & (words[found.end[at[:-1]]] == words[found.start[at[1:]]])

    def next_of(flags: np.ndarray) -> np.ndarray:
        return np.minimum.accumulate(np.where(flags, np.arange(len(flags)), len(flags))[::-1])[::-1]

    linking = next_of(joined) < next_of(~joined & ~marked)
    opens, closes = np.append(True, ~linking)[: len(at)], np.append(~linking, True)[: len(at)]
    first, last, own = np.arange(len(found)), np.arange(len(found)), opens.cumsum() - 1
    first[at], last[at] = at[opens][own], at[closes][own]
    return first, last


def stand_ins(linked: Linked, arguments: np.ndarray, joiners: np.ndarray) -> np.ndarray:
    """[candidates] The one whose names face each other from the same two lists, else itself."""
    (first, last), (head, tail) = _edges(linked, joiners), arguments.T
    facing = np.where(head < tail, [last[head], first[tail]], [first[head], last[tail]])
    rows = KeyTable(row_keys(head, tail)).find(row_keys(*facing))
    return np.where((rows >= 0) & (first[head] != first[tail]), rows, np.arange(len(rows)))
