"""Scorers, missing-data models and the loss, as ordinary torch modules."""

from dsie_torch.nn.loss import MarginalLoss, PerceptronLoss
from dsie_torch.nn.missing_data import HardConstraints, MissingData
from dsie_torch.nn.sparse_linear import SparseLinear

__all__ = ["HardConstraints", "MarginalLoss", "MissingData", "PerceptronLoss", "SparseLinear"]
