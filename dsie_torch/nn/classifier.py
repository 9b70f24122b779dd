"""A small trained classifier of spans, which gives mentions the types that a file lacks."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from dsie_torch.data.candidates import Candidates, Mentions
from dsie_torch.data.featurize import Featurizer
from dsie_torch.data.rows import SparseRows, look_up
from dsie_torch.data.templates import Template
from dsie_torch.keys import KeyTable, first_positions


def row_tensors(rows: SparseRows, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    kind = torch.int32 if len(rows.ids) < 2**31 else torch.int64
    return torch.from_numpy(rows.ids).to(device, kind), torch.from_numpy(rows.offsets).to(
        device, kind
    )


def sum_rows(
    weight: torch.Tensor, ids: torch.Tensor, offsets: torch.Tensor, sparse: bool = False
) -> torch.Tensor:
    return torch.nn.functional.embedding_bag(
        ids, weight, offsets, mode="sum", sparse=sparse, include_last_offset=True
    )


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
    templates: list[Template]  # none may read the types
    keys: np.ndarray  # [features]
    weight: np.ndarray  # [features, labels]

    def __post_init__(self) -> None:
        if self.weight.shape != (len(self.keys), len(self.labels)):
            raise ValueError("the weights do not match the features and the labels")

    @cached_property
    def _reading(self) -> tuple[KeyTable, Featurizer]:
        return KeyTable(self.keys), Featurizer(self.templates)

    def classes(self, spans: Candidates) -> np.ndarray:
        """Each span's class, as an index into `labels[1:]`."""
        (table, featurizer), weight = self._reading, torch.from_numpy(self.weight)
        rows = look_up(table, featurizer.keys(spans))
        return sum_rows(weight, *row_tensors(rows, weight.device))[:, 1:].numpy().argmax(axis=1)


def with_types(candidates: Candidates, typer: Classifier | None) -> Candidates:
    """With only their arguments as mentions, each of its own type if `typer` knows that one.

    The others get the type that it predicts or, with no `typer`, none.
    """
    if candidates.given:
        return candidates
    old, flat = candidates.mentions, candidates.arguments.ravel()
    numbers = KeyTable().add(flat)
    firsts, names = first_positions(numbers), typer.labels[1:] if typer else []
    used, known = flat[firsts], {name: number for number, name in enumerate(names)}
    types = np.array([*(known.get(name, -1) for name in old.type_names), -1])[old.type[used]]
    if typer and len(lacking := np.flatnonzero(types < 0)):
        windows = candidates.windows[firsts[lacking] // candidates.arity]
        types[lacking] = typer.classes(
            Candidates(candidates.text, old, used[lacking, None], windows)
        )
    mentions = Mentions(
        old.start[used], old.end[used], old.entity[used], types, names, old.entity_names
    )
    return replace(candidates, mentions=mentions, arguments=numbers.reshape(-1, candidates.arity))
