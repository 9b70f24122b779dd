"""A trained relation model: predict, explain, save and load."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError

from dsie_torch.data.featurize import Featurizer, given_keys
from dsie_torch.data.rows import KeyChunks
from dsie_torch.data.templates import Template
from dsie_torch.errors import InputError, require
from dsie_torch.io.corpus import Corpus
from dsie_torch.io.files import StrPath, atomic
from dsie_torch.io.store import load_record, save_record
from dsie_torch.keys import string_keys
from dsie_torch.nn.classifier import Classifier
from dsie_torch.training.entity_types import complete_types

FORMAT_VERSION = 1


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
    format_version: int = FORMAT_VERSION

    @property
    def labels(self) -> list[str]:
        """NA, then the relations."""
        return self.relations.labels

    def features(self, corpus: Corpus) -> InstanceFeatures:
        return InstanceFeatures(corpus, self.relations.templates, self.types)

    def log_probabilities(self, corpus: Corpus) -> np.ndarray:
        """[instances, labels]"""
        keys = self.features(corpus).keys(np.arange(len(corpus)))
        return self.relations.log_probabilities(keys)

    def explain(
        self, features: InstanceFeatures, instance: int, label: str
    ) -> list[tuple[str, float]]:
        """What each feature adds to `label`'s lead over NA, the largest first."""
        names = features.named(instance)
        ids = self.relations.table.find(np.array(list(names), np.int64))
        weights, column = self.relations.weight, self.labels.index(label)
        parts = [
            (name, float(weights[feature, column] - weights[feature, 0]))
            for name, feature in zip(names.values(), ids, strict=True)
            if feature >= 0
        ]
        return sorted(parts, key=lambda part: -part[1])

    def save(self, folder: StrPath) -> None:
        target = Path(folder).expanduser()
        foreign = [file.name for file in target.glob("*") if file.stem != "model"]
        require(not foreign, f"{folder} holds other files than a model's, such as {foreign[:1]}")
        with atomic(target) as draft:
            save_record(self, draft, "model")

    @classmethod
    def load(cls, folder: StrPath) -> "RelationModel":
        path = Path(folder).expanduser()
        hint = f"; try {path / 'model'}" if (path / "model").is_dir() else ""
        require((path / "model.json").is_file(), f"{folder} is not a model folder{hint}")
        try:
            version = json.loads((path / "model.json").read_bytes())["format_version"]
            if version <= FORMAT_VERSION:
                return load_record(cls, path, "model")
        except (
            OSError,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            SafetensorError,
        ) as error:
            problem = f"{type(error).__name__}: {error}"
            raise InputError(f"{folder} is damaged, or no relation model ({problem})") from error
        raise InputError(f"{folder} has format version {version}: upgrade dsie_torch to open it")
