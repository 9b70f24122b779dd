"""From files to everything that training and scoring need. None of it depends on the model."""

import tempfile
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from dsie_torch.data.bags import group_by_pair, hidden_pairs
from dsie_torch.data.generated import write_instances
from dsie_torch.data.side_info import facts_per_entity
from dsie_torch.errors import require
from dsie_torch.io.cache import cached
from dsie_torch.io.corpus import Corpus
from dsie_torch.io.download import local_copy
from dsie_torch.io.files import StrPath, fingerprint
from dsie_torch.io.instances import read_instances
from dsie_torch.pipelines.prepared import (
    DataSettings,
    Prepared,
    bag_up,
    read_splits,
    with_splits,
)
from dsie_torch.text.folding import name_key
from dsie_torch.training.supervised import fit_types


def _counts_in_kb(
    path: str, corpus: Corpus, hidden: np.ndarray, notes: dict[str, int]
) -> np.ndarray:
    """Each entity's facts in a larger table, by name, without the `hidden` pairs of names."""
    from dsie_torch.io.tables import read_table  # pandas is slow to import

    table = read_table(path, ("head", "relation", "tail"))
    notes.update(table.skipped)
    facts = table.frame.drop_duplicates()
    names = [name_key(name) for name in corpus.entities]
    banned = {frozenset(map(name_key, pair)) for pair in hidden}
    counts = dict.fromkeys(names, 0)
    for pair in zip(map(name_key, facts["head"]), map(name_key, facts["tail"]), strict=True):
        for name in pair:
            if name in counts and frozenset(pair) not in banned:
                counts[name] += 1
    require(any(counts.values()), f"{path} names none of the entities of {corpus.source}")
    return np.array([counts[name] for name in names], float)


def _prepare(data: DataSettings, files: dict[str, str], seed: int) -> Prepared:
    if data.task == "types":
        from dsie_torch.pipelines.type_preparation import prepare_types  # pandas is slow to import

        return prepare_types(data, files, seed)
    others = read_splits(files, "relations")
    if "train" in files:
        corpus = read_instances(files["train"])
        corpus.require_task("relations")
        grouping, notes = group_by_pair(corpus), {"train": corpus.notes}
        gone = hidden_pairs(grouping.pairs, grouping.facts, data.hide_facts, seed)
        grouping.facts[gone] = False
        hidden = np.array(corpus.entities, object)[grouping.pairs[gone]]
    else:
        from dsie_torch.pipelines.documents import hidden_names, read_aligned  # pandas is slow

        table = files["facts"], files.get("aliases"), seed, data.hide_facts
        corpus, notes = read_aligned(files["docs"], *table)
        grouping = group_by_pair(corpus)
        hidden = hidden_names(*table) if "kb" in files else np.empty((0, 2))
    require(grouping.facts.any(), f"{corpus.source} holds no fact to learn from: every pair is NA")
    if "kb" in files:
        counts = _counts_in_kb(files["kb"], corpus, hidden, notes.setdefault("kb", {}))
    else:
        counts = facts_per_entity(grouping.pairs, grouping.facts.sum(axis=1), len(corpus.entities))
    prepared = bag_up(corpus, grouping, counts, fit_types(corpus), data)
    return with_splits(prepared, corpus, others, notes)


def _fingerprint(role: str, path: str) -> str:
    if role != "docs":
        return fingerprint(path)
    from dsie_torch.io.documents import document_files  # pandas is slow to import

    return fingerprint(*document_files(path))


def _generated(task: str, folder: Path) -> dict[str, str]:
    if task == "relations":
        return write_instances(folder)
    from dsie_torch.data.example import write_example, write_labelled  # pandas is slow to import

    write_example(folder)
    write_labelled(folder)
    names = {"docs": "docs", "facts": "types.csv", "dev": "dev.conll", "test": "test.conll"}
    return {role: str(folder / name) for role, name in names.items()}


def prepare(data: DataSettings, seed: int = 0, cache: StrPath | None = None) -> Prepared:
    """Read and featurise. `cache` is a folder that keeps the result for other runs and jobs."""
    require(seed >= 0, f"seed must be 0 or more, not {seed}")
    with tempfile.TemporaryDirectory() as scratch:
        files = {role: local_copy(path) for role, path in data.files.items()}
        files = files or _generated(data.task, Path(scratch))
        prints = {role: _fingerprint(role, path) for role, path in files.items()}
        seeded = data.hide_facts or (data.docs and data.task == "relations")
        key = asdict(data) | prints | {"seed": seed if seeded else None}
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
