from collections import Counter

import numpy as np
import pandas as pd
import pytest

from dsie_torch.facts.pooling import pooled
from dsie_torch.facts.statements import MAX_WORDINGS, Statements
from dsie_torch.table import read_facts
from dsie_torch.text.text import Text


def facts(*rows):
    return pd.DataFrame(rows, columns=["head", "relation", "tail"])


def test_aliases_accents_and_underscores_name_one_entity():
    aliases = pd.DataFrame({"entity": ["São_Paulo"], "alias": ["Sampa"]})
    table, _ = read_facts(facts(("Brazil", "contains", "São_Paulo")), aliases)
    found = table.find_names(["são_paulo", "Sao Paulo", "SAMPA", "Brazil", "X"])
    assert found.tolist() == [1, 1, 1, 0, -1]


def test_case_and_spacing_make_no_new_relation_or_name():
    rows = ("A\u00a0B", "Born In", "C"), ("a b", "born  in", "D"), ("E", "born  in", "c")
    table, _ = read_facts(facts(*rows))
    expected = [["A B", "born in", "C"], ["A B", "born in", "D"], ["E", "born in", "C"]]
    assert table.frame().to_numpy().tolist() == expected


def test_the_longest_name_wins_and_stays_in_its_sentence():
    table, _ = read_facts(facts(("York", "near", "New_York"), ("Today", "near", "York")))
    text = Text.of(["To day we left NEW YORK. It is new. York is not."])
    start, end, _ = table.spelt_in(text)
    assert [*map(text.spell, start, end, strict=True)] == ["NEW YORK", "York"]


@pytest.mark.parametrize("shards", [1, 7, 200])
def test_pooling_keeps_each_facts_best_distinct_wordings_however_it_is_sharded(shards):
    rng = np.random.default_rng(0)
    votes = pd.DataFrame({"fact": rng.integers(3, size=200), "wording": rng.integers(90, size=200)})
    votes["chance"], none = rng.random(200), np.empty(0, int)
    parts = [votes[at::shards] for at in range(shards)]
    found = pooled(Statements(part, part, none, none, Counter(rows=len(part))) for part in parts)
    for fact, rows in votes.groupby("fact"):
        best = sorted(rows.groupby("wording")["chance"].max(), reverse=True)[:MAX_WORDINGS]
        assert found.votes.loc[found.votes["fact"] == fact, "chance"].tolist() == best
        assert found.evidence.loc[found.evidence["fact"] == fact, "chance"].tolist() == best[:1]
    assert found.sizes == {"rows": 200}
