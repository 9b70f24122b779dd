"""Fill a table by pseudo-relevance feedback (Xu et al. 2013)."""

import numpy as np

from dsie_torch.data.bags import Bags, sentence_bags
from dsie_torch.nn import Model, SparseScorer
from dsie_torch.settings import SPARSE_DROPOUT, TrainerSettings
from dsie_torch.training.likelihood_steps import LikelihoodSteps
from dsie_torch.training.trainer import Trainer

_BAR = 0.5  # an added pair outscores this share of the listed ones


def filled_facts(bags: Bags, added: float, seed: int) -> np.ndarray:
    """`bags.facts`, and for each relation the unlisted pairs whose sentences rank best on average.

    The ranker is a logistic regression on single sentences, and never scores one it learned from.
    A relation gains at most `added` facts for each that it has.
    """
    sentences, labels = sentence_bags(bags), [""] * bags.facts.shape[1]
    model = Model(SparseScorer.for_bags(sentences, dropout=SPARSE_DROPOUT), labels=labels)
    ranker = Trainer(model, sentences, settings=TrainerSettings(3), seed=seed)
    for _ in ranker.epochs():
        pass
    assert isinstance(ranker.steps, LikelihoodSteps)
    odds = ranker.steps.held_out_odds(np.arange(len(sentences)))
    means = np.add.reduceat(odds / (1 + odds), bags.offsets[:-1]) / np.diff(bags.offsets)[:, None]
    facts = bags.facts.copy()
    for label in np.flatnonzero(facts.any(axis=0)):
        listed, scores = bags.facts[:, label], means[:, label]
        unlisted = np.flatnonzero(~listed & (scores >= np.quantile(scores[listed], _BAR)))
        best = unlisted[np.argsort(-scores[unlisted], kind="stable")]
        facts[best[: round(added * int(listed.sum()))], label] = True
    return facts
