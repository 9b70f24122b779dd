import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from dsie_torch import DNMAR_AUTO, DataSettings, InputError, prepare, train
from dsie_torch.training.checkpoints import restore, save_checkpoint
from dsie_torch.training.run_folder import CHECKPOINT, RunFolder, open_run
from tests.scaling import killed, learners
from tests.scaling.killed import RECIPE

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and resource limits")


@pytest.fixture(scope="module")
def data(train_file):
    return prepare(DataSettings(train_file))


@pytest.fixture
def interrupt(data, monkeypatch):
    """Train, with Ctrl-C after the fourth epoch's checkpoint."""

    def run(out, recipe=RECIPE, **options):
        def cut_short(*arguments):
            for report in whole(*arguments):
                if report.epoch == 5:
                    raise KeyboardInterrupt  # a background job ignores the signal itself
                yield report

        whole = RunFolder.checkpointed
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(RunFolder, "checkpointed", cut_short)
            train(data, recipe, out, **options)

    return run


@pytest.mark.parametrize("kind", learners.OPTIMIZERS)
def test_a_restored_learner_takes_the_same_steps(kind, tmp_path):
    first, second = learners.make(kind), learners.make(kind)
    next(first.epochs())
    save_checkpoint(tmp_path / "saved", "run", first)
    restore(second, (tmp_path / "saved").read_bytes())
    assert [report.epoch for report in second.reports] == [1]
    torch.testing.assert_close(learners.outcome(second), learners.outcome(first), rtol=0, atol=0)


@posix
def test_twenty_kills_at_random_moments_resume_to_the_same_model(train_file, tmp_path, contents):
    command = [sys.executable, "-m", killed.__name__, train_file, tmp_path / "whole"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes) as server:

        def attempt(out, delay=""):
            print(f"{out}\t{delay}", file=server.stdin, flush=True)
            seconds, code = server.stdout.readline().split()
            assert int(code) in (0, -signal.SIGKILL if delay else 0)
            return float(seconds), int(code)

        rng, (span, _) = np.random.default_rng(0), attempt(tmp_path / "timed")
        expected, kills, midway, tries = contents(tmp_path / "whole"), 0, 0, 0
        while kills < 20:
            out = tmp_path / str(tries := tries + 1)
            kills += attempt(out, span * rng.random())[1] != 0
            midway += (out / CHECKPOINT).exists()
            attempt(out)
            assert contents(out / "model") == contents(tmp_path / "whole/model")
            assert set(contents(out)) == set(expected)
        server.stdin.close()
    assert midway > 0


def test_an_unfinished_run_is_continued_only_by_itself(data, interrupt, tmp_path):
    interrupt(tmp_path)
    with pytest.raises(InputError, match="unfinished run: set resume=true"):
        train(data, RECIPE, tmp_path)
    facts = data.bags.facts.copy()
    facts[0, 1] ^= True
    others = (
        (data, replace(RECIPE, seed=1)),
        (replace(data, bags=replace(data.bags, facts=facts)), RECIPE),
    )
    for other in others:
        with pytest.raises(InputError, match="other data, settings"):
            train(*other, tmp_path, resume=True)
    rarely = replace(RECIPE, trainer=replace(RECIPE.trainer, checkpoint_seconds=60))
    resumed = train(data, rarely, tmp_path, resume=True)
    assert np.array_equal(
        resumed.model.scorer.linear.weight.detach(),
        train(data, RECIPE).model.scorer.linear.weight.detach(),
    )
    assert not (tmp_path / CHECKPOINT).exists()


def test_resuming_skips_the_epochs_that_were_done(data, interrupt, tmp_path, capsys):
    interrupt(tmp_path)
    train(data, RECIPE, tmp_path, resume=True, progress=True)
    assert " 4/10 " in capsys.readouterr().err.split("\r")[1]


def test_resuming_leaves_a_finished_run_alone(data, tmp_path, contents):
    metrics, before = train(data, RECIPE, tmp_path).metrics, contents(tmp_path)
    assert train(data, RECIPE, tmp_path, resume=True).metrics == json.loads(json.dumps(metrics))
    with pytest.raises(InputError, match="other data, settings"):
        train(data, replace(RECIPE, seed=1), tmp_path, resume=True)
    assert contents(tmp_path) == before


def test_a_damaged_checkpoint_is_named(data, interrupt, tmp_path):
    interrupt(tmp_path)
    os.truncate(tmp_path / CHECKPOINT, 500)
    with pytest.raises(InputError, match=f"{CHECKPOINT} is damaged"):
        train(data, RECIPE, tmp_path, resume=True)
    with pytest.raises(InputError, match="no checkpoint of dsie train"):
        train(data, RECIPE, tmp_path, overwrite=True)


def test_two_runs_cannot_share_a_folder(data, tmp_path):
    with open_run(tmp_path, "one", False, False), pytest.raises(InputError, match="another run"):
        train(data, RECIPE, tmp_path, overwrite=True)


def test_overwriting_spares_a_folder_that_is_no_model(data, tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/notes.txt").touch()
    with pytest.raises(InputError, match=r"model/notes\.txt, which dsie train did not write"):
        train(data, RECIPE, tmp_path, overwrite=True)


def test_overwriting_leaves_nothing_of_the_earlier_run(data, train_file, tmp_path, contents):
    train(prepare(DataSettings(train_file, test=train_file)), RECIPE, tmp_path)
    assert "pr_test.png" in contents(tmp_path)
    (tmp_path / "events.out.tfevents.mine").write_text("the user's own log" * 10)
    train(data, RECIPE, tmp_path, overwrite=True)
    names = sorted(file.name.split(".")[0] for file in tmp_path.glob("[!.]*"))
    assert names == ["events", "events", "metrics", "model"]
    assert (tmp_path / "events.out.tfevents.mine").exists()


def test_dnmar_auto_resumes_to_the_same_model(data, interrupt, tmp_path, contents):
    recipe = replace(DNMAR_AUTO, trainer=replace(RECIPE.trainer, epochs=6))
    interrupt(tmp_path / "cut", recipe)
    train(data, recipe, tmp_path / "cut", resume=True)
    train(data, recipe, tmp_path / "whole")
    assert contents(tmp_path / "cut/model") == contents(tmp_path / "whole/model")


def test_ctrl_c_leaves_the_earlier_run_whole(data, interrupt, tmp_path, contents):
    train(data, RECIPE, tmp_path)
    before, [events] = contents(tmp_path), tmp_path.glob("events*")
    interrupt(tmp_path, replace(RECIPE, seed=1), overwrite=True)
    assert before.items() < contents(tmp_path).items()
    assert events.exists()


@posix
@pytest.mark.parametrize("checkpoint_seconds", [0, 60])
def test_a_full_disk_leaves_the_earlier_run_whole(data, tmp_path, contents, checkpoint_seconds):
    import resource

    train(data, RECIPE, tmp_path)
    before, usual = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    trainer = replace(RECIPE.trainer, checkpoint_seconds=checkpoint_seconds)
    resource.setrlimit(resource.RLIMIT_FSIZE, (8_000, usual[1]))
    try:
        with pytest.raises(OSError, match=tmp_path.name):
            train(data, replace(RECIPE, seed=1, trainer=trainer), tmp_path, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert contents(tmp_path) == before
