"""Entity-level precision, recall and F1: a span counts only if its edges and type are right."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from dsie_torch.io.conll import Span


def _scores(right: int, predicted: int, gold: int) -> dict[str, Any]:
    return {
        "precision": right / max(predicted, 1),
        "recall": right / max(gold, 1),
        "f1": 2 * right / max(predicted + gold, 1),
        "entities": gold,
    }


def span_scores(gold: Iterable[Sequence[Span]], found: Iterable[Sequence[Span]]) -> dict[str, Any]:
    """Micro-averaged over sentences, and for each type."""
    counts: list[Counter[str]] = [Counter(), Counter(), Counter()]
    for truth, guess in zip(gold, found, strict=True):
        for count, spans in zip(counts, (set(truth) & set(guess), guess, truth), strict=True):
            count.update(kind for _, _, kind in spans)
    kinds = sorted(counts[1] | counts[2])
    return _scores(*(count.total() for count in counts)) | {
        "types": {kind: _scores(*(count[kind] for count in counts)) for kind in kinds}
    }
