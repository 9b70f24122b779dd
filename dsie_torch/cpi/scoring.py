"""Scores for every candidate, from the names known so far to be in a class.

A name's own label never counts towards its score. So seeds are scored as if they were held out,
which sets the weights and the threshold, and a wrongly promoted name cannot keep itself in.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dsie_torch.cpi.evidence import CONTEXT_VIEWS, VIEWS, Evidence, spelling_clues
from dsie_torch.cpi.seeds import bare
from dsie_torch.jit import leaf_kernel
from dsie_torch.keys import KeyTable
from dsie_torch.numerics import fit_logistic, whitened
from dsie_torch.ragged import take_rows
from dsie_torch.text.names import tokenize_names
from dsie_torch.text.tokens import Vocabulary

# Where the weights start. Ten seeds barely move them; hundreds decide them.
PRIOR_WEIGHTS = {
    "left": 0.3,
    "right": 0.3,
    "both": 0.3,
    "first word": 0.2,
    "last word": 0.2,
    "words": 0.2,
    "shape": 0.1,
    "listed with members": 1.2,
    "similar contexts": 3.0,
    "similar topic": 3.0,
    "documents": 0.3,
    "contexts, if widespread": 0.0,
    "spelling, if widespread": 0.0,
    "bias": 0.0,
}
_PRIOR = np.array(list(PRIOR_WEIGHTS.values()))
_SMOOTHING = np.array([0.1 if view in CONTEXT_VIEWS else 0.5 for view in VIEWS], np.float32)
_VIEWS, _CONTEXTS = len(VIEWS), len(CONTEXT_VIEWS)
# For a thin text: of each view and of being listed with members; then of nearness to the seeds.
_FIXED_WEIGHTS, _NEARNESS = np.array([0.5, 0.7, 0.4, 0, 0.45, 0, 0.22, 0.6], np.float32), 4.6
_HARDEST, _SAMPLED, _RIVAL_WEIGHT = 1_000, 8_000, 100


class Known(NamedTuple):
    """What the user said of one class, as rows of the candidates."""

    seeds: np.ndarray
    rivals: np.ndarray  # the seeds of other classes
    wrong: np.ndarray
    absent: np.ndarray  # `spelling_votes`


@leaf_kernel
def _mean_log_lifts(
    offsets: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    votes: np.ndarray,
    observed: np.ndarray,
    expected: np.ndarray,
    lifts: np.ndarray,
    member: np.ndarray,
    out: np.ndarray,
) -> None:
    for name in range(len(member)):
        for view in range(_VIEWS):
            cell, total = name * _VIEWS + view, np.float32(0)
            for at in range(offsets[cell], offsets[cell + 1]):
                column = np.uint32(columns[at])
                if member[name]:
                    total += weights[at] * np.log((observed[column] - votes[at]) / expected[column])
                else:
                    total += weights[at] * lifts[column]
            out[view, name] = total


class Scorer:
    def __init__(self, evidence: Evidence, sides: Sequence[str], seed: int) -> None:
        self.evidence = evidence
        self.size = len(evidence.candidates.keys)
        self._ignored = [VIEWS.index(view) for view in {"left", "right"} - set(sides)]
        candidates = evidence.candidates
        self._spread = np.log1p(candidates.documents.clip(max=30), dtype=np.float32)
        # Spelling yields to context as mentions add up: `China` is in many firms' names.
        rarity = 50 / (50 + evidence.mention_counts.astype(np.float32))
        self._spelling = np.where(candidates.ends - candidates.starts == 1, rarity, rarity**0.3)
        self._offset = (-0.7 * candidates.doubt).astype(np.float32)
        self._sample = np.random.default_rng(seed).permutation(self.size)[:_SAMPLED]
        self._degrees = np.diff(evidence.peers.indptr)
        self._no_topic = np.flatnonzero(np.diff(evidence.topics.indptr) == 0)
        self._first_spelling = len(evidence.columns.examples)
        self._spellings = KeyTable(evidence.columns.keys[self._first_spelling :])
        self._view_sizes = np.bincount(evidence.columns.views, minlength=_VIEWS)
        self._view_votes = self._by_view(evidence.columns.votes).clip(1)
        self._smoothing = _SMOOTHING.repeat(self._view_sizes)

    def _by_view(self, values: np.ndarray) -> np.ndarray:
        return np.array([part.sum() for part in np.split(values, self._view_sizes.cumsum()[:-1])])

    def spelling_votes(self, names: Sequence[str]) -> np.ndarray:
        """[columns] Seeds that the corpus lacks still show how the class's names are spelled."""
        vocabulary = Vocabulary()
        ids, offsets = tokenize_names([bare(name) for name in names], vocabulary)
        views = spelling_clues(
            vocabulary.words, ids, offsets, self.evidence.common_words, self.evidence.thin
        )
        found = self._spellings.find(np.concatenate([clues for _, clues in views]))
        columns = found[found >= 0] + self._first_spelling
        return np.bincount(columns, minlength=len(self.evidence.columns.keys)).astype(np.float32)

    def member_votes(self, members: np.ndarray) -> np.ndarray:
        """[columns] How much of each clue's vote comes from `members`."""
        clues = self.evidence.clues
        cells, _ = take_rows(clues.offsets[::_VIEWS], members)
        votes = np.bincount(
            clues.columns[cells], clues.votes[cells], len(self.evidence.columns.keys)
        )
        return votes.astype(np.float32)

    def _similarity(
        self, profiles: sparse.csr_array, members: np.ndarray, seeds: np.ndarray
    ) -> np.ndarray:
        """Mean cosine with the other members, as a log of its ratio to a seed's."""
        own = profiles[members]
        total = profiles @ (np.ones(len(members), np.float32) @ own)
        own.data **= 2
        total[members] -= own @ np.ones(own.shape[1], np.float32)
        total[members] *= len(members) / max(len(members) - 1, 1)
        typical = total[seeds].mean() if len(members) > 1 else 0.0
        return np.log(total.clip(0) / (typical if typical > 1e-6 else total.max() + 1e-6) + 0.1)

    def _lifts(self, members: np.ndarray, absent: np.ndarray) -> np.ndarray:
        """[VIEWS + 1, candidates] A lift is a clue's smoothed precision over the base rate.

        The last row is for the names that each is listed with.
        """
        evidence, columns = self.evidence, self.evidence.columns
        member = np.zeros(self.size, bool)
        member[members] = True
        observed = self.member_votes(members) + absent
        rates = (self._by_view(observed) / self._view_votes).repeat(self._view_sizes)
        expected = (columns.votes + absent) * rates + self._smoothing
        observed += self._smoothing
        out = np.empty((_VIEWS + 1, self.size), np.float32)
        lifts = np.log(observed / expected)
        _mean_log_lifts(*evidence.clues, observed, expected, lifts, member, out)
        out[self._ignored] = 0
        out[_CONTEXTS:_VIEWS] *= self._spelling
        by_chance = self._degrees * (self._degrees[members].sum() / max(self._degrees.sum(), 1))
        out[-1] = np.log((evidence.peers @ member.astype(np.float32) + 0.5) / (by_chance + 0.5))
        return out

    def features(self, members: np.ndarray, seeds: np.ndarray, absent: np.ndarray) -> np.ndarray:
        """[candidates, PRIOR_WEIGHTS]"""
        out = np.empty((len(PRIOR_WEIGHTS), self.size), np.float32)
        out[: _VIEWS + 1] = self._lifts(members, absent)
        contexts, topic, spread, wide_contexts, wide_spelling = out[_VIEWS + 1 : -1]
        contexts[:] = self._similarity(self.evidence.profiles, members, seeds)
        topic[:] = self._similarity(self.evidence.topics, members, seeds)
        topic[self._no_topic] = contexts[self._no_topic]  # too rare to have one
        spread[:] = self._spread
        wide_contexts[:] = out[:_CONTEXTS].sum(axis=0) * spread / 3.4
        wide_spelling[:] = out[_CONTEXTS:_VIEWS].sum(axis=0) * spread / 3.4
        out[-1] = 1
        return out.T

    def scores(self, members: np.ndarray, known: Known) -> np.ndarray:
        """[candidates] Log-odds of being a seed, and not a rival, wrong or unlabelled."""
        seeds, rivals = known.seeds, np.append(known.rivals, known.wrong)
        features = self.features(members, seeds, known.absent)
        offset = self._offset
        guess = features @ _PRIOR.astype(np.float32) + offset
        if len(seeds) == 1:  # nothing can be held out
            return guess - guess.max()
        # The unlabelled names most like the class all count; a sample stands for the rest.
        # Other classes' seeds are the only sure negatives, so they weigh far more.
        weights = np.zeros(self.size)
        weights[self._sample] = self.size / len(self._sample)
        hardest = min(_HARDEST + len(members), self.size)
        weights[np.argpartition(-guess, hardest - 1)[:hardest]] = 1
        weights[rivals] = np.clip(self.size / (2 * len(rivals) + 1), 1, _RIVAL_WEIGHT)
        weights[members] = 0
        rows = np.concatenate([seeds, np.flatnonzero(weights)])
        weights[seeds] = 1
        positive, examples = np.arange(len(rows)) < len(seeds), features[rows].astype(float)
        theta = fit_logistic(examples, positive, weights[rows], _PRIOR, 1.0, offset[rows])
        return features @ theta.astype(np.float32) + offset


