"""The processes of a sweep: forks of one that has imported the library and done nothing else."""

import importlib
import multiprocessing
import os
import pickle
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from itertools import count
from multiprocessing.connection import Connection
from typing import Any

from dsie_torch.errors import InputError, require

_held: list[Any] = []


def start_importing() -> Any:
    """Returns at once, with the context that makes workers."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver

    forkserver.set_forkserver_preload(["dsie_torch.cli.preload"])
    forkserver.ensure_running()
    return multiprocessing.get_context("forkserver")


def _start(job: bytes, threads: int, lifeline: Connection) -> None:
    from hydra.core.singleton import Singleton
    from hydra.core.utils import setup_globals

    def watch() -> None:
        lifeline.poll(None)
        os.kill(os.getpid(), signal.SIGTERM)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is left to the parent
    threading.Thread(target=watch, daemon=True).start()
    state, *_held[:] = pickle.loads(job)
    setup_globals()
    Singleton.set_state(state)
    with suppress(ImportError):  # the job says what is missing
        from dsie_torch.inference.launch import limit_threads

        limit_threads(threads)


def _run(config: Any, number: int) -> Any:
    from hydra.core.utils import run_job
    from omegaconf import open_dict

    with open_dict(config):
        config.hydra.job.id = config.hydra.job.num = number
    task, context = _held
    return run_job(task, config, "hydra.sweep.dir", "hydra.sweep.subdir", context)


def run_jobs(task: Any, callbacks: Any, configs: list[Any], first: int, at_once: int) -> list[Any]:
    import cloudpickle
    from hydra.core.global_hydra import GlobalHydra
    from hydra.core.singleton import Singleton
    from hydra.types import HydraContext
    from loky import cpu_count  # it knows a container's limits

    require(
        type(at_once) is int and (at_once > 0 or at_once == -1),
        f"hydra.launcher.n_jobs must be above 0, or -1 for every core, not {at_once}",
    )
    cores, context = cpu_count(), start_importing()
    workers = min(cores if at_once == -1 else at_once, len(configs))
    state = Singleton.get_state()
    state["instances"].pop(GlobalHydra, None)  # a worker composes nothing
    job = cloudpickle.dumps((state, task, HydraContext(None, callbacks)))  # type: ignore[arg-type]
    lifeline, held = context.Pipe(duplex=False)  # workers end when this process lets go, or dies
    start = job, max(1, cores // workers), lifeline
    with ProcessPoolExecutor(workers, context, _start, start) as pool, lifeline, held:
        try:
            running = pool.map(_run, configs, count(first))
            for library in ("pandas", "matplotlib.figure"):  # for the summary: a core is idle
                importlib.import_module(library)  # while the first job prepares the data
            results = list(running)
            pool.shutdown()
            return results
        except BrokenProcessPool as error:
            raise InputError(
                "a job was killed, perhaps for lack of memory: "
                "go on with resume=true and a lower hydra.launcher.n_jobs"
            ) from error
