from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from dsie_torch import DNMAR_AUTO, extract
from dsie_torch.facts.votes import tempered
from dsie_torch.nn import Model
from dsie_torch.reading.capitals import CapitalsFinder
from dsie_torch.reading.known_names import KnownNames
from dsie_torch.reading.roles import Roles
from dsie_torch.table import read_facts
from dsie_torch.training.muon import orthogonalised
from tests.reading.test_learning import PAIRS, TABLE, documents


def roles_of(heads, tails, documents):
    table = read_facts(pd.DataFrame({"head": heads, "relation": "in", "tail": tails}))[0]
    return table, Roles.of(table, np.arange(len(table)), np.asarray(documents))


def test_a_new_name_loses_only_in_a_closed_role():
    towns = [f"Town {number}" for number in range(270)]
    table, roles = roles_of(towns, ["Norland", "Sudland"] * 135, range(270))
    assert roles.novelty.tolist() == [[1], [0.1]]
    town, country = table.keys[table.arguments[0]]
    keys = np.array([[town, country], [7, country], [town, 7], [town, town]])
    odds = roles.log_odds(keys, np.zeros(4, int))
    assert odds[0] == odds[1] == 0 and odds[2] == odds[3] < -0.5


def test_a_name_that_recurs_in_one_document_leaves_its_role_open():
    films = [f"Film {number // 3}" for number in range(300)]
    actors = [f"Actor {number}" for number in range(300)]
    table, roles = roles_of(films, actors, [0] * 300)
    assert roles.novelty.tolist() == [[1], [1]] and len(table) == 300


def test_tempering_keeps_the_order_and_the_side_of_a_half():
    missing = KnownNames(roles_of(["Ana Bo"], ["Oslo"], [0])[1])
    scores = pd.Series(np.linspace(0.01, 0.999, 200))
    own = tempered(Model(torch.nn.Identity(), missing, labels=["NA", "in"]), scores)
    assert (np.diff(own) > 0).all() and ((own >= 0.5) == (scores >= 0.5)).all()
    assert own[scores < 0.5].tolist() == pytest.approx(scores[scores < 0.5].tolist())
    assert (own < scores)[scores > 0.5].all() and own.iloc[-1] > 0.98


@pytest.mark.parametrize("shape", [(8, 24), (24, 8)])
def test_muon_keeps_the_directions_and_levels_their_sizes(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    sizes = left.T @ orthogonalised(matrix).float() @ right.T
    torch.testing.assert_close(sizes, sizes.diag().diag(), atol=0.05, rtol=0)
    assert ((sizes.diag() > 0.6) & (sizes.diag() < 1.25)).all()


def test_the_sparse_scorer_trains_no_network_where_capitals_mark_the_names():
    result = extract(documents(PAIRS[:200]), TABLE, recipe=replace(DNMAR_AUTO, scorer="sparse"))
    assert isinstance(result.extractor.reader.finder, CapitalsFinder)
