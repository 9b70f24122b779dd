"""The processes of a sweep: forks of one that has imported the library and done nothing else.

It starts before Hydra is imported, so this module imports what it needs late.
"""

import importlib
import multiprocessing
import os
import pickle
import signal
import threading
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from dsie_torch.errors import InputError, require


def start_importing() -> Any:
    """Returns at once, with the context that makes workers."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver

    forkserver.set_forkserver_preload(["dsie_torch.cli.preload"])
    forkserver.ensure_running()
    return multiprocessing.get_context("forkserver")


def _end_with(parent: Any) -> None:
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


def _serve(pipe: Connection, threads: int) -> None:
    from hydra.core.singleton import Singleton
    from hydra.core.utils import run_job, setup_globals

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is left to the parent
    threading.Thread(target=_end_with, args=[multiprocessing.parent_process()], daemon=True).start()
    with suppress(ValueError):  # Windows has no fork
        multiprocessing.set_start_method("fork", force=True)  # or a signal leaks Numba's semaphore
    with suppress(ImportError):  # the job says what is missing
        importlib.import_module("dsie_torch.inference.launch").limit_threads(threads)
    with suppress(EOFError, ConnectionError):
        state, task, context = pickle.loads(pipe.recv_bytes())
        setup_globals()
        Singleton.set_state(state)
        while True:
            config = pipe.recv()
            try:
                pipe.send(run_job(task, config, "hydra.sweep.dir", "hydra.sweep.subdir", context))
            except SystemExit as end:
                pipe.send(end)


def _brief(task: Any, callbacks: Any) -> bytes:
    import cloudpickle
    from hydra.core.global_hydra import GlobalHydra
    from hydra.core.singleton import Singleton
    from hydra.types import HydraContext

    state = Singleton.get_state()
    state["instances"].pop(GlobalHydra, None)  # a worker composes nothing
    return cloudpickle.dumps((state, task, HydraContext(None, callbacks)))  # type: ignore[arg-type]


def run_jobs(task: Any, callbacks: Any, configs: list[Any], at_once: int) -> list[Any]:
    """Hydra's result for each config. A job that exits ends the others."""
    from loky import cpu_count  # it knows a container's limits

    require(
        type(at_once) is int and (at_once > 0 or at_once == -1),
        f"hydra.launcher.n_jobs must be above 0, or -1 for every core, not {at_once}",
    )
    cores, context, brief = cpu_count(), start_importing(), _brief(task, callbacks)
    size = min(cores if at_once == -1 else at_once, len(configs))
    workers: dict[Any, Any] = {}
    running, results, left = {}, {}, iter(range(len(configs)))

    def give_job(pipe: Any) -> None:
        if (job := next(left, None)) is not None:
            running[pipe] = job
            pipe.send(configs[job])

    try:
        for _ in range(size):
            pipe, far = context.Pipe()
            with far:
                worker = context.Process(target=_serve, args=(far, max(1, cores // size)))
                worker.start()
            workers[pipe] = worker
        for pipe in workers:
            pipe.send_bytes(brief)
            give_job(pipe)
        # The summary needs these, and cores are idle while the first job prepares the data.
        for library in ("pandas", "matplotlib.figure"):
            importlib.import_module(library)
        while running:
            ready: list[Any] = wait(running)
            for pipe in ready:
                results[running.pop(pipe)] = result = pipe.recv()
                if isinstance(result, SystemExit):
                    raise result
                give_job(pipe)
    except (EOFError, ConnectionError) as error:
        raise InputError(
            "a job's process died, perhaps for lack of memory: "
            "go on with resume=true and a lower hydra.launcher.n_jobs"
        ) from error
    finally:
        for pipe in running:
            workers[pipe].terminate()
        for pipe, worker in workers.items():
            pipe.close()
            worker.join()
    return [results[job] for job in range(len(configs))]
