"""Linking, ids and statuses, with a model that needs no training."""

# ruff: noqa: RUF001

import re

import numpy as np
import pandas as pd
import pytest
import torch

from dsie_torch import Extractor, InputError, extract
from dsie_torch.facts.missing_names import hints
from dsie_torch.facts.variants import variants
from dsie_torch.io.documents import Document
from dsie_torch.nn import Model, Scorer
from dsie_torch.reading import Found, MentionFinder
from dsie_torch.reading.fitting import with_mentioned
from dsie_torch.reading.mentions import Shard
from dsie_torch.reading.reader import Reader
from dsie_torch.table import read_facts
from dsie_torch.text.naming import Naming

VERBS = ["joined", "married"]


class Capitalised(MentionFinder):
    def forward(self, text):
        names = re.finditer(r"[A-ZА-Я](\.|\w*)( [A-ZА-Я](\.|\w*))*", text.string)
        return Found.of_characters(text, [one.span() for one in names])


class Verbs(Scorer):
    """`A joined B` states its fact, and `A married B` states it both ways."""

    def forward(self, candidates):
        between = np.array([candidates.text.spell(*gap) for gap in candidates.gaps], object)
        joined, married = (between == verb for verb in VERBS)
        stated = np.stack([joined & ~np.asarray(candidates.reversed), married], 1)
        return torch.nn.functional.pad(torch.tensor(np.where(stated, 9.0, -9.0)), (1, 0)).float()


def frame(rows, columns=("head", "relation", "tail")):
    return pd.DataFrame([row.split("|") for row in rows], columns=columns)


def table_of(facts, aliases=None):
    return read_facts(frame(facts), aliases and frame(aliases, ["entity", "alias"]))[0]


def extractor(table):
    return Extractor(Model(Verbs(), labels=["NA", *VERBS]), Reader(table, Capitalised()))


def run(docs, facts=("Zed|joined|Zulu",), aliases=None, stemmer=None):
    return extractor(table_of(facts, aliases).stemmed(Naming(stemmer))).extract(docs, workers=1)


def rows(result, *columns):
    found = result.facts[[*(columns or ("head", "tail", "in_kb"))]]
    return sorted(map(tuple, found.to_numpy().tolist()))


@pytest.mark.parametrize(
    "other",
    [
        "Holt joined General Motors.",
        "Mira J. Holt joined General Motors Corp.",
        "M. Holt joined GM.",
    ],
)
def test_a_fact_is_one_row_however_its_documents_spell_it(other):
    docs = ["Mira Holt joined General Motors.", "so Mira Holt joined General Motors too.", other]
    assert rows(run(docs)) == [("Mira Holt", "General Motors", False)]
    known = run([other], ["Mira Holt|joined|General Motors Company"])
    assert rows(known) == [("Mira Holt", "General Motors Company", True)]
    assert known.unstated.empty


def test_a_full_name_may_add_a_small_word():
    known = run(["Mira Holt joined Acme."], ["Mira bint Omar Holt|joined|Acme"])
    assert rows(known) == [("Mira bint Omar Holt", "Acme", True)]


def test_a_familiar_or_padded_name_repeats_a_known_fact():
    facts = ["Kenneth Holt|joined|Acme Corporation", "James Quill|joined|Acme Corporation"]
    facts += ["Robert Dahl|joined|Acme Corporation"]
    names = "Ken Holt", "Jamie Quill", "Kendra Holt", "Bob Dahl", "Bill Dahl"
    docs = [*(f"{name} joined Acme." for name in names), "James Quill joined Acme Chairman."]
    assert rows(run(docs, facts), "head", "in_kb") == [
        ("Bill Dahl", False),
        ("James Quill", True),
        ("Kendra Holt", False),
        ("Kenneth Holt", True),
        ("Robert Dahl", True),
    ]


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("Полиция Бельгии", "бельгийская полиция", True),
        ("директора ЦРУ", "директор Центрального разведывательного управления", True),
        ("Полиция Бельгии", "польская полиция", False),
        ("Иван Петров", "Петр Иванов", False),
    ],
)
def test_a_phrase_may_be_reordered_or_hold_initials(one, other, same):
    assert variants([one, other], Naming("ru")).empty != same


def test_a_short_form_means_what_the_other_documents_say():
    docs = ["the drug Cisplatin (CDDP) works.", "General Motors fell as GM said."]
    found = run([*docs, "Holt joined CDDP.", "Quill joined GM."])
    assert rows(found, "tail") == [("Cisplatin",), ("General Motors",)]


def test_a_surname_that_fits_two_people_stays_apart():
    docs = [f"{name} joined Acme." for name in ("Mira Holt", "Tom Holt", "Holt")]
    assert rows(run(docs), "head") == [("Holt",), ("Mira Holt",), ("Tom Holt",)]


def test_a_first_word_that_fits_two_firms_repeats_only_the_likelier():
    docs = [f"Holt joined {name}." for name in ("Acme Tools", "Acme Radio", "Acme")]
    found = run([*docs, "so Holt joined Acme Tools too."])
    assert rows(found, "tail") == [("Acme Radio",), ("Acme Tools",)]


def test_a_part_of_a_name_is_another_entity_where_the_table_shows_it():
    facts = [f"{town}{more}|joined|Norway" for town in ("Oslo", "Voss") for more in ("", " Bank")]
    docs = ["Bergen joined Norway.", "Bergen Bank joined Norway.", "Oslo and Voss."]
    assert len(run(docs, facts).facts) == 2
    assert len(run(docs, facts[::2]).facts) == 1


