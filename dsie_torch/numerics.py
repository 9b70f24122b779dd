"""Weighting sparse counts, reducing them to vectors, and fitting logistic models."""

import numpy as np
from scipy import optimize, sparse, special

from dsie_torch.ragged import row_of_each


def ppmi(counts: sparse.csr_array, prior: float = 0.0, power: float = 1.0) -> sparse.csr_array:
    """Positive pointwise mutual information of [items, contexts].

    `prior` is added to the seen and the expected count. A `power` below 1 flattens the contexts'
    frequencies (Levy et al. 2015).

    >>> ppmi(sparse.csr_array([[3.0, 1.0], [0.0, 4.0]])).toarray().round(2).tolist()
    [[0.69, 0.0], [0.0, 0.47]]
    """
    weighted, contexts = counts.copy(), counts.sum(axis=0) ** power
    items = counts.sum(axis=1)[row_of_each(counts.indptr)]
    expected = items * contexts[counts.indices] / max(contexts.sum(), 1)
    weighted.data = np.log((counts.data + prior) / (expected + prior)).clip(0)
    weighted.eliminate_zeros()
    return weighted


def tf_idf(counts: sparse.csr_array, fewest_items: int = 1) -> sparse.csr_array:
    """Damped counts times IDF, in rows of length 1. A feature of too few items counts nothing.

    >>> tf_idf(sparse.csr_array([[4.0, 1, 7], [1, 4, 0]]), 2).toarray().round(2).tolist()
    [[0.89, 0.45, 0.0], [0.45, 0.89, 0.0]]
    """
    weighted, spread = counts.copy(), np.bincount(counts.indices, minlength=counts.shape[1])
    idf = np.log1p(counts.shape[0] / spread.clip(1)) * (spread >= fewest_items)
    weighted.data = (np.sqrt(counts.data) * idf[counts.indices]).astype(counts.dtype)
    return unit_rows(weighted, 1e-18)


def unit_rows(matrix: sparse.csr_array, slack: float) -> sparse.csr_array:
    """Scale in place. `slack` joins each squared length, so that thin rows stay short."""
    rows = row_of_each(matrix.indptr)
    matrix.data /= np.sqrt(np.bincount(rows, matrix.data**2) + slack)[rows]
    return matrix


def embed(
    rows: sparse.csr_array, dimensions: int, spare: int = 0, fitted: np.ndarray | None = None
) -> np.ndarray:
    """[rows, dimensions] Unit rows of `U sqrt(S)`, by a randomised SVD of the `fitted` rows.

    `spare` further dimensions are carried along, which makes the last ones more exact.
    """
    sample = rows if fitted is None else rows[fitted]
    shape = (sample.shape[0], dimensions + spare)
    basis = np.random.default_rng(0).standard_normal(shape, np.float32)

    def axes(vectors: np.ndarray, count: int, power: float) -> np.ndarray:
        values, rotation = np.linalg.eigh((vectors.T @ vectors).astype(float))
        values = values[-count:].clip(1e-6 * values[-1] + 1e-12)
        return vectors @ (rotation[:, -count:] / values**power).astype(np.float32)

    for _ in range(2):
        basis = axes(sample @ (sample.T @ basis), shape[1], 0.5)
    vectors = rows @ axes(sample.T @ basis, dimensions, 0.75)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
    return vectors


def whitened(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Unit rows, centred and with the strongest directions damped, so that rare traits count."""
    centred = vectors - weights @ vectors / max(weights.sum(), 1e-9)
    values, axes = np.linalg.eigh((centred.T * weights) @ centred)
    centred = centred @ (axes / np.sqrt(values.clip(0) + values.mean() / 2 + 1e-9))
    return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9)


def fit_logistic(
    features: np.ndarray,
    positive: np.ndarray,
    weights: np.ndarray,
    prior: np.ndarray,
    pull: float,
    offset: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Logistic regression, pulled towards `prior`. The last feature is 1, with a free weight."""
    pulls = np.append(np.full(len(prior) - 1, pull), 1e-3)
    signs = np.where(positive, -1.0, 1.0)

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        against = signs * (features @ theta + offset)
        errors = against.clip(0) + np.log1p(np.exp(-np.abs(against)))
        return float(weights @ errors + pulls @ (theta - prior) ** 2 / 2), against

    theta = prior.copy()
    theta[-1] = -np.median(features[positive] @ prior) - 2
    current, against = loss(theta)
    for _ in range(50):
        wrong = 0.5 + 0.5 * np.tanh(against / 2)
        gradient = features.T @ (weights * signs * wrong) + pulls * (theta - prior)
        scaled = features * np.sqrt(weights * wrong * (1 - wrong))[:, None]
        step = np.linalg.solve(scaled.T @ scaled + np.diag(pulls), gradient)
        if step @ gradient < 1e-2:
            break
        while (lower := loss(theta - step))[0] > current:
            step /= 2
        theta, (current, against) = theta - step, lower
    return theta


def fit_sparse_logistic(
    matrix: sparse.csr_array,
    positive: np.ndarray,
    offset: np.ndarray | float = 0.0,
    spread: np.ndarray | float = 1.0,
    counts: np.ndarray | float = 1.0,
    rounds: int = 15_000,
) -> np.ndarray:
    """A weight for each column, which is expected to be within its `spread` of 0."""
    precision = np.result_type(matrix.dtype, np.float32)  # or each product would copy the matrix

    def loss(units: np.ndarray) -> tuple[float, np.ndarray]:
        leads = offset + matrix @ (spread * units).astype(precision)
        value = (counts * (np.logaddexp(0, leads) - positive * leads)).sum() + units @ units / 2
        slopes = counts * (special.expit(leads) - positive)
        return value, spread * (matrix.T @ slopes.astype(precision)) + units

    start, options = np.zeros(matrix.shape[1]), {"maxiter": rounds}
    return spread * optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x
