"""Fill a table by pseudo-relevance feedback (Xu et al. 2013)."""

from dataclasses import dataclass

import numpy as np

from dsie_torch.data.bags import Bags, sentence_bags
from dsie_torch.errors import require
from dsie_torch.training.likelihood import LikelihoodSettings, LikelihoodTrainer
from dsie_torch.training.trainer import TrainerSettings

_BAR = 0.5  # an added pair outscores this share of the listed ones


@dataclass(frozen=True)
class FeedbackSettings:
    name: str
    added_facts: float = 0.5  # for each fact that a relation has, at most

    def __post_init__(self) -> None:
        added = self.added_facts
        require(0 <= added < np.inf, f"model.added_facts must be 0 or more, not {added}")


def filled_facts(bags: Bags, features: int, settings: FeedbackSettings, seed: int) -> np.ndarray:
    """`bags.facts`, and for each relation the unlisted pairs whose sentences rank best on average.

    The ranker is a logistic regression on single sentences, and never scores one it learned from.
    """
    ranker = LikelihoodTrainer(
        sentence_bags(bags), features, LikelihoodSettings("ranker"), TrainerSettings(3), seed=seed
    )
    for _ in ranker.epochs():
        pass
    odds = ranker.held_out_odds(np.arange(len(bags.features)))
    means = np.add.reduceat(odds / (1 + odds), bags.offsets[:-1]) / np.diff(bags.offsets)[:, None]
    facts = bags.facts.copy()
    for label in np.flatnonzero(facts.any(axis=0)):
        listed, scores = bags.facts[:, label], means[:, label]
        unlisted = np.flatnonzero(~listed & (scores >= np.quantile(scores[listed], _BAR)))
        best = unlisted[np.argsort(-scores[unlisted], kind="stable")]
        facts[best[: round(settings.added_facts * int(listed.sum()))], label] = True
    return facts
