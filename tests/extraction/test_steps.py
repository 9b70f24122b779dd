from collections import Counter

import numpy as np
import pandas as pd
import pytest

from dsie_torch.extraction.alignment import MAX_BAG
from dsie_torch.extraction.mentions import MentionFinder
from dsie_torch.extraction.parsing import Parse
from dsie_torch.extraction.pooling import MAX_WORDINGS, Statements, pooled
from dsie_torch.extraction.short_forms import learn_short_forms
from dsie_torch.extraction.table import NO_FACTS, name_keys, read_facts
from dsie_torch.io.documents import Document
from dsie_torch.pipelines.documents import read_aligned


def facts(*rows):
    return pd.DataFrame(rows, columns=["head", "relation", "tail"])


def read(names, *texts):
    return MentionFinder(names, None, None).read([Document("d", text) for text in texts])


def written(part, mentions=slice(None)):
    return [part.text[start:end] for start, end in part.spans[mentions]]


def test_the_longest_name_wins_and_case_counts_only_in_cased_text():
    names = ["York", "New York", "Turkey"]
    assert written(read(names, "We ate turkey in NEW YORK.")) == ["NEW YORK"]
    assert written(read(names, "we flew from turkey to new york")) == ["turkey", "new york"]


def test_aliases_accents_and_underscores_name_one_entity():
    aliases = pd.DataFrame({"entity": ["São_Paulo", "Nowhere"], "alias": ["Sampa", "X"]})
    table, notes = read_facts(facts(("Brazil", "contains", "São_Paulo")), aliases)
    found = table.find(name_keys(["são_paulo", "Sao Paulo", "SAMPA", "Brazil", "X"]))
    assert found.tolist() == [1, 1, 1, 0, -1]
    assert notes["aliases"] == {"alias of an entity that the facts lack": 1}


def test_case_and_spacing_make_no_new_relation_or_name():
    rows = ("A\u00a0B", "Born In", "C"), ("a b", "born  in", "D"), ("E", "born  in", "c")
    table, _ = read_facts(facts(*rows))
    expected = [["A B", "born in", "C"], ["A B", "born in", "D"], ["E", "born in", "C"]]
    assert table.frame().to_numpy().tolist() == expected


def test_a_surname_stands_for_the_latest_full_name_of_its_own_document():
    names = ["Mira Holt", "Tom Holt", "Holt"]
    part = read(names, "Mira Holt came. Holt sat. Tom Holt came. Holt left.", "Then Holt rang.")
    full = learn_short_forms([part], NO_FACTS).resolve(part, NO_FACTS).full
    assert written(part, full) == ["Mira Holt"] * 2 + ["Tom Holt"] * 2 + ["Holt"]


def test_a_name_that_mostly_stands_alone_is_no_short_form():
    part = read(["Air France", "France"], "Air France left France.", *["We love France."] * 9)
    full = learn_short_forms([part], NO_FACTS).resolve(part, NO_FACTS).full
    assert written(part, full)[:2] == ["Air France", "France"]


def test_alignment_caps_a_huge_bag_and_labels_one_direction(tmp_path):
    texts = [f"Mira Holt spent {day} days in Oslo." for day in range(500)] * 2
    corpus, _ = read_aligned(texts, facts(("Mira Holt", "visited", "Oslo")))
    assert len(corpus) == 2 * MAX_BAG and len(corpus.sentences) == MAX_BAG
    heads = {corpus.entities[head] for head, _ in corpus.pairs[corpus.labels[:, 0]]}
    assert heads == {"Mira Holt"} and len(corpus.labels) == MAX_BAG


@pytest.mark.parametrize("shards", [1, 7, 200])
def test_pooling_keeps_each_facts_best_distinct_wordings_however_it_is_sharded(shards):
    rng = np.random.default_rng(0)
    votes = pd.DataFrame({"fact": rng.integers(3, size=200), "wording": rng.integers(90, size=200)})
    votes["odds"], none = rng.random(200), np.empty(0, int)
    parts = [votes[at::shards].assign(pair=votes["fact"] // 2) for at in range(shards)]
    found = pooled(
        (
            Statements(part, part, none, none, Counter(rows=len(part))),
            part[["pair", "wording"]].to_numpy(),
        )
        for part in parts
    )
    for fact, rows in votes.groupby("fact"):
        best = sorted(rows.groupby("wording")["odds"].max(), reverse=True)[:MAX_WORDINGS]
        assert found.votes.loc[found.votes["fact"] == fact, "odds"].tolist() == best
        assert found.evidence.loc[found.evidence["fact"] == fact, "odds"].tolist() == best[:1]
        uses = votes.loc[votes["fact"] // 2 == fact // 2, "wording"].nunique()
        assert found.evidence.loc[found.evidence["fact"] == fact, "uses"].tolist() == [uses]
    assert found.sizes == {"rows": 200}


def test_a_dependency_path_runs_from_top_word_to_top_word():
    text = "Mira Holt quietly founded Bank of Oz"
    spans = np.array([[0, 4], [5, 9], [10, 17], [18, 25], [26, 30], [31, 33], [34, 36]])
    arcs = ["compound", "nsubj", "advmod", "ROOT", "dobj", "prep", "pobj"]
    tree = Parse(spans, np.array([1, 3, 3, 3, 3, 4, 5]), arcs)
    assert tree.path(text, [0, 9], [26, 36]) == "up_nsubj founded down_dobj"
    assert tree.path(text, [26, 30], [34, 36]) == "down_prep of down_pobj"
