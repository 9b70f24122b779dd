from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from dsie_torch import DNMAR_AUTO, extract
from dsie_torch.facts.scores import by_phrase, corroborated, tempered
from dsie_torch.facts.votes import _in_lead
from dsie_torch.io.documents import Document
from dsie_torch.nn import Model
from dsie_torch.reading.capitals import CapitalsFinder
from dsie_torch.reading.known_names import KnownNames
from dsie_torch.reading.matching import in_longer_names, match
from dsie_torch.reading.mentions import Shard
from dsie_torch.reading.pairs import phrases
from dsie_torch.reading.reader import Reader
from dsie_torch.reading.roles import Roles
from dsie_torch.table import read_facts
from dsie_torch.text.text import Text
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


def weighed(varied, facts):
    """The table gives each firm one town, and each town many firms."""
    table = roles_of([f"Firm {n}" for n in range(60)], ["Oslo", "Bergen"] * 30, range(60))[0]
    rows = pd.DataFrame(facts, columns=["head_key", "tail_key", "score", "wordings"])
    rows = rows.assign(label=0, weight=rows["score"] * rows["wordings"])
    (scorer := torch.nn.Identity()).trust_in_new = varied
    return corroborated(Model(scorer, labels=["NA", "in"]), rows, table, np.zeros(len(rows), int))


def test_many_wordings_outrank_one_sure_one_only_where_wordings_vary():
    facts = [(1, 11, 0.999, 1), (2, 12, 0.9, 30), (3, 13, 0.4, 1)]
    once, often, doubted = weighed(1, facts)
    assert often > once > 0.9 and doubted == pytest.approx(0.4)
    assert weighed(0, facts).tolist() == [0.999, 0.9, 0.4]


def test_a_rare_partner_loses_to_a_common_one_only_on_the_side_that_the_table_keeps_single():
    usual, second_town, second_firm, apart = weighed(
        1, [(1, 11, 0.8, 40), (1, 12, 0.8, 1), (2, 11, 0.8, 1), (3, 13, 0.8, 1)]
    )
    assert second_town < 0.5 < apart < usual and second_firm == pytest.approx(apart)


def test_a_phrase_counts_by_the_facts_that_share_it_and_not_by_its_repeats():
    rows = [(fact, 1) for fact in range(40)] + [(40, 2)] * 40 + [(41, 3)]
    votes = pd.DataFrame(rows, columns=["fact", "phrase"]).assign(chance=0.7)
    (scorer := torch.nn.Identity()).trust_in_new = 1
    model = Model(scorer, labels=["NA", "in"])
    shared, repeated, lone = by_phrase(model, votes).groupby("phrase")["chance"].max()
    assert shared == pytest.approx(0.7) and repeated == lone < 0.55
    assert by_phrase(model, votes[-1:])["chance"].item() == pytest.approx(0.7)


def test_a_phrase_is_the_order_of_two_names_and_the_words_between():
    text = Text.of(["Ana of Oslo met Bo Li Of Rome and Cy in Bern"])
    spans = np.array([[[0, 1], [2, 3]], [[4, 6], [7, 8]], [[2, 3], [0, 1]], [[9, 10], [11, 12]]])
    first, alike, *others = phrases(text, spans, spans[:, 0, 0] < spans[:, 1, 0])
    assert first == alike and len({first, *others}) == 3


def test_only_a_document_of_several_sentences_has_a_lead():
    table = roles_of(["Ana Bo"], ["Oslo"], [0])[0]
    texts = ["Ana Bo is in Oslo. " * count for count in (5, 2)]
    linked = Reader(table)(Shard.of([Document(str(at), one) for at, one in enumerate(texts)]))
    assert _in_lead(linked, np.arange(14).reshape(7, 2)).tolist() == [True] + [False] * 6


def test_a_lone_name_of_the_table_beside_a_capital_is_part_of_a_longer_one():
    table = roles_of(["Ana Bo"], ["Oslo"], [0])[0]
    text = Text.of(["We took the Oslo Metro.", "In Oslo it rains.", "Ana Bo met Oslo Mayor Li."])
    assert in_longer_names(text, match(text, table)).tolist() == [True, False, False, False]


@pytest.mark.parametrize("shape", [(8, 24), (24, 8)])
def test_muon_keeps_the_directions_and_levels_their_sizes(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    sizes = left.T @ orthogonalised(matrix).float() @ right.T
    torch.testing.assert_close(sizes, sizes.diag().diag(), atol=0.05, rtol=0)
    assert ((sizes.diag() > 0.6) & (sizes.diag() < 1.25)).all()


def test_the_sparse_scorer_trains_no_network_where_capitals_mark_a_large_text(monkeypatch):
    monkeypatch.setattr("dsie_torch.reading.study._LARGE", 0)
    result = extract(documents(PAIRS[:200]), TABLE, recipe=replace(DNMAR_AUTO, scorer="sparse"))
    assert isinstance(result.extractor.reader.finder, CapitalsFinder)
