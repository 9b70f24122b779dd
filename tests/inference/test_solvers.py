"""What is particular to each solver."""

import numpy as np
import pytest
import torch

from dsie_torch.errors import InputError
from dsie_torch.inference import Search, solve
from tests.inference import problems
from tests.inference.problems import INF

NO_MOVES = {"relabel_move": False, "witness_move": False, "label_move": False}


def total(bags, search):
    scores, offsets, bonus = problems.batch(bags)
    parts = solve(scores, offsets, bonus, search).labels.split(offsets.diff().tolist())
    return sum(problems.objective(*bag, z.numpy())[1] for bag, z in zip(bags, parts, strict=True))


@pytest.mark.parametrize("move", NO_MOVES)
def test_each_move_improves_on_single_changes(move):
    bags = list(problems.larger_bags(4, 100, 40, 8, [-12, -12, 100]))
    plain = {"restarts": 1, "random_starts": True, **NO_MOVES}
    improved = total(bags, Search(**plain | {move: True}))
    assert total(bags, Search(**plain)) + 1 < improved <= total(bags, "exact")


def test_more_restarts_find_better_labels():
    bags = list(problems.larger_bags(5, 100, 40, 8, [-12, -12, 100]))
    few, many = (Search(restarts=count, random_starts=True) for count in (1, 20))
    assert total(bags, few) < total(bags, many)


def test_restarts_depend_on_the_seed_and_the_bag_but_not_on_the_batch():
    bags = list(problems.larger_bags(6, 30, 20, 20, [-4, 100]))
    search = Search(restarts=1, random_starts=True, **NO_MOVES)
    whole = solve(*problems.batch(bags), search, seed=1).labels
    tail = solve(*problems.batch(bags[10:]), search, seed=1, bag_ids=torch.arange(10, 30)).labels
    assert torch.equal(whole[-len(tail) :], tail)
    assert not torch.equal(whole, solve(*problems.batch(bags), search, seed=2).labels)


def test_exact_keeps_its_best_and_says_so_past_its_budget():
    scores = np.random.default_rng(7).normal(size=(200, 53))
    bag = scores, np.r_[0, INF, np.full(51, -3.0)]
    small, large = (solve(*problems.batch([bag]), Search("exact", max_nodes=n)) for n in (2, 200))
    assert not small.proven.any()
    assert not large.proven.any()
    found = [problems.objective(*bag, solution.labels.numpy()) for solution in (small, large)]
    assert found[0][0] == 1
    assert found[0] < found[1]


def test_exact_copes_with_many_facts():
    bag = np.random.default_rng(8).normal(size=(300, 121)), np.r_[0, np.full(120, INF)]
    solution = solve(*problems.batch([bag]), Search("exact", max_nodes=1))
    assert solution.proven.all()
    found = problems.objective(*bag, solution.labels.numpy())
    assert found == pytest.approx(problems.edge_cover(*bag))


def test_astar_stops_at_its_memory_limit():
    bag = np.random.default_rng(9).normal(size=(200, 20)), np.r_[0, np.full(19, -6.0)]
    with pytest.raises(InputError, match=r"more than 1 MB for a bag of 200 .*inference=exact"):
        solve(*problems.batch([bag]), Search("astar", max_memory_mb=1))


@pytest.mark.parametrize("options", [{"method": "beam"}, {"restarts": 0}, {"max_nodes": -1}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        Search(**options)
