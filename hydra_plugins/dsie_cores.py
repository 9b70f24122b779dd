"""Run a sweep's jobs on this machine's cores. Hydra takes launchers only from this package.

Against joblib's launcher, it composes each config once and imports the library once, side by side.
"""

import copy
from collections.abc import Sequence
from functools import cache
from typing import Any

from hydra.core.utils import JobReturn
from hydra.plugins.launcher import Launcher
from omegaconf import DictConfig


class CoreLauncher(Launcher):
    def __init__(self, n_jobs: int) -> None:
        self._n_jobs = n_jobs

    def setup(self, *, hydra_context: Any, task_function: Any, config: DictConfig) -> None:
        loader, self._job = hydra_context.config_loader, (task_function, hydra_context.callbacks)
        compose = loader.load_sweep_config
        self._config_of = cache(lambda overrides: compose(config, list(overrides)))
        # The sweeper composes every job's config to check it.
        loader.load_sweep_config = lambda master_config, sweep_overrides: self._config_of(
            tuple(sweep_overrides)
        )

    def launch(
        self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int
    ) -> Sequence[JobReturn]:
        from dsie_torch.cli.workers import run_jobs  # every Hydra program imports this module

        # Copies, since a sweep may hold the same overrides twice.
        configs = [copy.deepcopy(self._config_of(tuple(each))) for each in job_overrides]
        for number, config in enumerate(configs, initial_job_idx):
            config.hydra.job.id = config.hydra.job.num = number
        return run_jobs(*self._job, configs, self._n_jobs)
