"""What preparing data takes and gives, and the steps that both tasks share."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dsie_torch.data.bags import Bags, Grouping
from dsie_torch.data.passages import Passages
from dsie_torch.data.rows import SparseRows, look_up, number_features
from dsie_torch.data.templates import FEATURE_SETS, Template
from dsie_torch.entity_typing.features import MENTION_FEATURES
from dsie_torch.entity_typing.knowledge import Knowledge, names_of
from dsie_torch.errors import require
from dsie_torch.evaluation.overlap import overlaps
from dsie_torch.evaluation.protocols import Answers, answers_of
from dsie_torch.io.corpus import Corpus
from dsie_torch.io.instances import read_instances
from dsie_torch.keys import KeyTable
from dsie_torch.nn.classifier import Classifier
from dsie_torch.pipelines.model import InstanceFeatures

_FILES = ("train", "docs", "facts", "aliases", "dev", "test", "kb")
MAX_BAG = 100_000  # instances; the largest bag of the full NYT set has under 6,000


@dataclass(frozen=True)
class DataSettings:
    """Files are paths or URLs. With none, the generated corpus is used."""

    train: str | None = None
    docs: str | None = None  # with `facts`, in place of `train`: a file, a folder or a glob
    facts: str | None = None
    aliases: str | None = None
    dev: str | None = None
    test: str | None = None
    kb: str | None = None  # a larger table of facts, only for counting popularity
    hide_facts: float = 0.0
    min_count: int = 2  # rarer features are dropped
    features: str = "context"  # `full` also reads the names
    task: str = "relations"  # or types
    tune_shares: bool = True  # for types: let `dev` say how common each type is

    def __post_init__(self) -> None:
        require(
            0 <= self.hide_facts < 1,
            f"data.hide_facts must be from 0 to below 1, not {self.hide_facts}",
        )
        require(self.min_count > 0, f"data.min_count must be above 0, not {self.min_count}")
        require(
            self.features in FEATURE_SETS,
            f"data.features is one of {', '.join(FEATURE_SETS)}, not {self.features!r}",
        )
        require(self.task in ("relations", "types"), f"task is relations or types, not {self.task}")
        require(not (self.kb and self.task == "types"), "data.kb is for task=relations only")
        require(not (self.train and self.docs), "give data.train or data.docs, not both")
        for role, needed in (("docs", "facts"), ("facts", "docs"), ("aliases", "docs")):
            require(
                role not in self.files or needed in self.files, f"data.{role} needs data.{needed}"
            )
        require(
            self.train or self.docs or not self.files,
            f"data.{next(iter(self.files), '')} needs data.train, or data.docs and data.facts",
        )

    @property
    def files(self) -> dict[str, str]:
        return {role: str(path) for role in _FILES if (path := getattr(self, role)) is not None}


@dataclass(frozen=True)
class Split:
    rows: SparseRows
    answers: Answers
    overlap: dict[str, int]
    passages: Passages | None = None
    names: list[str] | None = None  # for typing: each instance's, as `names_of` gives them


@dataclass(frozen=True)
class Prepared:
    labels: list[str]
    templates: list[Template] | None
    keys: np.ndarray
    bags: Bags
    popularity: np.ndarray  # [bags] the facts of the pair's less popular entity
    typer: Classifier | None
    splits: dict[str, Split]  # dev and test, where given
    inputs: dict[str, Any]  # for each file: its path, its fingerprint and what was odd in it
    generated: bool = False
    passages: Passages | None = None
    typing: Knowledge | None = None  # for task=types
    meant: np.ndarray | None = (
        None  # for it too: the types that the text likely means, as `bags.facts`
    )
    tuning: np.ndarray | None = None  # bool [dev instances, types], if dev sets the types' shares

    def as_meant(self) -> "Prepared":
        """For typing, with the types that the text likely means in place of the listed ones."""
        return (
            self if self.meant is None else replace(self, bags=replace(self.bags, facts=self.meant))
        )


def bag_up(
    corpus: Corpus,
    grouping: Grouping,
    entity_counts: np.ndarray,
    typer: Classifier | None,
    min_count: int,
    feature_set: str = "context",
) -> Prepared:
    sizes = np.diff(grouping.offsets)
    names = " and ".join(repr(corpus.entities[one]) for one in grouping.pairs[sizes.argmax()])
    require(
        sizes.max() <= MAX_BAG,
        f"{corpus.source} has {sizes.max():,} instances of {names}; the limit is {MAX_BAG:,}",
    )
    chosen = (MENTION_FEATURES if corpus.task == "types" else FEATURE_SETS)[feature_set]
    templates = chosen if corpus.given is None else None
    features = InstanceFeatures(corpus, templates, typer)
    keys, rows = number_features(features.keys(grouping.instances), min_count)
    require(len(keys), f"{corpus.source} is too small: no feature occurs {min_count} times")
    bags = Bags(rows, grouping.offsets, grouping.facts, grouping.pairs)
    popularity = entity_counts[grouping.pairs].min(axis=1)
    passages = Passages.of(corpus, grouping.instances)
    return Prepared(
        grouping.labels, templates, keys, bags, popularity, typer, {}, {}, passages=passages
    )


def read_splits(files: dict[str, str], task: str) -> dict[str, Corpus]:
    others = {role: read_instances(files[role]) for role in files if role in ("dev", "test")}
    for part in others.values():
        part.require_task(task)
    return others


def with_splits(
    prepared: Prepared, corpus: Corpus, others: dict[str, Corpus], notes: dict[str, dict[str, int]]
) -> Prepared:
    """Add the dev and test files, and what was odd in each input."""
    table, splits = KeyTable(prepared.keys if others else None), {}
    for role, overlap in overlaps(corpus, others).items():
        part, names, listed = others[role], None, None
        instances = np.arange(len(part))
        rows = look_up(
            table, InstanceFeatures(part, prepared.templates, prepared.typer).keys(instances)
        )
        if prepared.typing:
            names = names_of(part)
            listed = prepared.typing.listed(names)
        answers = answers_of(part, prepared.labels, listed)
        splits[role] = Split(rows, answers, overlap, Passages.of(part, instances), names)
    notes = notes | {role: part.notes for role, part in others.items()}
    return replace(prepared, splits=splits, inputs={role: {"notes": notes[role]} for role in notes})
