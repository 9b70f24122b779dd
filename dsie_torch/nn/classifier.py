"""A trained sparse linear model with its feature keys and label names."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from dsie_torch.data.rows import KeyChunks, SparseRows, look_up
from dsie_torch.data.templates import Template
from dsie_torch.keys import KeyTable
from dsie_torch.nn.sparse_linear import sum_rows


def score_rows(weight: torch.Tensor, rows: SparseRows) -> torch.Tensor:
    kind = torch.int32 if len(rows.ids) < 2**31 else torch.int64
    ids, offsets = (
        torch.from_numpy(part).to(weight.device, kind) for part in (rows.ids, rows.offsets)
    )
    return sum_rows(weight, ids, offsets).cpu()


def log_probabilities(scores: torch.Tensor) -> np.ndarray:
    # In single precision, confident predictions would all tie at 0.
    return scores.double().log_softmax(dim=1).numpy()


@dataclass(frozen=True)
class Classifier:
    labels: list[str]
    templates: list[Template] | None  # None where the features came ready-made
    keys: np.ndarray  # [features]
    weight: np.ndarray  # [features, labels]

    def __post_init__(self) -> None:
        if self.weight.shape != (len(self.keys), len(self.labels)):
            raise ValueError("the weights do not match the features and the labels")

    @cached_property
    def table(self) -> KeyTable:
        return KeyTable(self.keys)

    def pruned(self) -> "Classifier":
        """Without the features that were never updated, which changes no score."""
        used = self.weight.any(axis=1)
        return Classifier(self.labels, self.templates, self.keys[used], self.weight[used])

    def scores(self, chunks: KeyChunks) -> torch.Tensor:
        return score_rows(torch.from_numpy(self.weight), look_up(self.table, chunks))
