"""What the words around a mention say of its type, through their vectors.

The scorer knows only the words that it saw beside listed names. This also knows their likes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from dsie_torch.data.candidates import Candidates
from dsie_torch.entity_typing.name_model import plain_word
from dsie_torch.entity_typing.word_vectors import WordVectors
from dsie_torch.keys import KeyTable, string_keys
from dsie_torch.ragged import row_of_each, take_rows

_MOST_MENTIONS, _MOST_WEIGHTS = 100_000, 10_000_000
_PLACES = 3  # anywhere in the window, just before, and just after
_RIDGE, _LEAST_RIDGE, _WEIGHT = 1e-3, 10, 0.9


def _plain_keys(words: list[str]) -> np.ndarray:
    return string_keys([*map(plain_word, words)])


def _places(mentions: Candidates, words: KeyTable) -> list[sparse.csr_array]:
    """[mentions, words] for each place."""
    text, (start, end), (first, last) = mentions.text, mentions.spans[:, 0].T, mentions.windows.T
    numbers, matrices = words.find(text.per_word(_plain_keys)), []
    before, after = np.maximum(start - 1, first), np.minimum(end + 1, last)
    for edges in ([first, start, end, last], [before, start], [end, after]):
        flat = np.stack(edges, 1).ravel()
        positions, offsets = take_rows(flat, np.arange(0, len(flat), 2))
        rows, own = row_of_each(offsets) // (len(edges) // 2), numbers[text.tokens[positions]]
        rows, own = rows[own >= 0], own[own >= 0]
        cells = np.bincount(rows)[rows].astype(np.float32) ** -0.5, (rows, own)
        matrices.append(sparse.csr_array(cells, (len(mentions), len(words))))
    return matrices


@dataclass(frozen=True)
class Surroundings:
    keys: np.ndarray  # [words]
    weight: np.ndarray  # [places, words, types]
    bias: np.ndarray  # [types]

    @classmethod
    def fit(cls, mentions: Candidates, meant: np.ndarray, words: WordVectors) -> Surroundings:
        """Ridge regression on the [mentions, types] chances that their names give them."""
        some = slice(None, None, 1 + len(mentions) // _MOST_MENTIONS)
        size, meant = _MOST_WEIGHTS // _PLACES // meant.shape[1], meant[some]
        table, vectors = KeyTable(string_keys(words.words[:size])), words.vectors[:size]
        rarity = np.log(np.arange(len(vectors), dtype=np.float32) + 2)  # the commonest are first
        vectors = vectors * (rarity / rarity[-1])[:, None]
        features = np.hstack([place @ vectors for place in _places(mentions.take(some), table)])
        features -= (centre := features.mean(axis=0))
        ridge = max(_RIDGE * len(features), _LEAST_RIDGE) * np.eye(len(centre))
        weight = np.linalg.solve(features.T @ features + ridge, features.T @ meant)
        weight *= _WEIGHT / meant.mean(axis=0).clip(1e-4) ** 0.75  # about in log-odds
        by_word = vectors @ weight.reshape(_PLACES, -1, meant.shape[1]).astype(np.float32)
        return cls(table.keys, by_word, -(centre @ weight).astype(np.float32))

    @cached_property
    def _table(self) -> KeyTable:
        return KeyTable(self.keys)

    def scores(self, mentions: Candidates) -> np.ndarray:
        places = zip(_places(mentions, self._table), self.weight, strict=True)
        return sum((place @ weight for place, weight in places), self.bias)
