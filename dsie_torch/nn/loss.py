"""The latent structured perceptron loss."""

import torch
from torch import nn

from dsie_torch.inference import Search, solve


def perceptron_loss(scores: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """How far the model's own best labels outscore `targets`, summed over sentences."""
    predicted = scores.argmax(dim=1, keepdim=True)
    return (scores.gather(1, predicted) - scores.gather(1, targets[:, None])).sum()


class PerceptronLoss(nn.Module):
    """Solves for each bag's targets, then gives a loss whose gradient is the perceptron's update.

    It takes the scores of any module; the arguments are those of `solve`.
    """

    def __init__(self, method: str | Search = "local_search") -> None:
        super().__init__()
        self.method = method

    def forward(
        self, scores: torch.Tensor, offsets: torch.Tensor, bonus: torch.Tensor, seed: int = 0
    ) -> torch.Tensor:
        return perceptron_loss(scores, solve(scores, offsets, bonus, self.method, seed=seed).labels)
