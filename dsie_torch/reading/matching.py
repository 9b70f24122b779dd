"""The table's names in a text, and which of those occurrences mean its entities.

An occurrence is believed if a partner from the table stands near it, or if that is not rare for
its spelling. So `May` and `It` are not believed, in any language, and no list says so.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from dsie_torch.jit import kernel
from dsie_torch.keys import KeyTable, find_id, mix, row_keys, span_keys, string_keys
from dsie_torch.reading.linking import with_endings
from dsie_torch.table import Table
from dsie_torch.text.forms import GUESS
from dsie_torch.text.naming import Occurrences
from dsie_torch.text.spellings import capitals_of
from dsie_torch.text.text import Text

NEIGHBOURS = 64  # later mentions that each is paired with, so that a list costs linear time
_TRUSTED = 0.15  # of the windows that have a spelling, those that must have a partner too
_LOWERED = 0.3  # of the believed occurrences, from which the table's capitals count for nothing


@kernel
def _meetings(
    windows: np.ndarray, entities: np.ndarray, outermost: np.ndarray, pairs: np.ndarray
) -> np.ndarray:
    """[n, 2] occurrences in one window whose entities have a fact. One of them lies in no other."""
    found, count = np.empty((len(windows) + 1, 2), np.int64), 0
    for first in range(len(windows)):
        for second in range(first + 1, min(first + NEIGHBOURS + 1, len(windows))):
            one, other = entities[first], entities[second]
            if windows[second] != windows[first]:
                break
            if one == other or not (outermost[first] or outermost[second]):
                continue
            ahead, behind = mix(mix(1, one), other), mix(mix(1, other), one)
            if find_id(pairs, ahead) >= 0 or find_id(pairs, behind) >= 0:
                if count == len(found):
                    found = np.concatenate((found, found))
                found[count, 0], found[count, 1] = first, second
                count += 1
    return found[:count]


def _capitalised(words: list[str]) -> np.ndarray:
    return np.array([word != word.lower() for word in words], bool)


class Matches(NamedTuple):
    start: np.ndarray
    end: np.ndarray
    entity: np.ndarray
    outermost: np.ndarray  # bool: it lies inside no other
    spelling: np.ndarray  # a key of its words, as they are written
    lowered: np.ndarray  # bool: it lacks the capitals that the table and its window have
    met: np.ndarray  # bool: its window has a partner
    meetings: np.ndarray  # [n, 2] in the matches


def _supported(text: Text, table: Table, sure: Occurrences, guessed: Occurrences) -> Occurrences:
    """The `guessed` names that have a partner from the table in their sentence."""
    # What lies in a sure name, or runs into one, is no guess at another.
    whole = sure.take(sure.outermost)
    steps = np.bincount(whole.start + 1, minlength=len(text.tokens) + 1)
    inside = (steps - np.bincount(whole.end, minlength=len(steps))).cumsum() > 0
    free = ~inside[guessed.start] & ~inside[guessed.end] & (table.meaning[guessed.name] >= 0)
    free &= KeyTable(row_keys(*sure[:2])).find(row_keys(*guessed[:2])) < 0
    guessed = guessed.take(free)
    asked, seen = (
        np.stack([text.sentence_of(one.start), table.meaning[one.name]], 1)
        for one in (guessed, whole.joined(guessed))
    )
    return guessed.take(table.support(seen, asked)[1] > 0)


def match(text: Text, table: Table, any_case: bool = True, inflected: bool = False) -> Matches:
    """With `inflected`, also names under an ending or a particle that no stemmer took off."""
    found = table.occurrences(text)
    sure, guessed = (found.take((table.kind[found.name] == GUESS) == own) for own in (False, True))
    if inflected:
        more = table.occurrences(text, inflected)
        more = more.take((table.kind[more.name] < GUESS) & (capitals_of(text, more.start) != 0))
        guessed = guessed.joined(more)
    found = sure.joined(_supported(text, table, sure, guessed))
    capitals = np.append(0, np.cumsum(text.per_word(_capitalised)[text.tokens]))
    names, own = np.unique(found.name, return_inverse=True)
    lowered = _capitalised([table.spellings[name] for name in names.tolist()])[own] & table.cased
    lowered &= capitals[found.end] == capitals[found.start]
    lowered &= np.diff(capitals[text.windows])[text.window_of(found.start)] > 0
    if not any_case:
        found, lowered = found.take(~lowered), lowered[~lowered]
    entity, outermost = table.settled(text.document_of(found.start), found.name), found.outermost
    start, end, entity, outermost, lowered = (
        part[entity >= 0] for part in (found.start, found.end, entity, outermost, lowered)
    )
    meetings = _meetings(text.window_of(start), entity, outermost, table.tuples.slots)
    met = np.zeros(len(start), bool)
    met[meetings[outermost[meetings[:, ::-1]]]] = True
    spelling = span_keys(text.per_word(string_keys)[text.tokens], start, end)
    end = np.where(outermost, with_endings(text, end), end)
    return Matches(start, end, entity, outermost, spelling, lowered, met, meetings)


def in_longer_names(text: Text, matches: Matches) -> np.ndarray:
    """bool: it has no partner, and touches a capitalised word, as `Oslo` does in `Oslo Metro`."""
    opens = np.zeros(len(text.tokens) + 1, bool)
    opens[text.sentence_offsets] = True
    capital = np.append(text.per_word(_capitalised)[text.tokens], False) & ~opens
    touches = (capital[matches.start - 1] & ~opens[matches.start]) | capital[matches.end]
    return touches & ~matches.met


def uses_of(text: Text, matches: Matches, table: Table) -> pd.DataFrame:
    """For each spelling of an entity with facts, the windows that have it, and a partner too."""
    at = np.flatnonzero(matches.outermost & (table.popularity[matches.entity] > 0))
    rows = pd.DataFrame(
        {name: getattr(matches, name)[at] for name in ("spelling", "met", "lowered")}
    )
    rows = rows[
        ~pd.Series(row_keys(rows["spelling"], text.window_of(matches.start[at]))).duplicated()
    ]
    return rows.assign(windows=1, lowered=rows["lowered"] & rows["met"]).groupby("spelling").sum()


@dataclass(frozen=True)
class Trust:
    doubted: np.ndarray  # spellings that seldom meet a partner
    any_case: bool  # the text writes the table's names without their capitals, as a rule
    nested: bool = False  # facts join names to those inside others: `Governor of Ohio`, `Ohio`

    @classmethod
    def of(cls, uses: Iterable[pd.DataFrame]) -> Trust:
        total = pd.concat(uses).groupby("spelling").sum()
        doubted = total["met"] < _TRUSTED * total["windows"]
        believed = total[~doubted].sum()
        any_case = bool(believed["lowered"] > _LOWERED * believed["met"])
        return cls(total.index[doubted].to_numpy(np.int64), any_case)

    def believed(self, matches: Matches) -> np.ndarray:
        return matches.met | ~np.isin(matches.spelling, self.doubted)


TRUSTING = Trust(np.empty(0, np.int64), False)
