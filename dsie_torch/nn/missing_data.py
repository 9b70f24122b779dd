"""Missing-data models: from the facts that the knowledge base holds to the bonus of each label."""

import math

import numpy as np
import torch

from dsie_torch.data.bags import Bags
from dsie_torch.errors import require
from dsie_torch.nn.components import Component
from dsie_torch.settings import check_alpha


class MissingDataModel(Component):
    """Define `forward(facts)`, or `bonus` to see more of the bags than their facts.

    A model that estimates itself sets `held_out`. The trainer then keeps that share of the bags
    from the scorer for the first `held_out_epochs` (a share too), and calls `estimate` after each.
    If they are held out to the end, it also calls `calibration`.
    """

    held_out, held_out_epochs = 0.0, 0.5

    def start(self, bags: Bags) -> None:
        """Called once, before any `bonus` of these bags."""

    def bonus(self, bags: Bags, chosen: np.ndarray) -> torch.Tensor:
        """[chosen, labels] on any device: what a bag earns by stating each label; 0 for NA."""
        return self(torch.as_tensor(bags.facts.take(chosen, axis=0), device=self.device))

    def estimate(
        self, bags: Bags, held: np.ndarray, odds: np.ndarray, rng: np.random.Generator
    ) -> None:
        """`odds` [held, labels] that each bag states each label, by a scorer that never saw it."""

    def calibration(
        self, bags: Bags, held: np.ndarray, odds: np.ndarray, rng: np.random.Generator
    ) -> tuple[float, float]:
        """The slope and the shift that take the scorer's log-odds to true ones."""
        return 1.0, 0.0

    def estimates(self, bags: Bags) -> dict[str, float]:
        """What to report of `estimate`."""
        return {}


class MissingData(MissingDataModel):
    """DNMAR; with `relation_weights` or `bag_weights`, DNMAR*.

    Args:
        alpha_MIT: the cost of a fact that is missing in the text.
        alpha_MID: the cost of a fact that is missing in the database.
        relation_weights: [labels], above 0; scales `alpha_MIT`.
        gamma: how much `alpha_MID` grows for a bag of average popularity.

    >>> MissingData(100, 5)(torch.tensor([[False, True, False]]))
    tensor([[  0., 100.,  -5.]])
    """

    relation_weights: torch.Tensor

    def __init__(
        self,
        alpha_MIT: float,
        alpha_MID: float,
        relation_weights: torch.Tensor | None = None,
        gamma: float = 0.0,
    ) -> None:
        super().__init__()
        check_alpha("alpha_MIT", alpha_MIT)
        check_alpha("alpha_MID", alpha_MID)
        self.alpha_MIT, self.alpha_MID, self.gamma = alpha_MIT, alpha_MID, gamma
        weights = torch.ones(1) if relation_weights is None else relation_weights.float()
        self.register_buffer("relation_weights", weights)

    def forward(self, facts: torch.Tensor, bag_weights: torch.Tensor | None = None) -> torch.Tensor:
        """`facts` is bool [bags, labels]; `bag_weights` [bags], above 0, scales `alpha_MID`."""
        scale = 1.0 if bag_weights is None else bag_weights.float()[:, None]
        bonus = torch.where(facts, self.alpha_MIT * self.relation_weights, -self.alpha_MID * scale)
        bonus[:, 0] = 0
        return bonus

    def start(self, bags: Bags) -> None:
        # The mean is the unit, so the table's size cancels.
        self._usual = 0 if bags.popularity is None else bags.popularity.mean()

    def bonus(self, bags: Bags, chosen: np.ndarray) -> torch.Tensor:
        if bags.popularity is None or not self.gamma or not self._usual:
            return super().bonus(bags, chosen)
        parts = bags.facts[chosen], 1 + self.gamma * bags.popularity[chosen] / self._usual
        return self(*(torch.as_tensor(part, device=self.device) for part in parts))

    def extra_repr(self) -> str:
        return f"alpha_MIT={self.alpha_MIT}, alpha_MID={self.alpha_MID}"


class HardConstraints(MissingData):
    """MultiR: the text states every fact of the knowledge base, and no other."""

    def __init__(self) -> None:
        super().__init__(math.inf, math.inf)


class FixedBonus(MissingDataModel):
    """A bonus [bags, labels] that is worked out already."""

    def __init__(self, table: torch.Tensor) -> None:
        super().__init__()
        self.table = table

    def start(self, bags: Bags) -> None:
        shape = bags.facts.shape
        require(self.table.shape == shape, f"bonus must be {shape}, like the facts")

    def bonus(self, bags: Bags, chosen: np.ndarray) -> torch.Tensor:
        return self.table[chosen]
