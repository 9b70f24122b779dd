"""A trained sparse linear model with its feature keys and label names."""

from dataclasses import dataclass, replace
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


def log_probabilities(scores: torch.Tensor, multilabel: bool = False) -> np.ndarray:
    """One label out of all or, if `multilabel`, each relation by its own lead over NA.

    NA then has what the likeliest relation leaves.
    """
    scores = scores.double()  # in single precision, confident predictions would all tie at 0
    if not multilabel:
        return scores.log_softmax(dim=1).numpy()
    odds = scores - scores[:, :1]
    odds[:, 0] = -odds[:, 1:].amax(dim=1)
    return torch.nn.functional.logsigmoid(odds).numpy()


@dataclass(frozen=True)
class Classifier:
    labels: list[str]
    templates: list[Template] | None  # None where the features came ready-made
    keys: np.ndarray  # [features]
    weight: np.ndarray  # [features, labels]
    bias: np.ndarray | None = None  # [labels]
    multilabel: bool = False  # a sentence may state several relations
    rivalry: float = 0.0  # a relation loses this share of its gap to the sentence's best one

    def __post_init__(self) -> None:
        if self.weight.shape != (len(self.keys), len(self.labels)):
            raise ValueError("the weights do not match the features and the labels")

    @cached_property
    def table(self) -> KeyTable:
        return KeyTable(self.keys)

    def pruned(self) -> "Classifier":
        """Without the features that were never updated, which changes no score."""
        used = self.weight.any(axis=1)
        return replace(self, keys=self.keys[used], weight=self.weight[used])

    def row_scores(self, rows: SparseRows) -> torch.Tensor:
        scores = score_rows(torch.from_numpy(self.weight), rows)
        if self.bias is not None:
            scores += torch.from_numpy(self.bias)
        if self.rivalry:
            relations = scores[:, 1:]
            relations -= self.rivalry * (relations.amax(dim=1, keepdim=True) - relations)
        return scores

    def scores(self, chunks: KeyChunks) -> torch.Tensor:
        return self.row_scores(look_up(self.table, chunks))

    def log_probabilities(self, chunks: KeyChunks) -> np.ndarray:
        return log_probabilities(self.scores(chunks), self.multilabel)
