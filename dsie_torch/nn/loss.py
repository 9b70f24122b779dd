"""The losses. Each takes `solve`'s scores, offsets and bonus, and sums over the bags."""

from typing import NamedTuple

import torch
from torch import nn

from dsie_torch.inference import Search, solve
from dsie_torch.nn.components import Component

_LOWEST = -30.0  # log-odds


class Verdict(NamedTuple):
    """What a loss made of its last batch. A trainer reports it."""

    stated: torch.Tensor  # [bags, labels but NA] the chance, given the scores and the table
    mistakes: torch.Tensor  # sentences far from their targets
    unproven: torch.Tensor  # bags whose targets are not known to be optimal


class PerceptronLoss(Component):
    """Solves for each bag's targets, and gives a loss whose gradient is the perceptron's update."""

    def __init__(self, method: str | Search = "local_search") -> None:
        super().__init__()
        self.search = Search(method) if isinstance(method, str) else method

    def towards(self, scores: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """[sentences] how far the model's own best label outscores the target."""
        predicted = scores.argmax(dim=1, keepdim=True)
        return (scores.gather(1, predicted) - scores.gather(1, targets[:, None]))[:, 0]

    def forward(
        self,
        scores: torch.Tensor,
        offsets: torch.Tensor,
        bonus: torch.Tensor,
        seed: int = 0,
        bag_ids: torch.Tensor | None = None,
        weights: torch.Tensor | None = None,
    ) -> torch.Tensor:
        targets, proven, _ = solve(scores, offsets, bonus, self.search, seed=seed, bag_ids=bag_ids)
        bag_of_row = torch.repeat_interleave(offsets.to(scores.device).diff())
        stated = scores.new_zeros(bonus.shape)
        stated[bag_of_row, targets] = 1
        self.verdict = Verdict(stated[:, 1:], (scores.argmax(1) != targets).sum(), (~proven).sum())
        losses = self.towards(scores, targets)
        return (losses if weights is None else losses * weights[bag_of_row]).sum()


class SolvedLoss(PerceptronLoss):
    """Cross-entropy towards the solver's targets.

    It suits a network, for which the perceptron's own loss is least with all scores equal.
    """

    def towards(self, scores: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        return nn.functional.cross_entropy(scores, targets, reduction="none")


def _noisy_or(scores: torch.Tensor, offsets: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """Each sentence's log-odds and bag; each bag's log-probability of stating, and of silence."""
    odds = (scores[:, 1:] - scores[:, :1]).float()
    # Too low a chance would round to 0 and have no gradient, so it is raised in value only.
    odds = odds + (_LOWEST - odds.detach()).clamp(min=0)
    each, bag_of_row = nn.functional.logsigmoid(-odds), torch.repeat_interleave(offsets.diff())
    silent = each.new_zeros(len(offsets) - 1, each.shape[1]).index_add(0, bag_of_row, each)
    return odds, bag_of_row, torch.log(-torch.expm1(silent.clamp(max=-1e-30))), silent


def bag_log_odds(scores: torch.Tensor, offsets: torch.Tensor) -> torch.Tensor:
    """[bags, labels] that some sentence of the bag states the label; 0 for NA."""
    *_, stated, silent = _noisy_or(scores, offsets)
    return nn.functional.pad(stated - silent, (1, 0))


class MarginalLoss(Component):
    """Minus the log-likelihood of the table, with the sentences' labels summed out.

    A sentence states each relation on its own, with log-odds `scores[:, r] - scores[:, 0]`. A bag
    in which some sentence states r weighs `exp(bonus[r])` against one in which none does. The
    result is never below 0.
    """

    def forward(
        self,
        scores: torch.Tensor,
        offsets: torch.Tensor,
        bonus: torch.Tensor,
        weights: torch.Tensor | None = None,
    ) -> torch.Tensor:
        (odds, bag_of_row, stated, silent), bonus = _noisy_or(scores, offsets), bonus[:, 1:]
        total = torch.logaddexp(stated + bonus.clamp(max=0), silent - bonus.clamp(min=0))
        with torch.no_grad():
            lift = bonus.clamp(max=0) - total  # the log of posterior / prior
            pull = odds.sigmoid() * lift.expm1()[bag_of_row]
            mistakes = (pull.abs().sum(dim=1) > 0.5).sum()
            self.verdict = Verdict((stated + lift).exp(), mistakes, torch.zeros_like(mistakes))
        return -(total if weights is None else total * weights[:, None]).sum()
