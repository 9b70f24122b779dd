"""A* over partial labellings (Ritter et al. 2013, section 5.1). Plain Python, on the CPU."""

import heapq
from itertools import count

import numpy as np

from dsie_torch.errors import InputError

_BYTES_PER_HYPOTHESIS = 400

# Objectives are (infinite bonuses earned, finite terms), compared in that order.
Value = tuple[int, float]


class _Bound:
    """The paper's heuristic: the rest take their best labels, then each bonus is tried alone."""

    def __init__(self, scores: np.ndarray, bonus: np.ndarray) -> None:
        regret = scores.max(axis=1, keepdims=True) - scores
        runner_up = np.partition(regret, 1, axis=1)[:, 1:2]
        dropped = np.where(regret == 0, runner_up, 0.0)
        end = np.zeros((1, len(bonus)))
        self.bonus = bonus.tolist()
        self.best_rest = np.append(np.cumsum(scores.max(axis=1)[::-1])[::-1], 0.0).tolist()
        self.cheapest = np.vstack(
            [np.minimum.accumulate(regret[::-1])[::-1], end + np.inf]
        ).tolist()
        self.cost_to_drop = np.vstack([np.cumsum(dropped[::-1], axis=0)[::-1], end]).tolist()

    def __call__(self, depth: int, used: int, earned: Value) -> Value:
        left = len(self.best_rest) - 1 - depth
        total = earned[1] + self.best_rest[depth]
        required, optional, penalties = [], 0.0, 0.0
        for label, bonus in enumerate(self.bonus):
            if used >> label & 1:
                continue
            if bonus == np.inf:
                required.append(self.cheapest[depth][label])
            elif bonus > 0:
                total += bonus
                optional += min(bonus, self.cheapest[depth][label])
            else:
                penalties += min(-bonus, self.cost_to_drop[depth][label])
        # Not their sum: one change can both drop a penalised label and supply a witness.
        cost = max(penalties, optional + sum(sorted(required)[:left]))
        return earned[0] + min(left, len(required)), total - cost


def astar(scores: np.ndarray, bonus: np.ndarray, max_memory_mb: float) -> list[int]:
    """An optimal labelling of one bag: `scores` is [sentences, labels], with no bonus of -inf."""
    bound, rows, tick = _Bound(scores, bonus), scores.tolist(), count()
    limit = max_memory_mb * 2**20 / _BYTES_PER_HYPOTHESIS
    # Best bound first, then deepest. A path is a linked list: (label, the path before it).
    queue: list[tuple] = [(0, 0.0, 0, next(tick), 0, (0, 0.0), None)]
    while True:
        _, _, minus_depth, _, used, (covered, total), path = heapq.heappop(queue)
        depth = -minus_depth
        if depth == len(rows):
            labels = []
            while path:
                label, path = path
                labels.append(label)
            return labels[::-1]
        for label, score in enumerate(rows[depth]):
            worth = 0.0 if used >> label & 1 else bound.bonus[label]
            infinite = worth == np.inf
            earned = (covered + infinite, total + score + (0.0 if infinite else worth))
            now_used = used | 1 << label
            tier, value = bound(depth + 1, now_used, earned)
            # Rounding keeps equal bounds equal, so that ties go deep and not wide.
            rank = (-tier, -round(value, 9), minus_depth - 1, next(tick))
            heapq.heappush(queue, (*rank, now_used, earned, (label, path)))
        if len(queue) > limit:
            raise InputError(
                f"A* needs more than {max_memory_mb:g} MB for a bag of {len(rows)} sentences: "
                "use inference=exact, or raise inference.max_memory_mb"
            )
