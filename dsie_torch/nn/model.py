"""A scorer, a missing-data model and a loss as one module: train, predict, explain, save, load."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import nn

from dsie_torch.data.bags import Bags, Batch
from dsie_torch.data.candidates import Candidates
from dsie_torch.errors import InputError, require
from dsie_torch.io.corpus import Corpus
from dsie_torch.io.files import StrPath
from dsie_torch.io.model_folder import new_model_folder
from dsie_torch.nn.classifier import Classifier, log_probabilities
from dsie_torch.nn.components import Component, load_components, save_components
from dsie_torch.nn.loss import MarginalLoss, PerceptronLoss
from dsie_torch.nn.missing_data import HardConstraints, MissingDataModel
from dsie_torch.nn.scorers import Scorer, SparseScorer


def usable_device(name: str | torch.device) -> torch.device:
    """This starts the device, so a rank must have chosen its GPU."""
    try:
        probe = torch.empty(1, device=name)
        probe.cpu()
        return probe.device
    except (RuntimeError, AssertionError, ImportError) as error:
        problem = str(error).splitlines()[0]
        raise InputError(f"trainer.device={name} cannot be used: {problem}") from error


def rivalled(leads: torch.Tensor, rivalry: torch.Tensor) -> torch.Tensor:
    """Each relation loses this share of its gap to the candidate's best one."""
    return leads - rivalry * (leads.amax(dim=1, keepdim=True) - leads)


