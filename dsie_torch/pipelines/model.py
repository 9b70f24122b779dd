"""A trained relation model: predict, explain, save and load."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from dsie_torch.data.featurize import Featurizer, given_keys
from dsie_torch.data.passages import Passages
from dsie_torch.data.rows import KeyChunks
from dsie_torch.data.templates import Template
from dsie_torch.encoding.scorer import EncoderScorer
from dsie_torch.encoding.states import FrozenReader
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
class _Saved:
    """`model.json`, of format version 1."""

    relations: Classifier
    types: Classifier | None
    typing: Knowledge | None
    has_encoder: bool


@dataclass(frozen=True)
class RelationModel:
    relations: Classifier
    types: Classifier | None = None
    typing: Knowledge | None = None  # for task=types, where `relations` scores one mention's types
    encoder: EncoderScorer | None = None

    @property
    def labels(self) -> list[str]:
        """NA, then the relations."""
        return self.relations.labels

    def features(self, corpus: Corpus) -> InstanceFeatures:
        corpus.require_task("types" if self.typing else "relations")
        return InstanceFeatures(corpus, self.relations.templates, self.types)

    def scores(self, corpus: Corpus) -> torch.Tensor:
        """[instances, labels] before they become probabilities."""
        instances = np.arange(len(corpus))
        return self.completed(
            self.relations.scores(self.features(corpus).keys(instances)),
            names_of(corpus) if self.typing else None,
            Passages.of(corpus, instances) if self.encoder else None,
        )

    def completed(
        self,
        sparse: torch.Tensor,
        names: list[str] | None,
        passages: Passages | None,
        reader: FrozenReader | None = None,
    ) -> torch.Tensor:
        """The `sparse` scores, with what the names' prior and the encoder add to them."""
        scores = self.typing.scores(sparse, names) if self.typing and names else sparse
        if not (self.encoder and passages):
            return scores
        mixed = self.encoder.mixed(scores, passages, reader)
        if self.typing:
            mixed[:, 0] = scores[:, 0]  # NA stays ruled out
        return mixed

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
        scale *= self.encoder.sparse_weight if self.encoder else 1
        parts = [
            (name, scale * float(weights[feature, column] - weights[feature, rivals].mean()))
            for name, feature in zip(names.values(), ids, strict=True)
            if feature >= 0 and scale
        ]
        return sorted(parts, key=lambda part: -part[1])

    def save(self, folder: StrPath, **parts: Any) -> None:
        """Each of `parts` is a further record, which `load_part` reads back by its name."""
        with new_model_folder(folder) as draft:
            own = _Saved(self.relations, self.types, self.typing, self.encoder is not None)
            for stem, record in {"model": own, **parts}.items():
                save_record(record, draft, stem)
            if self.encoder:
                self.encoder.save(draft)

    @classmethod
    def load(cls, folder: StrPath, device: str = "cpu") -> "RelationModel":
        """Only an encoder runs on the `device`."""
        with opened_model_folder(folder) as path:
            saved = load_record(_Saved, path, "model")
            for classifier in filter(None, (saved.relations, saved.types)):
                for template in classifier.templates or ():
                    template.as_numbers()  # fails here, and not in the middle of predicting
            labels = len(saved.relations.labels)
            encoder = EncoderScorer.load(path, labels, device) if saved.has_encoder else None
            return cls(saved.relations, saved.types, saved.typing, encoder)


def load_part(kind: type[Record], folder: StrPath, stem: str) -> Record:
    """A record that `RelationModel.save` was given under the name `stem`."""
    with opened_model_folder(folder) as path:
        return load_record(kind, path, stem)
