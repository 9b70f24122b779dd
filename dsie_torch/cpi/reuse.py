"""Applying saved or edited patterns to new text, with no seeds."""

from collections.abc import Mapping

import numpy as np

from dsie_torch.cpi.candidates import Mentions, find_candidates
from dsie_torch.cpi.corpus import TextIndex
from dsie_torch.cpi.counting import best_of_each, distinct_pairs, positions_in
from dsie_torch.cpi.growth import Grown, Names, ScoredPattern
from dsie_torch.cpi.lexicon import CAPITAL
from dsie_torch.cpi.patterns import Pattern, match
from dsie_torch.keys import KeyTable
from dsie_torch.text.naming import PLAIN


def _with_tails(corpus: TextIndex, flags: np.ndarray, found: Mentions) -> tuple[np.ndarray, ...]:
    """Mentions and their capitalised tails: a short text cannot teach that `Mayor` is a title."""
    starts, owners = positions_in(found.starts, found.ends)
    whole = starts == found.starts[owners]
    kept = whole | (flags[corpus.tokens[starts]] & CAPITAL != 0)
    return starts[kept], found.ends[owners[kept]], owners[kept], whole[kept]


def apply_patterns(
    corpus: TextIndex, flags: np.ndarray, capitalised: bool, classes: list[Mapping[Pattern, float]]
) -> list[Grown]:
    """Each occurrence goes to the most precise pattern that it fills, and each name to one class.

    A score is the mean precision of those patterns, less if they cover few of the name's uses.
    """
    _, found = find_candidates(corpus, flags, capitalised)
    starts, ends, owners, whole = _with_tails(corpus, flags * capitalised, found)
    patterns = list(dict.fromkeys(pattern for given in classes for pattern in given))
    table = np.array([[given.get(pattern, 0.0) for given in classes] for pattern in patterns])
    precision, labels = table.max(axis=1), table.argmax(axis=1)
    keys = PLAIN.of_spans(corpus, starts, ends)
    names = KeyTable().add(keys)

    at, by = match(corpus, patterns, (starts, ends))
    allowed = whole[at] | np.array([bool(pattern.left) for pattern in patterns])[by]
    at, by = at[allowed], by[allowed]
    pairs = distinct_pairs(names[at], by)
    filled = names[at[pairs]], by[pairs]
    best = best_of_each(owners[at], precision[by], len(found.names))
    at, by = at[best[best >= 0]], by[best[best >= 0]]
    uses = np.bincount(names, whole | np.isin(np.arange(len(names)), at))

    scores = np.zeros((len(classes), len(uses)))
    for label, row in enumerate(scores):
        own = labels[by] == label
        times = np.bincount(names[at[own]], minlength=len(uses))
        total = np.bincount(names[at[own]], precision[by[own]], len(uses))
        row[:] = total / times.clip(1) * (times / (uses + 1)) ** 0.25
    grown = []
    for label, row in enumerate(scores):
        listed = (row > 0) & (scores.argmax(axis=0) == label)
        order = np.flatnonzero(listed)[np.argsort(-row[listed], kind="stable")]
        shown = best_of_each(names[at], precision[by] * (labels[by] == label), len(uses))[order]
        spans = starts[at[shown]], ends[at[shown]]
        texts, used = corpus.texts(*spans), [str(patterns[pattern]) for pattern in by[shown]]
        members = np.bincount(filled[1], listed[filled[0]], len(patterns)).astype(int)
        extracted = np.bincount(filled[1], minlength=len(patterns))
        scored = [
            ScoredPattern(patterns[p], table[p, label], members[p], extracted[p])
            for p in np.flatnonzero(table[:, label])
        ]
        listing = Names(keys[at[shown]], texts, row[order], uses[order].astype(int), *spans, used)
        grown.append(Grown(listing, scored, []))
    return grown
