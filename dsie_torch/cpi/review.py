"""A second opinion on long lists, from a few dense dimensions of context.

Sparse clues speak weakly for a frequent name, whose contexts are mostly general ones. A classifier
too small to memorise names, trained on the lists themselves, corrects that.
"""

import numpy as np

from dsie_torch.numerics import fit_logistic

_FEWEST_MENTIONS, _FEWEST_EXAMPLES, _MOST_EXAMPLES = 5, 200, 4_000
_SURELY_NOT = -2.5  # a margin below the cut
_SEED_WEIGHT = 10
_FAME = 0.3  # seeds tend to be famous, which is no evidence of a class


class Review:
    def __init__(
        self, vectors: np.ndarray, mentions: np.ndarray, heads: np.ndarray, seed: int
    ) -> None:
        """`heads` numbers each name's last word, and is 0 for a name of one word."""
        self._vectors, self._heads, self._seed = vectors, heads, seed
        self._frequent = mentions >= _FEWEST_MENTIONS
        self._trust = mentions / (mentions + _FEWEST_MENTIONS)
        self._fame = _FAME * np.log1p(mentions.clip(max=30))

    def opinion(
        self, own: np.ndarray, margins: np.ndarray, seeds: np.ndarray, rivals: np.ndarray
    ) -> np.ndarray | float:
        """[names] Log-odds to add for a class, or 0 if it has too few names to learn from.

        `margins` are over the cut of each name's best class; `own` says where that is this one.
        """
        random, listed, trust = np.random.default_rng(self._seed), margins >= 0, self._trust
        sides = listed & own, (listed & ~own) | (margins < _SURELY_NOT)
        inside, outside = (
            random.permutation(np.flatnonzero(self._frequent & side))[:most]
            for side, most in zip(sides, (_MOST_EXAMPLES, 2 * _MOST_EXAMPLES), strict=True)
        )
        if min(len(inside), len(outside)) < _FEWEST_EXAMPLES:
            return 0.0
        parts = inside, seeds, outside, rivals
        rows, sizes = np.concatenate(parts), list(map(len, parts))
        positive, balance = np.repeat([True, True, False, False], sizes), sizes[2] / sizes[0] / 3
        weights = trust[rows] * np.repeat([balance, balance * _SEED_WEIGHT, 1, _SEED_WEIGHT], sizes)
        features = np.column_stack([self._vectors[rows], np.ones(len(rows))])
        theta = fit_logistic(features, positive, weights, np.zeros(features.shape[1]), pull=0.3)
        odds = (self._vectors @ theta[:-1].astype(np.float32) + theta[-1]).clip(-6, 3)
        # A rare name borrows from those with the same last word, such as `Treaty` or `County`.
        votes = trust**2 * (self._heads > 0)
        shared = np.bincount(self._heads, votes * odds) / (np.bincount(self._heads, votes) + 1)
        return trust * odds + (1 - trust) * shared[self._heads] - self._fame
