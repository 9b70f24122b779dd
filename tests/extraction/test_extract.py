import json
import re

import pandas as pd
import pytest

from dsie_torch import DNMAR_AUTO, DataSettings, Extractor, InputError, extract, prepare, train
from dsie_torch.data.generated import generate_pairs
from dsie_torch.io.documents import Document
from dsie_torch.io.tables import read_table
from tests.extraction.conftest import (
    ONE_NETWORK,
    QUICK,
    likely,
    precision_and_recall,
    stated,
    triples,
)


def sentences_of(pairs):
    return [text for pair in pairs for text, _ in pair.sentences]


def test_planted_facts_that_the_table_lacks_are_found(example, result):
    facts, known = result.facts, triples(example.table)
    precision, recall = precision_and_recall(likely(result), stated(example.pairs) - known)
    assert precision > 0.88 and recall > 0.8
    assert triples(facts[facts["in_kb"]]) == triples(facts) & known
    assert len(triples(facts)) == len(facts)
    assert facts["score"].is_monotonic_decreasing and facts["score"].between(0, 1).all()


def test_offsets_lead_back_to_the_document(example, result):
    for row in result.facts.itertuples():
        assert example.texts[int(row.document)][row.sentence_start :].startswith(row.sentence)
        assert row.sentence[row.head_start : row.head_end] in row.head
        assert row.sentence[row.tail_start : row.tail_end] in row.tail


def test_known_facts_that_no_sentence_states_are_listed(example, result):
    silent = triples(example.table) - stated(example.pairs)
    precision, recall = precision_and_recall(triples(result.unstated), silent)
    assert precision > 0.8 and recall > 0.5
    assert len(result.unstated) + result.metrics["facts"]["known"] == len(example.table)


def test_the_estimate_is_near_the_planted_share_of_stated_facts(example, result):
    held_out = result.metrics["held_out"]
    assert held_out["hidden"] == pytest.approx(0.1 * len(example.table), rel=0.3)
    assert 0.7 < held_out["recall"] < 0.97  # a tenth of the facts is never stated


def test_a_saved_extractor_gives_the_same_facts_and_reads_new_names(example, result, tmp_path):
    result.extractor.save(tmp_path / "model")
    loaded = Extractor.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.extract(iter(example.texts)).facts, result.facts)
    fresh = list(generate_pairs(500, seed=7))
    found = likely(loaded.extract(sentences_of(fresh)))
    assert min(precision_and_recall(found, stated(fresh))) > 0.9


def test_a_new_table_replaces_the_saved_one(example, result):
    first = result.facts[~result.facts["in_kb"]][:3]
    again = result.extractor.extract(example.texts, first).facts
    assert triples(again[again["in_kb"]]) == triples(first)


def test_text_with_no_facts_gives_empty_files(result, tmp_path):
    result.extractor.extract(["nothing to see here."]).save(tmp_path)
    assert (tmp_path / "facts.csv").read_text().count("\n") == 1


def test_repeated_sentences_count_once(example, result):
    twice = result.extractor.extract(example.texts * 3).facts
    once, twice = (rows.set_index(["head", "relation", "tail"]) for rows in (result.facts, twice))
    # A network's scores vary a little with its batches, and with them the order of near ties.
    assert twice["score"].to_dict() == pytest.approx(once["score"].to_dict(), abs=0.01)
    assert twice["wordings"].to_dict() == once["wordings"].to_dict()


def test_fifty_facts_of_one_relation_are_enough(example):
    table = example.table[example.table["relation"] == "works_for"][:50]
    found = likely(extract(example.texts, table))
    truth = {fact for fact in stated(example.pairs) if fact[1] == "works_for"} - triples(table)
    precision, recall = precision_and_recall(found, truth)
    assert precision > 0.72 and recall > 0.35  # seeds give a precision of 0.8 to 0.9


def test_uncased_text_is_read_with_the_names_of_a_list(example):
    names = {kind: set() for kind in ("person", "city", "company")}
    for pair in example.pairs:
        for name, kind in zip(pair[:2], pair.types, strict=True):
            names[kind].add(name)
    lists = {kind: sorted(members) for kind, members in names.items()}
    texts = [text.lower() for text in example.texts]
    facts = extract(texts, example.table, lists=lists, recipe=ONE_NETWORK).facts
    found = triples(facts.query("score >= 0.5"))
    precision, recall = precision_and_recall(found, stated(example.pairs))
    assert precision > 0.9 and recall > 0.85


