"""A scorer that believes every pair is put right by what the table says of each wording."""

import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch

from dsie_torch import Extractor, extract
from dsie_torch.nn import Model, Scorer
from dsie_torch.pipelines.hindsight import learn_record
from dsie_torch.pipelines.learning import learn
from dsie_torch.reading.capitals import CapitalsFinder
from dsie_torch.reading.learning import _is_narrow, _known
from dsie_torch.reading.lexicon import Lexicon
from dsie_torch.reading.mentions import Shard, shards_of, spooled
from dsie_torch.reading.reader import Reader
from dsie_torch.reading.swaps import Swaps
from dsie_torch.shards import Workers
from dsie_torch.table import read_facts
from tests.extraction.conftest import QUICK, likely

RNG = random.Random(0)
NEW = [
    "Today, Velm Labs chief Osk Tarrow spoke.",
    "Today, Jurvel Labs treasurer Edda Quill spoke.",
    "Today, Ulm Haxby praised Brixel Labs again.",
]


class Credulous(Scorer):
    def forward(self, candidates):
        return torch.tensor([0.0, 2.0]).repeat(len(candidates), 1)


def name():
    return " ".join("".join(RNG.choices("bcdfgaeiou", k=7)).capitalize() for _ in range(2))


FACTS = [(name(), "led_by", name()) for _ in range(30)]
TEXTS = [
    text
    for firm, _, chief in FACTS
    for text in (
        f"Today, {firm} chief {chief} spoke.",
        f"Today, {firm} treasurer {name()} spoke.",
        f"Today, {name()} praised {firm} again.",
        f"Today, {name()} praised {firm} again.",
    )
]


def reader_of(facts):
    table = read_facts(pd.DataFrame(facts, columns=["head", "relation", "tail"]))[0]
    return Reader(table, CapitalsFinder())


def taught(facts, texts=TEXTS):
    model = Model(Credulous(), labels=["NA", "led_by"], multilabel=True, arity=2)
    reader = reader_of(facts)
    with spooled(shards_of(texts, Counter()), Workers(1)) as spool:
        record = learn_record(model, reader, reader.table, spool, Workers(1))
    return Extractor(model, reader.replacing(record=record))


def test_only_the_wording_of_the_tables_own_partners_is_kept_also_when_saved(tmp_path):
    taught(FACTS).save(tmp_path / "model")
    found = likely(Extractor.load(tmp_path / "model").extract(NEW, skim=False))
    assert found == {("Velm Labs", "led_by", "Osk Tarrow")}


def test_a_table_that_is_turned_round_teaches_the_same():
    found = likely(taught([fact[::-1] for fact in FACTS]).extract(NEW))
    assert found == {("Osk Tarrow", "led_by", "Velm Labs")}


def test_a_name_whose_other_partners_the_table_lacks_does_not_spoil_their_wording():
    more = [f"Today, {name()} chief {FACTS[0][2]} spoke." for _ in range(300)]
    assert likely(taught(FACTS, TEXTS + more).extract(NEW)) == {
        ("Velm Labs", "led_by", "Osk Tarrow")
    }


def test_too_few_facts_leave_the_scores_alone():
    extractor = taught(FACTS[:4])
    assert extractor.reader.record is None and len(likely(extractor.extract(NEW))) == 6


def linked_of(texts):
    return reader_of(FACTS)(Shard.of(next(shards_of(texts, Counter()))))


def test_a_table_is_narrow_only_if_its_names_fill_the_text():
    often, seldom = _known(linked_of(TEXTS * 20)), _known(linked_of(TEXTS))
    assert _is_narrow(often, 1) and not _is_narrow(seldom, 1) and not _is_narrow(often, 0)


def test_common_names_stand_in_for_those_of_a_narrow_table():
    linked = linked_of(TEXTS * 10 + ["Rain fell on Toronto all day."] * 3000)
    text, found = linked.text, linked.found
    spans, lexicon = np.stack([found.start, found.end], 1), Lexicon.of(text, [text])
    at = found.start[linked.links.entities >= 0]

    def share(narrow):
        swaps = Swaps(text, lexicon, spans, linked.links.entities, narrow)
        return np.mean(
            swaps(text.tokens[at], at, np.arange(len(at))) == text.words.index("Toronto")
        )

    assert share(False) < 0.005 < 0.015 < share(True)


def test_no_wording_scores_more_for_its_record():
    with_record, without = (taught(facts).extract(NEW).facts for facts in (FACTS, FACTS[:4]))
    assert with_record["score"].max() == pytest.approx(without["score"].max())


def test_a_text_with_no_pair_gives_no_facts():
    assert taught(FACTS).extract(["rain fell", "Velm Labs grew."]).facts.empty


def test_extract_keeps_a_record_for_a_narrow_table(monkeypatch):
    monkeypatch.setattr(
        "dsie_torch.pipelines.extract.learn", lambda *job: learn(*job)._replace(narrow=True)
    )
    extractor = extract(TEXTS, FACTS, workers=1, **QUICK).extractor
    assert len(extractor.reader.record.weights) and len(likely(extractor.extract(NEW))) == 1
