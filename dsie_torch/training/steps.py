"""What every way of taking steps is given, and the general way: autograd, on any device."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from dsie_torch.data.bags import Bags, Batch
from dsie_torch.data.rows import SparseRows
from dsie_torch.errors import require
from dsie_torch.inference.api import check_bonus
from dsie_torch.nn import Model, SparseLinear
from dsie_torch.nn.loss import bag_log_odds
from dsie_torch.training.optimizer import AveragedPerceptron, clip_gradients, needs_dense
from dsie_torch.training.ranks import Ranks

MOST_HELD_OUT = 250_000  # bags from which a missing-data model estimates


class Job(NamedTuple):
    model: Model
    bags: Bags
    seed: int
    ranks: Ranks

    def draws(self) -> np.ndarray:
        """[bags] a shuffled number for each of `Bags.units`, which share their sentences."""
        units = self.bags.units
        return np.random.default_rng([self.seed, 0]).permutation(units.max() + 1)[units]

    def dense_bonus(self, chosen: np.ndarray) -> np.ndarray:
        """For the kernels, which check nothing."""
        bonus = self.model.missing.bonus(self.bags, chosen).detach().cpu()
        shape = len(chosen), self.bags.facts.shape[1]
        require(bonus.shape == shape, f"bonus must be {shape}, like the facts")
        check_bonus(bonus)
        return bonus.contiguous().numpy()


class Epoch(NamedTuple):
    """Step t takes the bags `order[cuts[t]:cuts[t + 1]]`."""

    number: int
    order: np.ndarray
    cuts: np.ndarray
    seed: int
    hard: bool  # with alpha_MID infinite
    held: list[np.ndarray]  # batches of the bags that are kept from the scorer, to estimate from


def check_bounds(bags: Bags, scorer: SparseLinear) -> SparseRows:
    """The bags' features, once a kernel may read them."""
    assert bags.features is not None
    (features, labels), ids, rows = scorer.weight.shape, bags.features.ids, bags.features.offsets
    require(labels == bags.facts.shape[1], "the scorer and the facts differ in labels")
    require(
        ids.min(initial=0) >= 0 and ids.max(initial=-1) < features,
        f"feature ids must be from 0 to below the scorer's {features} features",
    )
    for offsets, end in ((rows, len(ids)), (bags.offsets, len(rows) - 1)):
        rising = offsets[0] == 0 and offsets[-1] == end and (np.diff(offsets) >= 0).all()
        require(rising, f"offsets must rise from 0 to {end}")
    return bags.features


@contextmanager
def seeded(seed: int, device: torch.device | str = "cpu") -> Iterator[None]:
    """Seed torch's generators for the CPU and this device, and then give the caller's back."""
    device = torch.device(device)
    gpus = [torch.empty(0, device=device).device.index] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        for generator in (
            torch.default_generator,
            *(torch.cuda.default_generators[at] for at in gpus),
        ):
            generator.manual_seed(seed)
        yield


