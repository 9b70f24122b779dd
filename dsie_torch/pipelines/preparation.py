"""From files to everything that training and scoring need. None of it depends on the model."""

import hashlib
import tempfile
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from dsie_torch.data.bags import Bags, Grouping, group_by_pair, hidden_pairs
from dsie_torch.data.generated import write_instances
from dsie_torch.data.passages import Passages
from dsie_torch.data.rows import SparseRows, look_up, number_features
from dsie_torch.data.side_info import facts_per_entity
from dsie_torch.data.templates import FEATURE_SETS, Template
from dsie_torch.errors import require
from dsie_torch.evaluation.overlap import overlaps
from dsie_torch.evaluation.protocols import Answers, answers_of
from dsie_torch.io.cache import cached
from dsie_torch.io.corpus import Corpus
from dsie_torch.io.download import local_copy
from dsie_torch.io.files import StrPath, fingerprint
from dsie_torch.io.instances import read_instances
from dsie_torch.keys import KeyTable
from dsie_torch.nn.classifier import Classifier
from dsie_torch.pipelines.model import InstanceFeatures
from dsie_torch.text.folding import name_key
from dsie_torch.training.entity_types import fit_types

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
    features: str = "context"  # for relations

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


def _counts_in_kb(
    path: str, corpus: Corpus, hidden: np.ndarray, notes: dict[str, int]
) -> np.ndarray:
    """Each entity's facts in a larger table, matched by name. Hidden pairs are hidden there too."""
    from dsie_torch.io.tables import read_table  # pandas is slow to import

    table = read_table(path, ("head", "relation", "tail"))
    notes.update(table.skipped)
    facts = table.frame.drop_duplicates()
    names = [name_key(name) for name in corpus.entities]
    banned = {frozenset((names[head], names[tail])) for head, tail in hidden}
    counts = dict.fromkeys(names, 0)
    for pair in zip(map(name_key, facts["head"]), map(name_key, facts["tail"]), strict=True):
        for name in pair:
            if name in counts and frozenset(pair) not in banned:
                counts[name] += 1
    require(any(counts.values()), f"{path} names none of the entities of {corpus.source}")
    return np.array([counts[name] for name in names], float)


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
    templates = FEATURE_SETS[feature_set] if corpus.given is None else None
    features = InstanceFeatures(corpus, templates, typer)
    keys, rows = number_features(features.keys(grouping.instances), min_count)
    require(len(keys), f"{corpus.source} is too small: no feature occurs {min_count} times")
    bags = Bags(rows, grouping.offsets, grouping.facts, grouping.pairs)
    popularity = entity_counts[grouping.pairs].min(axis=1)
    passages = Passages.of(corpus, grouping.instances)
    return Prepared(
        grouping.labels, templates, keys, bags, popularity, typer, {}, {}, passages=passages
    )


def _prepare(data: DataSettings, files: dict[str, str], seed: int) -> Prepared:
    others: dict[str, Corpus] = {
        role: read_instances(files[role]) for role in ("dev", "test") if role in files
    }
    for part in others.values():
        part.require_task("relations")
    if "train" in files:
        corpus = read_instances(files["train"])
        corpus.require_task("relations")
        notes = {"train": corpus.notes}
    else:
        from dsie_torch.pipelines.documents import read_aligned  # pandas is slow to import

        corpus, notes = read_aligned(files["docs"], files["facts"], files.get("aliases"), seed)
    notes |= {role: part.notes for role, part in others.items()}
    grouping = group_by_pair(corpus)
    hidden = hidden_pairs(grouping.pairs, grouping.facts, data.hide_facts, seed)
    grouping.facts[hidden] = False
    require(grouping.facts.any(), f"{corpus.source} holds no fact to learn from: every pair is NA")
    if "kb" in files:
        counts = _counts_in_kb(
            files["kb"], corpus, grouping.pairs[hidden], notes.setdefault("kb", {})
        )
    else:
        counts = facts_per_entity(grouping.pairs, grouping.facts.sum(axis=1), len(corpus.entities))
    prepared = bag_up(corpus, grouping, counts, fit_types(corpus), data.min_count, data.features)
    table, splits = KeyTable(prepared.keys if others else None), {}
    for role, overlap in overlaps(corpus, others).items():
        features = InstanceFeatures(others[role], prepared.templates, prepared.typer)
        instances = np.arange(len(others[role]))
        rows, answers = (
            look_up(table, features.keys(instances)),
            answers_of(others[role], prepared.labels),
        )
        splits[role] = Split(rows, answers, overlap, Passages.of(others[role], instances))
    return replace(prepared, splits=splits, inputs={role: {"notes": notes[role]} for role in files})


def _fingerprint(role: str, path: str) -> str:
    if role != "docs":
        return fingerprint(path)
    from dsie_torch.io.documents import document_files  # pandas is slow to import

    prints = list(map(fingerprint, document_files(path)))
    joined = hashlib.sha256("".join(prints).encode()).hexdigest()
    return prints[0] if len(prints) == 1 else f"sha256:{joined}"


def prepare(data: DataSettings, seed: int = 0, cache: StrPath | None = None) -> Prepared:
    """Read and featurise. `cache` is a folder that keeps the result for other runs and jobs."""
    require(seed >= 0, f"seed must be 0 or more, not {seed}")
    with tempfile.TemporaryDirectory() as scratch:
        files = {role: local_copy(path) for role, path in data.files.items()}
        files = files or write_instances(Path(scratch))
        prints = {role: _fingerprint(role, path) for role, path in files.items()}
        key = asdict(data) | prints | {"seed": seed if data.hide_facts or data.docs else None}
        prepared = (
            _prepare(data, files, seed)
            if cache is None
            else cached(Prepared, cache, key, lambda: _prepare(data, files, seed))
        )
    inputs = {
        role: {"path": data.files.get(role, "generated"), "fingerprint": prints[role], **facts}
        for role, facts in prepared.inputs.items()
    }
    return replace(prepared, inputs=inputs, generated=not data.files)
