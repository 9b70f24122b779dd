"""Choose, step by step, between all threads and one. The results are the same either way."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_FORGETTING = 0.99


class ThreadChooser:
    """Threads meet several times a step, so one busy core makes them 30 times slower than none.

    This keeps a running cost for each choice and takes the lower. The other one fades, so that it
    is tried again, and the later the worse it was.
    """

    def __init__(self, most: int) -> None:
        self._costs = {most: 0.0, 1: 0.0}
        self._since = 0.0
        self.threads = most

    @contextmanager
    def in_charge(self) -> Iterator[None]:
        usual = torch.get_num_threads()
        torch.set_num_threads(self.threads)
        self._since = time.perf_counter()
        try:
            yield
        finally:
            torch.set_num_threads(usual)

    def step_done(self, size: int) -> None:
        now, known = time.perf_counter(), self._costs[self.threads]
        cost, self._since = (now - self._since) / max(size, 1), now
        for threads in self._costs:
            self._costs[threads] *= _FORGETTING
        self._costs[self.threads] = (known + cost) / 2
        best = min(self._costs, key=self._costs.__getitem__)
        if best != self.threads:
            self.threads = best
            torch.set_num_threads(best)
