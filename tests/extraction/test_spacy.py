import pytest

from dsie_torch import InputError, extract
from tests.extraction.conftest import precision_and_recall, stated, triples

spacy = pytest.importorskip("spacy")


@spacy.Language.component("chain_parser")
def chain_parser(doc):
    """Each word hangs from the one before it, so a path is the words between."""
    for token in doc:
        token.head, token.dep_ = doc[max(token.i - 1, 0)], "next"
    return doc


def test_a_pipeline_brings_mentions_types_and_paths(example, tmp_path):
    kinds = {
        name: kind
        for pair in example.pairs
        for name, kind in zip(pair[:2], pair.types, strict=True)
    }
    pipeline = spacy.blank("en")
    ruler = pipeline.add_pipe("entity_ruler")
    ruler.add_patterns([{"label": kind, "pattern": name} for name, kind in kinds.items()])
    pipeline.add_pipe("chain_parser")
    pipeline.to_disk(tmp_path / "pipeline")
    result = extract(example.texts, example.table, spacy=str(tmp_path / "pipeline"), workers=1)
    assert set(result.evidence["tail_type"]) == {"person", "city", "company"}
    assert result.evidence["path"].str.startswith("down_next").any()
    assert min(precision_and_recall(triples(result.facts), stated(example.pairs))) > 0.85
    result.save(tmp_path / "out")
    assert "down_next" in (tmp_path / "out" / "report.html").read_text()


def test_a_missing_pipeline_is_named(example):
    with pytest.raises(InputError, match="spacy=no_such_pipeline"):
        extract(example.texts[:5], example.table, spacy="no_such_pipeline")
