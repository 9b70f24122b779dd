"""Where one `dsie train` process stands: alone, in a sweep, or among torchrun's ranks."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from omegaconf import DictConfig

from dsie_torch.cli.config import in_sweep, run_folder, run_settings, settings
from dsie_torch.cli.sweep import SHARED_CACHE
from dsie_torch.errors import InputError, require
from dsie_torch.io.files import StrPath
from dsie_torch.scratch import cleaning_up
from dsie_torch.training.ranks import Ranks, join_ranks, under_torchrun
from dsie_torch.training.run_folder import hold_run_folder


@dataclass(frozen=True)
class _Keys:
    resume: bool
    cache: str | None


class Job(NamedTuple):
    ranks: Ranks
    folder: StrPath
    cache: str | Path | None
    overwrite: bool
    resume: bool


def _report_thread(failure: threading.ExceptHookArgs) -> None:
    """TensorBoard raises its writer's failure, such as a full disk, again in the main thread."""
    if not type(failure.thread).__module__.startswith("tensorboard"):
        threading.__excepthook__(failure)


@contextmanager
def start_job(config: DictConfig, device: str) -> Iterator[Job]:
    keys = settings(_Keys, {"resume": config.resume, "cache": config.cache}, "")
    overwrite = run_settings(config).overwrite
    require(not (in_sweep() and under_torchrun()), "a sweep (-m) cannot run under torchrun")
    threading.excepthook = _report_thread
    with join_ranks(device) as ranks, ExitStack() as stack:
        # The default folder is named after the time, which differs between ranks.
        out = Path(os.fsdecode(ranks.from_first(os.fsencode(run_folder(config))))).expanduser()
        folder: StrPath = out
        inputs, problem = [*config.data.values(), *(config.scorer or {}).values()], ""
        if ranks.first:
            try:
                folder = stack.enter_context(hold_run_folder(out, overwrite, keys.resume, inputs))
            except InputError as error:
                problem = str(error)
        problem = os.fsdecode(ranks.from_first(os.fsencode(problem)))  # all ranks stop together
        require(not problem, problem)
        shared = (out.parent if in_sweep() else out) / SHARED_CACHE
        if ranks.first and not in_sweep():
            stack.enter_context(cleaning_up(lambda: shutil.rmtree(shared, ignore_errors=True)))
        cache = keys.cache or (shared if in_sweep() or ranks.size > 1 else None)
        yield Job(ranks, folder, cache, overwrite, keys.resume)
