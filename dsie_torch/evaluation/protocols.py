"""What each protocol ranks, and against which truth."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dsie_torch.errors import require
from dsie_torch.evaluation.curves import Curve, precision_recall
from dsie_torch.io.corpus import Corpus
from dsie_torch.ragged import offsets_of


class Result(NamedTuple):
    protocol: str
    items: int
    overall: Curve
    by_relation: dict[str, Curve]  # those with a true item, the most first

    def summary(self) -> dict[str, Any]:
        return {
            "protocol": self.protocol,
            "ap": self.overall.average_precision,
            "best_f1": self.overall.best_f1,
            "items": self.items,
            "positives": self.overall.positives,
            "by_relation": {
                name: {"ap": curve.average_precision, "positives": curve.positives}
                for name, curve in self.by_relation.items()
            },
        }


@dataclass(frozen=True)
class Answers:
    """A unit is an instance, or under `held-out` an entity pair, scored by its best instance."""

    protocol: str
    relations: list[str]
    columns: np.ndarray  # each relation's place among the model's labels, or -1
    instances: np.ndarray  # unit after unit
    offsets: np.ndarray
    truth: np.ndarray  # bool [units, relations]
    ranked: np.ndarray  # bool [units, relations]

    def evaluate(self, log_probabilities: np.ndarray) -> Result:
        """`log_probabilities` is [instances, labels]. Relations unknown to the model rank last."""
        scores = log_probabilities
        if self.protocol == "held-out":
            scores = np.maximum.reduceat(scores[self.instances], self.offsets[:-1])
        scores = np.where(self.columns >= 0, scores[:, self.columns], -np.inf)
        positives = self.truth.sum(axis=0)
        by_relation = {}
        for column in np.argsort(-positives, kind="stable")[: np.count_nonzero(positives)]:
            rows = self.ranked[:, column]
            curve = precision_recall(scores[rows, column], self.truth[rows, column])
            by_relation[self.relations[column]] = curve
        overall = precision_recall(scores[self.ranked], self.truth[self.ranked])
        return Result(self.protocol, int(self.ranked.sum()), overall, by_relation)


def answers_of(corpus: Corpus, labels: list[str]) -> Answers:
    """A test file's answers, for a model with `labels`. Its format sets the protocol."""
    require(len(corpus.labels), f"{corpus.source} holds no true relation, so nothing can be scored")
    column_of = {name: column for column, name in enumerate(labels)}
    require(
        any(name in column_of for name in corpus.relations),
        f"the model knows no relation of {corpus.source}, such as {corpus.relations[0]!r}",
    )
    relations, unit = corpus.relations, np.arange(len(corpus))
    if corpus.protocol == "held-out":
        relations = list(dict.fromkeys([*relations, *labels[1:]]))
        head, tail = corpus.pairs.T
        unit = np.unique(head * len(corpus.entities) + tail, return_inverse=True)[1]
    truth = np.zeros((unit.max() + 1, len(relations)), bool)
    truth[unit[corpus.labels[:, 0]], corpus.labels[:, 1]] = True
    ranked = np.full(truth.shape, corpus.judged is None)
    if corpus.judged is not None:
        ranked[tuple(corpus.judged.T)] = True
    return Answers(
        protocol=corpus.protocol,
        relations=relations,
        columns=np.array([column_of.get(name, -1) for name in relations]),
        instances=np.argsort(unit, kind="stable"),
        offsets=offsets_of(np.bincount(unit)),
        truth=truth,
        ranked=ranked,
    )
