"""Estimate the table's coverage, and with it both penalties, from held-out scores alone.

    P(in table) = P(stated) * P(in table | stated) + P(not stated) * P(in table | not stated)

As the score grows, the share of pairs that the table lists levels off. That plateau is
P(in table | stated), and what is left of the curve turns a score into P(stated).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from dsie_torch.data.coverage_evidence import implied_rates

_ROUNDS = 30
_RAREST, _SAMPLING = 0.003, 5  # a cell outside the table is sampled at 5 times its odds


class Coverage(NamedTuple):
    slope: float  # the log-odds of being stated are slope * score + shift
    shift: float
    unstated: float  # the log-odds of P(in table | not stated) / P(in table), for any relation
    weights: np.ndarray  # of a bag's evidence, for the log-odds of P(in table | stated)

    @classmethod
    def of(cls, parameters: np.ndarray) -> "Coverage":
        slope, shift, unstated = parameters[:3].tolist()
        return cls(slope, shift, unstated, parameters[3:])

    def listed(self, evidence: np.ndarray) -> np.ndarray:
        """[bags] P(in table | stated)"""
        return expit(evidence @ self.weights).clip(1e-6, 1 - 1e-6)

    def bonus(
        self, facts: np.ndarray, evidence: np.ndarray, implications: bool = True
    ) -> np.ndarray:
        """[bags, labels] how much likelier, in log-odds, a statement makes what the table shows."""
        stated = self.listed(evidence).astype(np.float32)[:, None]
        unstated = (expit(self.unstated) * _base_rates(facts)).astype(np.float32)
        bonus = np.minimum(np.log1p(-stated) - np.log1p(-unstated), 0)
        bags, labels = np.divmod(np.flatnonzero(facts), facts.shape[1])
        # Never so high that a relation which always comes with another is not learned at all.
        implied = np.minimum(implied_rates(bags, labels) * implications, stated[bags, 0] / np.e)
        rewards = np.log(stated[bags, 0] / np.maximum(unstated[labels], implied))
        bonus[bags, labels] = np.maximum(rewards, 0)
        bonus[:, 0] = 0
        return bonus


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
