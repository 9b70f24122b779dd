"""Token spans of tokenised sentences, in the shape that the featuriser reads."""

from typing import NamedTuple

import numpy as np

from dsie_torch.io.corpus import Corpus, SentenceMentions
from dsie_torch.text.text import Text
from dsie_torch.text.tokens import Vocabulary


class Sentences(NamedTuple):
    vocabulary: Vocabulary
    tokens: np.ndarray
    offsets: np.ndarray  # [sentences + 1]

    def holding(self, positions: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.offsets, positions, "right") - 1

    def with_spans(self, starts: np.ndarray, ends: np.ndarray) -> Corpus:
        """A corpus with these mentions, and no entities, types or instances yet."""
        unknown, none = np.full(len(starts), -1), np.empty(0, np.int64)
        mentions = SentenceMentions(self.holding(starts), starts, ends, unknown, unknown)
        text = Text(*self.vocabulary.export(self.tokens), self.offsets, self.offsets[[0, -1]], [""])
        return Corpus(
            "the documents", [], text, mentions, [], [], none, none, [], none.reshape(0, 2)
        )


def covered(starts: np.ndarray, ends: np.ndarray, size: int) -> np.ndarray:
    """[size] For each position, the span that holds it, or -1. Spans must not overlap.

    >>> covered(np.array([1, 3]), np.array([3, 4]), 5).tolist()
    [-1, 0, 0, 1, -1]
    """
    steps = np.zeros(size + 1, np.int32)
    numbers = np.arange(1, len(starts) + 1, dtype=np.int32)
    steps[starts] += numbers
    steps[ends] -= numbers
    return np.cumsum(steps[:-1], dtype=np.int32) - 1


def overlapping(
    starts: np.ndarray, ends: np.ndarray, other_starts: np.ndarray, other_ends: np.ndarray
) -> np.ndarray:
    """Which spans share a token with one of the others, whose starts and ends are sorted.

    >>> overlapping(np.array([0, 2]), np.array([2, 5]), np.array([4]), np.array([6])).tolist()
    [False, True]
    """
    return np.searchsorted(other_ends, starts, "right") < np.searchsorted(other_starts, ends)
