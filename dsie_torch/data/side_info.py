"""DNMAR*'s side information (Ritter et al. 2013, section 6): weights that scale the two alphas."""

from dataclasses import dataclass, field

import numpy as np

from dsie_torch.errors import require

_GROUP_WEIGHTS = {"large": 1.0, "medium": 0.5, "small": 0.2}  # the authors' 1,000 : 500 : 200


@dataclass(frozen=True)
class SideInfo:
    popularity: bool = False
    alignment: bool = False
    gamma: float = 0.25  # how much alpha_MID grows for a pair of average popularity
    # Estimated from the data if all are empty; otherwise unlisted relations are small.
    groups: dict[str, list[str]] = field(
        default_factory=lambda: {group: [] for group in _GROUP_WEIGHTS}
    )
    prior: bool | None = None  # for typing: use a name's usual type; None follows `alignment`

    @property
    def uses_prior(self) -> bool:
        return self.alignment if self.prior is None else self.prior

    def __post_init__(self) -> None:
        require(0 <= self.gamma < np.inf, f"side_info.gamma must be 0 or more, not {self.gamma}")
        unknown = set(self.groups) - set(_GROUP_WEIGHTS)
        require(not unknown, f"side_info.groups are large, medium and small, not {unknown}")

    def relation_groups(self, labels: list[str], facts: np.ndarray) -> dict[str, str]:
        """As given; else by how many facts the text matches, against the commonest relation."""
        if not self.alignment:
            return {}
        given = {name: group for group, names in self.groups.items() for name in names}
        unknown = sorted(set(given) - set(labels[1:]))
        require(not unknown, f"side_info.groups names relations that the data lacks: {unknown}")
        if given:
            return {name: given.get(name, "small") for name in labels[1:]}
        counts = facts.sum(axis=0)
        return {
            name: "large" if share >= 0.1 else "medium" if share >= 0.02 else "small"
            for name, share in zip(labels[1:], counts[1:] / counts.max(), strict=True)
        }

    def relation_weights(self, labels: list[str], facts: np.ndarray) -> np.ndarray:
        groups = self.relation_groups(labels, facts)
        return np.array([_GROUP_WEIGHTS[groups.get(name, "large")] for name in labels])


def facts_per_entity(pairs: np.ndarray, counts: np.ndarray, entities: int) -> np.ndarray:
    """c(e), where `counts` is the number of facts of each of `pairs`."""
    return np.bincount(pairs.ravel(), np.repeat(counts, 2), entities)
