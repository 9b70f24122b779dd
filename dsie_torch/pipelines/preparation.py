"""From files to everything that training and scoring need. None of it depends on the model."""

from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from dsie_torch.data.bags import Bags, group_by_pair, hidden_pairs
from dsie_torch.data.candidates import Candidates
from dsie_torch.data.example import write_example, write_labelled
from dsie_torch.data.generated import write_instances
from dsie_torch.data.side_info import facts_per_entity
from dsie_torch.errors import require
from dsie_torch.evaluation.overlap import contents, contents_of
from dsie_torch.io.cache import cached
from dsie_torch.io.corpus import Corpus
from dsie_torch.io.documents import document_files
from dsie_torch.io.download import forgetting_bad_downloads, local_copy
from dsie_torch.io.files import StrPath, fingerprint
from dsie_torch.io.instances import read_instances
from dsie_torch.io.scope import reads_files
from dsie_torch.io.tables import read_table
from dsie_torch.pipelines.learning import sentence_data
from dsie_torch.pipelines.prepared import Prepared, read_splits, with_splits
from dsie_torch.pipelines.type_preparation import bag_names, marked_text, tuned
from dsie_torch.reading.learning import fastest_finder
from dsie_torch.reading.mentions import shards_of, spooled
from dsie_torch.reading.reader import Reader
from dsie_torch.reading.study import study
from dsie_torch.scratch import scratch_folder
from dsie_torch.settings import DataSettings, NetworkSettings
from dsie_torch.shards import AUTOMATIC
from dsie_torch.table import COLUMNS, read_dictionary, read_facts
from dsie_torch.text.naming import name_key
from dsie_torch.training.supervised import fit_types

MAX_BAG = 100_000  # instances; the largest bag of the full NYT set has under 6,000


def _by_kb(
    prepared: Prepared, path: str, entities: list[str], hidden: np.ndarray, notes: dict[str, Any]
) -> Prepared:
    """With popularity counted in a larger table, by name, without the `hidden` pairs of names."""
    table = read_table(path, COLUMNS[2])
    notes["kb"], facts = table.skipped, table.frame.drop_duplicates()
    names = [name_key(name) for name in entities]
    banned = {frozenset(map(name_key, pair)) for pair in hidden}
    counts = dict.fromkeys(names, 0)
    for pair in zip(map(name_key, facts["head"]), map(name_key, facts["tail"]), strict=True):
        for name in pair:
            if name in counts and frozenset(pair) not in banned:
                counts[name] += 1
    require(any(counts.values()), f"{path} names none of the entities of the training data")
    popularity = np.array([counts[name] for name in names], float)[prepared.bags.pairs].min(axis=1)
    return replace(prepared, bags=replace(prepared.bags, popularity=popularity))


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


def _of_documents(
    files: dict[str, str], data: DataSettings, seed: int, notes: dict[str, Any]
) -> tuple[Prepared, np.ndarray]:
    """And the hidden pairs of names, which are gone before the finder learns."""
    table, left_out = read_facts(files["facts"], files.get("aliases"))
    notes |= {"docs": Counter(), **left_out}
    hidden, tokens = table.hidden(data.hide_facts, seed), NetworkSettings().tokens
    require(not hidden.all(), f"data.hide_facts hides every fact of {files['facts']}")
    with spooled(shards_of(files["docs"], notes["docs"])) as spool:
        chosen = study(spool, table.take(~hidden), tokens, 0, seed, None, AUTOMATIC)
    finder = None if chosen.shard.marked.all() else fastest_finder(chosen, seed, None, False)
    linked = Reader(chosen.table, finder, trust=chosen.trust)(chosen.shard, False)
    names = np.array(table.spellings, object)[table.arguments[hidden]]
    return sentence_data(chosen, linked, data), names


def _of_types(
    files: dict[str, str],
    corpus: Corpus | None,
    data: DataSettings,
    seed: int,
    notes: dict[str, Any],
) -> Prepared:
    shards: Any
    if corpus is not None:
        shard, dictionary = marked_text(corpus)
        shards = [shard]
    else:
        dictionary, left_out = read_dictionary(files["facts"], files.get("aliases"))
        notes |= {"docs": Counter(), **left_out}
        shards = shards_of(files["docs"], notes["docs"])
    with spooled(shards) as spool:
        return bag_names(spool, dictionary.take(~dictionary.hidden(data.hide_facts, seed)), data)


def _prepare(data: DataSettings, files: dict[str, str], seed: int) -> Prepared:
    others = read_splits(files, data.task)
    corpus = read_instances(files["train"], sentences=False) if "train" in files else None
    notes: dict[str, Any] = {"train": corpus.notes} if corpus is not None else {}
    if data.task == "types":
        prepared = _of_types(files, corpus, data, seed, notes)
        if "dev" in others and data.tune_shares:
            prepared = tuned(prepared, others["dev"])
    elif corpus is not None:
        prepared, hidden = _of_instances(corpus, data, seed)
    else:
        prepared, hidden = _of_documents(files, data, seed, notes)
    if corpus is not None:
        names, seen = corpus.entities, contents_of(corpus) if others else {}
    else:
        firsts = prepared.bags.readable().take(prepared.bags.offsets[:-1])
        names, entities = firsts.mentions.entity_names, firsts.mentions.entity[firsts.arguments]
        seen = contents(firsts.text, names, entities, prepared.bags.facts.nonzero()[0])
    if "kb" in files:
        prepared = _by_kb(prepared, files["kb"], names, hidden, notes)
    return with_splits(prepared, seen, others, notes)


def _fingerprint(role: str, path: str) -> str:
    return fingerprint(*document_files(path)) if role == "docs" else fingerprint(path)


def _generated(task: str, folder: Path) -> dict[str, str]:
    if task == "relations":
        return write_instances(folder)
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
            else cached(Prepared, cache, key, lambda: _prepare(data, files, seed))
        )
    inputs = {
        role: {"path": data.files.get(role, "generated"), "fingerprint": prints[role], **facts}
        for role, facts in prepared.inputs.items()
    }
    return replace(prepared, inputs=inputs, generated=not data.files)
