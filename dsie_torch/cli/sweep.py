"""The end of `dsie train -m`."""

import gc
import shutil
import sys
from pathlib import Path
from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

from dsie_torch.cli.summary import print_rows
from dsie_torch.io.files import atomic
from dsie_torch.pipelines.sweep import summarize

SHARED_CACHE = ".prepared"
_OVERRIDES = "overrides.yaml"


class SweepSummary(Callback):
    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        """Jobs left in the folder by an earlier sweep are no part of this one."""
        folder = Path(config.hydra.sweep.dir)
        self._earlier = {file: file.stat().st_mtime_ns for file in folder.glob(f"*/{_OVERRIDES}")}
        if self._earlier and not (config.overwrite or config.resume):
            # Hydra would turn any other exception into a warning.
            sys.exit(
                f"error: {folder} already holds a sweep: choose another out=, "
                "or set resume=true or overwrite=true"
            )

    def on_job_end(self, config: DictConfig, job_return: Any, **kwargs: Any) -> None:
        """Jobs run in other processes, so each leaves word of what it varied."""
        hydra = job_return.hydra_cfg.hydra
        if "num" in hydra.job and job_return.status.name == "COMPLETED":
            with atomic(Path(hydra.runtime.output_dir) / _OVERRIDES) as draft:
                OmegaConf.save(hydra.overrides.task, draft)
            # Joblib collects garbage between jobs, which would walk every library each time.
            gc.collect()
            gc.freeze()

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        folder = Path(config.hydra.sweep.dir)
        shutil.rmtree(folder / SHARED_CACHE, ignore_errors=True)
        files = sorted(folder.glob(f"*/{_OVERRIDES}"), key=lambda file: file.parent.name.zfill(9))
        files = [file for file in files if file.stat().st_mtime_ns != self._earlier.get(file)]
        jobs = {file.parent.name: list(map(str, OmegaConf.load(file))) for file in files}
        varied = {
            job: " ".join(
                item for item in items if not all(item in other for other in jobs.values())
            )
            for job, items in jobs.items()
        }
        rows, best = summarize(folder, varied)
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
