import csv

import pandas as pd
import pytest
import rdflib

from dsie_torch.errors import InputError
from dsie_torch.io.given_facts import given_facts
from dsie_torch.io.graph_writing import write_neo4j, write_turtle
from dsie_torch.io.graphs import Predicate
from dsie_torch.table import read_facts

TURTLE = """@prefix : <http://example.org/> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
:Q1 a :Firm ; rdfs:label "Акме"@ru, "Acme"@en ; :P1 :Mira_Holt, [ :P1 :Q1 ] ; :founded 1976 .
:P1 rdfs:label "chief" .
"""
NAMES = ['"Big Mo" O\'Neil', "two\r\nlines", "林海川 <a> \\n", "=Олег, 007", "a b", "a%20b", '"""']
QUERY = """SELECT ?head ?tail ?sentence ?source ?score WHERE {
  ?h ?r ?t . ?h rdfs:label ?head . ?t rdfs:label ?tail . ?r rdfs:label "works for" .
  [] rdf:subject ?h ; rdf:predicate ?r ; rdf:object ?t ;
     dsie:sentence ?sentence ; dsie:source ?source ; dsie:score ?score }"""


@pytest.mark.parametrize("kind", ["ttl", "nt"])
def test_a_graph_gives_facts_whose_labels_are_names(tmp_path, kind):
    text = TURTLE if kind == "ttl" else rdflib.Graph().parse(data=TURTLE).serialize(format="nt")
    (path := tmp_path / f"a.{kind}").write_text(text, "utf-8")
    table, notes = read_facts(given := given_facts(path))
    acme, mira = "http://example.org/Q1", "http://example.org/Mira_Holt"
    assert table.frame().to_numpy().tolist() == [[acme, "chief", mira], [acme, "founded", "1976"]]
    found = table.described(table.find_names(["Акме", "mira holt"]))
    assert found[["name", "id"]].to_numpy().tolist() == [["Acme", acme], ["Mira Holt", mira]]
    assert given.predicates["founded"] == ("http://example.org/founded", True)
    assert sorted(notes["facts"].values()) == [1, 1, 2]


@pytest.mark.parametrize("damage", [":a :b", ':a :b "c .', "x:a :b :c .", ":a :b :c :d ."])
def test_bad_syntax_is_refused_by_line(tmp_path, damage):
    (tmp_path / "a.ttl").write_text(TURTLE + damage, "utf-8")
    with pytest.raises(InputError, match=r"a\.ttl, line 5: not Turtle"):
        given_facts(tmp_path / "a.ttl")


@pytest.fixture
def facts():
    columns = "head", "head_name", "sentence", "source", "document"
    rows = dict.fromkeys(columns, NAMES) | dict.fromkeys(("tail", "tail_name"), NAMES[::-1])
    return pd.DataFrame(rows).assign(relation="works for", score=0.75, in_kb=False)


def test_sparql_finds_each_fact_with_its_sentence(tmp_path, facts):
    write_turtle(facts, lambda name: Predicate(name, False), tmp_path / "a.ttl")
    found = rdflib.Graph().parse(tmp_path / "a.ttl").query(QUERY)
    assert {(*map(str, row[:4]), float(row[4])) for row in found} == {
        (head, tail, head, head, 0.75) for head, tail in zip(NAMES, NAMES[::-1], strict=True)
    }
    assert given_facts(tmp_path / "a.ttl").rows.frame["relation"].tolist() == ["works for"] * 7


def test_the_files_for_neo4j_keep_every_name(tmp_path, facts):
    write_neo4j(facts, tmp_path)
    with (
        (tmp_path / "nodes.csv").open(encoding="utf-8", newline="") as nodes,
        (tmp_path / "relationships.csv").open(encoding="utf-8", newline="") as edges,
    ):
        names = {row["id:ID"]: row["name"] for row in csv.DictReader(nodes)}
        found = [(names[row[":START_ID"]], row["sentence"]) for row in csv.DictReader(edges)]
    assert found == [(name, name) for name in NAMES] and len(names) == len(NAMES)