def test_an_inflected_name_is_the_same_row_under_its_shortest_form():
    docs = ["Анна joined Иерусалиме.", "Анна joined Иерусалим."]
    assert rows(run(docs, stemmer="ru"), "tail") == [("Иерусалим",)]
    docs = [f"{name} joined Acme." for name in ("Иваном Гонзалесом", "Игорь Гонсалес")]
    found = run(docs, ["Иван Гонсалес|joined|Acme"], stemmer="ru")
    assert rows(found, "head", "in_kb") == [("Иван Гонсалес", True), ("Игорь Гонсалес", False)]


@pytest.mark.parametrize("both_ways", [False, True])
def test_a_known_fact_is_not_new_when_it_is_turned_round(both_ways):
    facts = [f"A{at}|married|B{at}" for at in range(5)]
    facts += [f"B{at}|married|A{at}" for at in range(4)] * both_ways + ["A0|joined|B0"]
    docs = [f"B{at} married A{at}." for at in range(6)] + ["B0 joined A0."]
    new = run(docs, facts).facts.query("not in_kb")
    assert new["relation"].value_counts().to_dict() == {"married": 1 + both_ways, "joined": 1}
    for row in new.itertuples():
        assert row.sentence[row.head_start : row.head_end] == row.head


def test_a_relation_is_known_under_another_spelling():
    assert table_of(["A|born_in|B", "A|Born In|B", "C|bornIn|B"]).labels == ["born_in"]
    assert rows(run(["Holt joined Acme."], ["Holt|JOINED|Acme"]), "in_kb") == [(True,)]


def test_a_lone_legal_ending_is_no_name():
    assert run(["Holt joined Inc.", "Ltd joined Acme."]).facts.empty


IDS = ["Q1|joined|Q7", "Q2|joined|Q8"]
NAMES = ["Q1|Mira Holt", "Q1|Mimi", "Q2|Mira Holt", "Q7|Acme", "Q8|Zulu", "Q9|Brix", "Q9|Brixel"]


def test_a_table_of_ids_gives_ids_and_names():
    found = run(["Mimi joined Brixel.", "Quill joined Acme."], IDS, NAMES)
    assert rows(found, "head", "head_id", "head_name", "tail", "tail_name") == [
        ("Q1", "Q1", "Mira Holt", "Q9", "Brix"),
        ("Quill", "", "Quill", "Q7", "Acme"),
    ]
    assert found.unstated["tail_name"].tolist() == ["Acme", "Zulu"]


@pytest.mark.parametrize(
    ("context", "meant"),
    [("she left Zulu.", "Q2"), ("we call her Mimi at Zulu.", "Q1"), ("", ""), ("Acme, Zulu.", "")],
)
def test_a_shared_name_is_settled_by_its_document_or_left_unlinked(context, meant):
    found = run([f"Mira Holt joined Brix, and {context}"], IDS, NAMES)
    assert rows(found, "head_id", "head_name") == [(meant, "Mira Holt")]


def test_ids_are_compared_letter_for_letter_and_numbers_are_not_looked_for():
    table = table_of(["a1b|joined|12", "A1B|joined|1-2"], ["a1b|W", "A1B|X", "12|Y", "1-2|Z"])
    assert len(set(table.arguments.ravel())) == 4
    assert len(table.occurrences(Shard.of([Document("", "12 or 1-2")]).text).name) == 0


def marked(text, *ids):
    names = re.finditer(r"[A-Z]\w+( [A-Z]\w+)*", text)
    spans = [{"pos": one.span(), "id": own} for one, own in zip(names, ids, strict=True)]
    return {"text": text, "mentions": spans}


def test_the_ids_of_mentions_decide():
    docs = [marked("Mira Holt joined Acme", one, "Q7") for one in ("Q1", "Q2", "Q3")]
    found = run(pd.DataFrame([*docs, marked("Mo joined Acme", "Q3", "Q7")]), IDS, NAMES)
    assert rows(found, "head", "in_kb") == [("Q1", True), ("Q2", False), ("Q3", False)]


def test_mentions_name_the_ids_of_a_table_with_no_aliases():
    document = Document("", "Holt joined Acme", ((0, 4, None, "Q1"), (12, 16, None, "Q7")))
    table = with_mentioned(table_of(IDS), [Shard.of([document])])
    found = extractor(table).extract(["Holt joined Acme."], workers=1)
    assert rows(found, "head", "head_name", "in_kb") == [("Q1", "Holt", True)]


def test_every_status_is_true():
    facts = [f"{head}|joined|Acme" for head in ("Abe", "Bea", "Cal", "Dot", "Eve")]
    docs = ["Abe left.", "Bea left. Acme fell.", "Cal sued Acme.", "So dot sued Acme."]
    assert dict(run(docs, facts).unstated[["head", "status"]].to_numpy()) == {
        "Abe": "names never in one document",
        "Bea": "names never in one sentence",
        "Cal": "not stated",
        "Dot": "not stated",
        "Eve": "a name is not in the text",
    }


def test_few_names_are_explained_by_side_and_by_the_nearest_spelling():
    docs, facts = ["Mira Holt joined Brightlane Labs."], frame(["Mira Holt|joined|Brightlain Labs"])
    said = "0 of the table's 1 tail names.*\n.*'Brightlain Labs' is 'Brightlane Labs'"
    with pytest.raises(InputError, match=said):
        extract(docs, facts, workers=1)
    names = extractor(table_of(IDS)).extract(docs, facts, workers=1).metrics["names"]
    assert names["head"] == {"in_table": 1, "found": 1}
    assert re.search(said, "\n".join(hints(names)))


def test_half_an_emoji_in_a_name_is_kept():
    text = "Ho\ud83dlt joined Acme"
    document = Document("", text, ((0, 5, None), (13, 17, None)))
    assert rows(run([document]), "head") == [(text[:5],)]
