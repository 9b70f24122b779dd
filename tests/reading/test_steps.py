"""The steps that learn nothing, against exhaustive search and worked examples."""

# ruff: noqa: RUF001

import re
from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsie_torch.facts.scores import scores_of
from dsie_torch.io.documents import Document
from dsie_torch.reading import Found, MentionFinder
from dsie_torch.reading.lexicon import forms_of
from dsie_torch.reading.lists import learn_joiners, stand_ins
from dsie_torch.reading.matching import Trust, match, uses_of
from dsie_torch.reading.mentions import Shard, spooled
from dsie_torch.reading.pairs import document_pairs
from dsie_torch.reading.reader import Reader
from dsie_torch.reading.study import study
from dsie_torch.shards import Workers
from dsie_torch.table import NO_FACTS, read_facts
from dsie_torch.text.naming import Matcher, name_key
from dsie_torch.text.text import WINDOW, Text


class Marked(MentionFinder):
    """Finds the names that a pattern's groups match. A group's name is its type."""

    def __init__(self, pattern):
        super().__init__()
        self.pattern = pattern

    def forward(self, text):
        found = re.finditer(self.pattern, text.string)
        return Found.of_characters(text, [(*one.span(), one.lastgroup) for one in found])


def table_of(*rows):
    return read_facts(pd.DataFrame(rows, columns=["head", "relation", "tail"]))[0]


def shard_of(*texts):
    return Shard.of([Document(str(at), text) for at, text in enumerate(texts)])


def read(pattern, *texts, table=NO_FACTS):
    return Reader(table, Marked(pattern))(shard_of(*texts))


WORDS = st.sampled_from(["a", "B", "ab", "á", "-", "ba"])


@given(st.lists(WORDS, max_size=12), st.lists(st.lists(WORDS, min_size=1, max_size=3), max_size=4))
def test_the_matcher_finds_every_span_with_a_names_key(words, parts):
    words = [word for at, word in enumerate(words) if word != "-" or at % 2]
    names = [" ".join(part) for part in parts]
    keys, found = [*map(name_key, names)], Matcher(names).find(Text.of([" ".join(words)]))
    expected = {
        (start, end, keys.index(key))
        for start, end in combinations(range(len(words) + 1), 2)
        if "-" not in (words[start], words[end - 1])
        and (key := name_key(" ".join(words[start:end]))) in keys
    }
    assert set(zip(*(part.tolist() for part in found), strict=True)) == expected


@given(st.sets(st.tuples(st.integers(0, 8), st.integers(1, 4)), min_size=1), st.booleans())
def test_a_span_goes_only_if_it_clashes_with_one_that_stays(given_spans, nested):
    spans = [(start, start + size) for start, size in given_spans]
    sure = np.random.default_rng(0).random(len(spans))
    found = Found.of(*np.array(spans).T, sure).in_order().compatible(nested)
    kept = list(zip(found.start.tolist(), found.end.tolist(), strict=True))

    def clash(one, other):
        (a, b), (c, d) = sorted([one, other])
        return a < c < b < d if nested else c < b

    assert not any(clash(*pair) for pair in combinations(kept, 2))
    assert all(any(clash(span, own) for own in kept) for span in set(spans) - set(kept))


@given(st.lists(st.sampled_from(["Al", "Bo", "Cy", "and", "so", "too !"]), max_size=25))
def test_each_pair_of_entities_has_a_bag_that_opens_with_its_closest_mentions(words):
    linked = read(r"Al|Bo|Cy", " ".join(["Now", *words]))
    found, pairs, names = (
        linked.found,
        document_pairs(linked),
        linked.names(np.arange(len(linked.found))),
    )
    sentences = linked.text.sentence_of(found.start)

    def distance(one, other):
        return sentences[one] != sentences[other], abs(found.start[one] - found.start[other])

    firsts = {(names[head], names[tail]): distance(head, tail) for head, tail in pairs.firsts}
    every = list(permutations(range(len(names)), 2))
    assert len(firsts) == len(pairs.firsts)
    assert firsts == {
        pair: min(distance(a, b) for a, b in every if (names[a], names[b]) == pair)
        for pair in permutations(set(names), 2)
    }


def test_pairs_reach_only_so_many_sentences():
    linked = read(r"Al|Bo|Cy", "Al won. Bo lost. Cy left.")
    assert {*map(tuple, document_pairs(linked, 1).firsts)} == {(0, 1), (1, 0), (1, 2), (2, 1)}


def test_pairs_span_only_so_many_tokens():
    linked = read(r"Al|Bo|Cy", "Al met Bo and then Cy")
    assert {*map(tuple, document_pairs(linked, span=2).firsts)} == {(0, 1), (1, 0)}


def test_a_typographic_apostrophe_is_the_typed_one_to_the_networks():
    typed, printed = (Text.of([f"Acme{mark}s chief won{mark}t go"]) for mark in "'’")
    assert (forms_of(typed)[typed.tokens] == forms_of(printed)[printed.tokens]).all()


