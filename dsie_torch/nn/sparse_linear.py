"""A linear layer over sparse binary features."""

import torch
from torch import nn


class SparseLinear(nn.Module):
    """`scores[i] = sum(weight[f] for f in ids[offsets[i]:offsets[i + 1]])`, from zero weights.

    The gradient is sparse unless `sparse=False`, which optimisers such as Adam need.
    """

    def __init__(self, features: int, labels: int, sparse: bool = True) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(features, labels))
        self.sparse = sparse

    def forward(self, ids: torch.Tensor, offsets: torch.Tensor) -> torch.Tensor:
        return sum_rows(self.weight, ids, offsets, self.sparse)

    def extra_repr(self) -> str:
        return f"features={self.weight.shape[0]}, labels={self.weight.shape[1]}"


def sum_rows(
    weight: torch.Tensor, ids: torch.Tensor, offsets: torch.Tensor, sparse: bool = False
) -> torch.Tensor:
    return nn.functional.embedding_bag(
        ids, weight, offsets, mode="sum", sparse=sparse, include_last_offset=True
    )
