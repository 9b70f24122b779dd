"""Functions for workers to run."""

import os
import signal
from pathlib import Path

from dsie_torch.errors import InputError


class Traveller:
    """A context that leaves a line in a file each time it arrives somewhere."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def __setstate__(self, state):
        self.__dict__ = state
        with (self.folder / "arrivals").open("a") as log:
            print(os.getpid(), file=log)


def square(context, number):
    if number == "bad":
        raise InputError("a bad shard")
    if number == "fatal" or (number == 7 and not (context.folder / "died").exists()):
        (context.folder / "died").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return number * number


def where(context, shard):
    return os.getpid(), os.environ.get("NUMBA_NUM_THREADS")
