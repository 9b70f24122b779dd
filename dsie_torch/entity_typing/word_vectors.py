"""Vectors for words from the company they keep, so that `Steelers` is known by `Yankees`."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dsie_torch.entity_typing.name_model import plain_word
from dsie_torch.numerics import embed, ppmi
from dsie_torch.ragged import row_of_each
from dsie_torch.text.text import Text

_DIMENSIONS, _SPARE, _CONTEXT_WORDS, _FEWEST_USES = 100, 30, 10_000, 3
_NEAR, _WIDE = (-2, -1, 1, 2), (-5, -4, -3, 3, 4, 5)


class WordVectors(NamedTuple):
    words: list[str]
    vectors: np.ndarray  # [words, dimensions]
    uses: np.ndarray  # [words] falling


def _reduced(blocks: list[sparse.csr_array]) -> np.ndarray:
    rows = sparse.hstack([ppmi(counts, power=0.75) for counts in blocks], "csr", np.float32)
    return embed(
        sparse.diags_array(((rows * rows).sum(axis=1) + 1e-6) ** -0.25) @ rows, _DIMENSIONS, _SPARE
    )


def learn_word_vectors(parts: Iterable[Text]) -> WordVectors:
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
    spelt = list(numbers)
    return WordVectors(
        [spelt[word] for word in kept], np.hstack([_reduced(near), _reduced([wide])]), uses[kept]
    )
