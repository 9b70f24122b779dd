"""Which pairs of mentions are worth scoring. A bag is an ordered pair of entities in a window."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dsie_torch.data.bags import Bags
from dsie_torch.data.candidates import Candidates, gaps_of
from dsie_torch.jit import kernel
from dsie_torch.keys import KeyTable, row_keys, span_keys
from dsie_torch.ragged import offsets_of, row_of_each, take_rows
from dsie_torch.reading.lexicon import forms_of
from dsie_torch.reading.matching import NEIGHBOURS
from dsie_torch.reading.reader import Linked
from dsie_torch.table import Table
from dsie_torch.text.naming import PLAIN
from dsie_torch.text.text import WINDOW, Text

_CLOSEST = 3  # pairs of mentions in a bag
_OVERLAP = WINDOW // 4  # tokens before a window that are read with it
_NEAR, _FEW_NAMES = 12, 4  # tokens and mentions apart, for a scorer that reads one sentence
_AROUND = 3  # tokens on each side of a candidate that are part of its wording
_BAGS_A_PART = 200_000
_OTHER_SENTENCE = 1 << 20


class Pairs(NamedTuple):
    candidates: Candidates
    offsets: np.ndarray  # [bags + 1]

    @property
    def firsts(self) -> np.ndarray:
        """[bags, arity] the mentions of each bag's closest candidate."""
        return self.candidates.arguments[self.offsets[:-1]]


@kernel
def _closest(
    spans: np.ndarray,
    sentences: np.ndarray,
    entities: np.ndarray,
    bounds: np.ndarray,
    reach: int,
    span: int,
) -> np.ndarray:
    """[n, (earlier, later, window, opens a bag)] for each window's pairs of entities.

    `bounds` [windows, 3] are the mentions where a window's overlap starts, and it starts and ends.
    """
    rows, count = np.empty((4 * len(spans) + _CLOSEST, 4), np.int64), 0
    local = np.full(len(spans), -1)
    for window in range(len(bounds)):
        begin, own, limit = bounds[window]
        for mention in range(limit - 1, begin - 1, -1):
            local[entities[mention]] = mention - begin
        near, size = np.empty(((limit - own) * NEIGHBOURS, 3), np.int64), 0
        for later in range(own, limit):
            for earlier in range(max(begin, later - NEIGHBOURS), later):
                one, other = local[entities[earlier]], local[entities[later]]
                close = spans[later, 0] - spans[earlier, 0] <= span
                if one != other and close and sentences[later, 0] - sentences[earlier, 1] <= reach:
                    gap = max(spans[later, 0] - spans[earlier, 1], -1) + 1
                    gap += _OTHER_SENTENCE * (sentences[later, 0] > sentences[earlier, 1])
                    pair = min(one, other) * (limit - begin) + max(one, other)
                    near[size, 0] = 2 * _OTHER_SENTENCE * pair + gap
                    near[size, 1], near[size, 2] = earlier, later
                    size += 1
        last, taken = -1, 0
        for at in np.argsort(near[:size, 0], kind="mergesort"):
            pair, earlier, later = near[at, 0] // (2 * _OTHER_SENTENCE), near[at, 1], near[at, 2]
            taken = taken + 1 if pair == last else 0
            last = pair
            if taken == 0 or (
                taken < _CLOSEST and sentences[later, 0] <= sentences[earlier, 1] + 1
            ):
                if count == len(rows):
                    rows = np.concatenate((rows, rows))
                rows[count, 0], rows[count, 1] = earlier, later
                rows[count, 2], rows[count, 3] = window, taken == 0
                count += 1
    return rows[:count]


def read_windows(text: Text, reach: int | None) -> np.ndarray:
    """[windows, 2] Each with the sentences just before it, so that no cut parts two neighbours."""
    starts, ends = text.windows[:-1], text.windows[1:]
    earliest = np.maximum(starts - _OVERLAP, text.document_offsets[text.document_of(starts)])
    if reach:
        within = text.sentence_offsets[(text.sentence_of(starts) - reach).clip(0)]
        earliest = np.maximum(earliest, within)
    opening = text.sentence_offsets[np.searchsorted(text.sentence_offsets, earliest)]
    return np.stack([np.where(opening <= starts, opening, earliest), ends], 1)


def _both_ways(linked: Linked, ends: np.ndarray, windows: np.ndarray, offsets: np.ndarray) -> Pairs:
    """Each bag of unordered pairs becomes two, one after the other."""
    entity = linked.mentions.entity[ends]
    ends = np.where((entity[:, 0] > entity[:, 1])[:, None], ends[:, ::-1], ends)
    rows, offsets = take_rows(offsets, np.repeat(np.arange(len(offsets) - 1), 2))
    backwards = (row_of_each(offsets) % 2 == 1)[:, None]
    arguments = np.where(backwards, ends[rows, ::-1], ends[rows])
    return Pairs(linked.candidates(arguments, windows[rows]), offsets)


def either_way(cells: np.ndarray) -> np.ndarray:
    """bool [bags] It, or its reverse beside it, has any of the [bags, labels] cells."""
    return cells.any(axis=1).reshape(-1, 2).any(axis=1).repeat(2)


