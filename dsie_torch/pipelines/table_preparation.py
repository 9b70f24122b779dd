"""The preparations that read a table or documents. Their imports take half a second."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from dsie_torch.errors import require
from dsie_torch.io.corpus import Corpus
from dsie_torch.io.tables import read_table
from dsie_torch.pipelines.learning import sentence_data
from dsie_torch.pipelines.prepared import Prepared
from dsie_torch.pipelines.type_preparation import bag_names, marked_text, tuned
from dsie_torch.reading.learning import fastest_finder
from dsie_torch.reading.mentions import shards_of, spooled
from dsie_torch.reading.reader import Reader
from dsie_torch.reading.study import study
from dsie_torch.settings import DataSettings, NetworkSettings
from dsie_torch.shards import AUTOMATIC
from dsie_torch.table import COLUMNS, read_dictionary, read_facts
from dsie_torch.text.naming import name_key


def by_kb(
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


def of_documents(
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
    return sentence_data(chosen, linked, data, "context"), names


def of_types(
    files: dict[str, str],
    corpus: Corpus | None,
    dev: Corpus | None,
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
        taught = dictionary.take(~dictionary.hidden(data.hide_facts, seed))
        prepared = bag_names(spool, taught, data)
    return tuned(prepared, dev) if dev is not None and data.tune_shares else prepared
