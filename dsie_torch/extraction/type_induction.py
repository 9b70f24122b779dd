"""Entity types, from the places that names take in the table and the company they keep in text.

A role is one side of a relation. Roles whose names look alike form a type, and names that look
like none of them form one more.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.linalg import qr
from scipy.sparse.linalg import lsqr
from scipy.special import bdtr

_DIMENSIONS, _SPARE, _ITERATIONS = 48, 12, 3
_FEWEST_NAMES = 5  # of a role, or of a type
_ROLE_DISTANCE = 0.5
_UNLIKE, _MISFIT = 0.05, 0.1  # cosines to a type's centre
_MARGIN, _ROUNDS = 0.2, 3
_NEIGHBOURS, _CHANCE = 12, 0.02
_FREQUENT_NAMES, _FREQUENT_USES = 8_000, 20
_RARELY_LONE, _SURE_ROLES = 0.1, 3


class Profiles(NamedTuple):
    """A row for each name."""

    contexts: sparse.csr_array
    spelling: sparse.csr_array
    uses: np.ndarray
    lone: np.ndarray  # it is one word
    roles: sparse.csr_array  # 0/1
    listed: np.ndarray  # the table has a fact about it


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)


def weighted(counts: sparse.csr_array) -> sparse.csr_array:
    """[names, features] Damped counts times damped IDF, in rows of length 1."""
    names = np.bincount(counts.indices, minlength=counts.shape[1])
    rows = counts.sqrt() * (np.sqrt(np.log1p(counts.shape[0] / names.clip(1))) * (names > 1))
    lengths = np.sqrt((rows * rows).sum(axis=1)) + 1e-9
    return sparse.csr_array(rows / lengths[:, None], dtype=np.float32)


def embed(profiles: sparse.csr_array) -> np.ndarray:
    """By subspace iteration: rough directions are enough, and come far sooner than ARPACK's."""
    size = len(profiles.indptr) - 1, min(_DIMENSIONS + _SPARE, *profiles.shape)
    basis = np.random.default_rng(0).standard_normal(size, np.float32)
    for _ in range(_ITERATIONS):
        basis = qr(profiles @ (profiles.T @ basis), mode="economic")[0]
    image = profiles.T @ basis
    values, turn = np.linalg.eigh(image.T @ image)
    vectors = _unit((basis @ (turn * np.sqrt(values.clip(0))))[:, -_DIMENSIONS:])
    return _unit(vectors - vectors.mean(axis=0))


def _seed_types(vectors: np.ndarray, roles: sparse.csr_array) -> np.ndarray:
    """[names] The type that most of a name's roles belong to, or -1."""
    roles = roles[:, np.flatnonzero(roles.sum(axis=0) >= _FEWEST_NAMES)]
    groups = np.zeros(roles.shape[1], np.int64)
    if len(groups) > 1:
        tree = linkage(_unit(roles.T @ vectors) + 1e-6, "average", "cosine")
        groups = fcluster(tree, _ROLE_DISTANCE, "distance") - 1
    votes = roles @ np.eye(groups.max(initial=0) + 1, dtype=np.float32)[groups]
    sizes = (votes > 0).sum(axis=0)
    votes = np.column_stack([np.zeros(len(votes)), votes[:, sizes >= 0.02 * sizes.sum()]])
    _, seeds = np.unique(np.append(0, votes.argmax(axis=1)), return_inverse=True)
    return seeds[1:] - 1


def _spread(features: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """Every name's label by ridge regression on those that have one; -1 where it is close."""
    known = np.flatnonzero(labels >= 0)
    kinds, sizes = np.unique(labels[known], return_counts=True)
    weights = np.sqrt(len(known) / len(kinds) / sizes[np.searchsorted(kinds, labels[known])])
    weights = weights.astype(np.float32)
    rows = sparse.diags_array(weights) @ features[known]
    fits = [lsqr(rows, (labels[known] == kind) * weights, 2, iter_lim=15)[0] for kind in kinds]
    scores = np.column_stack([features @ np.stack(fits, 1), np.zeros(len(labels))])
    second, best = np.sort(scores, axis=1)[:, -2:].T
    return np.where(best - second > _MARGIN, kinds[scores[:, :-1].argmax(axis=1)], -1)


def _grown(profiles: sparse.csr_array, vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    count = labels.max() + 1
    if count == 0:
        return labels.copy()
    likeness = vectors @ _unit(np.eye(count + 1, count)[labels].T @ vectors).T
    own = likeness[np.arange(len(labels)), labels]
    strangers = (labels < 0) & (likeness.max(axis=1) < _UNLIKE)
    # Tables hold towns called `Bradley`, which the text only ever uses for people.
    labels = np.where(own < _MISFIT, -1, labels)
    labels[strangers] = count
    features = sparse.hstack([profiles, sparse.csr_array(vectors / 2)], "csr")
    for _ in range(_ROUNDS):
        labels = _spread(features, labels) if (labels >= 0).any() else labels
    return labels


def _impostors(contexts: sparse.csr_array, types: np.ndarray, listed: np.ndarray) -> np.ndarray:
    """Which of some frequent names only pass for their type, as months do for places.

    Where the table lists most frequent names of a type, it lists many neighbours of a true one.
    """
    found = np.zeros(len(types), bool)
    if len(types) <= 4 * _NEIGHBOURS:
        return found
    vectors = embed(contexts)
    for kind in np.unique(types[types >= 0]):
        members = np.flatnonzero(types == kind)
        near = np.argpartition(-vectors[members] @ vectors.T, _NEIGHBOURS)[:, :_NEIGHBOURS]
        peers = (listed & (types == kind))[near].sum(axis=1)
        found[members] = bdtr(peers, _NEIGHBOURS, listed[members].mean()) < _CHANCE
    return found


def induce_types(names: Profiles) -> np.ndarray:
    """[names] A type for each name, or -1 where it is in doubt."""
    # The more contexts a name has, the less its spelling needs to say.
    weights = np.clip(1.5 / np.sqrt(names.uses, dtype=np.float32), 0.25, 0.8)
    both = sparse.hstack([names.contexts, sparse.diags_array(weights) @ names.spelling], "csr")
    if min(both.shape) < 2 * _FEWEST_NAMES:
        return np.full(len(weights), -1)
    profiles = sparse.csr_array(both / np.hypot(1, weights)[:, None])
    vectors = embed(profiles)
    seeds = _seed_types(vectors, names.roles)
    types, other = _grown(profiles, vectors, seeds), seeds.max() + 1
    top = np.argsort(-names.uses, kind="stable")[:_FREQUENT_NAMES]
    top = top[names.uses[top] >= _FREQUENT_USES]
    types[top[_impostors(names.contexts[top], types[top], names.listed[top])]] = other
    for kind in range(other):  # `said Monday` names nobody, where people have two names
        if names.lone[seeds == kind].mean() < _RARELY_LONE:
            types[(types == kind) & names.lone & (seeds != kind)] = other
    types[top[types[top] < 0]] = other  # one sentence would settle it no better
    sure = top[(names.roles[top].sum(axis=1) >= _SURE_ROLES) & (seeds[top] >= 0)]
    types[sure] = seeds[sure]
    return types
