import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from dsie_torch import (
    DNMAR,
    MULTIR,
    DataSettings,
    InputError,
    RelationModel,
    evaluate,
    prepare,
    train,
)
from dsie_torch.pipelines.compare import compare
from tests.relations.conftest import cli, data, files  # noqa: F401


@pytest.fixture(scope="module")
def runs(data, tmp_path_factory):  # noqa: F811
    root = tmp_path_factory.mktemp("runs")
    for seed in range(2):
        train(data, replace(MULTIR, seed=seed), root / "sweep" / str(seed))
    train(data, DNMAR, root / "données, (1)")
    return root


def score(folder, split="test"):
    return json.loads((folder / "metrics.json").read_text())[split]["ap"]


def test_seeds_are_grouped_and_tested_against_the_first(runs):
    multir, dnmar = compare([runs / "sweep", runs / "donn*", runs / "sweep" / "0"]).systems
    scores = [score(runs / "sweep" / seed) for seed in "01"]
    assert (multir["system"], multir["runs"], dnmar["system"]) == ("multir", 2, "dnmar")
    assert (multir["ap"], multir["sd"]) == pytest.approx((np.mean(scores), np.std(scores, ddof=1)))
    assert dnmar["difference"] == pytest.approx(score(runs / "données, (1)") - np.mean(scores))
    assert dnmar["low"] <= dnmar["difference"] <= dnmar["high"]


def test_the_command_takes_paths_as_typed(runs, cli, tmp_path, capsys):  # noqa: F811
    arguments = "compare", f"runs=[{runs}/données, (1), {runs}/sweep]", "split=dev", "out=c"
    assert cli(*arguments) is None
    assert f"{score(runs / 'données, (1)', 'dev'):.3f}" in capsys.readouterr().out
    with (tmp_path / "c/comparison.csv").open() as stream:
        assert [row["system"] for row in csv.DictReader(stream)] == ["dnmar", "multir"]
    assert (tmp_path / "c/comparison.png").read_bytes().startswith(b"\x89PNG")
    assert "already holds" in cli(*arguments)


def test_an_evaluation_equals_the_run_that_it_repeats(runs, files, tmp_path):  # noqa: F811
    evaluate(RelationModel.load(runs / "sweep/0/model"), files["test"], tmp_path / "again")
    (pair,) = compare([runs / "sweep/0", tmp_path / "again"]).pairs
    assert (pair["difference"], pair["p_bootstrap"], pair["p_t_test"]) == (0, 1, 1)


def test_other_settings_make_another_system(runs, tmp_path):
    copy = shutil.copytree(runs / "sweep/1", tmp_path / "copy")
    metrics = json.loads((copy / "metrics.json").read_text())
    metrics["settings"]["epochs"] = 77
    (copy / "metrics.json").write_text(json.dumps(metrics))
    names = [row["system"] for row in compare([runs / "sweep/0", copy]).systems]
    assert names == ["multir epochs=10", "multir epochs=77"]


def test_other_data_settings_make_another_system(runs, files, tmp_path):  # noqa: F811
    hidden = DataSettings(**files, hide_facts=0.9)
    train(prepare(hidden, 1), replace(MULTIR, seed=1), tmp_path / "hidden")
    assert [row["runs"] for row in compare([runs / "sweep/0", tmp_path / "hidden"]).systems] == [
        1,
        1,
    ]
    for seed, features in enumerate(("full", "context")):
        file = shutil.copytree(runs / f"sweep/{seed}", tmp_path / features) / "metrics.json"
        metrics = json.loads(file.read_text())
        metrics["settings"]["data"] = {"features": features, "train": f"{seed}/same.jsonl"}
        file.write_text(json.dumps(metrics))
    names = [row["system"] for row in compare([tmp_path / "full", tmp_path / "context"]).systems]
    assert names == ["multir data.features=full", "multir data.features=context"]


def test_an_evaluation_never_replaces_a_training_run(runs, files):  # noqa: F811
    run = runs / "sweep/0"
    before = (run / "metrics.json").read_bytes()
    with pytest.raises(InputError, match="which dsie evaluate did not write"):
        evaluate(RelationModel.load(run / "model"), files["dev"], run, overwrite=True)
    assert (run / "metrics.json").read_bytes() == before


def test_runs_that_cannot_be_compared_are_refused(runs, files, tmp_path):  # noqa: F811
    evaluate(RelationModel.load(runs / "sweep/0/model"), files["dev"], tmp_path / "other")
    damaged = shutil.copytree(runs / "sweep/0", tmp_path / "damaged")
    (damaged / "ranking_test.npz").write_bytes(b"PK\x03\x04")
    for paths, options, problem in [
        ([tmp_path / "other"], {}, "scored on different data"),
        ([tmp_path / "other"], {"split": "dev"}, "has no dev scores"),
        ([tmp_path / "absent"], {}, "no such folder"),
        ([runs / "sweep/0/model"], {}, "no finished run"),
        ([damaged], {}, "is damaged"),
        ([], {"split": "train"}, "dev or test"),
    ]:
        with pytest.raises(InputError, match=problem):
            compare([runs / "sweep", *paths], **options)
