"""Train by marginal likelihood, with penalties that are given or estimated on the way."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from dsie_torch.data.bags import Bags
from dsie_torch.data.coverage_evidence import unordered_pairs
from dsie_torch.errors import require
from dsie_torch.nn.missing_data import HardConstraints
from dsie_torch.training.coverage import Coverage, fit_coverage
from dsie_torch.training.likelihood_steps import Layout, Steps, learn, stated_odds
from dsie_torch.training.ranks import ALONE, Ranks
from dsie_torch.training.trainer import EpochReport, TrainerSettings

_FOLDS = 2
_FAINT = 0.2
_MOST_HELD_OUT = 250_000  # bags on which coverage is fitted


@dataclass(frozen=True)
class LikelihoodSettings:
    name: str
    learning_rate: float = 0.1
    dropout: float = 0.5  # the share of a sentence's features that a step does not see

    def __post_init__(self) -> None:
        rate, dropout = self.learning_rate, self.dropout
        require(0 < rate < np.inf, f"model.learning_rate must be above 0, not {rate}")
        require(0 <= dropout < 1, f"model.dropout must be from 0 to below 1, not {dropout}")


def _side_by_side(job: Callable[[int], Any], folds: Iterable[int]) -> list[Any]:
    with ThreadPoolExecutor(min(_FOLDS, torch.get_num_threads())) as pool:
        return list(pool.map(job, folds))


class LikelihoodTrainer:
    """A sparse linear scorer with a sigmoid for each relation, trained on the CPU.

    It is the mean of two models that each learn from half the pairs, so every bag has a score from
    a model that never saw it. The first epoch takes the table at its word. With `evidence`
    ([bags, kinds], from `coverage_evidence`), those scores then set `bonus`, and calibrate the
    final weights. With `implications`, a fact that a commoner one implies is rewarded less.
    """

    def __init__(
        self,
        bags: Bags,
        features: int,
        model: LikelihoodSettings,
        settings: TrainerSettings,
        evidence: np.ndarray | None = None,
        *,
        implications: bool = True,
        seed: int = 0,
        ranks: Ranks = ALONE,
    ) -> None:
        require(
            _FOLDS % ranks.size == 0,
            f"model={model.name} learns {_FOLDS} models a bag at a time, so it cannot use "
            f"{ranks.size} ranks: start {_FOLDS}, or choose model=dnmar_star",
        )
        self._ranks, self._own = ranks, np.arange(_FOLDS).reshape(ranks.size, -1)[ranks.rank]
        require(bags.facts.any(), "there are no facts to train on")
        require(seed >= 0, f"seed must be 0 or more, not {seed}")
        ids, rows = bags.features.ids, bags.features.offsets
        # The kernels check no bounds.
        require(0 <= ids.min(initial=0) <= ids.max(initial=0) < features, "a feature is unknown")
        self.settings, self.bags, self.reports = settings, bags, list[EpochReport]()
        self._evidence, self._implications, self._seed = evidence, implications, seed
        self._steps = Steps(float(model.learning_rate), float(model.dropout), _FAINT)
        sizes = (int(np.diff(offsets).max()) for offsets in (bags.offsets, rows[bags.offsets]))
        self._layout = Layout(ids, rows, bags.offsets, *sizes)
        # A pair and its reverse share their sentences, so they share a fold.
        pair = unordered_pairs(bags)
        self._fold = np.random.default_rng([seed, 0]).permutation(pair.max() + 1)[pair] % _FOLDS
        counts = np.count_nonzero(bags.facts, axis=0)
        self._bias = np.log((counts + 0.5) / len(bags.features), dtype=np.float32)
        self._bias[0] = 0
        self._weight, self._squares = np.zeros((2, _FOLDS, features, len(counts)), np.float32)
        self._set_bonus(np.zeros(0))

    def _set_bonus(self, parameters: np.ndarray) -> None:
        self._parameters = parameters
        if self._evidence is None or not len(parameters):
            self.bonus = HardConstraints()(torch.from_numpy(self.bags.facts))
            return
        bonus = Coverage.of(parameters).bonus(self.bags.facts, self._evidence, self._implications)
        self.bonus = torch.from_numpy(bonus)

    def held_out_odds(self, bags: np.ndarray) -> np.ndarray:
        """[bags, labels] the odds of being stated, each by the model that never saw the bag."""
        odds = np.empty((len(bags), len(self._bias)), np.float32)

        def score(fold: int) -> None:
            unseen = self._fold[bags] == (fold + 1) % _FOLDS
            odds[unseen] = stated_odds(self._weight[fold], self._bias, self._layout, bags[unseen])

        _side_by_side(score, range(_FOLDS))
        return odds

    def _fit_coverage(self, evidence: np.ndarray) -> np.ndarray:
        rng = np.random.default_rng([self._seed, 0, 1])
        bags = np.sort(rng.permutation(len(self.bags))[:_MOST_HELD_OUT])
        odds = self.held_out_odds(bags)
        with threadpool_limits(1, "blas"):  # its idle threads would spin through the next epoch
            return fit_coverage(odds, self.bags.facts[bags], evidence[bags], rng)

    def _pass(self, fold: int, order: np.ndarray, seed: int) -> tuple[int, float, float]:
        model = self._weight[fold], self._squares[fold], self._bias
        own = order[self._fold[order] == fold]
        return learn(*model, self._layout, self.bonus.numpy(), own, self._steps, seed)

    def epochs(self) -> Iterator[EpochReport]:
        for epoch in range(len(self.reports) + 1, self.settings.epochs + 1):
            began = time.perf_counter()
            rng = np.random.default_rng([self._seed, epoch])
            order, seed = rng.permutation(len(self.bags)), int(rng.integers(2**62))
            passes = _side_by_side(partial(self._pass, order=order, seed=seed), self._own)
            counts = torch.tensor(passes, dtype=torch.float64)
            mistakes, in_text, in_kb = map(round, self._ranks.gather(counts).sum(dim=0).tolist())
            for folds in (self._weight, self._squares) if self._ranks.size > 1 else ():
                folds[:] = self._ranks.gather(torch.from_numpy(folds[self._own])).numpy()
            if epoch == 1 and self._evidence is not None:
                self._set_bonus(self._fit_coverage(self._evidence))
            seconds = time.perf_counter() - began
            self.reports.append(EpochReport(epoch, seconds, mistakes, in_text, in_kb, 0))
            yield self.reports[-1]

    def final_weights(self) -> dict[str, torch.Tensor]:
        """The `weight` and the `bias` to predict with if training stopped now."""
        slope, shift = 1.0, 0.0
        if self._evidence is not None:
            slope, shift, *_ = Coverage.of(self._fit_coverage(self._evidence))
        weight, bias = self._weight.sum(axis=0), self._bias * slope + shift
        weight *= slope / _FOLDS
        bias[0] = 0
        return {"weight": torch.from_numpy(weight), "bias": torch.from_numpy(bias)}

    def estimates(self) -> dict[str, float]:
        """What was estimated, for the average pair of the table."""
        if self._evidence is None or not len(self._parameters):
            return {}
        covered = Coverage.of(self._parameters).listed(self._evidence[self.bags.facts.any(axis=1)])
        return {
            "coverage": float(covered.mean()),
            "alpha_MIT": float(self.bonus.numpy()[self.bags.facts].mean()),
            "alpha_MID": float(-np.log1p(-covered).mean()),
        }

    def state_dict(self) -> dict[str, torch.Tensor]:
        state = {"weight": self._weight, "squares": self._squares, "coverage": self._parameters}
        return {name: torch.from_numpy(value) for name, value in state.items()}

    def load_state_dict(self, state: dict[str, torch.Tensor]) -> None:
        self._weight[:], self._squares[:] = state["weight"].numpy(), state["squares"].numpy()
        self._set_bonus(state["coverage"].numpy())
