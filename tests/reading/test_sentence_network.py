from dataclasses import replace

import numpy as np
import pytest

from dsie_torch import (
    DNMAR_AUTO,
    DNMAR_STAR,
    DataSettings,
    InputError,
    NetworkSettings,
    RelationModel,
    prepare,
    read_instances,
    train,
)
from dsie_torch.reading.sentence_network import alone


@pytest.fixture(scope="module")
def data():
    return prepare(DataSettings())


def test_a_pair_read_alone_keeps_its_names_and_their_order(data):
    candidates = data.bags.readable().take(slice(0, 300))
    own = alone(candidates)

    def names(each):
        words, tokens = np.array(each.text.words), each.text.tokens
        return [[*words[tokens[start:end]]] for start, end in each.spans.reshape(-1, 2)]

    assert names(own) == names(candidates) and 0 < candidates.reversed.sum() < 300
    assert (np.diff(own.mentions.start) > 0).all() and len(own.mentions.start) == 600


def test_the_network_learns_the_planted_relations_and_is_saved_whole(data, tmp_path):
    run = train(data, replace(DNMAR_AUTO, scorer=NetworkSettings(width=32, tokens=40_000)))
    test = data.splits["test"]
    by_itself = run.model.scorer.network.log_probabilities(alone(test.candidates))
    assert test.answers.evaluate(by_itself).summary()["ap"] > 0.9 * run.metrics["test"]["ap"] > 0.7
    assert run.metrics["settings"]["scorer"] == "network"
    run.model.save(tmp_path / "model")
    loaded = RelationModel.load(tmp_path / "model")
    assert loaded.scores(test.candidates).equal(run.model.scores(test.candidates))
    assert loaded.explain(test.candidates, 0, loaded.labels[1])
    (odd := tmp_path / "odd.tsv").write_text(
        "a\tb\tAna\tOslo\tNA\tShe left Oslo . ###END###\n"
        "a\td\tAna\tBern\tNA\tAna left Bern . ###END###\n"
    )
    assert loaded.scores(read_instances(odd)).isfinite().all()


def test_only_dnmar_auto_teaches_the_network(data):
    with pytest.raises(InputError, match="needs model=dnmar_auto"):
        train(data, replace(DNMAR_STAR, scorer=NetworkSettings()))
