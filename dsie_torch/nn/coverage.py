"""Estimate the table's coverage, and with it both penalties, from held-out scores alone.

    P(in table) = P(stated) * P(in table | stated) + P(not stated) * P(in table | not stated)

As the score grows, the share of pairs that the table lists levels off. That plateau is
P(in table | stated), and what is left of the curve turns a score into P(stated).
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit
from threadpoolctl import threadpool_limits

from dsie_torch.data.bags import Bags, number_rows, unordered_pairs
from dsie_torch.data.side_info import facts_per_entity
from dsie_torch.errors import require
from dsie_torch.nn.missing_data import HardConstraints, MissingDataModel
from dsie_torch.ragged import offsets_of, row_of_each, take_rows

_ROUNDS = 30
_MOST_PARAMETERS = 7  # three, and a weight for each kind of evidence
_RAREST, _SAMPLING = 0.003, 5  # a cell outside the table is sampled at 5 times its odds


def _columns(bags: Bags) -> list[np.ndarray]:
    sentences, facts = np.diff(bags.offsets), np.count_nonzero(bags.facts, axis=1)
    if bags.pairs is None or np.array_equal(*bags.pairs.T):
        return [sentences]
    # A pair's own facts, and its reverse's, would give the answer away.
    pair = unordered_pairs(bags)
    own, entities = np.bincount(pair, facts)[pair], bags.pairs.max() + 1
    in_table = facts_per_entity(bags.pairs, facts, entities)[bags.pairs.T]
    popularity = in_table.min(axis=0) if bags.popularity is None else bags.popularity
    others = [np.maximum(count - own, 0) + 1 for count in (popularity, in_table.max(axis=0))]
    return [sentences, *others]


def coverage_evidence(bags: Bags, popularity: bool) -> np.ndarray:
    """[bags, kinds] a constant 1 and, with `popularity`, logarithms of counts.

    They count the pair's sentences, and each entity's other facts. Each is 0 for the average pair
    of the table.
    """
    columns = _columns(bags) if popularity else []
    listed = bags.facts.any(axis=1)
    centred = [column - column[listed].mean() for column in map(np.log, columns)]
    return np.stack([np.ones(len(bags)), *centred], 1)


def implied_rates(bags: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each fact, how often the table adds its relation to a commoner one that the pair has.

    A capital is also contained, and a sentence that says only the latter is no example of the
    former. The facts are in order of their bags.

    >>> implied_rates(np.array([0, 0, 1, 2, 3]), np.array([1, 2, 1, 1, 1])).tolist()
    [0.0, 0.25, 0.0, 0.0, 0.0]
    """
    others, offsets = take_rows(offsets_of(np.bincount(bags)), bags)
    own, other, counts = labels[row_of_each(offsets)], labels[others], np.bincount(labels)
    both, _ = number_rows(own, other)
    rates = np.bincount(both)[both] / counts[other] * (counts[other] > counts[own])
    return np.maximum.reduceat(rates, offsets[:-1])


class Coverage(NamedTuple):
    slope: float  # the log-odds of being stated are slope * score + shift
    shift: float
    unstated: float  # the log-odds of P(in table | not stated) / P(in table), for any relation
    weights: np.ndarray  # of a bag's evidence, for the log-odds of P(in table | stated)

    @classmethod
    def of(cls, parameters: np.ndarray) -> Coverage:
        slope, shift, unstated = parameters[:3].tolist()
        return cls(slope, shift, unstated, parameters[3:])

    def listed(self, evidence: np.ndarray) -> np.ndarray:
        """[bags] P(in table | stated)"""
        return expit(evidence @ self.weights).clip(1e-6, 1 - 1e-6)


def _base_rates(facts: np.ndarray) -> np.ndarray:
    counts = np.bincount(np.flatnonzero(facts) % facts.shape[1], minlength=facts.shape[1])
    return (counts + 0.5) / (len(facts) + 1)


