"""The training loop. It owns no files and no metrics: it yields a report after each epoch."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from dsie_torch.data.bags import Bags
from dsie_torch.errors import require
from dsie_torch.nn import MarginalLoss, Model, PerceptronLoss, SparseLinear, SparseScorer
from dsie_torch.nn.components import device_of
from dsie_torch.nn.missing_data import FixedBonus
from dsie_torch.nn.model import usable_device
from dsie_torch.progress import progress_bar
from dsie_torch.ragged import offsets_of
from dsie_torch.settings import SPARSE_RATE, TrainerSettings
from dsie_torch.training.likelihood_steps import LikelihoodSteps
from dsie_torch.training.optimizer import AveragedPerceptron
from dsie_torch.training.perceptron_steps import PerceptronSteps
from dsie_torch.training.ranks import ALONE, Ranks
from dsie_torch.training.steps import MOST_HELD_OUT, AutogradSteps, Epoch, Job

_FIRST_EPOCH_STEPS = 128
_ADAMW_RATE = 0.003

type Schedule = LRScheduler | Callable[[Optimizer, int], LRScheduler]


@dataclass(frozen=True)
class EpochReport:
    epoch: int
    seconds: float
    mistakes: int  # sentences whose best label was not their target
    missing_in_text: int  # facts of the knowledge base that no sentence was given
    missing_in_kb: int  # facts that a sentence was given and the knowledge base lacks
    unproven: int  # bags whose targets are not known to be optimal


class Trainer:
    """Trains a `Model` in place, on its device.

    Args:
        model: or, with a `bonus` [bags, labels], a module of `(ids, offsets)` for the perceptron.
        optimizer: one or several. By default the averaged perceptron for `PerceptronLoss`, Adagrad
            for other losses of a `SparseLinear`, and otherwise AdamW. With the first two, a
            `SparseLinear` on the CPU takes compiled steps that equal autograd's.
        scheduler: steps after each batch. A function of (optimiser, all steps) makes one for each.
        clip: the longest that a step's gradient may be. The loss is a sum over the batch's bags.
        sampler: from an epoch's generator to the bags of each of its batches.
        progress: the title of a bar that counts autograd's steps.
        ranks: each passes the same arguments, and ends with the weights of a single process.
    """

    def __init__(
        self,
        model: torch.nn.Module,
        bags: Bags,
        bonus: torch.Tensor | None = None,
        settings: TrainerSettings | None = None,
        *,
        optimizer: Optimizer | Sequence[Optimizer] | None = None,
        scheduler: Schedule | None = None,
        clip: float | None = None,
        sampler: Callable[[np.random.Generator], Sequence[np.ndarray]] | None = None,
        progress: str | None = None,
        seed: int = 0,
        ranks: Ranks = ALONE,
    ) -> None:
        require(len(bags) > 0, "there are no bags to train on")
        require(len(bags.offsets) == len(bags) + 1, "the bags' offsets and facts differ in number")
        require(seed >= 0, f"seed must be 0 or more, not {seed}")
        require(clip is None or clip > 0, f"clip must be above 0, not {clip}")
        if not isinstance(model, Model):
            require(bonus is not None, "give a Model, or a module of (ids, offsets) and a bonus")
            assert bonus is not None
            labels, missing = [*map(str, range(bonus.shape[-1]))], FixedBonus(bonus)
            model = Model(SparseScorer(model), missing, PerceptronLoss(), labels=labels)
        else:
            require(bonus is None, "a Model's bonus comes from its missing-data model")
        require(
            len(model.labels) == bags.facts.shape[1], "the model and the facts differ in labels"
        )
        self.settings, self.bags = settings or TrainerSettings(), bags
        self.model = model.to(usable_device(self.settings.device or device_of(model.scorer)))
        self.reports: list[EpochReport] = []  # of the epochs so far
        self._job, self._sampler, self._progress = Job(model, bags, seed, ranks), sampler, progress
        self._finished, self._held = False, np.zeros(len(bags), bool)
        ranks.copy_first(model.state_dict().values())
        model.missing.start(bags)
        plain = all(each is None for each in (optimizer, scheduler, clip, bags.weights))
        self.steps: AutogradSteps | PerceptronSteps | LikelihoodSteps = (
            plain and self._compiled()
        ) or self._autograd(optimizer or self._optimizer(), scheduler, clip)

    def _optimizer(self) -> Optimizer:
        model, rate = self.model, self.settings.learning_rate
        weights = [weight for weight in model.parameters() if weight.requires_grad]
        require(weights, f"{type(model.scorer).__name__} has no parameters to train")
        if type(model.loss) is PerceptronLoss:
            return AveragedPerceptron(weights, rate or 1.0)
        if type(getattr(model.scorer, "linear", None)) is SparseLinear:
            return torch.optim.Adagrad(weights, rate or SPARSE_RATE, initial_accumulator_value=1)
        return torch.optim.AdamW(weights, rate or _ADAMW_RATE)

    def _compiled(self) -> PerceptronSteps | LikelihoodSteps | None:
        model, scorer, rate = self.model, self.model.scorer, self.settings.learning_rate
        if not (
            type(model) is Model
            and type(scorer) is SparseScorer
            and type(linear := scorer.linear) is SparseLinear
            and (linear.weight.device.type, linear.weight.dtype) == ("cpu", torch.float32)
            and scorer.features_in(self.bags) is not None
            and not list(model.missing.parameters())
        ):
            return None
        if type(model.loss) is MarginalLoss and scorer.bias is not None:
            return LikelihoodSteps(self._job, scorer, linear, rate or SPARSE_RATE)
        extras = scorer.bias is not None or scorer.dropout or rate or model.missing.held_out
        if (
            type(model.loss) is PerceptronLoss
            and model.loss.search.method != "astar"
            and not extras
        ):
            return PerceptronSteps(self._job, linear, model.loss.search)
        return None

    def _autograd(
        self, given: Optimizer | Sequence[Optimizer], schedule: Schedule | None, clip: float | None
    ) -> AutogradSteps:
        optimizers = [given] if isinstance(given, Optimizer) else list(given)
        steps = AutogradSteps(self._job, optimizers, clip)
        if share := self.model.missing.held_out:
            draws = self._job.draws()
            self._held = draws < int(min(share, MOST_HELD_OUT / len(draws)) * (draws.max() + 1))
            self._held &= not self._held.all()
        if isinstance(schedule, LRScheduler):
            steps.schedulers = [schedule]
        elif schedule:
            total = self.total_steps()
            steps.schedulers = [schedule(optimizer, total) for optimizer in optimizers]
        return steps

    def _epoch(self, number: int) -> Epoch:
        bags, settings = self.bags, self.settings
        rng = np.random.default_rng([self._job.seed, number])
        size, held = settings.batch_size, []
        if bags.groups is None:  # the first epochs and small data sets need many short steps
            size = min(size, max(16, number * len(bags) // _FIRST_EPOCH_STEPS))
        plan = self._sampler(rng) if self._sampler else bags.plan(rng.permutation(len(bags)), size)
        if self._held.any() and number - 1 < self.model.missing.held_out_epochs * settings.epochs:
            held = bags.plan(np.flatnonzero(self._held), settings.batch_size)
            plan = [rest for chosen in plan if len(rest := chosen[~self._held[chosen]])]
        # A young model is wrong by more than alpha_MID, and a solver would believe it.
        young = number <= min(settings.warmup_epochs, settings.epochs // 2)
        hard = young and isinstance(self.model.loss, PerceptronLoss)
        cuts = offsets_of(np.fromiter(map(len, plan), np.int64, len(plan)))
        return Epoch(number, np.concatenate(plan), cuts, int(rng.integers(2**62)), hard, held)

    def total_steps(self) -> int:
        return sum(len(self._epoch(at + 1).cuts) - 1 for at in range(self.settings.epochs))

    def epochs(self) -> Iterator[EpochReport]:
        """Run the epochs that are left. Between them, the model is in evaluation mode."""
        total = self.total_steps() if self._progress else None
        with progress_bar(None, self._progress, bool(self._progress), total=total) as bar:
            if isinstance(self.steps, AutogradSteps):
                self.steps.after_step = bar.update
            for number in range(len(self.reports) + 1, self.settings.epochs + 1):
                began = time.perf_counter()
                counts = map(
                    round, self._job.ranks.sum(self.steps.run(self._epoch(number))).tolist()
                )
                self.reports.append(EpochReport(number, time.perf_counter() - began, *counts))
                self.model.eval()
                yield self.reports[-1]

    def final_weights(self) -> dict[str, torch.Tensor]:
        """The tensors that would change if training stopped now: averaged, or calibrated."""
        if self._finished:  # or they would be averaged twice
            return {}
        final, steps = self.steps.final_weights(), self.steps
        held = self._epoch(1).held if self._held.any() else []
        if isinstance(steps, AutogradSteps) and held and self.model.missing.held_out_epochs >= 1:
            with self._using(final):
                slope, shift = self.model.eval().missing.calibration(*steps.held_out(held))
            final["slope"] = torch.full_like(self.model.slope, slope)
            final["shift"] = torch.full_like(self.model.shift, shift)
            final["shift"][0] = 0
        return final

    def _swap(self, weights: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        state = self.model.state_dict(keep_vars=True)
        before = {name: state[name].data for name in weights}
        for name, weight in weights.items():
            state[name].data = weight
        return before

    @contextmanager
    def _using(self, weights: dict[str, torch.Tensor]) -> Iterator[Model]:
        before = self._swap(weights)
        try:
            yield self.model
        finally:
            self._swap(before)

    def preview(self) -> AbstractContextManager[Model]:
        """Between epochs, `with trainer.preview() as model` lends the model its final weights."""
        return self._using(self.final_weights())

    def fit(self) -> list[EpochReport]:
        """Run the epochs that are left, and leave the model with its `final_weights`."""
        for _ in self.epochs():
            pass
        self._swap(self.final_weights())
        self._finished = True
        self.model.eval()
        return self.reports

    def state_dict(self) -> dict[str, torch.Tensor]:
        """With `reports`, all that the next epoch depends on. It is the same on every rank."""
        return self.steps.state_dict()

    def load_state_dict(self, state: dict[str, torch.Tensor]) -> None:
        self.steps.load_state_dict(state)
