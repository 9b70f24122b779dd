"""What is known of a pair, apart from its own facts, that bears on whether a table lists it."""

import numpy as np

from dsie_torch.data.bags import Bags, number_rows, unordered_pairs
from dsie_torch.data.side_info import facts_per_entity
from dsie_torch.ragged import offsets_of, row_of_each, take_rows


def _columns(bags: Bags) -> list[np.ndarray]:
    sentences, facts = np.diff(bags.offsets), np.count_nonzero(bags.facts, axis=1)
    if bags.pairs is None or np.array_equal(*bags.pairs.T):
        return [sentences]
    # A pair's own facts, and its reverse's, would give the answer away.
    pair = unordered_pairs(bags)
    own, entities = np.bincount(pair, facts)[pair], bags.pairs.max() + 1
    in_table = facts_per_entity(bags.pairs, facts, entities)[bags.pairs.T]
    popularity = in_table.min(axis=0) if bags.popularity is None else bags.popularity
    others = [np.maximum(count - own, 0) + 1 for count in (popularity, in_table.max(axis=0))]
    return [sentences, *others]


def coverage_evidence(bags: Bags, popularity: bool) -> np.ndarray:
    """[bags, kinds] a constant 1 and, with `popularity`, logarithms of counts.

    They count the pair's sentences, and each entity's other facts. Each is 0 for the average pair
    of the table.
    """
    columns = _columns(bags) if popularity else []
    listed = bags.facts.any(axis=1)
    centred = [column - column[listed].mean() for column in map(np.log, columns)]
    return np.stack([np.ones(len(bags)), *centred], 1)


def implied_rates(bags: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each fact, how often the table adds its relation to a commoner one that the pair has.

    A capital is also contained, and a sentence that says only the latter is no example of the
    former. The facts are in order of their bags.

    >>> implied_rates(np.array([0, 0, 1, 2, 3]), np.array([1, 2, 1, 1, 1])).tolist()
    [0.0, 0.25, 0.0, 0.0, 0.0]
    """
    others, offsets = take_rows(offsets_of(np.bincount(bags)), bags)
    own, other, counts = labels[row_of_each(offsets)], labels[others], np.bincount(labels)
    both, _ = number_rows(own, other)
    rates = np.bincount(both)[both] / counts[other] * (counts[other] > counts[own])
    return np.maximum.reduceat(rates, offsets[:-1])
