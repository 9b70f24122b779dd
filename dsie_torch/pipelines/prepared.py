"""What preparing data takes and gives, and the steps that both tasks share."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from dsie_torch.data.bags import Bags, Grouping
from dsie_torch.data.candidates import Candidates
from dsie_torch.data.featurize import Featurizer
from dsie_torch.data.rows import number_features
from dsie_torch.data.templates import FEATURE_SETS, Template
from dsie_torch.entity_typing.features import MENTION_FEATURES
from dsie_torch.entity_typing.knowledge import Knowledge, names_of
from dsie_torch.errors import require
from dsie_torch.evaluation.overlap import overlaps
from dsie_torch.evaluation.protocols import Answers, answers_of
from dsie_torch.io.corpus import Corpus
from dsie_torch.io.instances import read_instances
from dsie_torch.nn.classifier import Classifier, with_types
from dsie_torch.settings import DataSettings

MAX_BAG = 100_000  # instances; the largest bag of the full NYT set has under 6,000


@dataclass(frozen=True)
class Split:
    candidates: Candidates
    answers: Answers
    overlap: dict[str, int]


@dataclass(frozen=True)
class Prepared:
    labels: list[str]
    bags: Bags
    typer: Classifier | None
    settings: dict[str, Any]  # `DataSettings.summary`
    features: str = ""  # the set that the bags hold
    templates: list[Template] | None = None  # None where the features came ready-made
    splits: dict[str, Split] = field(default_factory=dict)  # dev and test, where given
    inputs: dict[str, Any] = field(default_factory=dict)  # each file's path, fingerprint and notes
    generated: bool = False
    typing: Knowledge | None = None  # for task=types, as are the next two
    meant: np.ndarray | None = None  # the types that the text likely means, as `bags.facts`
    tuning: np.ndarray | None = None  # bool [dev instances, types], if dev sets the types' shares

    @property
    def task(self) -> str:
        return self.settings["task"]

    @property
    def keys(self) -> np.ndarray:
        """[features]"""
        assert self.bags.keys is not None
        return self.bags.keys

    def featurized(self, features: str, candidates: Candidates) -> "Prepared":
        sets = MENTION_FEATURES if self.task == "types" else FEATURE_SETS
        least = self.settings["min_count"]
        templates = None if candidates.given else sets[features]
        keys, rows = number_features(
            Featurizer(templates).keys(with_types(candidates, self.typer)), least
        )
        require(len(keys), f"the training data is too small: no feature occurs {least} times")
        bags = replace(
            self.bags, candidates=candidates if templates else None, features=rows, keys=keys
        )
        return replace(self, bags=bags, features=features, templates=templates)

    @cached_property
    def _by_features(self) -> dict[str, "Prepared"]:
        return {}

    def preferring(self, features: str) -> "Prepared":
        """With a model's own feature set, unless the data's settings chose one."""
        if self.settings["features"] or features == self.features or not self.bags.candidates:
            return self
        if features not in self._by_features:
            self._by_features[features] = self.featurized(features, self.bags.candidates)
        return self._by_features[features]


def bag_up(
    corpus: Corpus,
    grouping: Grouping,
    entity_counts: np.ndarray,
    typer: Classifier | None,
    data: DataSettings,
) -> Prepared:
    sizes = np.diff(grouping.offsets)
    names = " and ".join(repr(corpus.entities[one]) for one in grouping.pairs[sizes.argmax()])
    require(
        sizes.max() <= MAX_BAG,
        f"{corpus.source} has {sizes.max():,} instances of {names}; the limit is {MAX_BAG:,}",
    )
    popularity = entity_counts[grouping.pairs].min(axis=1)
    bags = Bags(grouping.offsets, grouping.facts, pairs=grouping.pairs, popularity=popularity)
    candidates = Candidates.of(corpus).take(grouping.instances)
    bare = Prepared(grouping.labels, bags, typer, data.summary())
    return bare.featurized(data.features or "context", candidates)


def read_splits(files: dict[str, str], task: str) -> dict[str, Corpus]:
    others = {role: read_instances(files[role]) for role in files if role in ("dev", "test")}
    for part in others.values():
        part.require_task(task)
    return others


def with_splits(
    prepared: Prepared, corpus: Corpus, others: dict[str, Corpus], notes: dict[str, dict[str, int]]
) -> Prepared:
    """Add the dev and test files, and what was odd in each input."""
    splits = {}
    for role, overlap in overlaps(corpus, others).items():
        part, candidates = others[role], Candidates.of(others[role])
        require(
            (part.given is None) == (corpus.given is None),
            f"{part.source} does not suit the model: MultiR protobuf brings its own features, "
            "so either every file is protobuf or none is",
        )
        listed = prepared.typing.listed(names_of(part)) if prepared.typing else None
        splits[role] = Split(candidates, answers_of(part, prepared.labels, listed), overlap)
    notes = notes | {role: part.notes for role, part in others.items()}
    return replace(prepared, splits=splits, inputs={role: {"notes": notes[role]} for role in notes})
