import pytest

from dsie_torch import Extractor, InputError, extract
from dsie_torch.reading.spacy_finder import SpacyFinder
from dsie_torch.text.text import Text
from tests.extraction.conftest import QUICK, precision_and_recall, stated, triples

spacy = pytest.importorskip("spacy")


def test_a_pipeline_brings_names_and_types_and_is_saved_by_its_name(example, tmp_path):
    kinds = {
        name: kind
        for pair in example.pairs
        for name, kind in zip(pair[:2], pair.types, strict=True)
    }
    pipeline = spacy.blank("en")
    ruler = pipeline.add_pipe("entity_ruler")
    ruler.add_patterns([{"label": kind, "pattern": name} for name, kind in kinds.items()])
    pipeline.to_disk(tmp_path / "pipeline")
    result = extract(
        example.texts,
        example.table,
        spacy=str(tmp_path / "pipeline"),
        workers=1,
        recipe=QUICK["recipe"],
    )
    assert set(result.evidence["tail_type"]) == {"person", "city", "company"}
    assert min(precision_and_recall(triples(result.facts), stated(example.pairs))) > 0.85
    result.extractor.save(tmp_path / "model")
    new = result.facts.query("not in_kb").iloc[0]
    long = f"{'x' * 1_100_000}.\n\n{new['sentence']}"
    found = Extractor.load(tmp_path / "model").extract([long]).facts
    assert (new["head"], new["relation"], new["tail"]) in triples(found)


def test_a_missing_pipeline_is_named(example):
    with pytest.raises(InputError, match="spacy=no_such_pipeline"):
        extract(example.texts[:5], example.table, spacy="no_such_pipeline")


def test_articles_and_possessives_are_no_part_of_a_name(tmp_path):
    pipeline, text = spacy.blank("en"), Text.of(["The Norr Works' rival is the Vik Yard's."])
    names = "The Norr Works'", "the Vik Yard's"
    pipeline.add_pipe("entity_ruler").add_patterns([{"label": "ORG", "pattern": n} for n in names])
    pipeline.to_disk(tmp_path / "pipeline")
    found = SpacyFinder(str(tmp_path / "pipeline"))(text)
    assert list(map(text.spell, found.start, found.end, strict=True)) == ["Norr Works", "Vik Yard"]
