"""A trained relation model: predict, explain, save and load."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from dsie_torch.data.featurize import Featurizer, given_keys
from dsie_torch.data.rows import KeyChunks
from dsie_torch.data.templates import Template
from dsie_torch.entity_typing.knowledge import Knowledge, names_of
from dsie_torch.errors import require
from dsie_torch.io.corpus import Corpus
from dsie_torch.io.files import StrPath
from dsie_torch.io.model_folder import new_model_folder, opened_model_folder
from dsie_torch.io.store import Record, load_record, save_record
from dsie_torch.keys import string_keys
from dsie_torch.nn.classifier import Classifier, log_probabilities
from dsie_torch.training.entity_types import complete_types


class InstanceFeatures:
    """The features of a corpus's instances: from `templates`, or if None the ready-made ones."""

    def __init__(
        self, corpus: Corpus, templates: list[Template] | None, typer: Classifier | None
    ) -> None:
        require(
            (templates is None) == (corpus.given is not None),
            f"{corpus.source} does not suit the model: MultiR protobuf brings its own features, "
            "so either every file is protobuf or none is",
        )
        self._corpus = corpus
        self._featurizer = templates and Featurizer(
            templates, corpus, *complete_types(corpus, typer)
        )

    def keys(self, instances: np.ndarray) -> KeyChunks:
        if not self._featurizer:
            return given_keys(self._corpus, instances)
        return self._featurizer.keys(self._corpus.heads[instances], self._corpus.tails[instances])

    def named(self, instance: int) -> dict[int, str]:
        """The name of each feature of one instance, by key."""
        if self._featurizer:
            return self._featurizer.named(
                self._corpus.heads[instance], self._corpus.tails[instance]
            )
        assert self._corpus.given is not None
        all_names, ids, offsets = self._corpus.given
        names = [all_names[feature] for feature in ids[offsets[instance] : offsets[instance + 1]]]
        return dict(zip(string_keys(names).tolist(), names, strict=True))


@dataclass(frozen=True)
class RelationModel:
    relations: Classifier
    types: Classifier | None = None
    typing: Knowledge | None = None  # for task=types, where `relations` scores one mention's types

    @property
    def labels(self) -> list[str]:
        """NA, then the relations."""
        return self.relations.labels

    def features(self, corpus: Corpus) -> InstanceFeatures:
        corpus.require_task("types" if self.typing else "relations")
        return InstanceFeatures(corpus, self.relations.templates, self.types)

    def scores(self, corpus: Corpus) -> torch.Tensor:
        """[instances, labels] before they become probabilities."""
        scores = self.relations.scores(self.features(corpus).keys(np.arange(len(corpus))))
        return self.typing.scores(scores, names_of(corpus)) if self.typing else scores

    def log_probabilities(self, corpus: Corpus) -> np.ndarray:
        """[instances, labels]"""
        return log_probabilities(self.scores(corpus), self.relations.multilabel)

    def explain(
        self, features: InstanceFeatures, instance: int, label: str
    ) -> list[tuple[str, float]]:
        """What each feature adds to `label`'s lead over NA (or the mean type), largest first."""
        names = features.named(instance)
        ids = self.relations.table.find(np.array(list(names), np.int64))
        weights, column = self.relations.weight, self.labels.index(label)
        rivals, scale = (slice(1, None), self.typing.scale) if self.typing else (slice(1), 1)
        parts = [
            (name, scale * float(weights[feature, column] - weights[feature, rivals].mean()))
            for name, feature in zip(names.values(), ids, strict=True)
            if feature >= 0
        ]
        return sorted(parts, key=lambda part: -part[1])

    def save(self, folder: StrPath, **parts: Any) -> None:
        """Each of `parts` is a further record, which `load_part` reads back by its name."""
        with new_model_folder(folder) as draft:
            for stem, record in {"model": self, **parts}.items():
                save_record(record, draft, stem)

    @classmethod
    def load(cls, folder: StrPath) -> "RelationModel":
        with opened_model_folder(folder) as path:
            model = load_record(cls, path, "model")
            for classifier in filter(None, (model.relations, model.types)):
                for template in classifier.templates or ():
                    template.as_numbers()  # fails here, and not in the middle of predicting
            return model


def load_part(kind: type[Record], folder: StrPath, stem: str) -> Record:
    """A record that `RelationModel.save` was given under the name `stem`."""
    with opened_model_folder(folder) as path:
        return load_record(kind, path, stem)