def document_pairs(linked: Linked, reach: int | None = None, span: int | None = None) -> Pairs:
    """For every two entities of a window, their closest mentions.

    Those lie within `reach` sentences, and start within `span` tokens.
    """
    text, found, windows = linked.text, linked.found, read_windows(linked.text, reach)
    spans = np.stack([found.start, found.end], 1)
    edges = np.stack([windows[:, 0], text.windows[:-1], windows[:, 1]], 1)
    bounds, sentences = np.searchsorted(found.start, edges), text.sentence_of(spans - [0, 1])
    limits = (limit or len(text.tokens) for limit in (reach, span))
    rows = _closest(spans, sentences, linked.mentions.entity, bounds, *limits)
    offsets = np.append(np.flatnonzero(rows[:, 3]), len(rows))
    return _both_ways(linked, rows[:, :2], windows[rows[:, 2]], offsets)


def sentence_pairs(linked: Linked) -> Pairs:
    """Names near each other in one sentence, which is their window. Each pair is a bag."""
    text, found, keys = linked.text, linked.found, linked.links.keys
    first = np.repeat(np.arange(len(keys)), _FEW_NAMES)
    second = first + np.tile(np.arange(1, _FEW_NAMES + 1), len(keys))
    first, second = first[second < len(keys)], second[second < len(keys)]
    opens, closes = text.sentence_of(found.start), text.sentence_of(found.end - 1)
    gap = found.start[second] - found.end[first]
    near = (opens[second] == closes[first]) & (gap >= 0) & (gap <= _NEAR)
    ends = np.stack([first, second], 1)[near & (keys[first] != keys[second])]
    windows = text.sentence_offsets[np.stack([opens[ends[:, 0]], closes[ends[:, 1]] + 1], 1)]
    return _both_ways(linked, ends, windows, np.arange(len(ends) + 1))


def wordings(text: Text, spans: np.ndarray) -> np.ndarray:
    """A key for each of [n, arity, 2] spans, equal in the lightly edited copies that fill news."""
    start, end = spans[:, :, 0].min(axis=1), spans[:, :, 1].max(axis=1)
    start = np.maximum(start - _AROUND, text.sentence_offsets[text.sentence_of(start)])
    end = np.minimum(end + _AROUND, text.sentence_offsets[text.sentence_of(end - 1) + 1])
    return span_keys(text.per_word(PLAIN.of_words)[:, 0][text.tokens], start, end)


def phrases(text: Text, spans: np.ndarray, forward: np.ndarray) -> np.ndarray:
    """A key for the words between [n, 2, 2] spans, and for whether the head comes first."""
    return row_keys(span_keys(forms_of(text)[text.tokens], *gaps_of(spans).T.copy()), forward)


def taken(pairs: Pairs, bags: np.ndarray) -> Pairs:
    rows, offsets = take_rows(pairs.offsets, bags)
    return Pairs(pairs.candidates.take(rows), offsets)


def in_parts(pairs: Pairs) -> Iterator[Pairs]:
    """Whole windows at a time, so that their scores take bounded memory."""
    ends = pairs.candidates.windows[pairs.offsets[:-1], 1]
    opens = np.flatnonzero(np.diff(ends, prepend=-1))
    cuts = opens[1:][np.diff(opens // _BAGS_A_PART) > 0]
    return (taken(pairs, bags) for bags in np.split(np.arange(len(ends)), cuts))


def labelled(linked: Linked, pairs: Pairs, table: Table) -> Bags:
    """With `table`'s facts. The bags of a window are one group."""
    firsts = pairs.firsts
    entities, facts = (
        linked.links.entities[firsts],
        np.zeros((len(firsts), 1 + len(table.labels)), bool),
    )
    bags, labels = table.facts_of(entities).nonzero()
    facts[bags, 1 + labels] = True
    popularity = table.popularity[entities]
    own = facts.sum(axis=1) + np.diff(table.facts_of(entities[:, ::-1]).indptr)
    return Bags(
        pairs.offsets,
        facts,
        pairs.candidates,
        linked.mentions.entity[firsts],
        groups=KeyTable().add(pairs.candidates.windows[pairs.offsets[:-1], 1]),
        popularity=popularity.min(axis=1),
        known=np.count_nonzero(popularity > own[:, None], axis=1),
    )


def by_entities(linked: Linked, pairs: Pairs, most: int) -> Pairs:
    """A bag for each pair of entities in the whole text, with its `most` closest wordings."""
    candidates = pairs.candidates
    bag = KeyTable().add(row_keys(*linked.links.keys[candidates.arguments].T))
    order = np.lexsort((np.diff(candidates.gaps)[:, 0], bag))
    said = row_keys(bag, wordings(linked.text, candidates.spans))[order]
    order = order[np.sort(np.unique(said, return_index=True)[1])]
    sizes = np.bincount(bag[order])
    order = order[np.arange(len(order)) - offsets_of(sizes)[bag[order]] < most]
    return Pairs(candidates.take(order), offsets_of(np.minimum(sizes, most)))
