"""Do scores mean what they say? Among items scored 0.9, nine in ten should be true."""

from typing import Any

import numpy as np

_BINS = 10


def calibration(log_probabilities: np.ndarray, truth: np.ndarray) -> dict[str, Any]:
    """The expected calibration error over ten equal ranges of the score, and those ranges.

    Most items are plainly false, which flatters `error`, so `error_from_0.1` leaves them out.

    >>> calibration(np.log([0.75, 0.75, 1e-30]), np.array([True, False, False]))["error_from_0.1"]
    0.25
    """
    scores = np.exp(log_probabilities)
    places = np.minimum((scores * _BINS).astype(int), _BINS - 1)
    items, expected, true = (np.bincount(places, part, _BINS) for part in (None, scores, truth))
    gaps = np.abs(expected - true)
    return {
        "error": float(gaps.sum() / items.sum()),
        "error_from_0.1": float(gaps[1:].sum() / items[1:].sum()) if items[1:].any() else None,
        "bins": [
            {"items": int(count), "score": float(total / count), "true": float(hits / count)}
            for count, total, hits in zip(items, expected, true, strict=True)
            if count
        ],
    }
