"""What the corpus shows of each word: its case, and whether it is a stop word."""

from collections.abc import Iterable

import numpy as np
import stopwordsiso

from dsie_torch.cpi.corpus import TextIndex
from dsie_torch.errors import require
from dsie_torch.jit import kernel
from dsie_torch.text.sentences import is_abbreviation
from dsie_torch.text.words import normal_form

(
    WORD,  # has a letter
    CAPITAL,  # has an upper-case letter
    NUMBER,
    STOP,
    COMMON,  # the corpus often writes it in lower case
    PARTICLE,  # not capitalised, but found mostly inside names: `de`, `bin`, `&`
    SHORT,  # a full stop after it is part of the name: an initial, `St`
    LETTER,  # one letter long
    HYPHEN,
    DOT,
    OPENS,  # a capital after it may only mark the start of a sentence or a quotation
    SHOUTED,  # all capitals, unlike its usual spelling: a heading or a dateline
    UPPER,  # all capitals, and longer than one letter
    LISTED,  # in the stop list, whatever its case
    CLITIC,  # `'s`, or the apostrophe that does for it after a plural
) = (1 << bit for bit in range(15))
_CLITICS = frozenset(mark + end for mark in "'\u2019" for end in ("", "s"))


def stop_list(language: str, own: Iterable[str] | None = None) -> frozenset[str]:
    if own is None:
        known = ", ".join(sorted(stopwordsiso.langs()))
        require(
            stopwordsiso.has_lang(language),
            f"no stop list for language={language}: give stop_words=FILE, or one of {known}",
        )
        own = stopwordsiso.stopwords(language)
    return frozenset(normal_form(word, ignore_case=True) for word in own)


def _shape(word: str) -> int:
    if word.islower() or (word.isalpha() and word == word.lower()):
        return WORD | SHORT * is_abbreviation(word)
    if word != word.lower():
        return WORD | CAPITAL | SHORT * is_abbreviation(word)
    if word[0].isdigit():
        return NUMBER
    if any(map(str.isalpha, word)):
        return WORD
    opens = word[0] in "¶\"'`:|*•\u201c\u2018\u201e\u00ab\u2014\u2013" or not word.strip("-")
    return HYPHEN * (word == "-") | DOT * (word == ".") | OPENS * opens


@kernel
def _tally(tokens: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """For each word: uses inside a sentence, those before a capital, those between capitals."""
    counts = np.zeros((len(flags), 3), np.int64)
    for position in range(1, len(tokens) - 1):
        before, word = flags[tokens[position - 1]], tokens[position]
        if not before & OPENS:
            after = flags[tokens[position + 1]]
            leads = (flags[tokens[position + 2]] if after & HYPHEN else after) & CAPITAL != 0
            counts[word, 0] += 1
            counts[word, 1] += leads
            counts[word, 2] += (
                leads and before & CAPITAL != 0 and not flags[tokens[position - 2]] & OPENS
            )
    return counts


def word_flags(corpus: TextIndex, stop_words: frozenset[str]) -> np.ndarray:
    """[words] A listed word counts as a stop word only where it is rarely capitalised."""
    flags = np.fromiter(map(_shape, corpus.words), np.int16, len(corpus.words))
    uses, leading, between = _tally(corpus.tokens, flags).T
    capital = flags & CAPITAL != 0
    _, folded = np.unique(corpus.name_keys, return_inverse=True)
    upper, lower = (np.bincount(folded, uses * side)[folded] for side in (capital, ~capital))
    listed = np.array([normal_form(word, True) in stop_words for word in corpus.words])
    flags[listed & ((upper <= 0.02 * lower) | ~capital)] |= STOP
    flags[listed] |= LISTED
    flags[lower > 0.1 * upper] |= COMMON
    lengths = np.fromiter(map(len, corpus.words), np.int64, len(flags))
    small = (flags & (WORD | CAPITAL) == WORD) & (lengths <= 3)
    particle = small & (leading >= 0.4 * uses) & (between >= np.maximum(0.25 * uses, 3))
    particle &= uses <= max(10, corpus.size / 1000)  # or it is an everyday word that links names
    flags[particle | np.array([word == "&" for word in corpus.words])] |= PARTICLE
    flags[lengths == 1] |= LETTER
    flags[np.array([word in _CLITICS for word in corpus.words])] |= CLITIC
    loud = np.array([word.isupper() for word in corpus.words]) & (lengths > 1)
    flags[loud] |= UPPER
    flags[loud & (uses < 0.1 * (upper + lower))] |= SHOUTED
    return flags
