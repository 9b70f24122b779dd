"""A logistic model over blocks of features, whose labels may be known only in part."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

_STEPS = 30

type Block = sparse.csr_array | np.ndarray


def _normalised(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The softmax of each row, and the logarithm of its sum."""
    top = scores.max(axis=1, keepdims=True)
    chances = np.exp(scores - top)
    total = chances.sum(axis=1, keepdims=True)
    return chances / total, (top + np.log(total))[:, 0]


def fit_softmax(
    blocks: list[Block], evidence: np.ndarray, importance: np.ndarray, decay: float
) -> list[np.ndarray]:
    """Weights for each block that maximise the log of `sum(p(label) * exp(evidence[label]))`."""
    ends, labels = np.cumsum([block.shape[1] for block in blocks]), evidence.shape[1]
    importance = importance.astype(np.float32)

    def parted(flat: np.ndarray) -> list[np.ndarray]:
        return np.split(flat.astype(np.float32).reshape(-1, labels), ends[:-1])

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        scores: Any = sum(b @ w for b, w in zip(blocks, parted(flat), strict=True))
        (guess, whole), (wanted, fit) = _normalised(scores), _normalised(scores + evidence)
        slope = (guess - wanted) * importance[:, None]
        gradient = np.vstack([block.T @ slope for block in blocks]).ravel() + decay * flat
        return decay / 2 * flat @ flat - float(importance @ (fit - whole)), gradient

    options = {"maxiter": _STEPS, "maxcor": 5}
    start = np.zeros(ends[-1] * labels)
    return parted(minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x)
