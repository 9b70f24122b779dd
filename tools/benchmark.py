"""Time and peak memory of each stage, alone or beside a peer. See docs/results.md.

Every measurement is a process of its own. This one imports nothing large, because on Linux a
child's peak memory starts at its parent's.
"""

import argparse
import itertools
import json
import os
import re
import shlex
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

TOOLS = Path(__file__).parent
DSIE = [sys.executable, "-m", "dsie_torch"]
SCALES = {"full": 1, "ten": 10}
GRID = ["model.alpha_MIT=100,1000,10000,100000", "model.alpha_MID=1,2,5,20"]
JOBS = 16
TORCHRUN = "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"


class Finished(NamedTuple):
    seconds: float
    peak_mb: float
    lines: list[tuple[float, str]]  # each with the time when it was printed


def run(command, enough=lambda lines: False, **environment):
    """`enough` sees the lines so far, and can end the command early."""
    began, command = time.perf_counter(), list(map(str, command))
    child = subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | environment,
    )
    lines = []
    for line in child.stdout:
        lines.append((time.perf_counter(), line))
        if enough(lines):
            os.kill(child.pid, signal.SIGKILL)
            break
    _, status, usage = os.wait4(child.pid, 0)
    if status and not enough(lines):
        sys.exit("".join(line for _, line in lines[-20:]) + f"failed: {shlex.join(command)}")
    return Finished(time.perf_counter() - began, usage.ru_maxrss / 1024, lines)


