"""Scorers as a user would write them."""

import torch

from dsie_torch.nn import Scorer

BUCKETS = 2**12


class Words(Scorer):
    def __init__(self, labels, width=16, sparse=False):
        super().__init__()
        self.words = torch.nn.EmbeddingBag(BUCKETS, width, sparse=sparse)
        self.output = torch.nn.Sequential(torch.nn.Dropout(0.1), torch.nn.Linear(width, 2 * labels))

    def forward(self, candidates):
        ahead, behind = self.output(self.words(*candidates.between(BUCKETS))).chunk(2, dim=1)
        return torch.where(candidates.reversed[:, None], behind, ahead)


class Plain(torch.nn.Module):
    """Neither registered nor a `Scorer`."""

    def __init__(self, labels):
        super().__init__()
        self.labels, self.words = labels, torch.nn.EmbeddingBag(BUCKETS, labels)

    def forward(self, candidates):
        return self.words(*candidates.argument(0, BUCKETS))
