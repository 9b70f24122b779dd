"""What the speed tools share: a timed command, and the regex baseline."""

import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

from dsie_torch.io.decoding import open_text

TOKEN = re.compile(r"\w+|[^\w\s]")


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # the peak of the process and its workers together, sampled
    output: str


def regex_pass(files):
    """Seconds to read the files, split them with `re` and number the tokens."""
    start, ids = time.perf_counter(), {}
    for file in files:
        with open_text(file) as stream:
            for line in stream:
                [ids.setdefault(token, len(ids)) for token in TOKEN.findall(line)]
    return time.perf_counter() - start


def timed(*arguments, cwd=None):
    """Run Python with these arguments; start-up is included."""
    with tempfile.TemporaryFile("w+") as output:
        start, peak = time.perf_counter(), 0
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, cwd=cwd, stdout=output, stderr=subprocess.STDOUT)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [own := psutil.Process(process.pid), *own.children(recursive=True)]
                peak = max(peak, sum(one.memory_info().rss for one in family))
            with suppress(subprocess.TimeoutExpired):  # each look at the family costs some ms
                process.wait(0.25)
        seconds = time.perf_counter() - start
        output.seek(0)
        if process.returncode:
            sys.exit(output.read())
        return Cost(seconds, peak / 1e9, output.read())


def dsie(*arguments, cwd=None):
    return timed("-m", "dsie_torch", *arguments, "overwrite=true", cwd=cwd)
