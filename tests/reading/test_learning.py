"""The networks, on planted truth and on real text."""

import json
import random
import re
import zlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from dsie_torch import DNMAR_AUTO, EncoderSettings, Extractor, extract, score
from dsie_torch.data.generated import generate_pairs
from dsie_torch.io.documents import Document
from dsie_torch.reading.mentions import Shard
from dsie_torch.reading.network import PairNetwork
from dsie_torch.reading.pairs import document_pairs
from dsie_torch.reading.pretrained import TokenStates
from dsie_torch.text.text import Text
from tests.encoder.tiny import save_tiny_encoder
from tests.extraction.conftest import ONE_NETWORK, likely, precision_and_recall, stated, triples

PAIRS = list(generate_pairs(1200, 3))
TABLE = pd.DataFrame(
    [(pair.head, pair.relation, pair.tail) for pair in PAIRS if pair.in_table],
    columns=["head", "relation", "tail"],
)


def documents(pairs):
    sentences = [text for pair in pairs for text, _ in pair.sentences]
    for kind in ("person", "company"):
        names = [pair.head for pair in pairs if pair.types[0] == kind]
        sentences += [
            f"{one} and {other} spoke out."
            for one, other in zip(names[:40], names[40:], strict=False)
        ]
    random.Random(0).shuffle(sentences)
    return [" ".join(sentences[at : at + 3]) for at in range(0, len(sentences), 3)]


@pytest.fixture(scope="module")
def extractor():
    return extract(documents(PAIRS), TABLE, workers=1).extractor


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Nora Velt works for Kestor Labs.", ["Nora Velt|works_for|Kestor Labs"]),
        ("Kestor Labs was not set up by Nora Velt.", []),
        ("Nora Velt never founded Kestor Labs.", []),
        ("Nora Velt no longer works for Kestor Labs.", []),
        ("Nora Velt spoke out. Velt was born in Dorvaton.", ["Nora Velt|born_in|Dorvaton"]),
        (
            "Kestor Labs has hired Nora Velt, Tiva Randoko and Pia Solm.",
            [f"{name}|works_for|Kestor Labs" for name in ("Nora Velt", "Tiva Randoko", "Pia Solm")],
        ),
        (
            "Nora Velt lives in Dorvaton and Pia Solm founded Kestor Labs.",
            ["Nora Velt|lives_in|Dorvaton", "Kestor Labs|founded_by|Pia Solm"],
        ),
    ],
)
def test_it_reads_denials_short_forms_lists_and_clauses(extractor, text, expected):
    assert {"|".join(fact) for fact in likely(extractor.extract([text]))} == set(expected)


def test_a_short_form_brings_the_sentence_that_spells_it_out(extractor):
    facts = extractor.extract(["Nora Velt spoke out. Rain fell. Velt was born in Dorvaton."]).facts
    assert facts[["sentence", "context"]].iloc[0].tolist() == [
        "Velt was born in Dorvaton.",
        "Nora Velt spoke out.",
    ]


def test_a_name_has_no_everyday_word_if_the_tables_have_none(extractor, monkeypatch):
    monkeypatch.setattr("dsie_torch.reading.finder._LOWEST", 0)
    text = Text.of(["British bank Kestor of Dorvaton fell"])
    found = extractor.reader.finder(text)
    assert {*map(text.spell, found.start, found.end, strict=True)} == {
        "British", "Kestor", "Dorvaton", "Kestor of Dorvaton",
    }  # fmt: skip


def test_a_documents_scores_do_not_depend_on_its_neighbours(extractor, monkeypatch):
    monkeypatch.setattr("dsie_torch.reading.tokens._STRETCHES", 2)

    def scores(texts):
        linked = extractor.reader(Shard.of([Document("", text) for text in texts]))
        return extractor.model.scores(document_pairs(linked).candidates)

    texts = documents(PAIRS)[:6]
    apart = torch.cat([scores([text]) for text in texts])
    torch.testing.assert_close(scores(texts).sort(0)[0], apart.sort(0)[0], atol=1e-3, rtol=1e-3)


