import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import dsie_torch
from tests.relations.rows import lines, row

GOOD = row("Ann met Bob", "Ann", "Bob", "knows")


def read(path):
    return json.loads(Path(path).read_bytes())


def test_train_predict_and_evaluate_with_awkward_paths(cli, files, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copy(files["train"], "données (1).jsonl")
    test = shutil.copy(files["test"], "a,b=${c}.jsonl")
    assert cli("train", "data.train=~/données (1).jsonl", f"data.test={test}", "out=1 é") is None
    metrics = read("1 é/metrics.json")
    assert (metrics["status"], metrics["test"]["protocol"]) == ("ok", "manual")
    assert metrics["inputs"]["train"]["fingerprint"].startswith("sha256:")
    assert metrics["train"]["seconds_per_epoch"] > 0
    assert Path("1 é/pr_test_by_relation.png").stat().st_size > 5000
    events = EventAccumulator("1 é").Reload()
    assert len(events.Scalars("train/missing_in_kb")) == metrics["settings"]["epochs"]
    assert events.Scalars("test/ap")[-1].value == pytest.approx(metrics["test"]["ap"])

    assert cli("evaluate", "model_dir=1 é/model", f"data.test={test}", "out=2") is None
    assert read("2/metrics.json")["test"]["ap"] == metrics["test"]["ap"]
    assert "already holds" in cli("evaluate", "model_dir=1 é/model", f"data.test={test}", "out=2")

    assert cli("predict", "model_dir=1 é/model", f"input={test}", "output=p", "explain=2") is None
    asked, given = (list(map(json.loads, Path(f).read_bytes().splitlines())) for f in (test, "p"))
    assert [row["text"] for row in asked] == [row["sentence"] for row in given]
    assert all(max(row["scores"], key=row["scores"].get) == row["relation"] for row in given)
    assert all(len(row.get("features", [])) == 2 * (row["relation"] != "NA") for row in given)
    assert "overwrite" in cli("predict", "model_dir=1 é/model", "input=p", "output=p")


def test_with_no_data_the_output_says_generated(cli, capsys):
    assert cli("train", "trainer.epochs=2") is None
    assert "generated" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "arguments", "problem"),
    [
        ("", ["data.train=absent.txt"], "absent.txt: no such file"),
        (lines(GOOD) + "{oops\n", [], "rows.txt, line 2: broken JSON"),
        (lines(GOOD | {"t": {"pos": [8, 99]}}), [], 'line 1: "t.pos" [8, 99] is empty or outside'),
        ("", [], "rows.txt holds no instances"),
        (lines(GOOD | {"relation": "NA"}), [], "holds no fact"),
        (lines(GOOD), ["model.alpha_MID=-1"], "model.alpha_MID is the size of a penalty"),
        (lines(GOOD), ["model.alpha=1"], "unknown key 'model.alpha'"),
        (lines(GOOD), ["trainer.epochs=many"], "trainer.epochs"),
        (lines(GOOD), ["model=bert"], "dnmar_star"),
        (lines(GOOD), ["data.hide_facts=1"], "data.hide_facts"),
    ],
)
def test_a_mistake_gives_one_message_and_no_folder(cli, write, text, arguments, problem):
    message = cli("train", f"data.train={write(text)}", "out=run", *arguments)
    assert message.startswith("error: ") and problem in message and "\n" not in message
    assert not Path("run").exists()


def test_a_missing_key_is_named(cli):
    assert "input= is required" in cli("predict", "model_dir=m", "output=o")


def test_imports_are_lazy():
    script = "import sys, dsie_torch.cli.main, dsie_torch.cpi; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
    assert all(getattr(dsie_torch, name) for name in dir(dsie_torch))


def test_the_commands_for_instances_start_without_the_reader():
    script = (
        "import sys; from dsie_torch.cli import evaluate, predict, train; "
        "sys.exit(bool({'pandas', 'dsie_torch.reading'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
