"""Train until killed. Each line of input asks for a try, in a fork that needs no start-up."""

import os
import signal
import sys
import time
from dataclasses import replace

import torch

from dsie_torch import DNMAR_STAR, DataSettings, prepare, train

RECIPE = replace(DNMAR_STAR, trainer=replace(DNMAR_STAR.trainer, checkpoint_seconds=0))


def attempt(data, out, delay):
    """Returns the seconds that it lived, and its exit code."""
    began = time.perf_counter()
    if not (child := os.fork()):
        train(data, RECIPE, out, resume=True)
        os._exit(0)
    if delay is not None:
        time.sleep(delay)
        os.kill(child, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return time.perf_counter() - began, code


if __name__ == "__main__":
    torch.set_num_threads(1)  # a fork cannot use its parent's threads
    data = prepare(DataSettings(sys.argv[1]))
    train(data, RECIPE, sys.argv[2])
    for line in sys.stdin:
        out, _, delay = line.strip().partition("\t")
        print(*attempt(data, out, float(delay) if delay else None), flush=True)
