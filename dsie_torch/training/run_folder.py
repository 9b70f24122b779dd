"""The folder of a training run: who may write there, its checkpoint, and its results."""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dsie_torch.errors import InputError, require
from dsie_torch.io.files import METRICS, PARTIAL, StrPath, atomic_outputs, output_folder
from dsie_torch.io.model_folder import check_replaceable
from dsie_torch.training.checkpoints import Learner, restore, run_id_of, save_checkpoint
from dsie_torch.training.ranks import Ranks
from dsie_torch.training.trainer import EpochReport

CHECKPOINT = "checkpoint.safetensors"
_RESULTS = ("model", METRICS, "config.yaml")
_SCORES = "pr_{}.png", "pr_{}_by_relation.png", "reliability_{}.png", "ranking_{}.npz"


def check_run_folder(out: StrPath, overwrite: bool, resume: bool) -> Path:
    """Refuse early what can be refused before the data is known."""
    require(
        overwrite or resume or not Path(out, CHECKPOINT).expanduser().exists(),
        f"{out} holds an unfinished run: set resume=true to go on with it, "
        "or overwrite=true to start again",
    )
    folder = output_folder(out, _RESULTS, overwrite or resume)
    check_replaceable(folder / "model")
    return folder


class RunFolder:
    """`run_id` stands for everything on which the model depends."""

    def __init__(self, path: Path, run_id: str, overwrite: bool, resume: bool) -> None:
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
        for left_by_a_kill in path.glob(f"{PARTIAL}*"):
            shutil.rmtree(left_by_a_kill, ignore_errors=True)
        if self.finished and self._resumed:
            self._checkpoint.unlink()
        # An earlier run may have had a test set that this one lacks.
        scores = [path / name.format(split) for name in _SCORES for split in ("dev", "test")]
        events = [] if self._resumed else path.glob("events.out.tfevents.*")
        self._stale = [*events, *scores] if overwrite else []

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
        with atomic_outputs(self.path, self._stale) as drafts:
            yield drafts
            if not self._resumed:  # so that what a kill leaves from here on is known to be ours
                save_checkpoint(self._checkpoint, self._run_id)
        self._checkpoint.unlink()


@contextmanager
def open_run(out: StrPath, run_id: str, overwrite: bool, resume: bool) -> Iterator[RunFolder]:
    """Hold the folder against other runs."""
    path = check_run_folder(out, overwrite, resume)
    path.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"another run is writing to {out}") from None
    try:
        yield RunFolder(path, run_id, overwrite, resume)
    finally:
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


def epochs_of(
    learner: Learner, folder: RunFolder | None, checkpoint_seconds: float, ranks: Ranks
) -> Iterator[EpochReport]:
    """The epochs that are left, on any rank. Only the first has a folder."""
    restore(learner, ranks.from_first(folder.saved() if folder else b""))
    return folder.checkpointed(learner, checkpoint_seconds) if folder else learner.epochs()
