"""From the sentences that state a fact to one row for the fact."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from dsie_torch.extraction.table import FactTable, pair_keys

MAX_WORDINGS = 5  # of a fact that count: among thousands of sentences, a few always fool a model
COLUMNS = [
    *("head", "relation", "tail", "score", "in_kb", "sentence", "document", "wordings"),
    *("sentence_start", "head_start", "head_end", "tail_start", "tail_end"),
]


class Statements(NamedTuple):
    votes: pd.DataFrame  # fact, wording and odds: each fact's strongest distinct wordings
    evidence: pd.DataFrame  # each fact's best sentence
    entities: np.ndarray  # of the table, that the text names
    together: np.ndarray  # keys of the table's pairs whose names were near each other
    sizes: Counter[str]


def _best_first(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sort_values("odds", ascending=False, kind="stable")


def strongest(votes: pd.DataFrame) -> pd.DataFrame:
    distinct = _best_first(votes).drop_duplicates(["fact", "wording"])
    return distinct.groupby("fact", sort=False).head(MAX_WORDINGS)


def _joined(parts: list[Statements]) -> Statements:
    votes, evidence, entities, together, sizes = zip(*parts, strict=True)
    return Statements(
        strongest(pd.concat(votes, ignore_index=True)),
        _best_first(pd.concat(evidence, ignore_index=True)).drop_duplicates("fact"),
        np.unique(np.concatenate(entities)),
        np.unique(np.concatenate(together)),
        sum(sizes, Counter()),
    )


def pooled(shards: Iterable[Statements]) -> Statements:
    """Joined whenever as many wait as are held, so memory follows the facts and not the text."""
    held: list[Statements] = []
    waiting = 0
    for shard in shards:
        held.append(shard)
        waiting += _size(shard)
        if waiting > _size(held[0]):
            held, waiting = [_joined(held)], 0
    return _joined(held)


def _size(part: Statements) -> int:
    return 1 + len(part.votes) + len(part.entities) + len(part.together)


def ranked_facts(found: Statements, relations: list[str], table: FactTable) -> pd.DataFrame:
    """Best first. A fact's odds are the sum of its wordings'."""
    rows = found.evidence.set_index("fact")
    lead = found.votes["odds"] - found.votes["fact"].map(rows["odds"])
    groups = np.exp(lead).groupby(found.votes["fact"])
    rows["odds"] += np.log(groups.sum())
    rows["wordings"], rows["score"] = groups.size(), expit(rows["odds"].astype(float))
    rows["relation"] = np.array(relations, object)[rows["relation"]]
    pairs = pair_keys(rows["head_key"].to_numpy(), rows["tail_key"].to_numpy())
    rows["in_kb"] = np.isin(table.keys_of(pairs, rows["relation"]), table.fact_keys)
    return _best_first(rows).reset_index(drop=True)
