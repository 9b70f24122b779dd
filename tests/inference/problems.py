"""Generated bags, and oracles that share no code with the solvers."""

import itertools

import numpy as np
import torch
from scipy import optimize, sparse

from dsie_torch.data.bags import Bags
from dsie_torch.data.rows import SparseRows
from dsie_torch.nn import Model, PerceptronLoss, SparseScorer
from dsie_torch.nn.missing_data import FixedBonus

INF = np.inf
FEATURES = 3000


def objective(scores, bonus, labels):
    """(infinite bonuses earned, finite terms); compare in that order."""
    earned = bonus[np.unique(labels).astype(int)]
    total = scores[np.arange(len(scores)), labels].sum() + earned[earned < INF].sum()
    return (-1 if total == -INF else int((earned == INF).sum())), total


def exhaustive(scores, bonus):
    sentences, labels = scores.shape
    every = np.array(list(itertools.product(range(labels), repeat=sentences)), int)
    used = (every[:, :, None] == np.arange(labels)).any(axis=1)
    finite = np.where(used & (bonus < INF), bonus, 0).sum(axis=1)
    totals = scores[np.arange(sentences), every].sum(axis=1) + finite
    covered = np.where(totals == -INF, -1, (used & (bonus == INF)).sum(axis=1))
    return max(zip(covered.tolist(), totals.tolist(), strict=True))


def milp(scores, bonus):
    """Variables: z[sentence, label], then used[label]. Bonuses must be finite."""
    sentences, labels = scores.shape
    one_each = sparse.kron(sparse.eye(sentences), np.ones((1, labels)))
    holders = sparse.kron(np.ones((1, sentences)), sparse.eye(labels))
    matrix = sparse.block_array(
        [[one_each, None], [holders, -sparse.eye(labels)], [-sparse.eye(scores.size), holders.T]]
    )
    lower = np.r_[np.ones(sentences), np.zeros(labels + scores.size)]
    upper = np.r_[np.ones(sentences), np.full(labels + scores.size, INF)]
    result = optimize.milp(
        -np.r_[scores.ravel(), bonus],
        constraints=optimize.LinearConstraint(matrix, lower, upper),
        integrality=1,
        bounds=(0, 1),
        options={"mip_rel_gap": 0},
    )
    return 0, -result.fun


def edge_cover(scores, bonus):
    """MultiR's rule (Hoffmann et al. 2011): match facts to sentences; the rest take their best."""
    best = scores[:, bonus >= 0].max(axis=1)
    regret = best[:, None] - scores[:, bonus == INF]
    rows, columns = optimize.linear_sum_assignment(regret)
    return len(rows), best.sum() - regret[rows, columns].sum()


def small_bags(seed, count, labels=5):
    """Ties, zeros, infinities, empty bags, one sentence, and more facts than sentences."""
    rng = np.random.default_rng(seed)
    palettes = [[-INF, INF], [-INF, -2, -1, 0, 1, 3, INF], [-1.5, -0.5, 4], [1, 2, 50], [-1, -2]]
    for _ in range(count):
        shape = rng.integers(0, 6), labels
        kinds = [np.zeros(shape), rng.integers(-2, 3, shape), 2 * rng.normal(size=shape)]
        bonus = np.r_[0, rng.choice(palettes[rng.integers(len(palettes))], labels - 1)]
        yield kinds[rng.choice(3, p=[0.05, 0.35, 0.6])].astype(float), bonus


def larger_bags(seed, count, sentences, labels, palette):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        scores = 2 * rng.normal(size=(rng.integers(2, sentences + 1), labels))
        scores[:, 0] += 2
        yield scores, np.r_[0, rng.choice(palette, labels - 1)]


def batch(bags):
    scores, bonuses = zip(*bags, strict=True)
    offsets = np.cumsum([0, *map(len, scores)])
    return tuple(map(torch.from_numpy, (np.concatenate(scores), offsets, np.stack(bonuses))))


def model_of(scorer, bonus, search="local_search"):
    labels = [""] * bonus.shape[1]
    return Model(SparseScorer(scorer), FixedBonus(bonus), PerceptronLoss(search), labels=labels)


def training_set(labels, bags=200):
    """Bags of Zipfian features, some rows empty, and a bonus for their facts."""
    rng = np.random.default_rng(labels)
    offsets = np.cumsum([0, *rng.choice([1, 1, 2, 9], bags)])
    rows = np.cumsum([0, *rng.integers(0, 12, offsets[-1])])
    ids = (FEATURES ** rng.random(rows[-1])).astype(np.int32) - 1
    facts = rng.random((bags, labels)) < 0.5 / labels
    facts[:, 0] = False
    bonus = torch.from_numpy(np.where(facts, 100, -2).astype(np.float32))
    bonus[:, 0] = 0
    return Bags(offsets, facts, features=SparseRows(ids, rows)), bonus
