import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from dsie_torch import RelationModel, evaluate, read_instances, train
from dsie_torch.encoding.encoder import TextEncoder
from dsie_torch.encoding.learning import posterior
from dsie_torch.encoding.settings import EncoderSettings
from dsie_torch.pipelines.recipe import DNMAR_AUTO, DNMAR_STAR
from dsie_torch.pipelines.scoring import predictions


def with_encoder(recipe, folder, **changes):
    return replace(recipe, scorer=EncoderSettings(str(folder), **changes))


@pytest.fixture
def hasty(monkeypatch):
    monkeypatch.setattr("dsie_torch.encoding.learning._FEWEST_STEPS", 5)
    monkeypatch.setattr("dsie_torch.encoding.learning._TUNING_BATCH", 128)


@pytest.mark.parametrize("recipe", [DNMAR_AUTO, DNMAR_STAR], ids=["likelihood", "solver"])
def test_the_encoder_alone_learns_the_planted_relations(data, tiny, recipe):
    metrics = train(data, with_encoder(recipe, tiny, sparse_share=0)).metrics
    chance = metrics["test"]["positives"] / metrics["test"]["items"]
    assert metrics["status"] == "ok" or not recipe.multilabel  # only those are calibrated
    assert metrics["test"]["ap"] > 3 * chance  # with random weights in the encoder


@pytest.mark.parametrize("fine_tune", [False, True])
@pytest.mark.usefixtures("hasty")
def test_a_saved_model_stands_alone_and_repeats_its_run(data, files, tiny, tmp_path, fine_tune):
    source = shutil.copytree(tiny, tmp_path / "source")
    run = train(data, with_encoder(DNMAR_AUTO, source, fine_tune=fine_tune, epochs=1))
    run.model.save(tmp_path / "model")
    shutil.rmtree(source)
    loaded, corpus = RelationModel.load(tmp_path / "model"), read_instances(files["test"])
    assert evaluate(loaded, files["test"])["test"] == run.results["test"].summary()
    written = [list(row["scores"].values()) for row in predictions(loaded, corpus, explain=1)]
    assert np.array_equal(written, np.exp(run.model.log_probabilities(corpus)))
    assert {file.suffix for file in (tmp_path / "model").rglob("*.*")} == {".json", ".safetensors"}
    before, after = (
        encoder.model.encoder.layer[0].output.dense.weight
        for encoder in (TextEncoder(tiny), loaded.scorer.encoder)
    )
    assert torch.equal(before, after) != fine_tune


@pytest.mark.usefixtures("hasty")
def test_the_seed_alone_decides_the_model(data, tiny, states):
    recipe = with_encoder(DNMAR_AUTO, tiny, epochs=1)
    uncached = train(data, with_encoder(DNMAR_AUTO, tiny, epochs=1, keep_states=False))
    assert not states.exists()
    before = torch.get_rng_state()
    same, other = (train(data, replace(recipe, seed=seed)) for seed in (0, 1))
    assert uncached.metrics["test"] == same.metrics["test"] != other.metrics["test"]
    assert states.exists() and torch.equal(before, torch.get_rng_state())


def test_types_are_learnt_from_the_command_line(cli, tiny, tmp_path):
    assert cli("example", "out=example") is None
    test = "data.test=example/test.conll"
    given = "task=types", "data.docs=example/docs", "data.facts=example/types.csv", test
    scorer = "scorer=encoder", f"scorer.encoder={tiny}", "scorer.sparse_share=0"
    assert cli("train", *given, *scorer, "out=run") is None
    assert cli("evaluate", "model_dir=run/model", test, "out=again") is None
    run, again = (
        json.loads((tmp_path / at / "metrics.json").read_text()) for at in ("run", "again")
    )
    assert run["test"]["ap"] == again["test"]["ap"] > 0.5  # chance is a third
    assert "it has 3" in cli("train", *scorer, "scorer.layers=9", "out=deep")


def test_the_second_round_learns_the_exact_posterior():
    scores, bonus = torch.tensor([[0, 0.5], [0, -1.0]]), torch.tensor([[0, 2.0]])
    first, second = scores[:, 1].exp()
    total = 1 + (first + second + first * second) * bonus[0, 1].exp()
    expected = torch.stack([first * (1 + second), second * (1 + first)]) * bonus[0, 1].exp() / total
    targets = posterior(scores, np.array([0, 2]), bonus)
    assert torch.allclose(targets[:, 0], expected)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("recipe", [DNMAR_AUTO, DNMAR_STAR], ids=["likelihood", "solver"])
@pytest.mark.usefixtures("hasty")
def test_fine_tuning_on_cuda_is_repeated_by_the_cpu(data, files, tiny, recipe, tmp_path):
    recipe = replace(recipe, trainer=replace(recipe.trainer, device="cuda"))
    run = train(data, with_encoder(recipe, tiny, fine_tune=True, epochs=1), tmp_path / "run")
    assert run.model.device.type == "cuda" and run.metrics["test"]["ap"] > 0.7
    again = evaluate(RelationModel.load(tmp_path / "run/model"), files["test"])
    assert again["test"]["ap"] == pytest.approx(run.metrics["test"]["ap"], abs=0.01)
