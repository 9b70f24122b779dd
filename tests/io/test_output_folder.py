import json
import shutil

import pytest

from dsie_torch import InputError
from dsie_torch.io.documents import document_files
from dsie_torch.io.outputs import output_folder
from tests.relations.conftest import cli  # noqa: F401

RESULTS = "facts.csv", "model/weights", "metrics.json"


def write(out, names=RESULTS, overwrite=False, inputs=(), command="extract"):
    tops = [name.partition("/")[0] for name in names]
    with output_folder(out, command, tops, overwrite, inputs) as folder, folder.results() as drafts:
        for name in names:
            (drafts / name).parent.mkdir(exist_ok=True)
            (drafts / name).write_text("result")


def contents(folder):
    files = filter(lambda path: path.is_file(), folder.rglob("*"))
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def test_a_rerun_needs_leave_and_removes_only_its_own_stale_results(tmp_path):
    write(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="set overwrite=true"):
        write(tmp_path, ["facts.parquet"])
    write(tmp_path, ["facts.parquet"], overwrite=True)
    assert set(contents(tmp_path)) == {"facts.parquet", "notes.txt", ".dsie-extract.json"}


@pytest.mark.parametrize("earlier_run", [False, True])
@pytest.mark.parametrize("name", ["facts.csv", "model/thesis.py", "model/.git/HEAD"])
def test_the_users_files_and_edits_survive_overwrite(tmp_path, name, earlier_run):
    if earlier_run:
        write(tmp_path)
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"{name}.*move it away"):
        write(tmp_path, overwrite=True)
    assert contents(tmp_path) == before


def test_a_file_that_appears_during_the_work_survives(tmp_path):
    with output_folder(tmp_path, "extract", ["facts.csv"], True) as folder:
        (tmp_path / "facts.csv").write_text("mine")
        with pytest.raises(InputError, match="did not write"), folder.results() as drafts:
            (drafts / "facts.csv").write_text("result")
    assert contents(tmp_path) == {"facts.csv": b"mine"}


@pytest.mark.parametrize("name", ["facts.csv", "model"])
def test_a_link_is_the_users(tmp_path, name):
    write(tmp_path / "out")
    (tmp_path / "out" / name).rename(tmp_path / name)
    (tmp_path / "out" / name).symlink_to(tmp_path / name)
    with pytest.raises(InputError, match="did not write"):
        write(tmp_path / "out", overwrite=True)


@pytest.mark.parametrize("given", ["out/facts.csv", "link/facts.csv", "link/model/weights"])
def test_an_input_is_never_replaced_nor_removed_as_stale(tmp_path, given):
    write(tmp_path / "out")
    (tmp_path / "link").symlink_to("out")
    with pytest.raises(InputError, match="replace the input"):
        write(tmp_path / "out", ["facts.tsv"], True, [None, tmp_path / given])


def test_commands_share_a_folder_only_where_their_names_differ(tmp_path):
    write(tmp_path)
    write(tmp_path, ["pairs.csv"], command="compare")
    with pytest.raises(InputError, match="dsie tag did not write"):
        write(tmp_path, ["metrics.json"], True, command="tag")
    write(tmp_path, overwrite=True)
    assert (tmp_path / "pairs.csv").exists()


def test_a_held_folder_refuses_others_and_a_failure_leaves_no_folder(tmp_path):
    with pytest.raises(InputError, match="another run"), output_folder(tmp_path / "a/b", "tag", []):
        write(tmp_path / "a/b", overwrite=True)
    assert not list(tmp_path.iterdir())


def test_results_among_the_documents_are_not_read(tmp_path):
    (tmp_path / "news.txt").write_text("mine")
    write(tmp_path)
    write(tmp_path / "runs/first")
    for docs in (tmp_path, tmp_path / "**/*"):
        assert document_files(docs) == [tmp_path / "news.txt"]


COMMANDS = {
    "example": "example",
    "train": "train data.train={0}/train.jsonl data.test={0}/test.jsonl trainer.epochs=1",
    "evaluate": "evaluate model_dir={1}/train/model data.test={0}/test.jsonl",
    "compare": "compare runs=[{1}/train,{1}/evaluate] resamples=100",
    "extract": "extract docs={0}/docs model_dir={1}/train/model workers=1",
    "expand": "expand docs={0}/docs seeds={0}/seeds.csv held_out=0 cache={1}/cache",
    "tag": "tag train={0}/train.conll docs={0}/docs iterations=1 train_tokens=300",
}


def test_every_command_guards_its_folder(cli, tmp_path):  # noqa: F811
    (tmp_path / "file").touch()
    for name, line in COMMANDS.items():
        command, out = line.format(tmp_path / "example", tmp_path).split(), tmp_path / name
        assert "out=file/run cannot be written" in cli(*command, "out=file/run")
        with output_folder(out, "other", []):
            assert "another run" in cli(*command, f"out={name}")
        assert cli(*command, f"out={name}") is None
        (out / f".dsie-{name}.json").unlink()  # results are known without their ledger too
        assert "overwrite=true" in cli(*command, f"out={name}")
        assert cli(*command, f"out={name}", "overwrite=true") is None
        for result in json.loads((out / f".dsie-{name}.json").read_bytes()):
            mine = tmp_path / "mine" / result
            mine.parent.mkdir(parents=True)
            mine.write_text("mine")
            assert "did not write" in cli(*command, "out=mine", "overwrite=true")
            assert contents(tmp_path / "mine") == {result: b"mine"}
            shutil.rmtree(tmp_path / "mine")

    predict = "predict", "model_dir=train/model", "input=example/test.jsonl"
    assert cli(*predict, "output=p.jsonl.gz") is None
    assert "overwrite=true" in cli(*predict, "output=p.jsonl.gz")
    assert cli(*predict, "output=p.jsonl.gz", "overwrite=true") is None
    for mine in ("example/train.jsonl", "example/test.jsonl", "train/model/model.safetensors"):
        assert "overwrite" in cli(*predict, f"output={mine}", "overwrite=true")
