"""A saved model, from the files that people have to those that their tools read."""

import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

import pandas as pd
import pytest
import rdflib

from dsie_torch import Extractor, extract
from dsie_torch.io.tables import ranked_file, read_table
from tests.extraction.conftest import QUICK
from tests.io.samples import as_pdf

ROOT = Path(__file__).parents[2]
JOB = "The paper says that Tanko Fefare works for Tidara Group, according to a filing."
TEXT = f"The rain fell all day.\n{JOB}"


@pytest.fixture(scope="module")
def model(example, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes") / "model"
    extract(example.texts, example.table, **QUICK).extractor.save(folder)
    return folder


@pytest.fixture(scope="module")
def extractor(model):
    return Extractor.load(model)


def test_one_string_gives_tuples_and_a_display(extractor):
    result = extractor.extract(TEXT.replace("filing", "<b> filing"))
    assert result.tuples(0.5) == [("Tanko Fefare", "works_for", "Tidara Group")]
    assert result.metrics["inputs"]["docs"]["path"] == "docs"
    assert "<td>Tanko Fefare</td>" in result._repr_html_() and "&lt;b&gt;" in result._repr_html_()
    assert "from 1 documents" in repr(result)


def test_evidence_cites_its_own_page_and_line(extractor, tmp_path):
    (tmp_path / "a.pdf").write_bytes(as_pdf(["Report", "The rain fell all day.", JOB], 3))
    (tmp_path / "a.txt").write_text(f"\n{TEXT}")
    for name, expected in {
        "a.pdf": ["a.pdf", "a.pdf, page 2"],
        "a.txt": ["a.txt:2", "a.txt, line 3"],
    }.items():
        assert (
            extractor.extract(tmp_path / name).facts.loc[0, ["document", "source"]].tolist()
            == expected
        )


def test_a_wide_table_comes_back_with_its_blanks_filled(extractor, tmp_path):
    typed = "Person,Works for\nMolan Nornaki,Oslo\nTanko FEFARE,{}\nCove,\n"
    (tmp_path / "a.csv").write_text(typed.format(""))
    text = f"{TEXT}\nThe paper says that Molan Nornaki works for Kabole Labs."
    result = extractor.extract(text, tmp_path / "a.csv")
    assert ("Molan Nornaki", "works_for", "Kabole Labs") in result.tuples(0.5)
    result.save(out := tmp_path / "out", "wide")
    assert (out / "facts.csv").read_text() == typed.format("Tidara Group")
    filled = pd.read_csv(out / "filled.csv")
    assert filled[["line", "tail", "sentence"]].to_numpy().tolist() == [[3, "Tidara Group", JOB]]
    assert len(read_table(ranked_file(out), ["head", "score"]).frame) == len(result.facts)
    frame = pd.read_csv(tmp_path / "a.csv", index_col="Person")
    table, cells = extractor.extract(text, frame).filled()
    assert table.iloc[:2, 0].tolist() == ["Oslo", "Tidara Group"] and frame.iloc[1].isna().all()
    assert cells["score"].tolist() == filled["score"].tolist()


def test_a_long_table_is_turned_wide_and_nothing_may_be_found(extractor, tmp_path):
    for at, text in enumerate((TEXT, "The rain fell.")):
        result = extractor.extract(text, [("Cove", "works_for", "Oslo")])
        for shape in ("ttl", "neo4j", "wide"):
            result.save(tmp_path, shape, overwrite=True)
        rows = [["Cove", "Oslo"], ["Tanko Fefare", "Tidara Group"]][: 2 - at]
        assert pd.read_csv(tmp_path / "facts.csv").to_numpy().tolist() == rows


def test_a_graph_gets_its_own_iris_back(extractor, tmp_path):
    (tmp_path / "a.nt").write_text(
        '<urn:x:1> <http://www.w3.org/2000/01/rdf-schema#label> "Tanko Fefare" .\n'
        "<urn:x:2> <urn:x:works_for> <urn:x:Tidara_Group> .\n"
    )
    extractor.extract(TEXT, tmp_path / "a.nt").save(tmp_path / "out", "ttl")
    query = "SELECT ?o ?s { <urn:x:1> <urn:x:works_for> ?o . [] rdf:object ?o ; dsie:sentence ?s }"
    found = rdflib.Graph().parse(tmp_path / "out/facts.ttl").query(query)
    assert [[*map(str, row)] for row in found] == [["urn:x:Tidara_Group", JOB]]


def test_types_take_every_shape(tmp_path):
    stored = ROOT / "tests/model_folders/v2"
    result = Extractor.load(stored / "types").extract(stored / "news.txt")
    for shape in ("ttl", "neo4j", "wide"):
        result.save(tmp_path / shape, shape)
    edges = pd.read_csv(tmp_path / "neo4j/relationships.csv")
    assert [*zip(edges[":START_ID"], edges[":END_ID"], strict=True)] == result.tuples() != []
    assert pd.read_csv(tmp_path / "wide/facts.csv").columns.tolist() == ["entity", "type"]
    assert "<th>type</th>" in result._repr_html_()


def test_spacy_docs_are_read_and_a_pipe_puts_facts_on_them(model, extractor):
    spacy = pytest.importorskip("spacy")
    points = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    EntryPoint("dsie", points["spacy_factories"]["dsie"], "spacy_factories").load()
    nlp = spacy.blank("en")
    nlp.add_pipe("dsie", config={"model_dir": str(model)})
    doc, empty = nlp.pipe([f"S&amp;P fell.\n{TEXT}", " "])
    fact = doc._.facts[0]
    assert (
        doc.char_span(fact["tail_start"], fact["tail_end"]).text == fact["tail"] == "Tidara Group"
    )
    assert empty._.facts == []
    assert spacy.tokens.Doc(nlp.vocab).from_bytes(doc.to_bytes())._.facts[0] == fact
    doc.ents = [
        doc.char_span(fact[f"{one}_start"], fact[f"{one}_end"], "X", f"Q/{one}")
        for one in ("head", "tail")
    ]
    assert extractor.extract(doc).facts.loc[0, ["head_id", "tail_id"]].tolist() == [
        "Q/head",
        "Q/tail",
    ]
