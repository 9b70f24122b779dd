"""Every name that the corpus might hold. None of this depends on seeds, so it is cached."""

from typing import NamedTuple

import numpy as np

from dsie_torch.cpi.boundaries import find_names
from dsie_torch.cpi.corpus import Spans, TextIndex, is_tight
from dsie_torch.cpi.counting import best_of_each, distinct_pairs, occurrences, positions_in
from dsie_torch.cpi.lexicon import (
    CAPITAL,
    CLITIC,
    COMMON,
    DOT,
    HYPHEN,
    LETTER,
    LISTED,
    NUMBER,
    OPENS,
    SHORT,
    SHOUTED,
    STOP,
    UPPER,
    WORD,
)
from dsie_torch.jit import kernel
from dsie_torch.keys import KeyTable, row_keys, span_keys
from dsie_torch.text.naming import PLAIN

_LONGEST_PHRASE, _LEAST_COHESION = 12, 0.01


class Mentions(NamedTuple):
    """Occurrences of candidates, in corpus order."""

    starts: np.ndarray
    ends: np.ndarray
    names: np.ndarray  # index into `Candidates`


class Candidates(NamedTuple):
    keys: np.ndarray  # the same in any letter case
    starts: np.ndarray  # an occurrence in its usual spelling
    ends: np.ndarray
    counts: np.ndarray  # occurrences, in distinct sentences
    documents: np.ndarray
    doubt: np.ndarray  # log-odds against its being one whole name


