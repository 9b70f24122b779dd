"""The folder of a training run: who may write there, its checkpoint, and its results."""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dsie_torch.errors import require
from dsie_torch.io.files import StrPath
from dsie_torch.io.outputs import METRICS, OutputFolder, output_folder, score_files
from dsie_torch.training.checkpoints import Learner, restore, run_id_of, save_checkpoint
from dsie_torch.training.ranks import Ranks
from dsie_torch.training.trainer import EpochReport

CHECKPOINT = "checkpoint.safetensors"
_RESULTS = ("model", METRICS, "config.yaml")
_EMPTY_EVENTS = 88  # bytes in a file that has only its header


@contextmanager
def hold_run_folder(
    out: StrPath, overwrite: bool, resume: bool, inputs: Iterable[object] = ()
) -> Iterator[OutputFolder]:
    """Lock the folder, and refuse what can be refused before the data is known."""
    names = *_RESULTS, *score_files("dev", "test")
    with output_folder(out, "train", names, overwrite or resume, inputs) as folder:
        if (folder.path / CHECKPOINT).exists():
            run_id_of(folder.path / CHECKPOINT)  # it may be the user's own
            require(
                overwrite or resume,
                f"{out} holds an unfinished run: set resume=true to go on with it, "
                "or overwrite=true to start again",
            )
        yield folder


def _own_events(folder: Path) -> Iterator[Path]:
    """TensorBoard writes while a run goes on, so no ledger lists its files."""
    for file in folder.glob("events.out.tfevents.*"):
        with file.open("rb") as stream:
            start = stream.read(4096)
        if b"train/mistakes" in start or len(start) <= _EMPTY_EVENTS:
            yield file


def clear_run(out: Path) -> None:
    stale = [out / CHECKPOINT, *_own_events(out)]
    with hold_run_folder(out, True, False) as folder, folder.results(stale):
        pass


class RunFolder:
    """`run_id` stands for everything on which the model depends."""

    def __init__(self, folder: OutputFolder, run_id: str, overwrite: bool, resume: bool) -> None:
        self._folder, path = folder, folder.path
        self.path, self._run_id, self._checkpoint = path, run_id, path / CHECKPOINT
        self._resumed = resume and self._checkpoint.exists()
        self._resumed = self._resumed and run_id_of(self._checkpoint) == run_id
        self.finished = self._own_metrics() if resume else None
        taken = any((path / name).exists() for name in (CHECKPOINT, *_RESULTS))
        require(
            overwrite or self._resumed or self.finished or not taken,
            f"{path} holds a run with other data, settings or version of dsie_torch: "
            "choose another out=, or set overwrite=true",
        )
        if self.finished and self._resumed:
            self._checkpoint.unlink()
        self._stale = [*_own_events(path)] if overwrite and not self._resumed else []

    def _own_metrics(self) -> dict[str, Any] | None:
        with suppress(FileNotFoundError, ValueError):
            metrics = json.loads((self.path / METRICS).read_bytes())
            return metrics if metrics.get("run_id") == self._run_id else None
        return None

    def saved(self) -> bytes:
        return self._checkpoint.read_bytes() if self._resumed else b""

    def checkpointed(self, learner: Learner, seconds: float) -> Iterator[EpochReport]:
        """The learner's epochs, with at least `seconds` between checkpoints."""
        saved_at = time.monotonic()
        for report in learner.epochs():
            yield report
            if time.monotonic() - saved_at >= seconds:
                save_checkpoint(self._checkpoint, self._run_id, learner)
                self._resumed, saved_at = True, time.monotonic()

    @contextmanager
    def results(self) -> Iterator[Path]:
        """Yield a folder to write in. Its files then replace the earlier run's, all or none."""
        with self._folder.results(self._stale) as drafts:
            yield drafts
            if not self._resumed:  # so that what a kill leaves from here on is known to be ours
                save_checkpoint(self._checkpoint, self._run_id)
        self._checkpoint.unlink()


@contextmanager
def open_run(out: StrPath, run_id: str, overwrite: bool, resume: bool) -> Iterator[RunFolder]:
    """Hold the folder against other runs."""
    with hold_run_folder(out, overwrite, resume) as folder:
        yield RunFolder(folder, run_id, overwrite, resume)


def epochs_of(
    learner: Learner, folder: RunFolder | None, checkpoint_seconds: float, ranks: Ranks
) -> Iterator[EpochReport]:
    """The epochs that are left, on any rank. Only the first has a folder."""
    restore(learner, ranks.from_first(folder.saved() if folder else b""))
    return folder.checkpointed(learner, checkpoint_seconds) if folder else learner.epochs()
