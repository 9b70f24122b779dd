"""The training loop, the averaged perceptron, and monitoring."""

from dsie_torch.training.optimizer import AveragedPerceptron
from dsie_torch.training.ranks import join_ranks
from dsie_torch.training.trainer import EpochReport, Trainer, TrainerSettings

__all__ = ["AveragedPerceptron", "EpochReport", "Trainer", "TrainerSettings", "join_ranks"]
