import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from dsie_torch import (
    DNMAR_STAR,
    DataSettings,
    InputError,
    RelationModel,
    evaluate,
    predict,
    prepare,
    train,
)
from dsie_torch.pipelines.recipe import MINTZ_STAR, RECIPES
from tests.types.planted import conll


def test_side_information_finds_the_type_that_is_meant(prepared, planted):
    firsts, truth = prepared.bags.candidates.take(prepared.bags.offsets[:-1]), planted[1]
    names = [firsts.text.spell(start, start + 1) for start in firsts.spans[:, 0, 0]]
    wanted = np.array([[truth[name.title()] == kind for kind in prepared.labels] for name in names])
    assert (prepared.bags.facts == wanted).all(axis=1).mean() < 0.75
    assert (prepared.meant == wanted).all(axis=1).mean() > 0.95


@pytest.mark.parametrize("recipe", [MINTZ_STAR, DNMAR_STAR])
def test_planted_types_come_back_for_listed_and_unlisted_names(prepared, recipe):
    test = train(prepared, recipe).metrics["test"]
    assert test["in_dictionary"]["f1"] > 0.95 < test["not_in_dictionary"]["f1"]
    assert test["not_in_dictionary"]["mentions"] == 80


@pytest.mark.parametrize("name", RECIPES)
def test_every_model_learns_types(prepared, name):
    metrics = train(prepared, RECIPES[name]).metrics
    assert metrics["status"] == "ok"
    assert metrics["test"]["ap"] > 0.7  # guessing gives 0.33


def test_a_saved_model_scores_as_it_did_in_training(prepared, planted, tmp_path):
    run, test = train(prepared, MINTZ_STAR), planted[0] / "test.conll"
    run.model.save(tmp_path / "model")
    model = RelationModel.load(tmp_path / "model")
    again = evaluate(model, test)["test"]
    for key in ("ap", "f1", "in_dictionary"):
        assert again[key] == pytest.approx(run.metrics["test"][key])
    predict(model, test, tmp_path / "out.jsonl")
    rows = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [row["entity"] for row in rows] == list(planted[1])
    assert np.mean([planted[1][row["entity"]] == row["type"] for row in rows]) == again["f1"]
    assert [sum(row["scores"].values()) for row in rows] == pytest.approx([1] * len(rows))


def test_the_scorer_never_reads_the_name(prepared):
    named = [one.name for one in prepared.templates if "word head.start head.end" in one.parts]
    assert not named
    model = train(prepared, MINTZ_STAR).model
    assert model.typing.names is not None
    alone = replace(MINTZ_STAR, side_info=replace(MINTZ_STAR.side_info, prior=False))
    pinned = replace(prepared, settings=prepared.settings | {"features": "context"})
    assert train(prepared, alone).metrics["settings"]["data"]["features"] == "full"
    without = train(pinned, alone).model
    assert without.typing.names is None
    assert np.array_equal(*(each.scorer.scorer.linear.weight.detach() for each in (without, model)))


def test_dev_moves_the_shares_of_the_types_and_test_does_not(prepared, settings, tmp_path):
    (tmp_path / "dev.conll").write_text(conll({f"Q{'ab' * at}": "phone" for at in range(30)}))
    dev = str(tmp_path / "dev.conll")
    before = prepared.typing.prior(["unheard"])[0]
    assert prepare(replace(settings, dev=dev)).typing.prior(["unheard"])[0, 2] > before[2] + 0.3
    ignored = prepare(replace(settings, test=dev, dev=dev, tune_shares=False))
    assert ignored.typing.prior(["unheard"])[0] == pytest.approx(before, abs=1e-3)


def test_a_low_score_yields_to_the_text(planted, settings, tmp_path):
    table, truth = pd.read_csv(settings.facts), planted[1]
    table = table[[truth[name.title()] == kind for name, kind in table.to_numpy()]]
    sure, unsure = [name.lower() for name in list(truth)[::3] if truth[name] == "city"][:2]
    wrong = pd.DataFrame({"entity": [sure, unsure], "type": "band", "score": [1, 0.05]})
    pd.concat([table, wrong]).to_csv(tmp_path / "types.csv", index=False)
    typing = prepare(replace(settings, facts=str(tmp_path / "types.csv"))).typing
    guesses = typing.prior([sure, unsure]).argmax(axis=1)
    assert [typing.dictionary.labels[kind] for kind in guesses] == ["band", "city"]


def test_hidden_names_count_as_unlisted(settings):
    data = prepare(replace(settings, hide_facts=0.5))
    taught = data.bags.facts.any(axis=1).sum()
    assert 60 < taught == data.splits["test"].answers.listed.sum() < 100


def test_a_tagged_file_can_be_the_training_data(settings):
    data = prepare(DataSettings(settings.test, test=settings.test, task="types"))
    assert train(data, MINTZ_STAR).metrics["test"]["f1"] == 1


def test_a_dictionary_that_misses_the_text_says_so(settings, tmp_path):
    (tmp_path / "ids.csv").write_text("entity,type\n/m/01,city\n/m/02,band\n")
    with pytest.raises(InputError, match="no name of the dictionary, such as '/m/01'"):
        prepare(replace(settings, facts=str(tmp_path / "ids.csv")))


def test_train_command(dsie, settings, tmp_path):
    files = [f"data.{role}={path}" for role, path in settings.files.items()]
    done = dsie("train", "task=types", *files, "out=run")
    assert done.returncode == 0, done.stderr
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert (metrics["settings"]["model"], metrics["test"]["protocol"]) == ("mintz_star", "typing")
    assert metrics["test"]["f1"] > 0.95
    assert (tmp_path / "run/pr_test_by_type.png").exists()


def test_twitter_dev(real_data):
    names = {"docs": "tweets.txt.zst", "facts": "types.csv", "dev": "dev.conll"}
    files = {role: str(real_data / "twitter" / name) for role, name in names.items()}
    dev = train(prepare(DataSettings(**files, task="types", tune_shares=False)), MINTZ_STAR)
    assert dev.metrics["dev"]["positives"] == 661
    assert dev.metrics["dev"]["ap"] > 0.58