def test_the_users_own_spans_and_types_are_the_only_mentions(example):
    documents = []
    for pair in example.pairs:
        for text, _ in pair.sentences:
            spans = [re.search(rf"\b{name}\b", text).span() for name in pair[:2]]
            mentions = tuple((*span, kind) for span, kind in zip(spans, pair.types, strict=True))
            documents.append(Document("d", f"{text} Ana Bo lives in Cedeton.", mentions))
    result = extract(documents, example.table, recipe=QUICK["recipe"])
    assert set(result.evidence["head_type"]) == {"person", "company"}
    assert (
        min(
            precision_and_recall(triples(result.facts.query("score >= 0.5")), stated(example.pairs))
        )
        > 0.9
    )


def test_a_table_that_matches_nothing_says_why(example):
    ids = pd.DataFrame({"head": ["m.01x"], "relation": ["r"], "tail": ["m.02y"]})
    with pytest.raises(InputError, match=r"no name of the table, such as 'm.01x'"):
        extract(example.texts[:50], ids)
    apart = ids.assign(head="Mira Holt", tail="Oslo")
    with pytest.raises(InputError, match=r"2 of the table's names.*never both"):
        extract(["They met Mira Holt today.", "It rains in Oslo."], apart)
    with pytest.raises(InputError, match="no text"):
        extract([" "], apart)


def test_a_handful_of_sentences_is_enough_to_run():
    texts = ["Mira Holt founded Brightlane.", "Tom Reed founded Acme.", "Ann Lee sued Zenith."]
    table = pd.DataFrame({"head": ["Mira Holt"], "relation": ["founded"], "tail": ["Brightlane"]})
    assert ("Tom Reed", "founded", "Acme") in triples(
        extract(texts, table, recipe=ONE_NETWORK).facts
    )


def test_odd_names_survive_every_format(example, tmp_path):
    odd = ["NA", "null", "007", "=1+1"]
    people = [f"Ana Bo{letter}" for letter in "abcd"]
    rows = pd.DataFrame({"head": people, "relation": "works_for", "tail": odd})
    texts = [
        f"{head} works for {tail}, officials said." for head, tail in zip(people, odd, strict=True)
    ]
    result = extract(example.texts + texts, pd.concat([example.table, rows]), **QUICK)
    for kind in ("csv", "tsv", "parquet", "jsonl"):
        result.save(tmp_path / kind, kind)
        table = read_table(tmp_path / kind / f"facts.{kind}", ("head", "relation", "tail"))
        assert triples(rows) <= triples(table.frame)
    assert ",'=1+1," in (tmp_path / "csv" / "facts.csv").read_text()


def test_a_model_trained_on_documents_or_instances_extracts(example):
    paths = {"docs": str(example.folder / "docs"), "facts": str(example.folder / "facts.csv")}
    for data in (DataSettings(**paths), DataSettings()):
        facts = Extractor(train(prepare(data), DNMAR_AUTO).model).extract(example.texts).facts
        assert min(precision_and_recall(triples(facts), stated(example.pairs))) > 0.75


def test_the_command_trains_applies_and_keeps_earlier_results(example, dsie, tmp_path):
    table = tmp_path / "facts (1).csv"
    table.write_text((example.folder / "facts.csv").read_text() + "Lone,,\n")
    docs = f"docs={example.folder / 'docs'}"
    first = dsie("extract", docs, f"facts={table.name}", "scorer=sparse", "out=a")
    assert first.returncode == 0, first.stderr
    assert "no relation: 1" in first.stderr
    assert json.loads((tmp_path / "a" / "metrics.json").read_text())["status"] == "ok"
    assert dsie("extract", docs, "model_dir=a/model", "out=b").returncode == 0
    assert (tmp_path / "a" / "facts.csv").read_text() == (tmp_path / "b" / "facts.csv").read_text()
    again = dsie("extract", docs, "model_dir=a/model", "out=b")
    assert again.returncode == 1 and "overwrite=true" in again.stderr
    over_input = dsie("extract", docs, "facts=a/facts.csv", "out=a", "overwrite=true")
    assert "would replace the input" in over_input.stderr
