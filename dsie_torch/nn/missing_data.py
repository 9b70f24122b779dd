"""Missing-data models: from the facts that the knowledge base holds to the bonus of each label."""

import math

import torch
from torch import nn

from dsie_torch.errors import require


def check_alpha(name: str, value: float) -> None:
    require(value >= 0, f"{name} is the size of a penalty and must be 0 or more, not {value}")


class MissingData(nn.Module):
    """DNMAR; with `relation_weights` or `bag_weights`, DNMAR*.

    Args:
        alpha_MIT: the cost of a fact that is missing in the text.
        alpha_MID: the cost of a fact that is missing in the database.
        relation_weights: [labels], above 0; scales `alpha_MIT`.

    >>> MissingData(100, 5)(torch.tensor([[False, True, False]]))
    tensor([[  0., 100.,  -5.]])
    """

    relation_weights: torch.Tensor

    def __init__(
        self, alpha_MIT: float, alpha_MID: float, relation_weights: torch.Tensor | None = None
    ) -> None:
        super().__init__()
        check_alpha("alpha_MIT", alpha_MIT)
        check_alpha("alpha_MID", alpha_MID)
        self.alpha_MIT, self.alpha_MID = alpha_MIT, alpha_MID
        weights = torch.ones(1) if relation_weights is None else relation_weights.float()
        self.register_buffer("relation_weights", weights)

    def forward(self, facts: torch.Tensor, bag_weights: torch.Tensor | None = None) -> torch.Tensor:
        """`facts` is bool [bags, labels]; `bag_weights` [bags], above 0, scales `alpha_MID`."""
        scale = 1.0 if bag_weights is None else bag_weights.float()[:, None]
        bonus = torch.where(facts, self.alpha_MIT * self.relation_weights, -self.alpha_MID * scale)
        bonus[:, 0] = 0
        return bonus

    def extra_repr(self) -> str:
        return f"alpha_MIT={self.alpha_MIT}, alpha_MID={self.alpha_MID}"


class HardConstraints(MissingData):
    """MultiR: the text states every fact of the knowledge base, and no other."""

    def __init__(self) -> None:
        super().__init__(math.inf, math.inf)
