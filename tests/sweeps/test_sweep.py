import csv
import json
import math
from pathlib import Path

import loky
import pytest

from dsie_torch.cli.sweep import SHARED_CACHE
from dsie_torch.evaluation import plots
from dsie_torch.pipelines.sweep import summarize


@pytest.fixture
def heat_maps(monkeypatch):
    drawn = []
    monkeypatch.setattr(plots, "plot_heat_map", lambda *arguments: drawn.append(arguments[1:]))
    return drawn


def finish(folder, job, alpha_MID, status="ok", **scores):
    metrics = {
        "status": status,
        "generated_data": False,
        "inputs": {},
        "settings": {"alpha_MIT": "inf", "alpha_MID": alpha_MID},
        **{split: {"ap": ap} for split, ap in scores.items()},
    }
    (folder / job).mkdir()
    (folder / job / "metrics.json").write_text(json.dumps(metrics))


def table(folder):
    with (folder / "sweep.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_the_choice_reads_dev_only_and_passes_over_a_collapse(tmp_path, heat_maps):
    finish(tmp_path, "0", 1, "collapsed", dev=0.9, test=0.9)
    finish(tmp_path, "1", 2, dev=0.5, test=0.8)
    finish(tmp_path, "2", 5, dev=0.6, test=0.1)
    sweep = summarize(tmp_path, dict.fromkeys("0123", "a=1"))  # job 3 never finished
    assert sweep.best["job"] == "2"
    assert [row["best"] for row in table(tmp_path)] == ["False", "False", "True"]
    [(title, _, cells)] = heat_maps
    assert title == "dev AP"
    expected = {(math.inf, 1): math.nan, (math.inf, 2): 0.5, (math.inf, 5): 0.6}
    assert cells == pytest.approx(expected, nan_ok=True)


def test_nothing_is_chosen_without_dev_data(tmp_path, heat_maps):
    for job, (alpha, score) in enumerate([(1, 0.2), (1, 0.4), (2, 0.9)]):
        finish(tmp_path, str(job), alpha, test=score)
    assert summarize(tmp_path, dict.fromkeys("012", "")).best is None
    [(title, _, cells)] = heat_maps
    assert title == "test AP (mean over the other swept keys)"
    assert cells == pytest.approx({(math.inf, 1): 0.3, (math.inf, 2): 0.9})


def test_models_without_alphas_get_a_table(tmp_path, heat_maps):
    for job in "012":
        finish(tmp_path, job, int(job), dev=0.5)
    settings = {"model": "mintz", "data": {"hide_facts": 0.5}}
    metrics = json.loads((tmp_path / "0/metrics.json").read_text()) | {"settings": settings}
    (tmp_path / "0/metrics.json").write_text(json.dumps(metrics))
    summarize(tmp_path, dict.fromkeys("012", ""))
    assert [row["alpha_MID"] for row in table(tmp_path)] == ["", "1.0", "2.0"]
    summarize(tmp_path, {"0": ""})
    assert [(row["model"], row["data.hide_facts"]) for row in table(tmp_path)] == [("mintz", "0.5")]
    assert [list(cells) for *_, cells in heat_maps] == [[(math.inf, 1), (math.inf, 2)]]


def test_an_override_is_no_formula_in_a_spreadsheet(tmp_path):
    finish(tmp_path, "0", 1)
    summarize(tmp_path, {"0": "+seed=1"})
    assert table(tmp_path)[0]["overrides"] == "'+seed=1"


def test_a_sweep_goes_past_a_collapse_with_capped_threads(dsie, tmp_path, monkeypatch):
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    folder = tmp_path / "sweep"
    folder.mkdir()
    finish(folder, "7", 3, dev=1.0, test=1.0)  # left by an earlier, larger sweep
    (folder / "7/overrides.yaml").write_text("[model.alpha_MID=3]")
    done = dsie(
        *["train", "-m", "model=dnmar", "model.alpha_MIT=0,1000", "model.alpha_MID=2,20"],
        *["trainer.epochs=2", "out=sweep", "overwrite=true", "hydra.launcher.n_jobs=2"],
        "+hydra.callbacks.probe._target_=tests.sweeps.probes.ThreadProbe",
        env={"PYTHONPATH": str(Path(__file__).parents[2])},
    )
    assert done.returncode == 0, done.stderr
    rows = table(folder)
    assert [row["status"] for row in rows] == ["collapsed", "collapsed", "ok", "ok"]
    assert rows[3]["overrides"] == "model.alpha_MIT=1000 model.alpha_MID=20"
    best = max(rows[2:], key=lambda row: float(row["dev_ap"]))
    assert f"best on dev: {Path('sweep', best['job'])}" in done.stdout
    assert done.stdout.count("collapsed") == 2
    assert (folder / "sweep.png").read_bytes().startswith(b"\x89PNG")
    assert not (folder / SHARED_CACHE).exists()
    assert not (folder / "7").exists()
    for job in "0123":
        threads = map(int, (folder / job / "threads").read_text().split())
        assert max(threads) <= max(1, loky.cpu_count() // 2)


def test_a_submitit_sweep_is_kept_unless_resumed_and_then_only_finished(dsie, tmp_path):
    pytest.importorskip("submitit", reason="needs the slurm extra")
    sweep = "train", "-m", "model=dnmar", "trainer.epochs=2", "out=sweep"
    done = dsie(*sweep, "model.alpha_MID=2", "hydra/launcher=submitit_local")
    assert done.returncode == 0, done.stderr
    first = (tmp_path / "sweep/0/metrics.json").read_bytes()
    assert "already holds a sweep" in dsie(*sweep, "model.alpha_MID=2,5").stderr
    done = dsie(*sweep, "model.alpha_MID=2,5", "hydra/launcher=submitit_local", "resume=true")
    assert done.returncode == 0, done.stderr
    assert [row["alpha_MID"] for row in table(tmp_path / "sweep")] == ["2.0", "5.0"]
    assert (tmp_path / "sweep/0/metrics.json").read_bytes() == first


def test_a_failed_submitit_job_gives_one_message(dsie):
    pytest.importorskip("submitit", reason="needs the slurm extra")
    done = dsie("train", "-m", "data.train=absent", "out=sweep", "hydra/launcher=submitit_local")
    assert done.returncode == 1
    assert done.stderr.startswith("error: a job failed: absent: no such file")
    assert "Traceback" not in done.stderr


def test_a_failed_job_ends_the_sweep_with_one_message(dsie):
    done = dsie("train", "-m", "data.train=absent", "seed=0,1,2", "out=sweep")
    assert done.returncode == 1
    assert done.stderr.startswith("error: absent: no such file") and done.stderr.count("\n") == 1
