"""Every name that the corpus might hold. None of this depends on seeds, so it is cached."""

from typing import NamedTuple

import numpy as np

from dsie_torch.cpi.boundaries import find_names
from dsie_torch.cpi.corpus import Corpus, phrase_keys
from dsie_torch.cpi.counting import best_of_each, distinct_pairs, occurrences, positions_in
from dsie_torch.cpi.lexicon import COMMON, OPENS, SHOUTED, STOP
from dsie_torch.cpi.terms import find_terms
from dsie_torch.keys import KeyTable, span_keys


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


def _doubt(
    corpus: Corpus, flags: np.ndarray, table: KeyTable, found: Mentions, usual: np.ndarray
) -> np.ndarray:
    """Penalise two names run together, and a piece of a name that is usually longer."""
    starts, ends, counts = found.starts[usual], found.ends[usual], np.bincount(found.names)
    cuts, name = positions_in(starts + 1, ends)
    left, right = (
        table.find(phrase_keys(corpus.tokens, corpus.name_keys, *part))
        for part in ((starts[name], cuts), (cuts, ends[name]))
    )
    known = np.append(counts, 0)  # so that -1, a part never seen alone, counts 0
    apart, inside = np.zeros(len(known)), np.zeros(len(known))
    proper = flags[corpus.tokens[ends[name] - 1]] & COMMON == 0
    np.maximum.at(apart, name, np.minimum(known[left], known[right]) * proper * 1.0)
    for part in (left, right):
        np.maximum.at(inside, part, counts[name] * 1.0)
    apart, inside = (np.log1p(rival[:-1] / (counts + 1)).clip(max=5) for rival in (apart, inside))
    return 0.15 * apart + 0.6 * inside


def _doubt_from_case(
    corpus: Corpus, flags: np.ndarray, found: Mentions, usual: np.ndarray
) -> np.ndarray:
    """Penalise capitals that a heading or a sentence's start explains, and lone common words."""
    starts, ends = found.starts[usual], found.ends[usual]
    first, last = flags[corpus.tokens[starts]], flags[corpus.tokens[ends - 1]]
    only_opens = np.bincount(found.names, flags[corpus.tokens[found.starts - 1]] & OPENS == 0) == 0
    common = first & COMMON != 0
    return (
        1.0 * (only_opens & common)
        + 1.5 * (common & (ends - starts == 1))
        + 4.0 * ((first | last) & (SHOUTED | STOP) != 0) * (ends - starts == 1)
        + 4.0 * ((first | last) & SHOUTED != 0)
    )


def find_candidates(
    corpus: Corpus, flags: np.ndarray, capitalised: bool
) -> tuple[Candidates, Mentions]:
    starts, ends = (find_names if capitalised else find_terms)(corpus, flags)
    table = KeyTable()
    found = Mentions(
        starts, ends, table.add(phrase_keys(corpus.tokens, corpus.name_keys, starts, ends))
    )
    shouted = (flags[corpus.tokens[starts]] | flags[corpus.tokens[ends - 1]]) & SHOUTED != 0
    votes = occurrences(span_keys(corpus.tokens, starts, ends)) * ~shouted
    usual = best_of_each(found.names, votes, len(table))
    units = np.searchsorted(corpus.units, starts, "right")
    doubt = _doubt(corpus, flags, table, found, usual)
    if capitalised:
        doubt += _doubt_from_case(corpus, flags, found, usual)
    documents = np.bincount(found.names[distinct_pairs(found.names, units)])
    counts = np.bincount(found.names)
    return Candidates(table.keys, starts[usual], ends[usual], counts, documents, doubt), found
