"""`solve`: the one entry to every solver."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from dsie_torch.errors import require
from dsie_torch.inference.astar import astar
from dsie_torch.inference.launch import PROVEN, SCREENED, UNPROVEN, run_on_cpu, scratch
from dsie_torch.inference.screening import screen
from dsie_torch.inference.workspace import ACTIVE
from dsie_torch.settings import Search


class Solution(NamedTuple):
    labels: torch.Tensor  # [sentences]
    proven: torch.Tensor  # [bags] the labels are known to be optimal
    searched: torch.Tensor  # [bags] screening did not settle the bag


def check_bonus(bonus: torch.Tensor) -> None:
    require(not bonus.isnan().any(), "bonus holds NaN")
    require(not bonus[:, 0].any(), "column 0 of bonus belongs to NA and must be 0")


def _check(scores: torch.Tensor, offsets: torch.Tensor, bonus: torch.Tensor) -> None:
    require(scores.ndim == 2 and scores.shape[1] > 0, "scores must be [sentences, labels]")
    require(offsets.ndim == 1 and len(offsets) > 0, "offsets must be [bags + 1]")
    require(not offsets.is_floating_point(), "offsets must be integers")
    expected = (len(offsets) - 1, scores.shape[1])
    require(bonus.shape == expected, f"bonus must be {expected}, not {tuple(bonus.shape)}")
    require(
        offsets[0] == 0 and offsets[-1] == len(scores) and (offsets.diff() >= 0).all(),
        f"offsets must rise from 0 to the number of sentences, {len(scores)}",
    )
    require(scores.isfinite().all(), "scores hold NaN or infinity")
    check_bonus(bonus)


def _solve_by_astar(
    scores: np.ndarray, offsets: np.ndarray, bonus: np.ndarray, max_memory_mb: float
) -> tuple[np.ndarray, np.ndarray]:
    labels, outcomes = np.zeros(len(scores), np.int64), np.full(len(bonus), SCREENED)
    largest = np.diff(offsets).max(initial=0)
    ints, reals = (part[0].numpy() for part in scratch(1, largest, scores.shape[1]))
    for bag in range(len(bonus)):
        rows = slice(offsets[bag], offsets[bag + 1])
        if count := screen(scores[rows], bonus[bag], labels[rows], ints, reals):
            active = ints[ACTIVE, :count]
            labels[rows] = active[astar(scores[rows, active], bonus[bag, active], max_memory_mb)]
            outcomes[bag] = PROVEN
    return labels, outcomes


def _runner(scores: torch.Tensor) -> Callable[..., None]:
    if not scores.is_cuda:
        return run_on_cpu
    from dsie_torch.inference.gpu import run_on_cuda  # Numba's CUDA target is slow to import

    return run_on_cuda


def solve(
    scores: torch.Tensor,
    offsets: torch.Tensor,
    bonus: torch.Tensor,
    method: str | Search = "local_search",
    *,
    seed: int = 0,
    bag_ids: torch.Tensor | None = None,
) -> Solution:
    """The best labels for each bag's sentences. No gradient flows through it.

    Args:
        scores: [sentences, K], finite. Column 0 is NA.
        offsets: [bags + 1]; bag b is `scores[offsets[b]:offsets[b + 1]]`.
        bonus: [bags, K], earned once if any sentence of the bag takes the label. -inf forbids a
            label; labels at +inf are covered first, as many as there are sentences for.
        method: "local_search", "exact", "astar", or a `Search` with options.
        seed: with `bag_ids` (default 0, 1, ...), fixes each bag's restarts whatever its batch.

    >>> scores = torch.tensor([[2.0, 1.0], [3.0, 0.0]])
    >>> solve(scores, torch.tensor([0, 2]), torch.tensor([[0.0, 5.0]])).labels
    tensor([1, 0])
    """
    search = Search(method) if isinstance(method, str) else method
    _check(scores, offsets, bonus)
    bag_ids = torch.arange(len(bonus), device=scores.device) if bag_ids is None else bag_ids
    require(bag_ids.shape == (len(bonus),), "bag_ids must be [bags]")
    home = scores.device
    device = home if scores.is_cuda and search.method != "astar" else "cpu"
    scores, bonus = (part.detach().to(device).double().contiguous() for part in (scores, bonus))
    offsets, bag_ids = (part.to(device).long().contiguous() for part in (offsets, bag_ids))
    if search.method == "astar":
        arrays = scores.numpy(), offsets.numpy(), bonus.numpy()
        labels, outcomes = map(torch.from_numpy, _solve_by_astar(*arrays, search.max_memory_mb))
    else:
        labels, outcomes = offsets.new_zeros(len(scores)), offsets.new_full((len(bonus),), SCREENED)
        if len(scores):
            shape = int(offsets.diff().max()), scores.shape[1]
            tensors = scores, offsets, bonus, bag_ids, labels, outcomes
            _runner(scores)(tensors, shape, seed, search.for_kernel())
    outcomes = outcomes.to(home)
    return Solution(labels.to(home), outcomes != UNPROVEN, outcomes != SCREENED)
