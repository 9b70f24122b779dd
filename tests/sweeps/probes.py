"""What other processes run for the tests."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from hydra.experimental.callback import Callback

from dsie_torch.io.cache import cached


class ThreadProbe(Callback):
    def on_job_end(self, config, job_return, **kwargs):
        import numba
        import torch

        folder = Path(job_return.hydra_cfg.hydra.runtime.output_dir)
        (folder / "threads").write_text(f"{torch.get_num_threads()} {numba.get_num_threads()}")


@dataclass
class Numbers:
    values: np.ndarray


def ask_the_cache(folder, barrier, answers):
    def compute():
        with (folder / "computed").open("a") as log:
            log.write("once\n")
        time.sleep(0.2)  # so that the others ask meanwhile
        return Numbers(np.arange(1000))

    barrier.wait()
    answers.put(int(cached(Numbers, folder / "cache", "key", compute).values.sum()))
