"""What every solver must do."""

import numpy as np
import pytest
import torch

from dsie_torch.errors import InputError
from dsie_torch.inference import solve
from tests.inference import problems
from tests.inference.problems import INF

pytestmark = pytest.mark.parametrize("method", ["local_search", "exact", "astar"])


def assert_optimal(bags, oracle, method):
    bags = list(bags)
    scores, offsets, bonus = problems.batch(bags)
    solution = solve(scores, offsets, bonus, method)
    assert solution.searched.any()
    assert solution.proven.all() or method == "local_search"
    for bag, labels in zip(bags, solution.labels.split(offsets.diff().tolist()), strict=True):
        assert problems.objective(*bag, labels.numpy()) == pytest.approx(oracle(*bag)), bag


def test_matches_exhaustive_search(method):
    assert_optimal(problems.small_bags(seed=1, count=3000), problems.exhaustive, method)


def test_matches_a_milp_solver(method):
    sentences = 14 if method == "astar" else 60
    bags = problems.larger_bags(2, 60, sentences, 10, [-8, -5, -5, -2, 3, 100])
    assert_optimal(bags, problems.milp, method)


def test_multir_matches_the_edge_cover(method):
    sentences = 8 if method == "astar" else 60
    bags = problems.larger_bags(3, 200, sentences, 12, [-INF, -INF, INF])
    assert_optimal(bags, problems.edge_cover, method)


def test_an_infinite_bonus_outweighs_any_score(method):
    scores = torch.tensor([[0, -1e30, -3e30], [0, -1e30, -2e30]])
    bonus = torch.tensor([[0, INF, INF]])
    assert solve(scores, torch.tensor([0, 2]), bonus, method).labels.tolist() == [1, 2]


def test_an_empty_batch(method):
    solution = solve(torch.zeros(0, 3), torch.tensor([0]), torch.zeros(0, 3), method)
    assert [part.shape for part in solution] == [(0,)] * 3


def test_takes_any_float_type_and_layout_and_passes_no_gradient(method):
    scores = torch.tensor([[2.0, 3.0], [1.0, 0.0]], dtype=torch.bfloat16, requires_grad=True).T
    offsets = torch.tensor([0, 2], dtype=torch.int32)
    labels = solve(scores, offsets, torch.tensor([[0.0, 5.0]]), method).labels
    assert labels.tolist() == [1, 0]
    assert not labels.requires_grad


@pytest.mark.parametrize(
    ("scores", "offsets", "bonus", "message"),
    [
        ([[0.0, np.nan]], [0, 1], [[0.0, 1.0]], "scores hold NaN"),
        ([[0.0, INF]], [0, 1], [[0.0, 1.0]], "infinity"),
        ([[0.0, 1.0]], [0, 1], [[0.0, np.nan]], "bonus holds NaN"),
        ([[0.0, 1.0]], [0, 1], [[1.0, 1.0]], "NA"),
        ([[0.0, 1.0]], [0, 2], [[0.0, 1.0]], "offsets must rise"),
        ([[0.0, 1.0]], [0, 1], [[0.0, 1.0, 2.0]], "bonus must be"),
    ],
)
def test_refuses_bad_input(method, scores, offsets, bonus, message):
    with pytest.raises(InputError, match=message):
        solve(*map(torch.tensor, (scores, offsets, bonus)), method)
