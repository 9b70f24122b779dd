"""What each protocol ranks, and against which truth."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dsie_torch.errors import require
from dsie_torch.evaluation.calibration import calibration
from dsie_torch.evaluation.curves import Curve, precision_recall
from dsie_torch.evaluation.significance import Ranking
from dsie_torch.io.corpus import Corpus
from dsie_torch.ragged import offsets_of

_POOLED = ("held-out", "typing")


class Result(NamedTuple):
    protocol: str
    items: int
    overall: Curve
    by_relation: dict[str, Curve]  # those with a true item, the most first
    ranking: Ranking
    more: dict[str, Any]  # further scores, some of which only one protocol has

    def summary(self) -> dict[str, Any]:
        return {
            "protocol": self.protocol,
            "ap": self.overall.average_precision,
            "best_f1": self.overall.best_f1,
            **self.more,
            "items": self.items,
            "positives": self.overall.positives,
            "by_relation": {
                name: {"ap": curve.average_precision, "positives": curve.positives}
                for name, curve in self.by_relation.items()
            },
        }


def top_f1(scores: np.ndarray, truth: np.ndarray) -> float:
    """F1 of each row's top label. Tied labels share the guess.

    >>> top_f1(np.array([[2, 1], [1, 1]]), np.array([[True, False], [True, False]]))
    0.75
    """
    top = scores == scores.max(axis=1, keepdims=True)
    right = ((top & truth).sum(axis=1) / top.sum(axis=1)).sum()
    return float(2 * right / (len(truth) + truth.sum()))


def _typing_scores(scores: np.ndarray, truth: np.ndarray, listed: np.ndarray) -> dict[str, Any]:
    parts = {"in_dictionary": listed, "not_in_dictionary": ~listed}
    return {"f1": top_f1(scores, truth)} | {
        name: {
            "ap": precision_recall(scores[rows].ravel(), truth[rows].ravel()).average_precision,
            "f1": top_f1(scores[rows], truth[rows]),
            "mentions": int(rows.sum()),
        }
        for name, rows in parts.items()
        if rows.any()
    }


@dataclass(frozen=True)
class Answers:
    """A unit is an instance; under `held-out` an entity pair, and under `typing` a mention.

    It is scored by its best instance.
    """

    protocol: str
    relations: list[str]
    columns: np.ndarray  # each relation's place among the model's labels, or -1
    instances: np.ndarray  # unit after unit
    offsets: np.ndarray
    truth: np.ndarray  # bool [units, relations]
    ranked: np.ndarray  # bool [units, relations]
    listed: np.ndarray | None = None  # bool [units] for typing: the dictionary has the name

    def evaluate(self, log_probabilities: np.ndarray) -> Result:
        """`log_probabilities` is [instances, labels]. Relations unknown to the model rank last."""
        scores = log_probabilities
        if self.protocol in _POOLED:
            scores = np.maximum.reduceat(scores[self.instances], self.offsets[:-1])
        scores = np.where(self.columns >= 0, scores[:, self.columns], -np.inf)
        positives = self.truth.sum(axis=0)
        by_relation = {}
        for column in np.argsort(-positives, kind="stable")[: np.count_nonzero(positives)]:
            rows = self.ranked[:, column]
            curve = precision_recall(scores[rows, column], self.truth[rows, column])
            by_relation[self.relations[column]] = curve
        items = scores[self.ranked], self.truth[self.ranked]
        ranking = Ranking.of(*items, self.ranked.sum(axis=1))
        more = {} if self.listed is None else _typing_scores(scores, self.truth, self.listed)
        more["calibration"] = calibration(*items)
        overall = precision_recall(*items)
        return Result(self.protocol, len(items[0]), overall, by_relation, ranking, more)


def _mentions(corpus: Corpus) -> np.ndarray:
    """[instances] A row that repeats the one before it, with another type, is the same mention."""
    label = np.full(len(corpus), -1)
    label[corpus.labels[:, 0]] = corpus.labels[:, 1]
    starts, ends = corpus.mentions.start[corpus.heads], corpus.mentions.end[corpus.heads]
    repeats = (np.diff(starts) == 0) & (np.diff(ends) == 0) & (np.diff(label) != 0)
    return np.append(0, np.cumsum(~repeats))


def answers_of(corpus: Corpus, labels: list[str], listed: np.ndarray | None = None) -> Answers:
    """A test file's answers, for a model with `labels`. Its format sets the protocol.

    For typing, `listed` marks the instances whose name is in the model's dictionary.
    """
    label = corpus.task.removesuffix("s")
    require(len(corpus.labels), f"{corpus.source} holds no true {label}, so nothing can be scored")
    column_of = {name: column for column, name in enumerate(labels)}
    require(
        any(name in column_of for name in corpus.relations),
        f"the model knows no {label} of {corpus.source}, such as {corpus.relations[0]!r}",
    )
    relations, unit = corpus.relations, np.arange(len(corpus))
    if corpus.protocol in _POOLED:
        relations = list(dict.fromkeys([*relations, *labels[1:]]))
    if corpus.protocol == "typing":
        _, firsts, unit = np.unique(_mentions(corpus), return_index=True, return_inverse=True)
        listed = np.zeros(len(firsts), bool) if listed is None else listed[firsts]
    elif corpus.protocol == "held-out":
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
        listed=listed,
    )
