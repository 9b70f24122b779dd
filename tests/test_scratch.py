import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from dsie_torch.scratch import scratch_folder, sweep_scratch

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and modes")
PROGRAM = """
import pathlib, signal, sys
from dsie_torch.io.outputs import output_folder
from dsie_torch.scratch import scratch_folder
signal.signal(signal.SIGHUP, signal.SIG_DFL)
root = pathlib.Path(sys.argv[1])
with output_folder(root / "new/out", "test", []), scratch_folder(root) as folder:
    (folder / "text").write_text("private")
    print(flush=True)
    input()
"""


@contextmanager
def spooling(folder):
    command, pipe = [sys.executable, "-c", PROGRAM, folder], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as process:
        process.stdout.readline()
        yield process


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_terminated_process_leaves_nothing(tmp_path, name):
    with spooling(tmp_path) as process:
        [folder] = tmp_path.glob(".dsie-scratch-*")
        assert folder.stat().st_mode & 0o777 == 0o700
        process.send_signal(number := getattr(signal, name))
        assert process.wait() == -number
    assert not list(tmp_path.iterdir())


def test_a_killed_process_is_swept_up_after_and_a_live_one_is_not(tmp_path):
    with spooling(tmp_path) as process:
        with scratch_folder(tmp_path):
            assert list(tmp_path.rglob("text"))
        process.kill()
    with scratch_folder(tmp_path):
        assert not list(tmp_path.rglob("text"))


@pytest.mark.parametrize("files", [[], ["lock"]])
def test_a_folder_that_was_never_used_is_swept_up_too(tmp_path, files):
    (folder := tmp_path / ".dsie-scratch-killed").mkdir()
    for name in files:
        (folder / name).touch()
    sweep_scratch(tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.SIG_IGN, print])
def test_the_program_keeps_its_own_handlers(tmp_path, handler):
    usual = signal.signal(signal.SIGTERM, handler)
    with scratch_folder(tmp_path):
        during = signal.getsignal(signal.SIGTERM)
    assert signal.signal(signal.SIGTERM, usual) == handler
    assert (during == handler) == (handler != signal.SIG_DFL)
