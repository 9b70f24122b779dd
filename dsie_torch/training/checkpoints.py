"""A learner's progress as one safetensors file."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load

from dsie_torch.errors import InputError
from dsie_torch.io.files import atomic
from dsie_torch.io.store import save_arrays
from dsie_torch.training.trainer import EpochReport

_ABOUT = "about"


class Learner(Protocol):
    """`epochs` goes on from the end of `reports`, and appends each report before it yields it."""

    reports: list[EpochReport]

    def epochs(self) -> Iterator[EpochReport]: ...
    def state_dict(self) -> dict[str, torch.Tensor]: ...
    def load_state_dict(self, state: dict[str, torch.Tensor]) -> None: ...


def save_checkpoint(file: Path, run_id: str, learner: Learner | None = None) -> None:
    """With no learner, it only claims the folder for a run that starts at the first epoch."""
    state, reports = (learner.state_dict(), learner.reports) if learner else ({}, [])
    about = json.dumps({"run_id": run_id, "reports": list(map(asdict, reports))})
    arrays = {name: value.cpu().contiguous().numpy() for name, value in state.items()}
    arrays[_ABOUT] = np.frombuffer(about.encode(), np.uint8)
    with atomic(file) as draft:
        save_arrays(arrays, draft)


def run_id_of(file: Path) -> str:
    try:
        with safe_open(file, "numpy") as saved:
            return json.loads(saved.get_tensor(_ABOUT).tobytes())["run_id"]
    except (SafetensorError, KeyError, ValueError) as error:
        problem = "is damaged, or no checkpoint of dsie train: move it away to start again"
        raise InputError(f"{file} {problem} ({error})") from error


def restore(learner: Learner, checkpoint: bytes) -> None:
    """No bytes stand for no checkpoint."""
    state = load(checkpoint) if checkpoint else {}
    if len(state) > 1:
        about = json.loads(state.pop(_ABOUT).numpy().tobytes())
        learner.load_state_dict(state)
        learner.reports[:] = [EpochReport(**report) for report in about["reports"]]
