"""What tells one training run from another, and the part of a rank that writes nothing."""

import zlib

import numpy as np

from dsie_torch.io.cache import digest_of
from dsie_torch.pipelines.prepared import Prepared
from dsie_torch.pipelines.recipe import Recipe
from dsie_torch.training.ranks import Ranks
from dsie_torch.training.run_folder import epochs_of


def run_id(data: Prepared, recipe: Recipe) -> str:
    """The same wherever the files lie, and for any number of ranks."""
    bags = data.bags
    arrays = bags.features.ids, bags.features.offsets, bags.offsets, bags.facts, data.popularity
    sums = [zlib.crc32(np.ascontiguousarray(array).data) for array in arrays]
    prints = {role: about.get("fingerprint") for role, about in data.inputs.items()}
    return digest_of([repr(recipe), data.labels, sums, prints])


def follow(data: Prepared, recipe: Recipe, ranks: Ranks) -> None:
    """What the other ranks call while the first calls `train`."""
    if not ranks.from_first(b""):  # the first says so if the run has already ended
        for _ in epochs_of(recipe.make_trainer(data, ranks), None, 0, ranks):
            pass
