"""The missing-data model of the network that reads documents."""

import numpy as np
import torch

from dsie_torch.data.bags import Bags, Batch
from dsie_torch.keys import KeyTable, row_keys
from dsie_torch.nn import MissingDataModel
from dsie_torch.ragged import offsets_of, take_rows
from dsie_torch.reading.roles import Roles

_TOP = 0.3  # of the listed bags, those that score best. Bags that score as well show the coverage
_DOUBT = 20  # unlisted bags that are added to them, so that a few prove nothing
_UNSTATED, _RESTATED = 1e-3, 0.2  # P(listed | not stated here), by whether other windows state it


class KnownNames(MissingDataModel):
    """A table seldom lists a fact about an entity that it has never heard of.

    So an unlisted pair counts against a relation only as far as the table could have listed it.
    And a listed pair must be stated somewhere, but not in each window that has both names.

    Args:
        coverage: the least chance that the table lists a stated fact, if it has other
            facts about none, one or both of its names.
        roles: those of the table that was learned from.
    """

    coverage: torch.Tensor
    denied: np.ndarray | None = None  # bool, as the training bags' facts: a reviewer said no

    def __init__(self, roles: Roles, coverage: tuple[float, ...] = (0.05, 0.2, 0.6)) -> None:
        super().__init__()
        self.roles, self._guess = roles, np.array(coverage)
        self.register_buffer("coverage", torch.tensor(coverage))

    def start(self, bags: Bags) -> None:
        assert bags.pairs is not None and bags.known is not None
        owners, self._labels = np.nonzero(bags.facts)
        related = KeyTable(row_keys(*np.sort(bags.pairs[owners]).T))
        self._known = np.where(related.find(row_keys(*np.sort(bags.pairs).T)) < 0, bags.known, 2)
        self._cells = offsets_of(np.bincount(owners, minlength=len(bags)))
        self._fact = KeyTable().add(row_keys(*bags.pairs[owners].T, self._labels))
        # As last scored: log P(not stated) of each listed cell, and of all the cells of its fact.
        self._silent, self._silent_everywhere = np.zeros((2, len(owners)))
        self._best, self._best_listed = np.full(len(bags), -np.inf), np.zeros(len(bags), bool)

    def _listed(self, chosen: np.ndarray) -> tuple[np.ndarray, tuple[torch.Tensor, ...]]:
        """The listed cells of some bags, by number and by (row, label)."""
        cells, offsets = take_rows(self._cells, chosen)
        places = np.arange(len(chosen)).repeat(np.diff(offsets)), self._labels[cells]
        return cells, tuple(torch.as_tensor(each, device=self.device) for each in places)

    def bonus(self, bags: Bags, chosen: np.ndarray) -> torch.Tensor:
        known, (cells, places) = torch.as_tensor(self._known[chosen]), self._listed(chosen)
        bonus = (-self.coverage).log1p()[known, None].repeat(1, bags.facts.shape[1])
        elsewhere = -np.expm1(self._silent_everywhere[self._fact[cells]] - self._silent[cells])
        bonus[places] = torch.from_numpy(-np.log(_UNSTATED + _RESTATED * elsewhere.clip(0))).to(
            bonus
        )
        if self.denied is not None:
            bonus[torch.from_numpy(self.denied[chosen])] = np.log(_UNSTATED)
        bonus[:, 0] = 0
        return bonus

    def observe(self, batch: Batch, scores: torch.Tensor) -> None:
        """Remember what a training step made of its bags."""
        odds = torch.segment_reduce(scores.detach(), "max", offsets=batch.offsets)
        cells, places = self._listed(batch.chosen)
        silent = torch.nn.functional.logsigmoid(-odds[places]).cpu().numpy()
        np.add.at(self._silent_everywhere, self._fact[cells], silent - self._silent[cells])
        self._silent[cells] = silent
        best, labels = (each.cpu().numpy() for each in odds[:, 1:].max(dim=1))
        self._best[batch.chosen] = best
        self._best_listed[batch.chosen] = batch.bags.facts[batch.chosen, 1 + labels]

    def renew(self, bags: Bags) -> None:
        """Estimate the coverage from the bags seen since the last call (Elkan and Noto 2008).

        Some of the best bags state nothing, so their listed share can only show it to be higher.
        """
        assert bags.known is not None and bags.weights is not None
        listed = np.sort(self._best[self._best_listed & np.isfinite(self._best)])[::-1]
        if len(listed):
            most = min(len(listed) - 1, int(_TOP * bags.facts.any(axis=1).sum()))
            top = self._best >= listed[most]
            hits, seen = (
                np.bincount(bags.known[at], bags.weights[at], len(self._guess))
                for at in (top & self._best_listed, top)
            )
            self.coverage[:] = torch.from_numpy(np.maximum(self._guess, hits / (seen + _DOUBT)))
        self._best[:] = -np.inf

    def estimates(self, bags: Bags) -> dict[str, float]:
        names = "coverage_of_unknown_names", "coverage_of_one_known", "coverage"
        return dict(zip(names, self.coverage.tolist(), strict=True))
