"""Examples for the name tagger, from the boundaries that a whole corpus reveals."""

import numpy as np

from dsie_torch.cpi.boundaries import LONGEST_NAME, find_names
from dsie_torch.cpi.corpus import Spans, TextIndex
from dsie_torch.cpi.lexicon import CAPITAL, COMMON, DOT, SHORT, SHOUTED
from dsie_torch.extraction.spans import overlapping
from dsie_torch.keys import KeyTable, span_keys
from dsie_torch.text.names import NameMatcher

_TITLE_SHARE, _TITLE_USES = 0.25, 3


def _split_at_table_names(
    corpus: TextIndex, flags: np.ndarray, spans: Spans, known: Spans
) -> Spans:
    """Longer names of the table mend the spans: this is all that a small corpus has to go on."""
    (starts, ends), (first, last) = spans, known
    holder = np.searchsorted(starts, first, "right") - 1
    inside = (holder >= 0) & (ends[holder] >= last)
    titled = flags[corpus.tokens[first - 1]] & (COMMON | DOT) != 0
    closing = inside & titled & (ends[holder] == last) & (starts[holder] < first)
    ends = ends.copy()
    ends[holder[closing]] = first[closing] - (flags[corpus.tokens[first[closing] - 1]] & DOT != 0)
    first, last = first[closing | ~inside], last[closing | ~inside]
    kept = ~overlapping(starts, ends, first, last)
    starts, ends = np.append(starts[kept], first), np.append(ends[kept], last)
    order = np.argsort(starts)
    return starts[order], ends[order]


def _without_titles(corpus: TextIndex, flags: np.ndarray, spans: Spans) -> Spans:
    """`Acme Chief Executive`, which mostly leads into another name, becomes `Acme`."""
    (starts, ends), tokens = spans, corpus.tokens
    last = tokens[ends - 1]
    dotted = (flags[tokens[ends]] & DOT != 0) & (flags[last] & SHORT != 0)
    leads = np.append(starts[1:], -1) == ends + dotted
    table = KeyTable()
    names = table.add(span_keys(tokens, starts, ends))

    def mostly_leading(groups: np.ndarray, share: float, size: int) -> np.ndarray:
        uses = np.bincount(groups, minlength=size)
        return np.bincount(groups, leads, size) >= np.maximum(_TITLE_USES, share * uses)

    titles = mostly_leading(last, _TITLE_SHARE, len(flags)) & (
        (flags & (COMMON | SHORT | SHOUTED) != 0) | np.array([w.isupper() for w in corpus.words])
    )
    phrases = mostly_leading(names, 2 * _TITLE_SHARE, len(table))[names]
    titled = titles[last] | (
        phrases & (flags[last] & COMMON != 0) & (flags[tokens[starts]] & COMMON != 0)
    )
    alone = np.append(np.bincount(names, ~titled & ~leads, len(table)), 0)
    kept = np.where(titled, starts, ends)
    for length in range(1, LONGEST_NAME):
        at = np.flatnonzero(titled & (ends - starts > length))
        cut = starts[at] + length
        seen = alone[table.find(span_keys(tokens, starts[at], cut))]
        proper = (length > 1) | (flags[tokens[starts[at]]] & COMMON == 0)
        whole = (seen > 0) & proper & (flags[tokens[cut]] & CAPITAL != 0)
        kept[at[whole]] = cut[whole]
    return starts[kept > starts], kept[kept > starts]


def name_spans(corpus: TextIndex, flags: np.ndarray, known_names: list[str]) -> Spans:
    """The names in the corpus's distinct sentences."""
    spans = find_names(corpus, flags)
    if len(spans[0]) == 0:
        return spans
    first, last, _ = NameMatcher(known_names, corpus.words).find(corpus.tokens)
    edges = flags[corpus.tokens[first]] & flags[corpus.tokens[last - 1]]
    useful = (last - first > 1) & (edges & CAPITAL != 0) & overlapping(first, last, *spans)
    spans = _split_at_table_names(corpus, flags, spans, (first[useful], last[useful]))
    return _without_titles(corpus, flags, spans)
