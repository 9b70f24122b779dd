"""An epoch's batches, as one rank sees them."""

from typing import NamedTuple

import numpy as np

from dsie_torch.data.bags import Bags
from dsie_torch.data.rows import SparseRows


class Batches(NamedTuple):
    """Step t takes the bags `order[cuts[t]:cuts[t + 1]]`, which may be none."""

    order: np.ndarray  # numbered within the rank's share
    cuts: np.ndarray
    first_bag: int  # where the share starts among all bags


def batches_of(order: np.ndarray, size: int, share: slice) -> Batches:
    """What lies in `share` of each `size` bags of `order`.

    >>> batches_of(np.array([3, 2, 0, 1, 4]), 2, slice(2, 5))
    Batches(order=array([1, 0, 2]), cuts=array([0, 2, 2, 3]), first_bag=2)
    """
    cuts = np.append(np.arange(0, len(order), size), len(order))
    if share.stop - share.start == len(order):
        return Batches(order, cuts, 0)
    own = np.flatnonzero((order >= share.start) & (order < share.stop))
    return Batches(order[own] - share.start, np.searchsorted(own, cuts), share.start)


def bags_in(bags: Bags, share: slice) -> Bags:
    """The features and facts are views, so mapped arrays stay on disk."""
    if share.stop - share.start == len(bags):
        return bags
    offsets = bags.offsets[share.start : share.stop + 1]
    rows = bags.features.offsets[offsets[0] : offsets[-1] + 1]
    features = SparseRows(bags.features.ids[rows[0] : rows[-1]], rows - rows[0])
    pairs = None if bags.pairs is None else bags.pairs[share]
    return Bags(features, offsets - offsets[0], bags.facts[share], pairs)
