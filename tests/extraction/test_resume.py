"""A run that is stopped goes on where it was, and finds what it would have found."""

import json
from dataclasses import replace
from functools import partial

import pandas as pd
import pytest

from dsie_torch import MINTZ_STAR, Extractor, InputError, extract, extract_types
from dsie_torch.data.example import write_example
from dsie_torch.facts.statements import Judge
from dsie_torch.pipelines import checkpoint
from dsie_torch.pipelines import extract as pipeline
from dsie_torch.reading import mentions
from dsie_torch.settings import TrainerSettings
from tests.extraction.conftest import QUICK, SAVED_NETWORK
from tests.relations.conftest import cli  # noqa: F401

ALWAYS = "trainer.checkpoint_seconds=0"


class Killed(Exception):
    pass


class Work:
    """Counts the trainings and the shards that are read, and stops at shard `limit`."""

    def __init__(self, patch):
        self.limit, self.shards, self.trainings = None, 0, 0
        statements, spooled = Judge.statements, pipeline.spooled

        def read(*own):
            if self.shards == self.limit:
                raise Killed
            self.shards += 1
            return statements(*own)

        def train(*own):
            self.trainings += 1
            return spooled(*own)

        patch.setattr(Judge, "statements", read)
        patch.setattr(pipeline, "spooled", train)

    def kill(self, job, *given, after=2, **keys):
        self.limit = self.shards + after
        with pytest.raises(Killed):
            job(*given, **keys)
        self.limit = None


@pytest.fixture
def work(monkeypatch):
    monkeypatch.setattr(mentions, "_SHARD_CHARACTERS", 20_000)
    return Work(monkeypatch)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_example(folder := tmp_path_factory.mktemp("small"), pairs=400)
    return folder


@pytest.fixture
def run(cli, folder, tmp_path, hasty_finder):  # noqa: F811
    keys = f"docs={folder}/docs", f"facts={folder}/facts.csv", "scorer=sparse", "workers=1"
    return lambda *more: cli("extract", *keys, "held_out=0.3", f"out={tmp_path}/out", *more)


def eager(recipe):
    return replace(recipe, trainer=replace(recipe.trainer, checkpoint_seconds=0))


def assert_same(one, other):
    pd.testing.assert_frame_equal(one.facts, other.facts, check_exact=True)
    pd.testing.assert_frame_equal(one.unstated, other.unstated)
    assert len(one.facts) > 20 and one.metrics["corpus"] == other.metrics["corpus"]


def test_the_command_goes_on_and_repeats_nothing(run, work, tmp_path, capsys):
    out, whole = tmp_path / "out", tmp_path / "whole"
    assert run(f"out={whole}", "resume=true") is None
    shards = work.shards
    work.kill(run, ALWAYS, after=1)
    assert [path.name for path in out.iterdir()] == [checkpoint.FOLDER]
    assert (out / checkpoint.FOLDER).stat().st_mode & 0o077 == 0
    assert "unfinished run" in run()
    assert "other data, settings" in run("resume=true", "seed=1")
    work.kill(run, ALWAYS, "resume=true", after=1)
    assert run("resume=true") is None
    assert (work.trainings, work.shards) == (2, 2 * shards) and shards > 2
    assert {path.name for path in out.iterdir()} == {path.name for path in whole.iterdir()}
    for name in ("facts.csv", "unstated.csv", "model/manifest.json"):
        assert (out / name).read_bytes() == (whole / name).read_bytes()
    metrics = [json.loads((own / "metrics.json").read_bytes()) for own in (out, whole)]
    assert metrics[0]["held_out"]
    assert metrics[0] | {"train": None} == metrics[1] | {"train": None}

    capsys.readouterr()
    assert run("resume=true") is None
    assert "new facts" in capsys.readouterr().out and work.shards == 2 * shards
    assert "already holds" in run()
    assert "other data, settings" in run("resume=true", "format=tsv")


def test_overwrite_starts_again_and_spares_a_file_of_the_users(run, work, tmp_path):
    held = tmp_path / "out" / checkpoint.FOLDER
    work.kill(run, ALWAYS)
    (own := held / "read" / "notes.txt").write_text("mine")
    assert "move it away" in run("overwrite=true") and own.read_text() == "mine"
    own.unlink()
    work.kill(run, ALWAYS, "overwrite=true", "seed=1", after=0)
    assert [path.name for path in held.iterdir()] == ["learned"] and work.trainings == 2
    (held / "learned/about.json").write_text("{")
    assert "damaged" in run("resume=true", "seed=1")


def test_a_short_run_writes_no_checkpoint(run, work, tmp_path):
    work.kill(run)
    assert not (tmp_path / "out").exists()


def test_a_network_goes_on_from_python_with_the_same_documents_only(
    folder, work, monkeypatch, tmp_path
):
    texts = (folder / "docs/news.txt").read_text().split("\n\n")
    apply, keys = Extractor.load(SAVED_NETWORK).extract, {"checkpoint": tmp_path / "held"}
    apply = partial(apply, workers=1)
    whole, shards = apply(texts), work.shards
    monkeypatch.setattr(TrainerSettings, "checkpoint_seconds", 0)
    work.kill(apply, texts, **keys)
    with pytest.raises(InputError, match="other data"):
        apply([*texts[:-2], "Another text."], **keys)
    with pytest.raises(InputError, match="other data"):
        apply(texts, pd.read_csv(folder / "facts.csv")[1:], **keys)
    with pytest.raises(InputError, match="read twice"):
        apply(iter(texts), **keys)
    assert_same(apply(texts, **keys), whole)
    assert work.shards == 2 * shards and not any((tmp_path / "held").iterdir())


@pytest.mark.parametrize(
    ("job", "table", "keys"),
    [(extract, "facts.csv", QUICK), (extract_types, "types.csv", {"recipe": MINTZ_STAR})],
)
def test_training_goes_on_from_python_until_a_file_changes(
    job, table, keys, folder, work, tmp_path
):
    (docs := tmp_path / "news.txt").write_text(text := (folder / "docs/news.txt").read_text())
    whole = job(docs, folder / table, workers=1, **keys)
    keys = keys | {"recipe": eager(keys["recipe"]), "checkpoint": tmp_path, "workers": 1}
    work.kill(job, docs, folder / table, **keys)
    docs.write_text(text.replace("a", "e", 1))
    with pytest.raises(InputError, match="other data"):
        job(docs, folder / table, **keys)
    docs.write_text(text)
    assert_same(job(docs, folder / table, **keys), whole)
    assert work.trainings == 2 and [*tmp_path.iterdir()] == [docs]
