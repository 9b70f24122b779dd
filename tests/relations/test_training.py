import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from dsie_torch import (
    DNMAR,
    DNMAR_STAR,
    MULTIR,
    DataSettings,
    InputError,
    RelationModel,
    evaluate,
    prepare,
    read_instances,
    train,
)
from dsie_torch.pipelines.recipe import ModelSettings
from dsie_torch.training.collapse import diagnose
from tests.relations.rows import lines


def test_dnmar_recovers_the_planted_truth_better_than_multir(data, trained):
    multir = train(data, MULTIR).metrics
    assert multir["train"]["missing_in_kb"] == 0 < trained.metrics["train"]["missing_in_kb"]
    assert trained.metrics["test"]["ap"] > max(0.85, multir["test"]["ap"] + 0.05)


def test_the_seed_decides_the_model(data, trained):
    same, other = (train(data, replace(DNMAR_STAR, seed=seed)).model for seed in (0, 1))
    assert np.array_equal(
        same.scorer.linear.weight.detach(), trained.model.scorer.linear.weight.detach()
    )
    assert not np.array_equal(
        other.scorer.linear.weight.detach(), same.scorer.linear.weight.detach()
    )


def test_a_saved_model_predicts_and_scores_as_the_trained_one(trained, files, tmp_path):
    trained.model.save(tmp_path / "model")
    loaded, corpus = RelationModel.load(tmp_path / "model"), read_instances(files["test"])
    assert np.array_equal(loaded.log_probabilities(corpus), trained.model.log_probabilities(corpus))
    assert evaluate(loaded, files["test"])["test"]["ap"] == trained.metrics["test"]["ap"]


def test_damaged_and_newer_models_are_refused(trained, tmp_path):
    folder = tmp_path / "model"
    trained.model.save(folder)
    with pytest.raises(InputError, match="not a model folder; try"):
        RelationModel.load(tmp_path)
    with pytest.raises(InputError, match="other files"):
        trained.model.save(folder.rename(tmp_path / "kept").parent)
    trained.model.save(folder)
    (folder / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="damaged"):
        RelationModel.load(folder)
    (folder / "manifest.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="upgrade"):
        RelationModel.load(folder)


def test_a_model_that_labels_nothing_is_marked(data):
    metrics = train(data, replace(DNMAR, model=ModelSettings("dnmar", 0, 5))).metrics
    assert metrics["status"] == "collapsed"
    assert "alpha_MIT" in metrics["problem"]


def test_a_model_that_labels_everything_is_marked(data, trained):
    assert trained.metrics["status"] == "ok"
    assert "alpha_MID" in diagnose(np.ones(len(data.bags.features)), data.bags)


def test_ready_made_features(real_data, files):
    sample = real_data / "formats/multir.pb.gz"
    run = train(prepare(DataSettings(sample, test=sample)), MULTIR)
    assert run.metrics["test"]["ap"] > 0.5
    with pytest.raises(InputError, match="protobuf brings its own features"):
        run.model.log_probabilities(read_instances(files["test"]))


def test_the_defaults_learn_on_both_real_sets(real_data):
    for train_file, dev_file, floor in (
        ("nyt/train.jsonl", "nyt/dev.jsonl", 0.5),
        ("gids/train.tsv", "gids/test.tsv", 0.78),
    ):
        metrics = train(
            prepare(DataSettings(real_data / train_file, dev=real_data / dev_file)), DNMAR
        ).metrics
        assert metrics["status"] == "ok"
        assert metrics["dev"]["ap"] > floor


def test_the_default_leaves_unrelated_pairs_alone_and_a_perceptron_that_does_not_is_marked(
    files, write
):
    rows = [json.loads(line) for line in Path(files["train"]).read_text().splitlines()]
    unrelated = [row for row in rows if re.search(" sued | wrote | ignored ", row["text"])]
    copies = [
        row | {role: row[role] | {"id": f"{row[role]['name']}{copy}"} for role in "ht"}
        for copy in range(12)
        for row in unrelated
    ]
    related = [row for row in rows if row["relation"] != "NA"][:120]
    data = prepare(DataSettings(write(lines(*related, *copies))))
    default, perceptron = train(data).metrics, train(data, DNMAR_STAR).metrics
    assert default["status"] == "ok" and default["train"]["missing_in_kb"] < len(data.bags) / 100
    assert perceptron["status"] == "collapsed"
    modest = np.repeat(data.bags.facts.any(axis=1), np.diff(data.bags.offsets))
    assert not diagnose(modest, data.bags, missing=100)
    assert "came to believe" in diagnose(modest, data.bags, missing=11 * len(data.bags))
