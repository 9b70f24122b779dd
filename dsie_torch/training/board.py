"""What TensorBoard shows of a run."""

import math
from pathlib import Path
from typing import Any

from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.summary import hparams

from dsie_torch.evaluation.protocols import Result
from dsie_torch.training.trainer import EpochReport


class Board(SummaryWriter):
    def __init__(self, folder: Path) -> None:
        super().__init__(str(folder))

    def add_epoch(self, report: EpochReport, sentences: int) -> None:
        scalars = {
            "train/mistakes": report.mistakes,
            "train/missing_in_text": report.missing_in_text,
            "train/missing_in_kb": report.missing_in_kb,
            "speed/sentences_per_second": sentences / report.seconds,
        }
        for tag, value in scalars.items():
            self.add_scalar(tag, value, report.epoch)

    def add_result(self, split: str, result: Result, epoch: int) -> None:
        self.add_scalar(f"{split}/ap", result.overall.average_precision, epoch)
        self.add_scalar(f"{split}/best_f1", result.overall.best_f1, epoch)
        curve = result.overall.thinned(127)
        hits, taken = curve.hits[::-1], curve.taken[::-1]  # the lowest threshold first
        missed = curve.positives - hits
        self.add_pr_curve_raw(
            f"{split}/{result.protocol}",
            true_positive_counts=hits,
            false_positive_counts=taken - hits,
            true_negative_counts=result.items - taken - missed,
            false_negative_counts=missed,
            precision=curve.precision[::-1],
            recall=curve.recall[::-1],
            global_step=epoch,
            num_thresholds=len(hits),
        )

    def add_settings(self, settings: dict[str, Any], splits: list[str]) -> None:
        """Unlike `add_hparams`, this keeps them in the run that has the curves."""
        finite = {
            name: str(value) if isinstance(value, bool) else value  # else it shows as 0.0000
            for name, value in settings.items()
            if value != math.inf
        }
        tags = [*(f"{split}/ap" for split in splits), "train/mistakes"]
        for summary in hparams(finite, dict.fromkeys(tags, 0)):
            self._get_file_writer().add_summary(summary)
