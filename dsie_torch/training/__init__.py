"""The training loop, the averaged perceptron, and monitoring."""

from dsie_torch.settings import TrainerSettings
from dsie_torch.training.optimizer import AveragedPerceptron, warm_up_and_decay
from dsie_torch.training.ranks import join_ranks
from dsie_torch.training.steps import seeded
from dsie_torch.training.trainer import EpochReport, Trainer

__all__ = [
    "AveragedPerceptron",
    "EpochReport",
    "Trainer",
    "TrainerSettings",
    "join_ranks",
    "seeded",
    "warm_up_and_decay",
]