class Benchmark:
    def __init__(self, options):
        self.options, self.folder = options, options.work / options.size
        self.folder.mkdir(parents=True, exist_ok=True)
        if options.size == "real":
            self.train = options.train
            return
        self.train = options.work / f"{options.size}.jsonl"
        if not self.train.exists():
            draft = self.train.with_suffix(".partial")
            scale = SCALES[options.size]
            run([sys.executable, TOOLS / "scaled_corpus.py", draft, "--scale", scale])
            draft.rename(self.train)

    def _step(self, name, *arguments, launcher=()):
        script = TOOLS / "benchmark_steps.py"
        done = run([sys.executable, *launcher, script, name, self.folder, *arguments])
        return json.loads(done.lines[-1][1]) | {"peak_mb": done.peak_mb}

    def _need(self, file, part):
        if not (self.folder / file).exists():
            part()

    def read(self):
        return self._step("read", self.train)

    def prepare(self):
        for stale in ("train.pb.gz", "kept.npy"):
            (self.folder / stale).unlink(missing_ok=True)
        return self._step("prepare", self.train)

    def _peer_command(self, template):
        places = {"file": self.folder / "train.pb.gz", "folder": self.folder / "peer"}
        return [word.format(**places) for word in shlex.split(template)]

    def export(self):
        """Our features as MultiR protobuf, and the peer's own preparation of them."""
        self._need("prepared.json", self.prepare)
        self._step("protobuf")
        (self.folder / "peer").mkdir(exist_ok=True)
        if not self.options.peer_prepare:
            return {"file": str(self.folder / "train.pb.gz")}
        return {"peer_seconds": run(self._peer_command(self.options.peer_prepare)).seconds}

    def _peer_epoch(self):
        def marks_of(lines):
            return [at for at, line in lines if re.search(self.options.peer_epoch_line, line)]

        command, epochs = self._peer_command(self.options.peer), self.options.peer_epochs
        done = run(command, lambda lines: len(marks_of(lines)) > epochs)
        marks = marks_of(done.lines)
        if len(marks) < 2:
            sys.exit("the peer must print a line that matches --peer-epoch-line at each epoch")
        seconds = statistics.median(end - start for start, end in itertools.pairwise(marks))
        return {"peer_seconds": seconds, "peer_peak_mb": done.peak_mb}

    def epoch(self):
        """The median of alternating runs."""
        self._need("prepared.json", self.prepare)
        if self.options.peer:
            self._need("train.pb.gz", self.export)
        runs = [
            self._step("epoch", self.options.device)
            | (self._peer_epoch() if self.options.peer else {})
            for _ in range(self.options.repeats)
        ]
        figures = {key: statistics.median(figures[key] for figures in runs) for key in runs[0]}
        if self.options.peer:
            figures["times_faster"] = figures["peer_seconds"] / figures["seconds"]
            figures["share_of_peer_memory"] = figures["peak_mb"] / figures["peer_peak_mb"]
        return figures

    def ranks(self):
        """An epoch on one thread, and on two ranks of one thread each."""
        self._need("prepared.json", self.prepare)
        keys = self.options.model, self.options.batch_size
        one, two = (self._step("ranks", *keys, launcher=by) for by in ((), TORCHRUN))
        same = one.pop("checksum") == two.pop("checksum")
        figures = {f"two_ranks_{key}": value for key, value in two.items()}
        return one | figures | {"weights": "identical" if same else "different"}

    def solvers(self):
        self._need("kept.npy", self.epoch)
        return self._step("solvers")

    def predict(self):
        self._need("kept.npy", self.epoch)
        return self._step("predict", self.train)

    def sweep(self):
        """Against one preparation plus 16 one-thread trainings, shared over the cores."""
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            train = [*DSIE, "train", "-m", "model=dnmar", f"data.train={self.train}"]
            seconds = run([*train, *GRID, f"out={scratch}"]).seconds
        job, cores = self._step("job", self.train), len(os.sched_getaffinity(0))
        ideal = job["preparation_seconds"] + JOBS * job["training_seconds"] / cores
        return {
            "seconds": seconds,
            **job,
            "times_ideal": seconds / ideal,
            "times_ideal_with_one_start_up": seconds / (ideal + job["start_up_seconds"]),
        }

    def startup(self):
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            train = [*DSIE, "train", "trainer.epochs=1", f"out={scratch}/run", "overwrite=true"]
            cold, warm = (run(train, DSIE_CACHE=f"{scratch}/cache").seconds for _ in range(2))
            real = [*DSIE, "train", f"data.train={self.train}", *self.options.keys]
            real += [f"out={scratch}/real"]
            return {
                "import_torch_seconds": run([sys.executable, "-c", "import torch"]).seconds,
                "help_seconds": run([*DSIE, "train", "--help"]).seconds,
                "first_run_seconds": cold,
                "later_run_seconds": warm,
                "train_command_seconds": run(real, DSIE_CACHE=f"{scratch}/cache").seconds,
            }


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    parts = [
        "read",
        "prepare",
        "export",
        "epoch",
        "ranks",
        "solvers",
        "predict",
        "sweep",
        "startup",
    ]
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--size", choices=["real", *SCALES], default="real")
    nyt = Path(os.environ.get("DSIE_DATA", "")) / "nyt/train.jsonl"
    parser.add_argument("--train", type=Path, default=nyt, help="the file for --size real")
    parser.add_argument("--work", type=Path, default=Path("runs/benchmark"))
    parser.add_argument("--device", default="cpu", help="for the epoch")
    parser.add_argument("--model", default="dnmar_star", help="for the ranks")
    parser.add_argument("--batch-size", type=int, default=1024, help="for the ranks")
    parser.add_argument("--keys", nargs="*", default=[], help="for the start-up's whole command")
    parser.add_argument("--repeats", type=int, default=3, help="for the epoch")
    parser.add_argument("--peer", help="a command that trains; {file} and {folder} are filled in")
    parser.add_argument("--peer-prepare", help="a command that runs once before it")
    parser.add_argument("--peer-epoch-line", default="^iteration", help="a regular expression")
    parser.add_argument("--peer-epochs", type=int, default=10, help="the peer is stopped there")
    return parser.parse_args()


if __name__ == "__main__":
    options = parse()
    benchmark = Benchmark(options)
    for part in options.parts:
        print(f"{part}, {options.size} size")
        for name, value in getattr(benchmark, part)().items():
            shown = (
                value if isinstance(value, str) else f"{value:{',.0f' if value > 99 else '.3g'}}"
            )
            print(f"  {name:36}{shown}", flush=True)