def fit_coverage(
    odds: np.ndarray, facts: np.ndarray, evidence: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The parameters of `Coverage.of`, by Fisher scoring under a unit normal prior.

    Args:
        odds: [bags, labels] of being stated, from a model that never saw the bag.
        facts: bool [bags, labels].
        evidence: [bags, kinds], the first a constant 1. The others can only raise coverage.
    """
    chance = np.clip(_SAMPLING * odds, _RAREST, 1)
    chance[facts], chance[:, 0] = 1, 0
    # One draw for each bag, so that the order of the labels is of no account.
    cells = np.flatnonzero(rng.random((len(odds), 1), np.float32) < chance)
    bags, labels = np.divmod(cells, odds.shape[1])
    listed, counts = facts.ravel()[cells], 1 / chance.ravel()[cells].astype(float)
    scores = np.log(odds.ravel()[cells].clip(1e-9, 1e7), dtype=float)
    clues, base = np.ascontiguousarray(evidence[bags].T), _base_rates(facts)[labels]
    prior = np.r_[1, 0, -2, 1, np.zeros(len(clues) - 1)]
    # Scores keep their order. Well-known pairs that are seldom listed are unrelated, not missed.
    lowest = np.r_[0.1, np.full(3, -np.inf), np.zeros(len(clues) - 1)]
    parameters, slopes = prior.copy(), np.empty((len(prior), len(cells)))
    for _ in range(_ROUNDS):
        model = Coverage.of(parameters)
        stated, covered = expit(model.slope * scores + model.shift), model.listed(clues.T)
        unstated = expit(model.unstated) * base
        expected = (stated * covered + (1 - stated) * unstated).clip(1e-9, 1 - 1e-9)
        slopes[1] = (covered - unstated) * stated * (1 - stated)
        slopes[0] = slopes[1] * scores
        slopes[2] = (1 - stated) * unstated * expit(-model.unstated)
        np.multiply(clues, stated * covered * (1 - covered), out=slopes[3:])
        weighted = slopes * (counts / (expected * (1 - expected)))
        information = weighted @ slopes.T + np.eye(len(prior))
        gradient = weighted @ (listed - expected) - (parameters - prior)
        free, step = (parameters > lowest) | (gradient > 0), np.zeros(len(prior))
        step[free] = np.linalg.solve(information[free][:, free], gradient[free])
        parameters = np.maximum(parameters + step / max(1, np.abs(step).max()), lowest)
        if step @ gradient < 0.1:  # the log-likelihood that is left to gain
            break
    return parameters


class EstimatedCoverage(MissingDataModel):
    """`dnmar_auto`'s penalties, for any scorer. Until its first estimate the table counts as exact.

    Args:
        popularity: coverage may differ from pair to pair.
        implications: a fact that a commoner one implies is rewarded less.
        held_out, held_out_epochs: see `MissingDataModel`.
    """

    fitted: torch.Tensor  # of `Coverage.of`; all 0 before the first estimate

    def __init__(
        self,
        popularity: bool = True,
        implications: bool = True,
        held_out: float = 0.25,
        held_out_epochs: float = 0.5,
    ) -> None:
        super().__init__()
        require(0 < held_out < 1, f"held_out must be between 0 and 1, not {held_out}")
        require(0 < held_out_epochs <= 1, "held_out_epochs is a share: above 0, and at most 1")
        self.popularity, self.implications = popularity, implications
        self.held_out, self.held_out_epochs = held_out, held_out_epochs
        self.register_buffer("fitted", torch.zeros(_MOST_PARAMETERS, dtype=torch.float64))

    def start(self, bags: Bags) -> None:
        require(bags.facts.any(), "there are no facts to train on")
        self._evidence = coverage_evidence(bags, self.popularity)
        self._rates = _base_rates(bags.facts)
        owners, labels = np.divmod(np.flatnonzero(bags.facts), bags.facts.shape[1])
        self._implied = implied_rates(owners, labels) * self.implications  # [facts]
        self._fact_offsets = offsets_of(np.bincount(owners, minlength=len(bags)))

    def _coverage(self) -> Coverage | None:
        fitted = self.fitted.cpu().numpy()
        return Coverage.of(fitted[: 3 + self._evidence.shape[1]]) if fitted.any() else None

    def bonus(self, bags: Bags, chosen: np.ndarray) -> torch.Tensor:
        """How much likelier, in log-odds, a statement makes what the table shows."""
        facts, coverage = bags.facts.take(chosen, axis=0), self._coverage()
        if coverage is None:
            return HardConstraints()(torch.from_numpy(facts))
        stated = coverage.listed(self._evidence[chosen]).astype(np.float32)[:, None]
        unstated = (expit(coverage.unstated) * self._rates).astype(np.float32)
        bonus = np.minimum(np.log1p(-stated) - np.log1p(-unstated), 0)
        rows, labels = np.divmod(np.flatnonzero(facts), facts.shape[1])
        implied = self._implied[take_rows(self._fact_offsets, chosen)[0]]
        # Never so high that a relation which always comes with another is not learned at all.
        implied = np.minimum(implied, stated[rows, 0] / np.e)
        rewards = np.log(stated[rows, 0] / np.maximum(unstated[labels], implied))
        bonus[rows, labels] = np.maximum(rewards, 0)
        bonus[:, 0] = 0
        return torch.from_numpy(bonus)

    def _fit(
        self, bags: Bags, held: np.ndarray, odds: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        with threadpool_limits(1, "blas"):  # its idle threads would spin through the next epoch
            return fit_coverage(odds, bags.facts[held], self._evidence[held], rng)

    def estimate(
        self, bags: Bags, held: np.ndarray, odds: np.ndarray, rng: np.random.Generator
    ) -> None:
        fitted = torch.from_numpy(self._fit(bags, held, odds, rng))
        self.fitted[: len(fitted)] = fitted

    def calibration(
        self, bags: Bags, held: np.ndarray, odds: np.ndarray, rng: np.random.Generator
    ) -> tuple[float, float]:
        return Coverage.of(self._fit(bags, held, odds, rng))[:2]

    def estimates(self, bags: Bags) -> dict[str, float]:
        """For the average pair of the table."""
        if (coverage := self._coverage()) is None:
            return {}
        listed = np.flatnonzero(bags.facts.any(axis=1))
        covered = coverage.listed(self._evidence[listed])
        return {
            "coverage": float(covered.mean()),
            "alpha_MIT": float(self.bonus(bags, listed).numpy()[bags.facts[listed]].mean()),
            "alpha_MID": float(-np.log1p(-covered).mean()),
        }
