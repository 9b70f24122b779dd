"""What preparing data takes and gives, and the steps that both tasks share."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from dsie_torch.data.bags import Bags
from dsie_torch.data.candidates import Candidates, names_of
from dsie_torch.data.featurize import Featurizer
from dsie_torch.data.rows import number_features
from dsie_torch.data.templates import FEATURE_SETS, Template
from dsie_torch.entity_typing.features import MENTION_FEATURES
from dsie_torch.errors import require
from dsie_torch.evaluation.overlap import Contents, overlap
from dsie_torch.evaluation.protocols import Answers, answers_of
from dsie_torch.io.corpus import Corpus
from dsie_torch.io.instances import read_instances
from dsie_torch.nn.classifier import Classifier, with_types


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
    typing: Any = None  # for task=types, as are the next two: see `PreparedTypes`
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

    def featurized(self, features: str, candidates: Candidates) -> Prepared:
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
    def _by_features(self) -> dict[str, Prepared]:
        return {}

    def preferring(self, features: str) -> Prepared:
        """With a model's own feature set, unless the data's settings chose one."""
        if self.settings["features"] or features == self.features or not self.bags.candidates:
            return self
        if features not in self._by_features:
            self._by_features[features] = self.featurized(features, self.bags.candidates)
        return self._by_features[features]


def read_splits(files: dict[str, str], task: str) -> dict[str, Corpus]:
    others = {role: read_instances(files[role]) for role in files if role in ("dev", "test")}
    for part in others.values():
        part.require_task(task)
    return others


def with_splits(
    prepared: Prepared, seen: Contents, others: dict[str, Corpus], notes: dict[str, Any]
) -> Prepared:
    """Add the dev and test files, and what was odd in each input."""
    splits = {}
    for role, part in others.items():
        require(
            (part.given is None) == (prepared.templates is not None),
            f"{part.source} does not suit the model: MultiR protobuf brings its own features, "
            "so either every file is protobuf or none is",
        )
        listed = prepared.typing.listed(names_of(part)) if prepared.typing else None
        splits[role] = Split(
            Candidates.of(part), answers_of(part, prepared.labels, listed), overlap(seen, part)
        )
    notes = notes | {role: part.notes for role, part in others.items()}
    return replace(
        prepared, splits=splits, inputs={role: {"notes": dict(notes[role])} for role in notes}
    )
