"""The model, its scorers, missing-data models and losses, as ordinary torch modules."""

from dsie_torch.data.bags import Bags, Batch
from dsie_torch.data.candidates import Candidates, Mentions
from dsie_torch.nn.components import Component, register
from dsie_torch.nn.coverage import EstimatedCoverage
from dsie_torch.nn.loss import MarginalLoss, PerceptronLoss, SolvedLoss
from dsie_torch.nn.missing_data import HardConstraints, MissingData, MissingDataModel
from dsie_torch.nn.model import Model
from dsie_torch.nn.scorers import Scorer, SparseLinear, SparseScorer

RelationModel = Model

__all__ = [
    "Bags",
    "Batch",
    "Candidates",
    "Component",
    "EstimatedCoverage",
    "HardConstraints",
    "MarginalLoss",
    "Mentions",
    "MissingData",
    "MissingDataModel",
    "Model",
    "PerceptronLoss",
    "RelationModel",
    "Scorer",
    "SolvedLoss",
    "SparseLinear",
    "SparseScorer",
    "register",
]
