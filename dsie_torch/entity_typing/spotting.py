"""Which of a text's phrases are names, learned from those that a dictionary lists.

A logistic model tells listed phrases from the rest by their spelling and by the words around all
their occurrences. The rest hold names too, so each phrase is scored by a model that never saw it.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from dsie_torch.cpi.tag_features import shape_of
from dsie_torch.entity_typing.name_model import plain_word, spelling
from dsie_torch.entity_typing.phrases import Phrases
from dsie_torch.entity_typing.softmax import Block, fit_softmax
from dsie_torch.entity_typing.word_vectors import WordVectors
from dsie_torch.keys import KeyTable
from dsie_torch.ragged import row_of_each, take_rows

_FOLDS, _ROUNDS, _DECAY = 3, 2, 3.0
_SAMPLE, _UNLISTED_WEIGHT = 8_000, 3  # unlisted phrases; all they weigh, against the listed ones
FEWEST_NAMES = 10  # that are learnt from

Factors = list[tuple[sparse.csr_array, Block]]  # [phrases, words] and [words, features]


class Spotted(NamedTuple):
    margin: np.ndarray  # [phrases] log-odds of being a name, less the cut
    chosen: np.ndarray  # bool
    kind: np.ndarray  # the class


def one_hot(values: list[str] | np.ndarray) -> sparse.csr_array:
    numbers = pd.factorize(np.array(values, object) if isinstance(values, list) else values)[0]
    return sparse.csr_array((np.ones(len(numbers), np.float32), (np.arange(len(numbers)), numbers)))


def spelt(plain: list[str]) -> sparse.csr_array:
    """[words, features] their letters and their endings."""
    rows, keys, values = spelling(plain)
    letters = sparse.csr_array((values.astype(np.float32), (rows, KeyTable().add(keys))))
    endings = [one_hot([word[-size:] for word in plain]) * np.float32(0.5) for size in range(2, 6)]
    return sparse.hstack([letters, *endings], "csr")


def _features(phrases: Phrases, vectors: WordVectors) -> Factors:
    """A feature is one of a word, at a place in the phrase or beside it."""
    text, tokens, counts = phrases.text, phrases.tokens, phrases.counts
    words = [*text.words, "\n"]  # the last is the edge of a sentence
    plain, each = [*map(plain_word, words)], np.arange(len(counts))
    word, shape = one_hot(plain), one_hot([*map(shape_of, words)])
    uses = one_hot(np.log2(1 + np.bincount(tokens, minlength=len(words))).astype(int))
    written = sparse.hstack([spelt(plain), shape, uses], "csr")
    seen = sparse.hstack([word, shape], "csr")
    embedded = np.pad(vectors.vectors, ((0, 1), (0, 0)))[pd.Index(vectors.words).get_indexer(plain)]

    def place(owners: np.ndarray, own: np.ndarray, values: Any = 1) -> sparse.csr_array:
        cells = np.broadcast_to(values, len(own)).astype(np.float32), (owners, own)
        return sparse.csr_array(cells, (len(counts), len(words)))

    def beside(step: int) -> sparse.csr_array:
        edge = phrases.start if step < 0 else phrases.end - 1
        same = text.sentence_of(edge + step) == text.sentence_of(edge)
        own = np.where(same, tokens.take(edge + step, mode="clip"), len(words) - 1)
        return place(phrases.phrase, own, 1 / counts[phrases.phrase])

    start, end = phrases.spans.T
    inner, offsets = take_rows(np.c_[start + 1, np.maximum(end - 1, start + 1)].ravel(), 2 * each)
    first, last = place(each, tokens[start]), place(each, tokens[end - 1])
    often = np.log2(counts).clip(max=5).astype(int)
    sizes = sparse.hstack([one_hot(end - start), one_hot(often), 3 * one_hot(0 * each)], "csr")
    return [
        *((at, own) for at in (first, last) for own in (written, embedded)),
        *((at, own) for at in (beside(-1), beside(1)) for own in (seen, embedded)),
        *((beside(step), word) for step in (-2, 2)),
        (place(row_of_each(offsets), tokens[inner]), seen),
        (sizes, one_hot(np.arange(sizes.shape[1]))),
    ]


def held_out(
    factors: Factors, labels: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """[phrases, labels] log-odds. `labels` is bool, and its first column marks the unlisted."""
    unlisted = labels[:, 0]
    chance = np.where(unlisted, np.minimum(_SAMPLE * weights / weights.sum(), 1), 1)
    rows = np.flatnonzero(rng.random(len(chance)) < chance)
    importance, others = weights[rows] / chance[rows], unlisted[rows]
    importance[others] *= min(
        1, _UNLISTED_WEIGHT * importance[~others].sum() / max(importance[others].sum(), 1)
    )
    blocks, kept = [], []
    for places, features in factors:
        block = places[rows] @ features
        used = np.flatnonzero((block != 0).sum(axis=0) > 1)
        blocks.append(block[:, used])
        kept.append((places, features[:, used]))
    folds, scores = rng.integers(_FOLDS, size=len(chance)), np.empty(labels.shape, np.float32)
    for fold in range(_FOLDS):
        own = folds[rows] != fold
        evidence = np.where(labels[rows[own]], 0, np.float32(-30))
        fitted = fit_softmax([block[own] for block in blocks], evidence, importance[own], _DECAY)
        every: Any = sum(
            at @ (features @ w) for (at, features), w in zip(kept, fitted, strict=True)
        )
        scores[folds == fold] = every[folds == fold]
    return scores


def cut_of(odds: np.ndarray, listed: np.ndarray, weights: np.ndarray) -> float:
    """Where recall times precision is highest, which the listed names show (Lee and Liu 2003)."""
    order = np.argsort(-odds)
    found, every = (weights * listed)[order].cumsum(), weights[order].cumsum()
    return odds[order[np.argmax(found**2 / (every + 1))]]


def _with_abbreviations(phrases: Phrases, spotted: Spotted) -> Spotted:
    """An unlisted abbreviation is a name if the words that it stands for mostly end in one."""
    (margin, chosen, kind), rows = spotted, phrases.mentions(spotted.chosen, spotted.margin)
    ending = np.full(len(phrases.tokens) + 1, -1)
    ending[phrases.end[rows]] = phrases.phrase[rows]
    at = phrases.abbreviations[phrases.phrase[phrases.abbreviations] >= len(phrases.listed)]
    short, full = phrases.phrase[at], ending[phrases.start[at] - 1]
    chosen[short] = (2 * np.bincount(short, full >= 0) >= np.bincount(short))[short]
    kind[short[full >= 0]] = kind[full[full >= 0]]
    return Spotted(margin, chosen, kind)


def spot(phrases: Phrases, vectors: WordVectors, seed: int = 0) -> Spotted:
    """Single words and longer phrases have models of their own.

    The names that one round finds no longer count as evidence against in the next.
    """
    size, known, rng = len(phrases.counts), len(phrases.listed), np.random.default_rng(seed)
    labels = np.pad(phrases.listed, ((0, size - known), (1, 0)))
    labels[known:, 0], listed = True, np.arange(size) < known
    factors, single = _features(phrases, vectors), np.diff(phrases.spans)[:, 0] == 1
    groups = [np.flatnonzero(own) for own in (single, ~single) if own[:known].sum() >= FEWEST_NAMES]
    free = np.sqrt(np.bincount(phrases.phrase, phrases.free))
    spotted = Spotted(np.zeros(size), listed, labels[:, 1:].argmax(axis=1))
    for _ in range(_ROUNDS):
        weights = np.sqrt(phrases.counts) * (listed | ~spotted.chosen)
        margin, kind = np.full(size, -np.inf), spotted.kind
        for rows in groups:
            own = [(places[rows], features) for places, features in factors]
            scores = held_out(own, labels[rows], weights[rows], rng)
            odds = np.logaddexp.reduce(scores[:, 1:], axis=1) - scores[:, 0]
            margin[rows] = odds - cut_of(odds, listed[rows], free[rows])
            allowed = labels[rows, 1:] | labels[rows, :1]
            kind[rows] = np.where(allowed, scores[:, 1:], -np.inf).argmax(axis=1)
        spotted = _with_abbreviations(phrases, Spotted(margin, listed | (margin >= 0), kind))
    return spotted