@kernel
def _content_words(
    tokens: np.ndarray, tight: np.ndarray, flags: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> Spans:
    """Words, with whatever hyphens tie to them. A stop word counts only if it touches another
    word, as in a script without spaces, where it may be part of a name."""
    firsts, lasts = [], []
    for sentence in range(len(starts)):
        position = starts[sentence]
        while position < ends[sentence]:
            first, flag = position, flags[tokens[position]]
            position += 1
            while (
                flag & (WORD | NUMBER)
                and flags[tokens[position]] & HYPHEN
                and flags[tokens[position + 1]] & (WORD | NUMBER)
                and is_tight(tight, position)
                and is_tight(tight, position + 1)
            ):
                flag = (flag | flags[tokens[position + 1]]) & ~STOP
                position += 2
            touches = (is_tight(tight, first) and flags[tokens[first - 1]] & WORD != 0) or (
                is_tight(tight, position) and flags[tokens[position]] & (WORD | CLITIC) == WORD
            )
            if flag & (WORD | NUMBER) and (touches or not flag & STOP):
                firsts.append(first)
                lasts.append(position)
    return np.array(firsts), np.array(lasts)


def _find_terms(corpus: TextIndex, flags: np.ndarray) -> tuple[Spans, np.ndarray]:
    """Where capitals are no guide: each content word, and each phrase that recurs in more than one
    setting or stands between marks. Also the doubt that each span is a whole term.

    The spans overlap: ranking, which sees their contexts, decides which ones are whole terms.
    """
    starts, ends = _content_words(corpus.tokens, corpus.tight, flags, *corpus.distinct_sentences())
    words = keys = PLAIN.of_spans(corpus, starts, ends)
    lettered = (flags[corpus.tokens[starts]] | flags[corpus.tokens[ends - 1]]) & WORD != 0
    opens, closes = (flags[corpus.tokens[at]] & (WORD | NUMBER) == 0 for at in (starts - 1, ends))
    goes_on = ends == np.roll(starts, -1)
    counts = np.zeros((_LONGEST_PHRASE + 1, len(starts)), np.float32)  # [words in a phrase, start]
    bonds = np.zeros(len(starts), np.float32)  # of each word to the next
    first, found = np.arange(len(starts)), []
    for size in range(1, _LONGEST_PHRASE + 1):
        last, ids = first + size - 1, KeyTable().add(keys)
        uses = counts[size, first] = np.bincount(ids)[ids]
        cohesion = np.ones(len(first))  # its share of the uses of its rarer part, at the worst cut
        for cut in range(1, size):
            parts = np.minimum(counts[cut, first], counts[size - cut, first + cut])
            cohesion = np.minimum(cohesion, uses / parts.clip(1))
        for gap in range(size - 1):
            bonds[first + gap] = np.maximum(bonds[first + gap], cohesion * (1 - 1 / uses))
        stuck = np.ones(len(first), np.int64)  # the uses that have its commonest neighbour
        for tied, other in (goes_on[first - 1], first - 1), (goes_on[last], last + 1):
            np.maximum.at(stuck, ids[tied], occurrences(row_keys(ids[tied], words[other[tied]])))
        free = (uses > stuck[ids]) & (cohesion > _LEAST_COHESION)
        alone = np.bincount(ids, opens[first] & closes[last])[ids] > 0
        kept = (free | alone | (size == 1)) & (lettered[first] | lettered[last])
        found.append((first[kept], last[kept], cohesion[kept]))
        longer = goes_on[last] & ((uses > 1) | opens[first])
        first = first[longer]
        keys = row_keys(ids[longer], words[first + size])
    first, last, cohesion = map(np.concatenate, zip(*reversed(found), strict=True))
    doubts = 7 * (bonds[first - 1] + bonds[last]) - 0.8 * np.log(cohesion)
    order = np.argsort(first, kind="stable")  # at each start, the longest first
    return (starts[first[order]], ends[last[order]]), doubts[order]


def _doubt_from_parts(
    corpus: TextIndex, flags: np.ndarray, table: KeyTable, spans: Spans, counts: np.ndarray
) -> np.ndarray:
    """Against two names run together, and a piece of a name that is usually longer."""
    starts, ends = spans
    cuts, name = positions_in(starts + 1, ends)
    hyphen = (flags[corpus.tokens[cuts]] & HYPHEN != 0) & (cuts + 1 < ends[name])
    left, right = (
        table.find(PLAIN.of_spans(corpus, *part))
        for part in ((starts[name], cuts), (cuts + hyphen, ends[name]))
    )
    known = np.append(counts, 0.0)  # so that -1, a part never seen alone, counts 0

    def outweighed(names: np.ndarray, rivals: np.ndarray, combine: np.ufunc) -> np.ndarray:
        totals = np.zeros(len(known))
        combine.at(totals, names, rivals)
        return np.log1p(totals[:-1] / (counts + 1)).clip(max=4)

    wholes = np.append(left, right), np.tile(known[name], 2)
    apart = np.minimum(known[left], known[right])
    proper = flags[corpus.tokens[ends[name] - 1]] & COMMON == 0
    return (
        0.15 * outweighed(name, apart * proper, np.maximum)
        + 0.6 * outweighed(name, apart * hyphen, np.maximum)
        + 0.1 * outweighed(name, known[left] * (cuts - starts[name] > 1), np.maximum)
        + 0.9 * outweighed(*wholes, np.add)
    )


def _doubt_from_neighbours(corpus: TextIndex, flags: np.ndarray, found: Mentions) -> np.ndarray:
    """Against what mostly modifies a noun, or mostly runs on into another name."""
    starts, ends, names = found
    before, first, last, after = (
        flags[corpus.tokens[at]] for at in (starts - 1, starts, ends - 1, ends)
    )
    gaps = starts[1:] - ends[:-1]
    runs_on = (gaps == 0) | ((gaps <= 2) & (after[:-1] & before[1:] & STOP != 0))
    runs_on &= last[:-1] & COMMON != 0
    counts = np.bincount(names)
    ahead = np.bincount(names[:-1], runs_on, len(counts))
    behind = np.bincount(names[1:], runs_on & (first[1:] & COMMON != 0), len(counts))
    modifies = np.bincount(names, after & (WORD | STOP | CAPITAL) == WORD)
    only_opens = np.bincount(names, (before & OPENS == 0) | (first & COMMON == 0)) == 0
    leads = (gaps == 0) | ((gaps == 1) & (after[:-1] & DOT != 0))
    titles = np.bincount(names[:-1], leads & (last[:-1] & (SHORT | COMMON) != 0), len(counts))
    titled = 8 * (titles / (counts + 2)) ** 3  # `Mr.`, `Deputy Gov.`
    dated = np.bincount(names, ((before | after) & NUMBER != 0) & (ends - starts == 1))  # a month
    return (
        titled
        + 12 * dated / (counts + 5)
        + 1.4 * (ahead + behind) / counts
        + 3 * modifies / (counts + 1)
        + only_opens
    )


def _doubt_from_case(corpus: TextIndex, flags: np.ndarray, spans: Spans) -> np.ndarray:
    """Against capitals that a heading explains, and common words that make a short name."""
    starts, ends = spans
    first, last = flags[corpus.tokens[starts]], flags[corpus.tokens[ends - 1]]
    common, single = first & last & COMMON != 0, ends - starts == 1
    return (
        0.7 * (common & (ends - starts <= 2))
        + single * (0.3 + 1.5 * common + 4.0 * (first & STOP != 0))
        + single * (5.0 * (first & LETTER != 0) + 4.0 * (first & (LISTED | UPPER) == LISTED))
        + 5.0 * ((first | last) & SHOUTED != 0)
    )


def find_candidates(
    corpus: TextIndex, flags: np.ndarray, capitalised: bool
) -> tuple[Candidates, Mentions]:
    if capitalised:
        starts, ends = find_names(corpus, flags)
    else:
        (starts, ends), doubts = _find_terms(corpus, flags)
    table = KeyTable()
    found = Mentions(starts, ends, table.add(PLAIN.of_spans(corpus, starts, ends)))
    shouted = (flags[corpus.tokens[starts]] | flags[corpus.tokens[ends - 1]]) & SHOUTED != 0
    votes = occurrences(span_keys(corpus.tokens, starts, ends)) * ~shouted
    usual = best_of_each(found.names, votes, len(table))
    units = np.searchsorted(corpus.units, starts, "right")
    spans, counts = (starts[usual], ends[usual]), np.bincount(found.names)
    if capitalised:
        doubt = _doubt_from_case(corpus, flags, spans)
    else:
        doubt = np.bincount(found.names, doubts) / counts
    if capitalised and corpus.is_ample:  # these need many mentions
        doubt += _doubt_from_parts(corpus, flags, table, spans, counts)
        doubt += _doubt_from_neighbours(corpus, flags, found)
    documents = np.bincount(found.names[distinct_pairs(found.names, units)])
    return Candidates(table.keys, *spans, counts, documents, doubt), found
