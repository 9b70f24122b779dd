"""What is known of a pair, apart from its own facts, that bears on whether a table lists it."""

import numpy as np

from dsie_torch.data.bags import Bags, number_rows
from dsie_torch.data.side_info import facts_per_entity


def unordered_pairs(bags: Bags) -> np.ndarray:
    """[bags] a number that a pair shares with its reverse."""
    if bags.pairs is None:
        return np.arange(len(bags))
    return number_rows(np.minimum(*bags.pairs.T), np.maximum(*bags.pairs.T))[0]


def _columns(bags: Bags, popularity: np.ndarray) -> list[np.ndarray]:
    sentences, facts = np.diff(bags.offsets), np.count_nonzero(bags.facts, axis=1)
    if bags.pairs is None or np.array_equal(*bags.pairs.T):
        return [sentences]
    # A pair's own facts, and its reverse's, would give the answer away.
    pair = unordered_pairs(bags)
    own, entities = np.bincount(pair, facts)[pair], bags.pairs.max() + 1
    in_table = facts_per_entity(bags.pairs, facts, entities)[bags.pairs.T]
    in_text = facts_per_entity(bags.pairs, sentences, entities)[bags.pairs.T]
    others = [np.maximum(count - own, 0) + 1 for count in (popularity, in_table.max(axis=0))]
    return [sentences, *others, in_text.min(axis=0), in_text.max(axis=0)]


def coverage_evidence(bags: Bags, popularity: np.ndarray | None) -> np.ndarray:
    """[bags, kinds] a constant 1 and, unless `popularity` is None, logarithms of counts.

    They count the pair's sentences, and each entity's other facts and sentences. Each is 0 for the
    average pair of the table.
    """
    columns = [] if popularity is None else _columns(bags, popularity)
    listed = bags.facts.any(axis=1)
    centred = [column - column[listed].mean() for column in map(np.log, columns)]
    return np.stack([np.ones(len(bags)), *centred], 1)
