"""What the process that forks a sweep's workers imports."""

import atexit
import importlib
import os

from dsie_torch.cli.main import load

load("train")
importlib.import_module("dsie_torch.training.board")
atexit.register(os._exit, 0)  # it holds nothing, and unloading torch would keep a pipe waiting
