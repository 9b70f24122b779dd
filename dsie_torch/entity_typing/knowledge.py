"""What a typing model knows besides its scorer, and how the two are joined."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from dsie_torch.entity_typing.dictionary import Dictionary, plain_names
from dsie_torch.entity_typing.name_model import NameModel
from dsie_torch.io.corpus import Corpus

_NEVER = -1e4  # NA's score: a mention is given, so it has some type
_SPREAD_ALONE, _SPREAD_WITH_PRIOR = 1.5, 0.5  # of a mention's scores, in log-odds


@dataclass(frozen=True)
class Capitals:
    """What a corpus shows of the use of capitals, as keys."""

    everyday_names: np.ndarray  # listed names that are mostly written in lower case
    everyday_words: np.ndarray  # words that are
    function_words: np.ndarray  # the frequent ones among them, and markup such as `RT`


def names_of(corpus: Corpus) -> list[str]:
    """The plain name of each instance."""
    corpus.require_task("types")
    plain = plain_names(corpus.entities)
    return [plain[entity] for entity in corpus.mentions.entity[corpus.heads].tolist()]


@dataclass(frozen=True)
class Knowledge:
    dictionary: Dictionary
    capitals: Capitals
    names: NameModel | None  # the prior
    scale: float = 1.0  # takes the scorer's scores to log-odds

    def listed(self, names: Sequence[str]) -> np.ndarray:
        return self.dictionary.scores_of(self.dictionary.find(names)).any(axis=1)

    def prior(self, names: Sequence[str]) -> np.ndarray:
        """[names, types] log-probabilities for plain names, before any sentence is read."""
        if self.names is None:
            return np.zeros((len(names), len(self.dictionary.types)), np.float32)
        numbers: dict[str, int] = {}
        rows = [numbers.setdefault(name, len(numbers)) for name in names]
        entities, known = self.dictionary.find(list(numbers)), self.dictionary.plain
        own = [known[at] if at >= 0 else name for name, at in zip(numbers, entities, strict=True)]
        return self.names.log_probabilities(own, self.dictionary.scores_of(entities))[rows]

    def fitted(self, scores: torch.Tensor, prior: bool) -> "Knowledge":
        """For a scorer that gave `scores` in training. A perceptron's have no unit of their own."""
        spread = float(scores[:, 1:].std(dim=1, correction=0).mean()) or 1.0
        wanted = _SPREAD_WITH_PRIOR if prior else _SPREAD_ALONE
        return replace(self, names=self.names if prior else None, scale=wanted / spread)

    def scores(self, scores: torch.Tensor, names: Sequence[str]) -> torch.Tensor:
        """[mentions, labels] for a softmax. The prior joins only here, so training never saw it."""
        types = scores[:, 1:] * self.scale + torch.from_numpy(self.prior(names))
        return torch.nn.functional.pad(types, (1, 0), value=_NEVER)
