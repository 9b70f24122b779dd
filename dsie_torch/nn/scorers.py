"""What a scorer is, and the one over sparse binary features."""

from functools import cached_property
from itertools import compress

import numpy as np
import torch
from torch import nn

from dsie_torch.data.bags import Bags, Batch
from dsie_torch.data.candidates import Candidates
from dsie_torch.data.featurize import Featurizer
from dsie_torch.data.rows import SparseRows, look_up
from dsie_torch.data.templates import Template
from dsie_torch.errors import require
from dsie_torch.keys import KeyTable
from dsie_torch.nn.classifier import Classifier, row_tensors, sum_rows, with_types
from dsie_torch.nn.components import Component
from dsie_torch.ragged import take_rows


class Scorer(Component):
    """`forward` takes `Candidates` and gives [candidates, labels]; column 0 is NA.

    Any module that does so is a scorer. This base adds saving, and the defaults below.
    """

    rows_a_call = 1024  # in predicting; the candidates of one window are not parted

    def of_batch(self, batch: Batch) -> torch.Tensor:
        """What training calls."""
        return self(batch.candidates)

    def contributions(self, candidate: Candidates) -> dict[str, np.ndarray]:
        """What each named feature adds to the [labels] scores of a single candidate."""
        return {}


class SparseLinear(Component):
    """`scores[i] = sum(weight[f] for f in ids[offsets[i]:offsets[i + 1]])`, from zero weights.

    The gradient is sparse unless `sparse=False`.
    """

    def __init__(self, features: int, labels: int, sparse: bool = True) -> None:
        super().__init__()
        # NumPy's zeros take no memory until they are written.
        self.weight = nn.Parameter(torch.from_numpy(np.zeros((features, labels), np.float32)))
        self.sparse = sparse

    def forward(self, ids: torch.Tensor, offsets: torch.Tensor) -> torch.Tensor:
        return sum_rows(self.weight, ids, offsets, self.sparse)

    def extra_repr(self) -> str:
        return f"features={self.weight.shape[0]}, labels={self.weight.shape[1]}"


class SparseScorer(Scorer):
    """Turns candidates into feature ids for `linear(ids, offsets)`, such as a `SparseLinear`.

    Args:
        keys: [features]. With None it can only score bags whose features are worked out.
        templates: None where the features come ready-made.
        typer: gives the mentions their types.
        bias: [labels], not trained. With it NA's score is 0, and the others are log-odds.
        dropout: the share of a candidate's features that a training step does not see.
    """

    bias: torch.Tensor | None
    rows_a_call = 100_000

    def __init__(
        self,
        linear: nn.Module,
        keys: np.ndarray | None = None,
        templates: list[Template] | None = None,
        typer: Classifier | None = None,
        bias: torch.Tensor | None = None,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.linear, self.keys, self.templates, self.typer = linear, keys, templates, typer
        self.dropout, self._featurizer = dropout, Featurizer(templates)
        self.register_buffer("bias", bias)

    @staticmethod
    def for_bags(
        bags: Bags,
        templates: list[Template] | None = None,
        typer: Classifier | None = None,
        dropout: float | None = None,
    ) -> SparseScorer:
        """Zero weights: for a perceptron or, with a `dropout`, as log-odds from the base rates."""
        assert bags.keys is not None
        linear = SparseLinear(len(bags.keys), bags.facts.shape[1])
        counts = np.count_nonzero(bags.facts, axis=0)
        bias = torch.from_numpy(np.log((counts + 0.5) / bags.offsets[-1], dtype=np.float32))
        bias[0] = 0
        return SparseScorer(
            linear, bags.keys, templates, typer, None if dropout is None else bias, dropout or 0.0
        )

    @cached_property
    def _table(self) -> KeyTable:
        require(self.keys is not None, "a SparseScorer needs its features' keys to read text")
        return KeyTable(self.keys)

    def of_rows(self, rows: SparseRows) -> torch.Tensor:
        (ids, offsets), dropout = row_tensors(rows, self.device), self.dropout * self.training
        if dropout:
            kept = torch.rand(len(ids), device=ids.device) >= dropout
            ids, offsets = ids[kept], nn.functional.pad(kept.cumsum(0), (1, 0))[offsets].to(ids)
        scores = self.linear(ids, offsets)
        scores = scores / (1 - dropout) if dropout else scores
        if self.bias is not None:
            scores = scores + self.bias
            scores[:, 0] = 0
        return scores

    def forward(self, candidates: Candidates) -> torch.Tensor:
        keys = self._featurizer.keys(with_types(candidates, self.typer))
        return self.of_rows(look_up(self._table, keys))

    def features_in(self, bags: Bags) -> SparseRows | None:
        """Those that the bags bring, if they are numbered as this scorer's are."""
        return bags.features if self.keys is None or self.keys is bags.keys else None

    def of_batch(self, batch: Batch) -> torch.Tensor:
        if (features := self.features_in(batch.bags)) is None:
            return self(batch.candidates)
        positions, offsets = take_rows(features.offsets, batch.rows)
        return self.of_rows(SparseRows(features.ids[positions], offsets))

    def contributions(self, candidate: Candidates) -> dict[str, np.ndarray]:
        if not isinstance(self.linear, SparseLinear):
            return {}
        names = self._featurizer.named(with_types(candidate, self.typer))
        ids, parts = self._table.find(np.array(list(names), np.int64)), dict[str, np.ndarray]()
        rows = self.linear.weight.detach()[ids[ids >= 0]].cpu().numpy()
        for name, row in zip(compress(names.values(), ids >= 0), rows, strict=True):
            parts[name] = parts.get(name, 0) + row
        return parts

    def with_weight(
        self, keys: np.ndarray, weight: torch.Tensor, bias: torch.Tensor | None
    ) -> SparseScorer:
        """Another scorer that reads as this one does."""
        linear = SparseLinear(len(weight), weight.shape[1])
        linear.weight.data = weight
        return SparseScorer(linear, keys, self.templates, self.typer, bias, self.dropout).eval()

    def pruned(self) -> SparseScorer:
        """Without the features that were never updated, which changes no score."""
        if self.keys is None or not isinstance(self.linear, SparseLinear):
            return self
        weight = self.linear.weight.detach()
        used = weight.any(dim=1)
        return self.with_weight(self.keys[used.cpu().numpy()], weight[used], self.bias)
