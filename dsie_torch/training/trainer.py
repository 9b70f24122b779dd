"""The training loop. It owns no files and no metrics: it yields a report after each epoch."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import torch

from dsie_torch.data.bags import Bags
from dsie_torch.errors import InputError, require
from dsie_torch.inference import Search
from dsie_torch.inference.api import check_bonus
from dsie_torch.nn.sparse_linear import SparseLinear
from dsie_torch.ragged import row_of_each
from dsie_torch.training.autograd_steps import AutogradSteps
from dsie_torch.training.batches import bags_in, batches_of
from dsie_torch.training.compiled_steps import CompiledSteps
from dsie_torch.training.optimizer import AveragedPerceptron
from dsie_torch.training.ranks import ALONE, Ranks

_FIRST_EPOCH_STEPS = 128


@dataclass(frozen=True)
class TrainerSettings:
    epochs: int = 10
    batch_size: int = 1024  # bags, at most
    warmup_epochs: int = 2  # with alpha_MID infinite; never more than half of all epochs
    device: str = "cpu"
    checkpoint_seconds: float = field(default=60.0, repr=False)  # it does not change the model

    def __post_init__(self) -> None:
        require(self.epochs > 0, f"trainer.epochs must be above 0, not {self.epochs}")
        require(self.batch_size > 0, f"trainer.batch_size must be above 0, not {self.batch_size}")
        require(self.warmup_epochs >= 0, "trainer.warmup_epochs must be 0 or more")
        require(self.checkpoint_seconds >= 0, "trainer.checkpoint_seconds must be 0 or more")
        try:
            torch.empty(1, device=self.device).cpu()
        except (RuntimeError, AssertionError, ImportError) as error:
            problem = str(error).splitlines()[0]
            raise InputError(f"trainer.device={self.device} cannot be used: {problem}") from error


@dataclass(frozen=True)
class EpochReport:
    epoch: int
    seconds: float
    mistakes: int  # sentences whose best label was not their target
    missing_in_text: int  # facts of the knowledge base that no sentence was given
    missing_in_kb: int  # facts that a sentence was given and the knowledge base lacks
    unproven: int  # bags whose targets are not known to be optimal


class Trainer:
    """Trains `scorer(ids, offsets) -> [sentences, labels]` in place, on bags and their bonus.

    With no `optimizer` it is the averaged perceptron, and a `SparseLinear` on the CPU then takes
    compiled steps that equal autograd's. Every one of several `ranks` passes the same arguments,
    keeps its share of the bags, and ends with the weights that one process would reach.
    """

    def __init__(
        self,
        scorer: torch.nn.Module,
        bags: Bags,
        bonus: torch.Tensor,
        settings: TrainerSettings | None = None,
        search: Search | None = None,
        *,
        optimizer: torch.optim.Optimizer | None = None,
        seed: int = 0,
        ranks: Ranks = ALONE,
    ) -> None:
        require(len(bags) > 0, "there are no bags to train on")
        require(
            bonus.shape == bags.facts.shape, f"bonus must be {bags.facts.shape}, like the facts"
        )
        require(seed >= 0, f"seed must be 0 or more, not {seed}")
        check_bonus(bonus)
        self.settings, search = settings or TrainerSettings(), search or Search()
        self.scorer = scorer.to(self.settings.device)
        self.reports: list[EpochReport] = []  # of the epochs so far
        self._all_bags, self._share, self._ranks = len(bags), ranks.share(bags), ranks
        if ranks.size > 1:
            bags, bonus = bags_in(bags, self._share), bonus[self._share].clone()
            ranks.copy_first(scorer.state_dict().values())
        self._bags, self._seed, self._fitted = bags, seed, False
        self._bag_of_row, self._facts = row_of_each(bags.offsets), int(bags.facts.sum())
        self._steps: AutogradSteps | CompiledSteps
        if (
            optimizer is None
            and type(scorer) is SparseLinear
            and (scorer.weight.device.type, scorer.weight.dtype) == ("cpu", torch.float32)
            and search.method != "astar"
        ):
            # The kernels check no bounds.
            require(
                scorer.weight.shape[1] == bonus.shape[1],
                "the scorer and the bonus differ in labels",
            )
            self._steps = CompiledSteps(scorer, bags, bonus, search, ranks)
        else:
            optimizer = optimizer or AveragedPerceptron(scorer.parameters())
            self._steps = AutogradSteps(scorer, optimizer, bags, bonus, search, ranks)

    def epochs(self) -> Iterator[EpochReport]:
        """Run the epochs that are left."""
        for epoch in range(len(self.reports) + 1, self.settings.epochs + 1):
            began = time.perf_counter()
            rng = np.random.default_rng([self._seed, epoch])
            order, seed = rng.permutation(self._all_bags), int(rng.integers(2**62))
            # A young model is wrong by more than alpha_MID, and would be believed.
            hard = epoch <= min(self.settings.warmup_epochs, self.settings.epochs // 2)
            # Clipped steps are short, so the first epochs and small data sets need many of them.
            size = min(self.settings.batch_size, max(16, epoch * len(order) // _FIRST_EPOCH_STEPS))
            batches = batches_of(order, size, self._share)
            targets, mistakes, unproven = self._steps.run(batches, seed, hard)
            rows = np.flatnonzero(targets != 0)
            cells = np.sort(self._bag_of_row[rows] * self._bags.facts.shape[1] + targets[rows])
            stated = cells[np.diff(cells, prepend=-1) > 0]
            known = int(self._bags.facts.ravel()[stated].sum())
            own = torch.tensor([mistakes, self._facts - known, len(stated) - known, unproven])
            counts = self._ranks.sum(own).tolist()
            self.reports.append(EpochReport(epoch, time.perf_counter() - began, *counts))
            yield self.reports[-1]

    def fit(self) -> list[EpochReport]:
        """Run every epoch, and leave the scorer with its `final_weights`."""
        for _ in self.epochs():
            pass
        self.scorer.load_state_dict(self.final_weights(), strict=False)
        self._fitted = True
        return self.reports

    def final_weights(self) -> dict[str, torch.Tensor]:
        """What to predict with if training stopped now: averaged, where the optimiser averages."""
        if self._fitted:  # or they would be averaged twice
            return {name: weight.detach() for name, weight in self.scorer.named_parameters()}
        return self._steps.final_weights()

    def state_dict(self) -> dict[str, torch.Tensor]:
        """With `reports`, all that the next epoch depends on. It is the same on every rank."""
        return self._steps.state_dict()

    def load_state_dict(self, state: dict[str, torch.Tensor]) -> None:
        self._steps.load_state_dict(state)