def test_a_long_document_is_read_in_windows_that_part_no_neighbours():
    linked = read(r"N\d+", " ".join(f"Then N{at} came home late." for at in range(600)))
    pairs = document_pairs(linked)
    assert np.diff(pairs.candidates.windows).max() < 2 * WINDOW < len(linked.text.tokens)
    assert {(at, at + 1) for at in range(599)} <= set(map(tuple, pairs.firsts.tolist()))
    spans = pairs.candidates.spans
    assert (spans.min(axis=(1, 2)) >= pairs.candidates.windows[:, 0]).all()
    assert (spans.max(axis=(1, 2)) <= pairs.candidates.windows[:, 1]).all()


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["Mira Holt won. Holt left."], ["Mira Holt"] * 2),
        (["Mira Jane Holt won. Mira Holt left."], ["Mira Jane Holt"] * 2),
        (["Mira Holt won.", "Holt left."], ["Mira Holt", "Holt"]),
        (["none", "Mira Holt won.", "Holt left."], ["Mira Holt", "Holt"]),
        (["Bank of Oslo fell, as BO said."], ["Bank of Oslo"] * 2),
        (["Acme Tool Corp fell. Acme rose."], ["Acme Tool Corp"] * 2),
        (["Holt met Mira Holt."], ["Holt", "Mira Holt"]),
        (["Bank of Oslo is in Oslo."], ["Bank of Oslo", "Oslo"]),
        (["Air Norway flies to Norway."], ["Air Norway", "Norway"]),
        (["Acme Corp fell. Acme rose."], ["Acme Corp"] * 2),
        (["of cisplatin (CDDP), as CDDP does."], ["cisplatin"] * 3),
        (["of cisplatin (FDA), as FDA says."], ["cisplatin", "FDA", "FDA"]),
    ],
)
def test_short_forms_join_their_names(texts, expected):
    table = table_of(("Bergen", "in", "Norway"), ("Tromsø", "in", "Norway"))
    linked = read(r"cisplatin|[A-Z]\w+( (of )?[A-Z]\w+)*", *texts, table=table)
    assert linked.names(np.arange(len(linked.found))) == expected
    assert len(set(linked.links.keys)) == len(set(expected))


@pytest.mark.parametrize(("place", "shown"), [("Rome", "Mira Bergen"), ("Norway", "Bergen")])
def test_a_surname_is_the_tables_entity_only_beside_a_partner(place, shown):
    text = f"Mira Bergen won. Bergen left {place}."
    linked = read(r"[A-Z]\w+( [A-Z]\w+)?", text, table=table_of(("Bergen", "in", "Norway")))
    assert linked.names(np.arange(2)) == [shown] * 2


def test_a_spelling_that_seldom_meets_a_partner_is_believed_only_beside_one():
    table, text = table_of(("May", "leads", "Acme")), Text.of(["May leads Acme."] + ["In May."] * 9)
    matches = match(text, table)
    believed = Trust.of([uses_of(text, matches, table)]).believed(matches)
    assert text.document_of(matches.start[believed]).tolist() == [0, 0]


def test_each_name_of_a_list_stands_in_for_the_nearest():
    texts = [f"P{at} and P{at + 9} sang." for at in range(9)] + ["C1 hired P1, P2 and P3, C2 said."]
    linked = read(r"(?P<person>P\d+)|(?P<company>C\d+)", *texts)
    arguments = document_pairs(linked).candidates.arguments
    lent = arguments[stand_ins(linked, arguments, learn_joiners(linked, NO_FACTS))]
    own, theirs = ([*zip(*map(linked.names, rows.T), strict=True)] for rows in (arguments, lent))
    moved = {one: other for one, other in zip(own, theirs, strict=True) if one[0] == "C1"}
    assert moved == {("C1", "C2"): ("C1", "C2")} | {("C1", f"P{at}"): ("C1", "P1") for at in "123"}


def studied(texts, table, held_out=0.0):
    with spooled([shard_of(*texts)]) as spool:
        return study(spool, table, 10**6, held_out, 0, None, Workers(1))


def test_names_are_stemmed_only_where_the_text_inflects_them():
    towns = [f"{one}{other}ров" for one in ("Ка", "Ле", "Ми", "Ту", "Зо") for other in "бвгдж"]
    table = table_of(*(("Анна", "жила", town) for town in towns))
    inflected = studied([f"Анна жила в {town}е, и это было давно." for town in towns], table)
    assert (inflected.language, inflected.table.naming.stemmer) == ("ru", "ru")
    assert (
        studied([f"Анна и {town}, это было." for town in towns], table).table.naming.stemmer is None
    )


def test_no_passage_is_chosen_for_a_hidden_fact():
    rows = [(f"P{at}", "joined", f"C{at}") for at in range(100)]
    chosen = studied([" ".join(row) for row in rows], table_of(*rows), 0.3)
    assert 15 < chosen.hidden.sum() < 45
    assert [int(chosen.shard.text.documents[at]) for at in chosen.stating] == np.flatnonzero(
        ~chosen.hidden
    ).tolist()


def test_many_wordings_never_lower_a_score_unless_they_doubt_it():
    chances = {"once": [0.9], "often": [0.9] * 500, "fluke": [0.9] + [0.05] * 49}
    votes = (
        pd.Series(chances).explode().astype(float).rename_axis("fact").reset_index(name="chance")
    )
    score = scores_of(votes)["score"]
    assert score["often"] >= score["once"] - 1e-9 and score["once"] == pytest.approx(0.9)
    assert score["fluke"] < 0.5
