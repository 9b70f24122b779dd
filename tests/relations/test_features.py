from collections import Counter

import numpy as np
import pytest

from dsie_torch import read_instances
from dsie_torch.data.featurize import Featurizer
from dsie_torch.data.rows import look_up, number_features
from dsie_torch.data.templates import RELATION_TEMPLATES, Template
from dsie_torch.keys import KeyTable
from dsie_torch.nn import Candidates
from dsie_torch.nn.classifier import with_types
from tests.relations.rows import lines, row


def names_of(write, templates, *rows):
    candidates = Candidates.of(read_instances(write(lines(*rows))))
    return [
        Featurizer(templates).named(candidates.take([instance])) for instance in range(len(rows))
    ]


def test_features_worked_by_hand(write):
    templates = [
        Template("between", "order", ["word first.end second.start"]),
        Template("word", "none", ["word first.end second.start"], ngram=1),
        Template("edge", "none", ["word first.start-2 first.start", "shape head.start head.end"]),
        Template("near", "none", [], max_gap=1),
    ]
    text = "Today Oslo , the , Home of Ann Lee"
    (names,) = names_of(write, templates, row(text, "Ann Lee", "Oslo"))
    assert list(names.values()) == [
        "between [, the , home of] (tail head)",
        *(f"word [{word}]" for word in (",", "the", "home", "of")),
        "edge [today] [Xx]",
    ]


def test_features_stay_inside_their_sentence_and_ignore_the_names(write):
    rows = row("Ann met Bob", "Ann", "Bob"), row("Eve met Tom", "Eve", "Tom")
    first, second = names_of(write, RELATION_TEMPLATES, *rows)
    assert first == second


def test_keys_and_names_match_one_to_one(files, data):
    corpus = read_instances(files["dev"])
    features, candidates = (
        Featurizer(RELATION_TEMPLATES),
        with_types(Candidates.of(corpus), data.typer),
    )
    ((keys, offsets),) = features.keys(candidates.take(np.arange(200)))
    seen = {}
    for instance in range(200):
        named = features.named(candidates.take([instance]))
        assert list(named) == keys[offsets[instance] : offsets[instance + 1]].tolist()
        assert all(seen.setdefault(key, name) == name for key, name in named.items())


def test_rare_and_unknown_features_are_dropped():
    keys, rows = number_features([(np.array([5, 7, 9, 7, 5, 7]), np.array([0, 3, 5, 6]))], 2)
    assert keys.tolist() == [7, 5]
    assert (rows.ids.tolist(), rows.offsets.tolist()) == ([1, 0, 0, 1, 0], [0, 2, 4, 5])
    assert look_up(KeyTable(keys), [(np.array([9, 5]), np.array([0, 1, 2]))]).ids.tolist() == [1]


def test_types_are_predicted_where_a_file_has_none(files, data):
    corpus = read_instances(files["test"])
    assert corpus.types == []
    mentions = with_types(Candidates.of(corpus), data.typer).mentions
    names, types = mentions.type_names, mentions.type
    suffixes = ("Labs", "Group", "Motors")
    companies = [corpus.entities[entity].endswith(suffixes) for entity in mentions.entity]
    assert ((types == names.index("company")) == companies).mean() > 0.97


def test_an_explanation_adds_up_to_the_score(files, trained):
    model, corpus = trained.model, read_instances(files["test"])
    scores, features = model.log_probabilities(corpus), model.features(corpus)
    for instance in range(10):
        parts = model.explain(features, instance, model.labels[1])
        lead = scores[instance, 1] - scores[instance, 0]
        assert sum(weight for _, weight in parts) == pytest.approx(lead, abs=1e-3)


@pytest.mark.parametrize("least", [1, 2, 3])
def test_features_that_wait_on_disk_are_numbered_as_by_counting(least, monkeypatch):
    monkeypatch.setattr("dsie_torch.data.rows._FEW_KEYS", 100)
    drawn = np.random.default_rng(least).integers(3000, size=(4, 100, 10)) ** 3
    keys, rows = number_features([(part.ravel(), np.arange(101) * 10) for part in drawn], least)
    expected = [key for key, count in Counter(drawn.flat).most_common() if count >= least]
    assert keys.tolist() == expected
    kept = np.isin(drawn, expected)
    assert keys[rows.ids].tolist() == drawn[kept].tolist()
    assert np.diff(rows.offsets).tolist() == kept.sum(axis=2).ravel().tolist()
