"""Quality without labels: grow the lists again with some seeds hidden, and see where they land."""

from collections.abc import Callable

import numpy as np

from dsie_torch.cpi.seeds import Seeds
from dsie_torch.cpi.settings import ExpandSettings


def estimate_quality(
    grow: Callable[[Seeds], list[np.ndarray]],
    seeds: Seeds,
    in_corpus: np.ndarray,
    settings: ExpandSettings,
) -> list[dict[str, float | None]]:
    """For each class, recall of its hidden seeds and their share of all hidden seeds it lists.

    Only seeds can be checked, so this precision sees wrong classes but not broken names.
    """
    random = np.random.default_rng(settings.seed)
    hidden = np.zeros(len(seeds.names), bool)
    for label in range(len(seeds.classes)):
        own = np.flatnonzero((seeds.labels == label) & in_corpus)
        hidden[random.permutation(own)[: int(len(own) * settings.held_out)]] = True
    lists = grow(seeds.take(~hidden)) if hidden.any() else [np.empty(0)] * len(seeds.classes)
    estimates = []
    for label, keys in enumerate(lists):
        own, listed = seeds.labels[hidden] == label, np.isin(seeds.keys[hidden], keys)
        estimates.append(
            {
                "held_out": int(own.sum()),
                "recall": float(listed[own].mean()) if own.any() else None,
                "precision": float(own[listed].mean()) if listed.any() and not own.all() else None,
            }
        )
    return estimates
