"""Training steps through autograd. Everything stays on the scorer's device."""

import numpy as np
import torch

from dsie_torch.data.bags import Bags
from dsie_torch.inference import Search, solve
from dsie_torch.nn.loss import perceptron_loss
from dsie_torch.training.batches import Batches
from dsie_torch.training.optimizer import AveragedPerceptron
from dsie_torch.training.ranks import Ranks
from dsie_torch.training.state import flat_state, load_flat_state


def _take(offsets: torch.Tensor, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """`ragged.take_rows`, for tensors on any device."""
    lengths = offsets[rows + 1] - offsets[rows]
    taken = torch.nn.functional.pad(lengths.cumsum(0), (1, 0))
    shifts = (offsets[rows] - taken[:-1]).repeat_interleave(lengths)
    return shifts + torch.arange(len(shifts), device=shifts.device), taken


class AutogradSteps:
    def __init__(
        self,
        scorer: torch.nn.Module,
        optimizer: torch.optim.Optimizer,
        bags: Bags,
        bonus: torch.Tensor,
        search: Search,
        ranks: Ranks,
    ) -> None:
        self._scorer, self._optimizer, self._search = scorer, optimizer, search
        self._device, self._ranks = next(scorer.parameters()).device, ranks
        self._bonus = bonus.to(self._device)
        self._ids, self._row_offsets, self._bag_offsets = (
            torch.as_tensor(array, device=self._device)
            for array in (bags.features.ids, bags.features.offsets, bags.offsets)
        )

    def run(self, batches: Batches, seed: int, hard: bool) -> tuple[np.ndarray, int, int]:
        """Returns each sentence's target, the mistakes, and the bags with no proven optimum."""
        targets = self._bag_offsets.new_zeros(len(self._row_offsets) - 1)
        mistakes, unproven = targets.new_zeros(2)
        order = torch.as_tensor(batches.order, device=self._device)
        for batch in order.split(np.diff(batches.cuts).tolist()):
            rows, offsets = _take(self._bag_offsets, batch)
            positions, row_offsets = _take(self._row_offsets, rows)
            scores = self._scorer(self._ids[positions].long(), row_offsets)
            bonus = self._bonus[batch]
            if hard:
                bonus = bonus.masked_fill(bonus < 0, -torch.inf)
            bag_ids = batch + batches.first_bag
            solution = solve(scores, offsets, bonus, self._search, seed=seed, bag_ids=bag_ids)
            self._optimizer.zero_grad()
            perceptron_loss(scores, solution.labels).backward()
            for weight in self._scorer.parameters():
                if weight.grad is not None:
                    weight.grad = self._ranks.sum(weight.grad)
            self._optimizer.step()
            targets[rows] = solution.labels
            mistakes += (scores.argmax(dim=1) != solution.labels).sum()
            unproven += (~solution.proven).sum()
        return targets.cpu().numpy(), int(mistakes), int(unproven)

    def final_weights(self) -> dict[str, torch.Tensor]:
        optimizer, weights = self._optimizer, dict(self._scorer.named_parameters())
        if isinstance(optimizer, AveragedPerceptron):
            return {
                name: optimizer.averaged(weights[name])
                for name in weights
                if weights[name] in optimizer.state
            }
        return {name: weight.detach() for name, weight in weights.items()}

    def state_dict(self) -> dict[str, torch.Tensor]:
        return flat_state(self._scorer, self._optimizer)

    def load_state_dict(self, state: dict[str, torch.Tensor]) -> None:
        load_flat_state(self._scorer, self._optimizer, state)
