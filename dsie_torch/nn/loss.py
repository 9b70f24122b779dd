"""The losses: the latent structured perceptron's, and the marginal likelihood."""

import torch
from torch import nn

from dsie_torch.inference import Search, solve

_LOWEST = -30.0  # log-odds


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


class MarginalLoss(nn.Module):
    """Minus the log-likelihood of the table, with the sentences' labels summed out.

    A sentence states each relation on its own, with log-odds `scores[:, r] - scores[:, 0]`. A bag
    in which some sentence states r weighs `exp(bonus[r])` against one in which none does. The
    arguments are those of `solve`; the result is summed over bags and is never below 0.
    """

    def forward(
        self, scores: torch.Tensor, offsets: torch.Tensor, bonus: torch.Tensor
    ) -> torch.Tensor:
        odds, bonus = (scores[:, 1:] - scores[:, :1]).float(), bonus[:, 1:]
        # Too low a chance would round to 0 and have no gradient, so it is raised in value only.
        odds = odds + (_LOWEST - odds.detach()).clamp(min=0)
        each, bag_of_row = nn.functional.logsigmoid(-odds), torch.repeat_interleave(offsets.diff())
        silent = each.new_zeros(bonus.shape).index_add(0, bag_of_row, each)
        stated = torch.log(-torch.expm1(silent.clamp(max=-1e-30)))
        return -torch.logaddexp(stated + bonus.clamp(max=0), silent - bonus.clamp(min=0)).sum()
