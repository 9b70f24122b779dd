"""Logistic regression on a few dense features."""

import numpy as np


def fit_logistic(
    features: np.ndarray,
    positive: np.ndarray,
    weights: np.ndarray,
    prior: np.ndarray,
    pull: float,
    offset: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Damped Newton steps, pulled towards `prior`. The last feature is 1, with a free weight."""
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
