"""Candidate spans where capitals are no guide: drugs, genes, lower-case text, uncased scripts."""

import numpy as np

from dsie_torch.cpi.corpus import Corpus, Spans, is_tight, phrase_keys
from dsie_torch.cpi.counting import occurrences
from dsie_torch.cpi.lexicon import HYPHEN, NUMBER, STOP, WORD
from dsie_torch.jit import kernel

_LONGEST_PHRASE = 4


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


def find_terms(corpus: Corpus, flags: np.ndarray) -> Spans:
    """Each content word, and each phrase of them that recurs more than chance would have it.

    The spans overlap: ranking, which sees their contexts, decides which ones are whole terms.
    """
    starts, ends = _content_words(corpus.tokens, corpus.tight, flags, *corpus.distinct_sentences())

    def counts(first: np.ndarray, size: int) -> np.ndarray:
        spans = starts[first], ends[first + size - 1]
        return occurrences(phrase_keys(corpus.tokens, corpus.name_keys, *spans)).astype(np.float32)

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
