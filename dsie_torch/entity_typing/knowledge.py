"""What a typing model knows besides its scorer, and how the two are joined."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from dsie_torch.data.candidates import Candidates, names_of
from dsie_torch.entity_typing.name_model import NameModel, plain_names
from dsie_torch.entity_typing.surroundings import Surroundings
from dsie_torch.nn import Scorer
from dsie_torch.reading.capitals import Capitals
from dsie_torch.table import Table

_NEVER = -1e4  # NA's score: a mention is given, so it has some type
_SPREAD_ALONE, _SPREAD_WITH_PRIOR = 1.2, 0.4  # of a perceptron's scores, in log-odds
_PRIOR_WEIGHT = 0.7  # the name model is surer of itself than it should be
_SHARES_PULL = 3.0  # towards the untuned shares, so that a small dev file moves them little


def share_shift(scores: torch.Tensor, truth: np.ndarray) -> torch.Tensor:
    """[types] What to add to `scores` for each type to be as common as in `truth`, or nearly."""
    labelled = np.flatnonzero(truth.any(axis=1))
    scores, shift = scores[labelled].double(), torch.zeros(truth.shape[1], dtype=torch.float64)
    wanted = torch.from_numpy(truth[labelled] / truth[labelled].sum(axis=1, keepdims=True))
    for _ in range(20):  # Newton's method on a convex loss, with bounded steps
        guess = (scores + shift).softmax(dim=1)
        slope = (guess - wanted).sum(dim=0) + 2 * _SHARES_PULL * shift
        curve = (guess.sum(dim=0) + 2 * _SHARES_PULL).diag() - guess.T @ guess
        shift -= torch.linalg.solve(curve, slope).clamp(-0.5, 0.5)
    return shift.float()


@dataclass(frozen=True)
class Knowledge:
    dictionary: Table
    capitals: Capitals
    names: NameModel | None  # the prior
    scale: float = 1.0  # takes the scorer's scores to log-odds
    centre: np.ndarray | None = None  # [types] the mean of those scores
    surroundings: Surroundings | None = None  # learnt from the prior, and used only beside it

    def listed(self, names: Sequence[str]) -> np.ndarray:
        return self.dictionary.popularity[self.dictionary.find_names(names)] > 0

    def prior(self, names: Sequence[str]) -> np.ndarray:
        """[names, types] log-probabilities, before any sentence is read."""
        if self.names is None:
            return np.zeros((len(names), len(self.dictionary.labels)), np.float32)
        numbers: dict[str, int] = {}
        rows = [numbers.setdefault(name, len(numbers)) for name in names]
        entities, known = self.dictionary.find_names(list(numbers)), self.dictionary.spellings
        own = [known[at] if at >= 0 else name for name, at in zip(numbers, entities, strict=True)]
        return self.names.log_probabilities(
            plain_names(own), self.dictionary.certainties(entities)
        )[rows]

    def tuned(self, names: Sequence[str], truth: np.ndarray) -> Knowledge:
        """With the prior's bias for each type set from labelled mentions, as [names, types].

        A dictionary cannot tell how often each of its types is talked of.
        """
        assert self.names is not None
        shift = share_shift(_PRIOR_WEIGHT * torch.from_numpy(self.prior(names)), truth)
        bias = self.names.bias + shift.numpy() / _PRIOR_WEIGHT
        return replace(self, names=replace(self.names, bias=bias))

    def fitted(self, scores: torch.Tensor, prior: bool, log_odds: bool = False) -> Knowledge:
        """For a scorer that gave `scores` in training. A perceptron's are no `log_odds`.

        Beside a prior, which knows how common each type is, only their differences from the
        average mention's count.
        """
        centre = scores[:, 1:].mean(dim=0) * prior
        spread = float((scores[:, 1:] - centre).std(dim=1, correction=0).mean()) or 1.0
        scale = 1.0 if log_odds else (_SPREAD_WITH_PRIOR if prior else _SPREAD_ALONE) / spread
        return replace(
            self, names=self.names if prior else None, scale=scale, centre=centre.numpy()
        )


class TypeScorer(Scorer):
    """A trained scorer with the names' prior, which training never saw. A softmax follows."""

    def __init__(self, scorer: torch.nn.Module, typing: Knowledge) -> None:
        super().__init__()
        self.scorer, self.typing = scorer, typing
        self.rows_a_call = getattr(scorer, "rows_a_call", self.rows_a_call)

    def forward(self, candidates: Candidates) -> torch.Tensor:
        typing, own = self.typing, self.scorer(candidates)[:, 1:]
        own = own - (0 if typing.centre is None else torch.from_numpy(typing.centre).to(own.device))
        prior = torch.from_numpy(typing.prior(names_of(candidates))).to(own.device)
        types = typing.scale * own + _PRIOR_WEIGHT * prior
        if typing.names and typing.surroundings:
            types = types + torch.from_numpy(typing.surroundings.scores(candidates)).to(own.device)
        return torch.nn.functional.pad(types.float(), (1, 0), value=_NEVER)

    def contributions(self, candidate: Candidates) -> dict[str, np.ndarray]:
        """NA is no label here, so the mean type stands in its place."""
        parts = self.scorer.contributions(candidate) if isinstance(self.scorer, Scorer) else {}
        return {name: self.typing.scale * np.r_[p[1:].mean(), p[1:]] for name, p in parts.items()}
