"""Every name that the corpus might hold. None of this depends on seeds, so it is cached."""

from typing import NamedTuple

import numpy as np

from dsie_torch.cpi.boundaries import find_names
from dsie_torch.cpi.corpus import Spans, TextIndex, is_tight
from dsie_torch.cpi.counting import best_of_each, distinct_pairs, occurrences, positions_in
from dsie_torch.cpi.lexicon import (
    CAPITAL,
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
from dsie_torch.keys import KeyTable, span_keys
from dsie_torch.text.naming import PLAIN

_LONGEST_PHRASE = 4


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
    """Words that are not stop words, with whatever hyphens tie to them."""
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
            if flag & (WORD | NUMBER) and not flag & STOP:
                firsts.append(first)
                lasts.append(position)
    return np.array(firsts), np.array(lasts)


def _find_terms(corpus: TextIndex, flags: np.ndarray) -> Spans:
    """Where capitals are no guide: each content word, and each phrase that recurs beyond chance.

    The spans overlap: ranking, which sees their contexts, decides which ones are whole terms.
    """
    starts, ends = _content_words(corpus.tokens, corpus.tight, flags, *corpus.distinct_sentences())

    def counts(first: np.ndarray, size: int) -> np.ndarray:
        spans = starts[first], ends[first + size - 1]
        return occurrences(PLAIN.of_spans(corpus, *spans)).astype(np.float32)

    alone = counts(np.arange(len(starts)), 1)
    at = np.flatnonzero(ends[:-1] == starts[1:])
    together, left, right = counts(at, 2), alone[at], alone[at + 1]
    bound = np.zeros(len(starts), bool)
    bound[at] = (together >= np.maximum(3, 0.03 * np.minimum(left, right))) & (
        together * corpus.size > 20 * left * right
    )
    first = np.flatnonzero((flags[corpus.tokens[starts]] | flags[corpus.tokens[ends - 1]]) & WORD)
    found = [(starts[first], ends[first])]
    for size in range(2, _LONGEST_PHRASE + 1):
        first = first[bound[first + size - 2]]
        first = first[counts(first, size) >= 3]
        found.append((starts[first], ends[first + size - 1]))
    starts, ends = map(np.concatenate, zip(*reversed(found), strict=True))
    order = np.argsort(starts, kind="stable")  # at each start, the longest first
    return starts[order], ends[order]


def _doubt_from_parts(
    corpus: TextIndex,
    flags: np.ndarray,
    table: KeyTable,
    spans: Spans,
    counts: np.ndarray,
    nested: bool,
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
    if nested:  # a part is counted inside the whole too, so the ratio is at most 1
        return 8 * np.expm1(outweighed(*wholes, np.maximum)) ** 3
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
    starts, ends = (find_names if capitalised else _find_terms)(corpus, flags)
    table = KeyTable()
    found = Mentions(starts, ends, table.add(PLAIN.of_spans(corpus, starts, ends)))
    shouted = (flags[corpus.tokens[starts]] | flags[corpus.tokens[ends - 1]]) & SHOUTED != 0
    votes = occurrences(span_keys(corpus.tokens, starts, ends)) * ~shouted
    usual = best_of_each(found.names, votes, len(table))
    units = np.searchsorted(corpus.units, starts, "right")
    spans, counts = (starts[usual], ends[usual]), np.bincount(found.names)
    doubt = _doubt_from_parts(corpus, flags, table, spans, counts, nested=not capitalised)
    if capitalised:
        doubt += _doubt_from_neighbours(corpus, flags, found) + _doubt_from_case(
            corpus, flags, spans
        )
    documents = np.bincount(found.names[distinct_pairs(found.names, units)])
    return Candidates(table.keys, *spans, counts, documents, doubt), found
