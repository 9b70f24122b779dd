"""A large text is skimmed: most sentences are passed over, and the facts stay."""

import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from dsie_torch import Extractor, InputError, extract
from dsie_torch.data.generated import generate_pairs
from dsie_torch.io.documents import Document
from dsie_torch.reading.lexicon import STATISTICS, Lexicon, forms_of
from dsie_torch.reading.mentions import Shard
from dsie_torch.reading.skimming import Classes, Heard, Skimmer, _features, only
from tests.extraction.conftest import QUICK, likely

PAIRS = list(generate_pairs(1500, 5))
TABLE = pd.DataFrame(
    [(pair.head, pair.relation, pair.tail) for pair in PAIRS if pair.in_table],
    columns=["head", "relation", "tail"],
)


def padded(pairs):
    rng, words = (
        random.Random(0),
        ["rain", "wind", "fell", "rose", "slowly", "over", "the", "old", "grey", "hills"],
    )

    def filler():
        return " ".join(rng.choices(words, k=12)).capitalize() + "."

    return [f"{filler()} {text} {filler()}" for pair in pairs for text, _ in pair.sentences]


@pytest.fixture(scope="module")
def skimmed():
    return extract(padded(PAIRS), TABLE, skim=True, **QUICK)


def test_skimming_reads_little_and_keeps_the_facts(skimmed, tmp_path):
    skimmed.extractor.save(tmp_path / "model")
    extractor, texts = Extractor.load(tmp_path / "model"), padded(generate_pairs(500, 6))
    some, every = extractor.extract(texts), extractor.extract(texts, skim=False)
    sizes = some.metrics["corpus"]
    assert extractor.reader.skimmer.reach == 1 < extractor.reader.skimmer.span < 20
    assert sizes["tokens_read"] < 0.4 * sizes["tokens"] == 0.4 * every.metrics["corpus"]["tokens"]
    assert len(likely(some) & likely(every)) >= 0.95 * len(likely(some) | likely(every)) > 50
    for row in some.facts.itertuples():
        assert texts[int(row.document)][row.sentence_start :].startswith(row.sentence)


def test_names_in_sentences_that_were_passed_over_still_count_as_named(skimmed):
    head, _, tail = TABLE.iloc[0]
    rain = "Rain fell slowly over the old grey hills"
    result = skimmed.extractor.extract([f"{rain} {head} rose slowly. {rain} {tail} rose slowly."])
    assert result.metrics["corpus"]["tokens_read"] == 2
    assert result.known["status"].iloc[0] == "names never in one sentence"


def test_a_short_form_keeps_its_full_name():
    text = "It rained all day long, and then Nora Velt spoke to us for an hour. Fog. Velt won."
    shard = Shard.of([Document("a", text)])
    classes = Classes.of(None, shard.text)
    only_in_the_last = _features(shard.text, classes)[[0, 1]].sum(axis=0) == 0
    part = Skimmer(classes, only_in_the_last.astype(np.float32), 1e-6, 9, 99, 0)(shard, None)
    words = np.array(part.shard.text.words)[part.shard.text.tokens]
    assert " ".join(words) == ", and then Nora Velt spoke to us for . . Velt won ."
    assert " ".join(words[part.whole]) == "Velt won ."


def test_a_feature_counts_once_in_each_sentence_that_has_it():
    text = Shard.of([Document("a", "So it is it is it is. So it is it is.")]).text
    longer, shorter = _features(text, Classes.of(None, text)).toarray()
    assert longer.max() == 1 and (longer == shorter).all()


def test_what_joins_two_names_is_a_feature_only_if_they_are_close():
    def features(far):
        text = Shard.of([Document("a", f"Mira Holt of {'the ' * far}old Oslo")]).text
        return _features(text, Classes.of(None, text)).sum()

    assert features(5) == features(6) == features(20) + 4


def test_the_lift_is_what_the_same_passages_lost():
    rng = np.random.default_rng(0)
    starts, odds, labels = (
        rng.permutation(8000).reshape(-1, 2),
        rng.normal(size=4000),
        np.zeros(4000, int),
    )
    whole, some = Heard(None, starts, expit(odds), labels), rng.permutation(4000)[:3000]
    skimmed = Heard(None, starts[some], expit(odds[some] - 0.4), labels[some])
    skimmer = Skimmer(None, None, 0, 1, 1, 0).making_up([whole], [skimmed])
    assert skimmer.lift == pytest.approx(0.4, abs=0.01)


def test_a_lift_raises_the_scores(skimmed):
    reader, texts = skimmed.extractor.reader, padded(PAIRS[:50])
    low, high = (
        Extractor(skimmed.model, reader.replacing(skimmer=replace(reader.skimmer, lift=lift)))
        .extract(texts)
        .facts.set_index(["head", "relation", "tail"])["score"]
        for lift in (0, 1)
    )
    assert len(low) > 10 and (high[low.index] > low).all()


def test_words_that_are_used_alike_share_a_class(monkeypatch):
    monkeypatch.setattr("dsie_torch.reading.skimming._CLASSES", 2)
    text = Shard.of([Document("a", "Ohio Idaho rose fell")]).text
    forms = forms_of(text)[text.tokens]
    vectors = np.pad([[1, 0], [2, 0.1], [0, 1], [0.1, 3]], ((0, 0), (0, STATISTICS)))
    ohio, idaho, rose, fell = Classes.of(Lexicon(forms[:0], forms, vectors), text)(forms)
    assert ohio == idaho != rose == fell


def test_a_small_text_is_read_whole():
    result = extract(padded(PAIRS[:200]), TABLE, **QUICK)
    assert "tokens_read" not in result.metrics["corpus"]
    with pytest.raises(InputError, match="cannot skim"):
        result.extractor.extract(["Rain fell."], skim=True)


@pytest.mark.parametrize("reach", [1, 2, 3])
def test_sentences_within_reach_stay_as_far_apart_and_the_others_beyond_it(reach):
    shard = Shard.of([Document(name, "It rained all day. " * 40) for name in "ab"])
    chosen = np.random.default_rng(reach).random(80) < 0.25
    part = only(chosen, shard, None, reach)
    firsts = np.flatnonzero(part.whole)[::5]
    before = np.diff(np.flatnonzero(chosen))
    after = np.diff(part.shard.text.sentence_of(firsts))
    assert (after.clip(max=reach + 1) == before.clip(max=reach + 1)).all()
    assert after.sum() < before.sum()
