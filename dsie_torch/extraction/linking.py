"""Passages whose mentions are linked to entities, and the pairs worth scoring in them."""

from typing import NamedTuple

import numpy as np

from dsie_torch.extraction.passages import Passages
from dsie_torch.extraction.short_forms import Resolved
from dsie_torch.extraction.table import pair_keys
from dsie_torch.keys import span_keys

MAX_GAP = 12  # tokens between the two names of a pair
MAX_NEIGHBOURS = 4  # later mentions that each is paired with, so that a list costs linear time
_AROUND = 3  # tokens on each side of a pair that are part of its wording


class Linked(NamedTuple):
    part: Passages
    names: Resolved

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """(earlier, later) mentions of two entities, near each other in one sentence."""
        part, keys = self.part, self.names.keys
        first = np.repeat(np.arange(len(keys)), MAX_NEIGHBOURS)
        second = first + np.tile(np.arange(1, MAX_NEIGHBOURS + 1), len(keys))
        first, second = first[second < len(keys)], second[second < len(keys)]
        gap = part.starts[second] - part.ends[first]
        near = (part.sentences[first] == part.sentences[second]) & (gap >= 0) & (gap <= MAX_GAP)
        kept = near & (keys[first] != keys[second])
        return first[kept], second[kept]

    def unordered(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """A key for each pair of entities, whichever comes first."""
        ends = self.names.keys[first], self.names.keys[second]
        return pair_keys(np.minimum(*ends), np.maximum(*ends))

    def wordings(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """A key for each pair's wording, equal in the lightly edited copies that fill the news."""
        part, sentence = self.part, self.part.sentences[first]
        starts = np.maximum(part.starts[first] - _AROUND, part.sentence_offsets[sentence])
        ends = np.minimum(part.ends[second] + _AROUND, part.sentence_offsets[sentence + 1])
        return span_keys(part.token_keys, starts, ends)