class ThinScorer(Scorer):
    """Weights fitted to a thin text would learn only that seeds are frequent, so they are fixed.

    Nearness to the seeds, in a few dense dimensions, stands in for the clues that never recur.
    """

    def __init__(self, evidence: Evidence, sides: Sequence[str], seed: int) -> None:
        super().__init__(evidence, sides, seed)
        mentions, counts = evidence.mention_counts, evidence.candidates.counts
        shares = np.diff(evidence.profiles.indptr) > 0  # a context with any other name
        self._trust = (shares * mentions / (mentions + 3)).astype(np.float32)
        self._vectors = whitened(evidence.vectors, self._trust)
        self._offset += 0.7 + 0.43 * shares * np.log(counts.clip(max=30))

    def scores(self, members: np.ndarray, known: Known) -> np.ndarray:
        """[candidates] Log-odds of being in the class, on one scale for all classes."""
        seeds = known.seeds
        centre = self._vectors[seeds].sum(axis=0)
        near = self._vectors @ centre
        near[seeds] -= 1
        near *= _NEARNESS * self._trust / (np.linalg.norm(centre) + 1e-6)
        scores = _FIXED_WEIGHTS @ self._lifts(members, known.absent) + near + self._offset
        if len(known.wrong):
            scores -= (_FIXED_WEIGHTS @ self._lifts(known.wrong, 0 * known.absent)).clip(0)
        return scores
