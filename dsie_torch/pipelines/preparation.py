"""From files to everything that training and scoring need. None of it depends on the model."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from dsie_torch.data.bags import Bags, group_by_pair, hidden_pairs
from dsie_torch.data.candidates import Candidates
from dsie_torch.data.generated import write_instances
from dsie_torch.data.side_info import facts_per_entity
from dsie_torch.errors import require
from dsie_torch.evaluation.overlap import contents, contents_of
from dsie_torch.io.cache import cached
from dsie_torch.io.corpus import Corpus
from dsie_torch.io.download import forgetting_bad_downloads, local_copy
from dsie_torch.io.files import StrPath, fingerprint
from dsie_torch.io.instances import read_instances
from dsie_torch.io.scope import reads_files
from dsie_torch.pipelines.prepared import Prepared, read_splits, with_splits
from dsie_torch.scratch import scratch_folder
from dsie_torch.settings import DataSettings
from dsie_torch.training.supervised import fit_types

MAX_BAG = 100_000  # instances; the largest bag of the full NYT set has under 6,000


def _of_instances(corpus: Corpus, data: DataSettings, seed: int) -> tuple[Prepared, np.ndarray]:
    """And the hidden pairs of names."""
    corpus.require_task("relations")
    grouping, entities = group_by_pair(corpus), np.array(corpus.entities, object)
    pairs, facts, sizes = grouping.pairs, grouping.facts, np.diff(grouping.offsets)
    gone = hidden_pairs(pairs, facts, data.hide_facts, seed)
    facts[gone] = False
    require(facts.any(), f"{corpus.source} holds no fact to learn from: every pair is NA")
    names = " and ".join(map(repr, entities[pairs[sizes.argmax()]]))
    require(
        sizes.max() <= MAX_BAG,
        f"{corpus.source} has {sizes.max():,} instances of {names}; the limit is {MAX_BAG:,}",
    )
    popularity = facts_per_entity(pairs, facts.sum(axis=1), len(entities))[pairs].min(axis=1)
    bags = Bags(grouping.offsets, facts, pairs=pairs, popularity=popularity)
    bare = Prepared(grouping.labels, bags, fit_types(corpus), data.summary())
    candidates = Candidates.of(corpus).take(grouping.instances)
    return bare.featurized(data.features or "context", candidates), entities[pairs[gone]]


def _prepare(data: DataSettings, files: dict[str, str], seed: int) -> Prepared:
    others = read_splits(files, data.task)
    corpus = read_instances(files["train"], sentences=False) if "train" in files else None
    notes: dict[str, Any] = {"train": corpus.notes} if corpus is not None else {}
    if data.task == "types":
        from dsie_torch.pipelines.table_preparation import of_types

        prepared = of_types(files, corpus, others.get("dev"), data, seed, notes)
    elif corpus is not None:
        prepared, hidden = _of_instances(corpus, data, seed)
    else:
        from dsie_torch.pipelines.table_preparation import of_documents

        prepared, hidden = of_documents(files, data, seed, notes)
    if corpus is not None:
        names, seen = corpus.entities, contents_of(corpus) if others else {}
    else:
        firsts = prepared.bags.readable().take(prepared.bags.offsets[:-1])
        names, entities = firsts.mentions.entity_names, firsts.mentions.entity[firsts.arguments]
        seen = contents(firsts.text, names, entities, prepared.bags.facts.nonzero()[0])
    if "kb" in files:
        from dsie_torch.pipelines.table_preparation import by_kb

        prepared = by_kb(prepared, files["kb"], names, hidden, notes)
    return with_splits(prepared, seen, others, notes)


def _fingerprint(role: str, path: str) -> str:
    if role != "docs":
        return fingerprint(path)
    from dsie_torch.io.documents import document_files

    return fingerprint(*document_files(path))


def _kind(task: str) -> type[Prepared]:
    if task == "relations":
        return Prepared
    from dsie_torch.pipelines.type_preparation import PreparedTypes

    return PreparedTypes


def _generated(task: str, folder: Path) -> dict[str, str]:
    if task == "relations":
        return write_instances(folder)
    from dsie_torch.data.example import write_example, write_labelled

    write_example(folder)
    write_labelled(folder)
    names = {"docs": "docs", "facts": "types.csv", "dev": "dev.conll", "test": "test.conll"}
    return {role: str(folder / name) for role, name in names.items()}


@forgetting_bad_downloads()
@reads_files
def prepare(
    data: DataSettings, seed: int = 0, cache: StrPath | None = None, *, encoding: str | None = None
) -> Prepared:
    """Read and featurise. `cache` is a folder that keeps the result for other runs and jobs."""
    require(seed >= 0, f"seed must be 0 or more, not {seed}")
    with scratch_folder() as scratch:
        files = {role: local_copy(path) for role, path in data.files.items()}
        files = files or _generated(data.task, scratch)
        prints = {role: _fingerprint(role, path) for role, path in files.items()}
        seeded = data.hide_facts or (data.docs and data.task == "relations")
        key = asdict(data) | prints | {"seed": seed if seeded else None}
        prepared = (
            _prepare(data, files, seed)
            if cache is None
            else cached(_kind(data.task), cache, key, lambda: _prepare(data, files, seed))
        )
    inputs = {
        role: {"path": data.files.get(role, "generated"), "fingerprint": prints[role], **facts}
        for role, facts in prepared.inputs.items()
    }
    return replace(prepared, inputs=inputs, generated=not data.files)
