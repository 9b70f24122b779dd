"""A logistic model over blocks of features, whose labels may be known only in part."""

from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp

_STEPS = 30

Block: TypeAlias = sparse.csr_array | np.ndarray


def fit_softmax(
    blocks: list[Block], evidence: np.ndarray, importance: np.ndarray, decay: float
) -> list[np.ndarray]:
    """Weights for each block that maximise the log of `sum(p(label) * exp(evidence[label]))`."""
    ends, labels = np.cumsum([block.shape[1] for block in blocks]), evidence.shape[1]
    importance = importance.astype(np.float32)

    def parted(flat: np.ndarray) -> list[np.ndarray]:
        return np.split(flat.astype(np.float32).reshape(-1, labels), ends[:-1])

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        guess = log_softmax(sum(b @ w for b, w in zip(blocks, parted(flat), strict=True)), 1)
        fit = logsumexp(guess + evidence, 1, keepdims=True)
        slope = (np.exp(guess) - np.exp(guess + evidence - fit)) * importance[:, None]
        gradient = np.vstack([block.T @ slope for block in blocks]).ravel() + decay * flat
        return decay / 2 * flat @ flat - float(importance @ fit[:, 0]), gradient

    options = {"maxiter": _STEPS, "maxcor": 5}
    start = np.zeros(ends[-1] * labels)
    return parted(minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x)
