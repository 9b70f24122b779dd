"""Vectors for words from the company they keep, so that `Steelers` is known by `Yankees`."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse

from dsie_torch.entity_typing.dictionary import plain_word
from dsie_torch.extraction.passages import Passages
from dsie_torch.ragged import row_of_each

_DIMENSIONS, _CONTEXT_WORDS, _FEWEST_USES = 100, 10_000, 3
_NEAR, _WIDE = (-2, -1, 1, 2), (-5, -4, -3, 3, 4, 5)


class WordVectors(NamedTuple):
    words: list[str]
    vectors: np.ndarray  # [words, dimensions]


def _association(counts: sparse.csr_array) -> sparse.csr_array:
    """Positive pointwise mutual information, with smoothed context counts (Levy et al. 2015)."""
    cells, contexts = counts.tocoo(), counts.sum(axis=0) ** 0.75
    expected = counts.sum(axis=1)[cells.row] * contexts[cells.col] / max(contexts.sum(), 1)
    values = np.log(cells.data / expected, dtype=np.float32)
    kept = values > 0
    return sparse.csr_array((values[kept], (cells.row[kept], cells.col[kept])), counts.shape)


def _reduced(rows: sparse.csr_array) -> np.ndarray:
    """The leading singular vectors by two rounds of subspace iteration, as rows of length 1."""
    rows = sparse.diags_array(((rows * rows).sum(axis=1) + 1e-6) ** -0.25) @ rows
    size = min(_DIMENSIONS, *rows.shape)
    basis = np.random.default_rng(0).standard_normal((rows.shape[0], size), np.float32)
    for _ in range(2):
        basis = torch.linalg.qr(torch.from_numpy(rows @ (rows.T @ basis))).Q.contiguous().numpy()
    projected = rows.T @ basis
    squares, turn = np.linalg.eigh(projected.T @ projected)
    vectors = basis @ turn * squares.clip(0) ** 0.25
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)


def learn_word_vectors(parts: Iterable[Passages]) -> WordVectors:
    """One half for the words right next to a word, by their place; one for those around it."""
    numbers: dict[str, int] = {}
    texts = []
    for part in parts:
        own = [numbers.setdefault(plain_word(word), len(numbers)) for word in part.words]
        gaps = row_of_each(part.sentence_offsets) * max(_WIDE)  # no window spans two sentences
        text = np.full(len(gaps) + len(part.sentence_offsets) * max(_WIDE), -1, np.int32)
        text[np.arange(len(gaps)) + gaps] = np.array(own, np.int32)[part.tokens]
        texts.append(text)
    tokens = np.concatenate(texts)
    uses = np.bincount(tokens[tokens >= 0])
    kept = np.argsort(-uses, kind="stable")[: max(1, (uses >= _FEWEST_USES).sum())]
    ranks = np.full(len(uses) + 1, -1, np.int32)
    ranks[kept] = np.arange(len(kept))
    tokens, shape = ranks[tokens], (len(kept), min(len(kept), _CONTEXT_WORDS))
    places = np.flatnonzero(tokens >= 0)
    words = tokens[places]

    def neighbours(distance: int) -> sparse.csr_array:
        others = tokens[places + distance]
        usable = (others >= 0) & (others < shape[1])
        ones = np.ones(usable.sum(), np.float32)
        return sparse.csr_array((ones, (words[usable], others[usable])), shape)

    near = [neighbours(distance) for distance in _NEAR]
    wide = sum(map(neighbours, _WIDE), sum(near[1:], near[0]))
    halves = sparse.hstack([*map(_association, near)], "csr"), _association(wide)
    spelt = list(numbers)
    return WordVectors([spelt[word] for word in kept], np.hstack([*map(_reduced, halves)]))
