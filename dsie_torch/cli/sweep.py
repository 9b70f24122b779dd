"""The end of `dsie train -m`."""

import shutil
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

from dsie_torch.cli.summary import print_rows
from dsie_torch.errors import InputError, require
from dsie_torch.io.files import atomic
from dsie_torch.io.outputs import OutputFolder, output_folder
from dsie_torch.pipelines.sweep import RESULTS, summarize
from dsie_torch.scratch import cleaning_up

SHARED_CACHE = ".dsie-prepared"
_OVERRIDES = "overrides.yaml"

# Hydra sends its callbacks to every job, so what this process holds is kept outside them.
_holding = ExitStack()
_held: list[OutputFolder] = []


def _hold(folder: Path, config: DictConfig) -> OutputFolder:
    again = config.overwrite or config.resume
    require(
        again or not any(folder.glob(f"*/{_OVERRIDES}")),
        f"{folder} already holds a sweep: choose another out=, "
        "or set resume=true or overwrite=true",
    )
    hydras = folder / "multirun.yaml"
    require(
        not hydras.exists() or hydras.read_bytes().startswith(b"hydra:"),
        f"the sweep would overwrite {hydras}: move it away, or choose another out=",
    )
    held = _holding.enter_context(output_folder(folder, "sweep", RESULTS, again))
    shared = folder / SHARED_CACHE
    _holding.enter_context(cleaning_up(lambda: shutil.rmtree(shared, ignore_errors=True)))
    return held


def _clear(job: Path) -> None:
    from dsie_torch.training.run_folder import clear_run  # torch is slow to import

    clear_run(job)
    (job / _OVERRIDES).unlink()
    with suppress(OSError):  # the user's own files stay
        job.rmdir()


class SweepSummary(Callback):
    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        """Jobs left in the folder by an earlier sweep are no part of this one."""
        folder = Path(config.hydra.sweep.dir)
        _holding.close()  # Hydra reports no end of a sweep that fails
        try:
            _held[:] = [_hold(folder, config)]
        except InputError as error:
            sys.exit(f"error: {error}")  # Hydra would turn any other exception into a warning
        self._earlier = {file: file.stat().st_mtime_ns for file in folder.glob(f"*/{_OVERRIDES}")}

    def on_job_end(self, config: DictConfig, job_return: Any, **kwargs: Any) -> None:
        """Jobs run in other processes, so each leaves word of what it varied."""
        hydra = job_return.hydra_cfg.hydra
        if "num" in hydra.job and job_return.status.name == "COMPLETED":
            with atomic(Path(hydra.runtime.output_dir) / _OVERRIDES) as draft:
                OmegaConf.save(hydra.overrides.task, draft)

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        with _holding:
            try:
                self._sum_up(_held.pop(), config.overwrite)
            except (InputError, OSError) as error:
                sys.exit(f"error: {error}")

    def _sum_up(self, out: OutputFolder, overwrite: bool) -> None:
        folder = out.path
        files = sorted(folder.glob(f"*/{_OVERRIDES}"), key=lambda file: file.parent.name.zfill(9))
        files = [file for file in files if file.stat().st_mtime_ns != self._earlier.get(file)]
        jobs = {file.parent.name: list(map(str, OmegaConf.load(file))) for file in files}
        varied = {
            job: " ".join(
                item for item in items if not all(item in other for other in jobs.values())
            )
            for job, items in jobs.items()
        }
        rows, best = summarize(out, varied)
        for file in set(self._earlier) - set(files) if overwrite else ():
            _clear(file.parent)
        if not rows:
            return
        scores = [key for key in ("dev_ap", "test_ap") if key in rows[0]]
        table = [
            (row["job"], row["overrides"], *(f"{row[key]:.3f}" for key in scores), row["status"])
            for row in rows
        ]
        print_rows([("job", "overrides", *scores, "status"), *table])
        if rows[0]["generated_data"]:
            print("the data is generated, so the scores say nothing about real text")
        if best:
            print(f"best on dev: {folder / best['job']}")
        else:
            print(f"no job is chosen: that needs data.dev and a run that is ok; see {folder}")