class AutogradSteps:
    def __init__(self, job: Job, optimizers: Sequence[Optimizer], clip: float | None) -> None:
        self._job, self._optimizers, self._clip, self._taken = job, optimizers, clip, 0
        self.schedulers: list[LRScheduler] = []
        self.after_step: Callable[[], Any] = lambda: None
        owners = [(w, own) for own in optimizers for g in own.param_groups for w in g["params"]]
        self._weights = [weight for weight, _ in owners]
        self._dense = [weight for weight, own in owners if needs_dense(own)]
        groups, ranks = job.bags.groups, job.ranks
        self._own = np.zeros(len(job.bags), bool)  # this rank's
        self._own[
            ranks.share(job.bags) if groups is None else groups % ranks.size == ranks.rank
        ] = 1

    def _learn(self, batch: Batch) -> torch.Tensor:
        model = self._job.model
        model.batch_loss(batch).backward()
        if (verdict := vars(model.loss).pop("verdict", None)) is None:
            return batch.offsets.new_zeros(4)
        stated, facts = verdict.stated.float(), batch.facts[:, 1:]
        gaps = ((1 - stated) * facts).sum(), (stated * ~facts).sum()
        return torch.stack([verdict.mistakes, *gaps, verdict.unproven])

    def _step(self) -> None:
        self._job.ranks.sum_gradients(self._weights)
        for weight in self._dense:
            if weight.grad is not None and weight.grad.is_sparse:
                weight.grad = weight.grad.to_dense()
        if self._clip:
            clip_gradients(self._weights, self._clip)
        for optimizer in self._optimizers:
            with torch.sparse.check_sparse_tensor_invariants(False):  # or Adagrad warns
                optimizer.step()
            optimizer.zero_grad()
        for scheduler in self.schedulers:
            scheduler.step()
        self._taken += 1
        self.after_step()

    def run(self, epoch: Epoch) -> torch.Tensor:
        """Returns this rank's part of the counts of an `EpochReport`."""
        model, bags, _, ranks = self._job
        # A small tensor kept from each step would pin the heap, and cost gigabytes.
        device, counts = model.device, torch.zeros(4, device=model.device)
        model.train().zero_grad()
        with seeded(epoch.seed + ranks.rank, device):
            for start, end in pairwise(epoch.cuts.tolist()):
                chosen = epoch.order[start:end]
                if len(chosen := chosen[self._own[chosen]]):
                    batch = replace(bags.batch(chosen, device), seed=epoch.seed, hard=epoch.hard)
                    counts += self._learn(batch)
                self._step()
        ranks.copy_first(model.eval().buffers())
        if epoch.held:
            model.missing.estimate(*self.held_out(epoch.held))
        return counts.cpu().double()

    @torch.no_grad()
    def held_out(self, plan: list[np.ndarray]) -> tuple[Any, ...]:
        """The arguments of `MissingDataModel.estimate`, from batches of unseen bags."""
        model, bags, seed, _ = self._job
        batches = (bags.batch(chosen, model.device) for chosen in plan)
        odds = torch.cat([bag_log_odds(model.batch_scores(b), b.offsets).cpu() for b in batches])
        rng = np.random.default_rng([seed, 0, 1])
        return bags, np.concatenate(plan), odds.clamp(max=30).exp().numpy(), rng

    def final_weights(self) -> dict[str, torch.Tensor]:
        return {
            name: optimizer.averaged(weight)
            for name, weight in self._job.model.named_parameters()
            for optimizer in self._optimizers
            if isinstance(optimizer, AveragedPerceptron) and weight in optimizer.state
        }

    def state_dict(self) -> dict[str, torch.Tensor]:
        """Flat, so that safetensors can hold it."""
        state = self._job.model.state_dict(prefix="model/") | {"steps": torch.tensor(self._taken)}
        for place, optimizer in enumerate(self._optimizers):
            for number, entries in optimizer.state_dict()["state"].items():
                for name, value in entries.items():
                    kind = "tensor" if torch.is_tensor(value) else "number"
                    state[f"{place}/{kind}/{number}/{name}"] = torch.as_tensor(value)
        return state

    def load_state_dict(self, state: dict[str, torch.Tensor]) -> None:
        def under(prefix: str) -> dict[str, torch.Tensor]:
            return {key[len(prefix) :]: state[key] for key in state if key.startswith(prefix)}

        self._job.model.load_state_dict(under("model/"))
        for place, optimizer in enumerate(self._optimizers):
            entries: dict[int, dict[str, Any]] = defaultdict(dict)
            for key, value in under(f"{place}/").items():
                kind, number, name = key.split("/", 2)
                entries[int(number)][name] = value.clone() if kind == "tensor" else value.item()
            optimizer.load_state_dict(optimizer.state_dict() | {"state": entries})
        with warnings.catch_warnings():  # that a scheduler steps before its optimiser has
            warnings.simplefilter("ignore")
            for scheduler in self.schedulers * (int(state["steps"]) - self._taken):
                scheduler.step()
        self._taken = int(state["steps"])