def ideographs(text):
    """The same language with no capitals and no spaces: three letters become one character."""
    parts = re.findall(r"\w{1,3}", text.lower())
    return "".join(chr(0x4E00 + zlib.crc32(part.encode()) % 5000) for part in parts)


def test_a_script_with_no_case_and_no_spaces_needs_no_setting():
    def written(text):
        return "\u3002".join(map(ideographs, text.split(".")))

    texts = [*map(written, documents(PAIRS[:700]))]
    table = TABLE.assign(head=TABLE["head"].map(written), tail=TABLE["tail"].map(written))
    truth = {(written(head), label, written(tail)) for head, label, tail in stated(PAIRS[:700])}
    found = likely(extract(texts, table))
    names = {written(name) for pair in PAIRS for name in pair[:2]}
    assert np.mean([{head, tail} <= names for head, _, tail in found]) > 0.8
    assert min(precision_and_recall(found, truth - triples(table))) > 0.4


def test_a_fact_may_span_two_sentences():
    people = [pair for pair in generate_pairs(1500, 5) if pair.types == ("person", "city")][:400]
    forms = "She was born in {}.", "She once flew to {}."
    texts = [
        f"{one.head} won a prize. {forms[at % 2].format(one.tail)}" for at, one in enumerate(people)
    ]
    rows = [(one.head, "born_in", one.tail) for one in people[::2]]
    rows += [(one.head, "visited", one.tail) for one in people[1::2]]
    result = extract(texts, pd.DataFrame(rows[::2], columns=TABLE.columns), recipe=ONE_NETWORK)
    precision, recall = precision_and_recall(likely(result), set(rows[1::2]))
    assert precision > 0.9 and recall > 0.55
    assert set(result.facts["sentence"]) <= set(texts)


@pytest.mark.parametrize("tuned", [False, True])
def test_an_encoder_is_read_frozen_or_fine_tuned_and_saved(tmp_path, tuned, monkeypatch):
    pytest.importorskip("transformers", reason="needs the encoder extra")
    for part in "finder", "learning":
        monkeypatch.setattr(f"dsie_torch.reading.{part}._FEWEST_STEPS", 200)
    texts, source = documents(PAIRS[:150]), tmp_path / "rows.jsonl"
    source.write_text(
        "".join(json.dumps({"text": text, "token": text.split()}) + "\n" for text in texts)
    )
    settings = EncoderSettings(str(save_tiny_encoder(tmp_path / "tiny", source)), fine_tune=tuned)
    result = extract(texts, TABLE, recipe=replace(DNMAR_AUTO, scorer=settings))
    result.extractor.save(tmp_path / "model")
    loaded = Extractor.load(tmp_path / "model")
    assert len(likely(result)) > 5 and likely(loaded.extract(texts)) == likely(result)
    parts = (*loaded.model.modules(), *loaded.reader.modules())
    encoders = [part.encoder for part in parts if isinstance(part, TokenStates)]
    networks = sum(isinstance(part, PairNetwork) for part in parts)
    assert networks and len(encoders) == 1 + networks  # the finder's, and each network's
    assert len({encoder.fingerprint() for encoder in encoders}) == 1 + tuned


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_it_learns_on_cuda():
    recipe = replace(DNMAR_AUTO, trainer=replace(DNMAR_AUTO.trainer, device="cuda"))
    result = extract(documents(PAIRS), TABLE, recipe=recipe)
    assert result.model.device.type == "cuda"
    assert min(precision_and_recall(likely(result), stated(PAIRS) - triples(TABLE))) > 0.8


@pytest.mark.parametrize(("scorer", "least", "gap"), [(None, 0.43, 0.06), ("sparse", 0.3, 0.15)])
def test_many_new_facts_of_real_sentences_are_found(real_data, tmp_path, scorer, least, gap):
    task, recipe = real_data / "gold" / "newswire", replace(DNMAR_AUTO, scorer=scorer)
    extractor = extract(task / "docs.jsonl.zst", task / "facts.csv", recipe=recipe).extractor
    extractor.extract(task / "labelled.jsonl").save(tmp_path)
    figures = score(tmp_path, task / "labelled.jsonl")
    assert figures["f1"] > max(least, figures["best"]["f1"] - gap)
