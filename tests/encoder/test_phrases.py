"""What an entailment model teaches. The models here are tiny, or stand-ins that know the truth."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch

from dsie_torch import DNMAR_AUTO, EncoderSettings, Extractor, InputError, extract
from dsie_torch.reading import entailment, finder, learning, teachers
from dsie_torch.reading.examples import read_phrases
from dsie_torch.reading.mentions import Found, MentionFinder, shards_of, spooled
from dsie_torch.reading.study import study
from dsie_torch.shards import Workers
from dsie_torch.table import read_facts
from dsie_torch.text.text import Text

CPU = torch.device("cpu")
PEOPLE = [f"{one}{other}a" for one in ("Bel", "Dor", "Fen", "Gil") for other in "dklmnprst"]
TOWNS = [f"{one}ton" for one in PEOPLE]
HOMES = [*zip(PEOPLE, TOWNS, strict=True)]
COUPLES = [*zip(PEOPLE[::2], PEOPLE[1::2], strict=True)]
TEXTS = [
    *(f"In the spring {one} settled in {town}." for one, town in HOMES),
    *(f"It was then that {one} married {other}." for one, other in COUPLES),
    *(f"In the fall {one} flew over {TOWNS[at - 1]}." for at, one in enumerate(PEOPLE)),
    f"In the end {TOWNS[0]} settled in {TOWNS[1]}.",
]
FACTS = [(one, "lives_in", town) for one, town in HOMES[:4]]
PHRASES = [("Lives in", "{head} settled in {tail}."), ("wed", "{head} married {tail}.")]


class Names(MentionFinder):
    def forward(self, text):
        found = re.finditer(r"(?<=settled in )\w+|\w+ton|\b(?!In|It)[A-Z]\w+", text.string)
        towns = [
            (one, one[0].endswith("ton") or "in " in text.string[one.start() - 3 :][:3])
            for one in found
        ]
        return Found.of_characters(
            text, [(*one.span(), "LOC" if town else "PER") for one, town in towns]
        )


@pytest.fixture
def asked(monkeypatch):
    """The claims that were judged: true if they are part of their passage."""
    claims = []

    def judge(passages, own, progress):
        claims.extend(own)
        return np.array(
            [claim in passage for passage, claim in zip(passages, own, strict=True)], float
        )

    monkeypatch.setattr(entailment, "Entailment", lambda *_: judge)
    monkeypatch.setattr(entailment, "PretrainedNames", lambda *_: Names())
    monkeypatch.setattr(finder, "_FEWEST_STEPS", 60)
    monkeypatch.setattr(learning, "_FEWEST_STEPS", 60)
    return claims


def studied(language="en"):
    with spooled(shards_of(TEXTS, Counter()), Workers(1)) as spool:
        return study(spool, read_facts(FACTS)[0], 10_000, 0, 0, language, Workers(1))


def taught(language="en", **settings):
    own, phrases, chosen = (
        studied(language),
        read_phrases(PHRASES).frame,
        EncoderSettings(**settings),
    )
    own, metrics = entailment.with_entailed(own, phrases, chosen, None, None, 0, None, False)
    return {*map(tuple, own.taught.frame().to_numpy())}, metrics


def test_entailed_facts_of_names_that_suit_their_roles_are_taught(asked):
    facts, metrics = taught()
    homes = {(one, "lives_in", town) for one, town in HOMES}
    assert facts == homes | {(one, "wed", other) for one, other in COUPLES}
    assert metrics["facts"] == {"Lives in": len(HOMES) - len(FACTS), "wed": len(COUPLES)}
    assert not [
        claim for claim in asked if re.search(r"ton (settled|married)|married \w+ton", claim)
    ]


def test_the_judgements_are_bounded_and_shared_among_the_relations(asked, monkeypatch):
    monkeypatch.setattr(entailment, "_JUDGEMENTS", 20)
    taught()
    assert Counter(claim.split()[1] for claim in asked) == {"settled": 10, "married": 10}


def test_no_pair_to_judge_teaches_nothing(asked, monkeypatch):
    monkeypatch.setattr(entailment, "_APART", 0)
    assert taught()[0] == set(FACTS) and not asked


def test_a_relation_with_enough_facts_needs_no_teacher(monkeypatch):
    own, phrases = studied(), read_phrases(PHRASES).frame
    assert len(entailment.lacking_facts(own, phrases)) == 2
    monkeypatch.setattr(entailment, "_ENOUGH", len(FACTS))
    assert entailment.lacking_facts(own, phrases)["relation"].tolist() == ["wed"]
    assert entailment.lacking_facts(own, phrases[:1]) is None


def test_another_language_needs_its_own_model_and_gets_a_learned_finder(asked, monkeypatch):
    monkeypatch.setattr(finder, "_FEWEST_STEPS", 2)
    with pytest.raises(InputError, match=r"language is de\. .* scorer\.entailment="):
        taught("de")
    metrics = taught("de", entailment="german")[1]
    assert (metrics["model"], metrics["tagger"]) == ("german", None) and asked


def test_a_relation_with_no_facts_is_learned_and_saved(asked, tiny, tmp_path):
    recipe = replace(DNMAR_AUTO, scorer=EncoderSettings(str(tiny), layers=1))
    result = extract(TEXTS, FACTS, relations=PHRASES, recipe=recipe, language="en")
    assert len(result.known) == result.facts["in_kb"].sum() == len(FACTS)
    assert result.metrics["relations"]["wed"]["new"] and not result.metrics["not_learned"]
    result.save(tmp_path / "run")
    asked.clear()
    facts = (
        Extractor.load(tmp_path / "run/model")
        .extract(["It was then that Beldra married Gilva."])
        .facts
    )
    assert facts[["head", "relation", "tail"]].to_numpy().tolist() == [["Beldra", "wed", "Gilva"]]
    assert not asked


def test_a_teacher_without_phrases_is_refused():
    recipe = replace(DNMAR_AUTO, scorer=EncoderSettings(tagger="names"))
    with pytest.raises(InputError, match=r"scorer\.tagger needs .* relations="):
        extract(TEXTS, FACTS, recipe=recipe)


def with_head(tiny, folder, kind, labels):
    import transformers

    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(
        tiny, id2label=dict(enumerate(labels)), initializer_range=0.3
    )
    model = getattr(transformers, f"AutoModelFor{kind}Classification").from_config(config).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny)
    for part in (model, tokenizer):
        part.save_pretrained(folder)
    return model, tokenizer


def test_batched_judgements_equal_the_model_s_own(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(teachers, "fast_dtype", lambda _: torch.float32)
    monkeypatch.setattr(teachers, "_BATCH", 256)
    model, tokenizer = with_head(tiny, tmp_path, "Sequence", ["neutral", "ENTAILMENT", "no"])
    passages, claims = TEXTS[::6], TEXTS[::-6]
    inputs = (tokenizer(*one, return_tensors="pt") for one in zip(passages, claims, strict=True))
    wanted = [model(**one).logits.softmax(1)[0, 1].item() for one in inputs]
    judge = teachers.Entailment(str(tmp_path), CPU)
    assert judge(passages, claims) == pytest.approx(wanted, abs=1e-4) and not len(judge([], []))
    with_head(tiny, tmp_path, "Sequence", ["happy", "sad"])
    with pytest.raises(InputError, match="no label 'entailment'"):
        teachers.Entailment(str(tmp_path), CPU)


def test_tags_become_names(tiny, tmp_path, monkeypatch):
    with_head(tiny, tmp_path, "Token", ["O", "B-PER"])
    names = teachers.PretrainedNames(str(tmp_path), CPU)
    text = Text.of(["Al Bin-Nun Cy saw Paris-based Acme", "Labs"])
    assert set(names._tags(text)) == {"O", "B-PER"}
    tags = "B-PER I-PER O B-PER B-PER O B-LOC O O B-ORG I-ORG"
    monkeypatch.setattr(names, "_tags", lambda _: np.array(tags.split(), object))
    found = names(text)
    rows = zip(found.start, found.end, found.type, strict=True)
    assert [f"{text.spell(a, b)}/{found.type_names[kind]}" for a, b, kind in rows] == [
        "Al Bin-Nun/PER", "Cy/PER", "Paris/LOC", "Acme/ORG", "Labs/ORG",
    ]  # fmt: skip