class Model(Component):
    """Its `forward` scores candidates, and its `batch_loss` is what a trainer minimises.

    Args:
        scorer: any module from `Candidates` to [candidates, labels].
        missing: by default, the table and the text agree exactly.
        loss: `loss(scores, offsets, bonus)`; by default `MarginalLoss`.
        labels: NA, then the relations or the types.
        multilabel: each relation has a probability of its own; by default, unless a solver trains.
        arity: of the candidates that it takes, to refuse others.

    The buffers `slope`, `shift` and `rivalry` correct the scores of `forward`. Training never sees
    them.
    """

    slope: torch.Tensor
    shift: torch.Tensor
    rivalry: torch.Tensor

    def __init__(
        self,
        scorer: nn.Module,
        missing: MissingDataModel | None = None,
        loss: nn.Module | None = None,
        *,
        labels: Sequence[str],
        multilabel: bool | None = None,
        arity: int | None = None,
    ) -> None:
        super().__init__()
        self.scorer, self.labels, self.arity = scorer, list(labels), arity
        self.missing, self.loss = missing or HardConstraints(), loss or MarginalLoss()
        require(
            isinstance(self.missing, MissingDataModel),
            f"{type(missing).__name__} must subclass dsie_torch.nn.MissingDataModel",
        )
        self.multilabel = not isinstance(loss, PerceptronLoss) if multilabel is None else multilabel
        if type(self).__init__ is Model.__init__:  # save the parts as they are by then
            del self._arguments
        self.register_buffer("slope", torch.ones(()))
        self.register_buffer("shift", torch.zeros(len(labels)))
        self.register_buffer("rivalry", torch.zeros(()))

    def _checked(self, scores: torch.Tensor, rows: int) -> torch.Tensor:
        require(
            scores.shape == (rows, len(self.labels)),
            f"{type(self.scorer).__name__} gave scores of shape {list(scores.shape)} for {rows} "
            f"candidates and {len(self.labels)} labels",
        )
        return scores

    def corrected(self, scores: torch.Tensor) -> torch.Tensor:
        if self.slope != 1 or self.shift.any():
            scores = self.slope * scores + self.shift
        if self.rivalry:
            scores = torch.cat([scores[:, :1], rivalled(scores[:, 1:], self.rivalry)], dim=1)
        return scores

    def forward(self, candidates: Candidates) -> torch.Tensor:
        """[candidates, labels] before they become probabilities."""
        scores = self.scorer(candidates.to(self.device))
        return self.corrected(self._checked(scores, len(candidates)))

    def batch_scores(self, batch: Batch) -> torch.Tensor:
        scorer = self.scorer
        scores = scorer.of_batch(batch) if isinstance(scorer, Scorer) else scorer(batch.candidates)
        return self._checked(scores, len(batch.rows))

    def batch_loss(self, batch: Batch) -> torch.Tensor:
        """Override this to add a loss of your own."""
        return self.table_loss(self.batch_scores(batch), batch)

    def table_loss(self, scores: torch.Tensor, batch: Batch) -> torch.Tensor:
        """How badly `scores` explain the table, summed over the batch's bags."""
        bonus = self.missing.bonus(batch.bags, batch.chosen).to(scores.device)
        more: dict[str, Any] = {}
        if batch.hard:
            bonus = bonus.masked_fill(bonus < 0, -torch.inf)
        if batch.bags.weights is not None:
            more["weights"] = torch.from_numpy(batch.bags.weights[batch.chosen]).to(scores)
        if isinstance(self.loss, PerceptronLoss):
            more |= {"seed": batch.seed, "bag_ids": torch.from_numpy(batch.chosen)}
        return self.loss(scores, batch.offsets, bonus, **more)

    def _part(self, name: str) -> Any:
        return next(filter(None, (vars(part).get(name) for part in self.scorer.modules())), None)

    @property
    def typing(self) -> Any:
        """The `Knowledge` of a model that `task=types` trained, or None."""
        return self._part("typing")

    @property
    def types(self) -> Classifier | None:
        """What gives mentions their types, if the scorer reads those."""
        return self._part("typer")

    def features(self, instances: Corpus | Candidates) -> Candidates:
        """The instances as the scorer reads them, once they are known to suit it."""
        if isinstance(instances, Candidates):
            return instances
        if self.arity:
            instances.require_task("types" if self.arity == 1 else "relations")
        return Candidates.of(instances)

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        training = self.training
        self.eval()
        try:
            yield
        finally:
            self.train(training)

    @torch.no_grad()
    def scores(self, instances: Corpus | Candidates | Bags) -> torch.Tensor:
        """`forward` for any number of instances, in evaluation mode. The result is on the CPU."""
        if isinstance(instances, Bags):
            scorer = self.scorer
            if isinstance(scorer, SparseScorer) and (rows := scorer.features_in(instances)):
                with self._evaluating():
                    return self.corrected(scorer.of_rows(rows)).cpu()
            instances = instances.readable()
        candidates = self.features(instances)
        if not len(candidates):
            return torch.zeros(0, len(self.labels))
        cuts, most = np.zeros(1, np.int64), getattr(self.scorer, "rows_a_call", Scorer.rows_a_call)
        if len(candidates) > most:
            starts = np.flatnonzero(np.diff(candidates.windows, axis=0, prepend=-1).any(axis=1))
            cuts = starts[np.diff(starts // most, prepend=-1) > 0]
        parts = (candidates.take(slice(*each)) for each in pairwise([*cuts, len(candidates)]))
        with self._evaluating():
            scores = [self(part).float().cpu() for part in parts]
        return torch.cat(scores) if len(scores) > 1 else scores[0]

    def log_probabilities(self, instances: Corpus | Candidates) -> np.ndarray:
        """[instances, labels]"""
        return log_probabilities(self.scores(instances), self.multilabel)

    def contributions(self, candidate: Candidates) -> dict[str, np.ndarray]:
        parts = self.scorer.contributions(candidate) if isinstance(self.scorer, Scorer) else {}
        slope = float(self.slope)
        return {name: slope * part for name, part in parts.items()}

    def explain(self, candidates: Candidates, row: int, label: str) -> list[tuple[str, float]]:
        """What each feature adds to `label`'s lead over NA (or the mean type), largest first."""
        parts = self.contributions(candidates.take(slice(row, row + 1)))
        at = self.labels.index(label)
        leads = [(name, float(part[at] - part[0])) for name, part in parts.items()]
        return sorted(leads, key=lambda lead: -lead[1])

    def save(self, folder: StrPath, **parts: nn.Module) -> None:
        """Each of `parts` is saved beside the model under its name."""
        with new_model_folder(folder) as draft:
            save_components({"model": self, **parts}, draft)

    @staticmethod
    def load(
        folder: StrPath, device: str | None = None, classes: Iterable[type[nn.Module]] = ()
    ) -> Model:
        """`classes` are the user's own that are plain modules, and were not registered."""
        place = usable_device(device or "cpu")
        model = load_components(folder, classes)["model"]
        require(isinstance(model, Model), f"{folder} holds another kind of model")
        return model.to(place).eval()
