"""From the sentences that state a fact to one row for the fact."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
from scipy.special import expit

from dsie_torch.extraction.table import FactTable, pair_keys
from dsie_torch.keys import KeyTable

Part = TypeVar("Part")

# Among thousands of sentences a few always fool a model, so a fact needs a share of its pair's.
_POOLED, MAX_WORDINGS, _MOST_USES = 5, 50, 500
_LOWEST_SCORE = 0.3  # of a new fact that is listed
_CHUNK = 1 << 24  # bytes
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


def _size(part: Statements) -> int:
    return 1 + len(part.votes) + len(part.entities) + len(part.together)


def merged(
    parts: Iterable[Part], join: Callable[[list[Part]], Part], size: Callable[[Part], int]
) -> Part:
    """Join whenever as much waits as is held, so that memory follows the result."""
    held: list[Part] = []
    waiting = 0
    for part in parts:
        held.append(part)
        waiting += size(part)
        if waiting > size(held[0]):
            held, waiting = [join(held)], 0
    return join(held)


def _distinct_uses(parts: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(parts).drop_duplicates().groupby("pair").head(_MOST_USES)


def pooled(shards: Iterable[tuple[Statements, np.ndarray]]) -> Statements:
    """Each shard comes with the (pair, wording) of all that it scored, which wait on disk.

    The evidence gains `uses`: the distinct wordings of its pair, whatever they state.
    """
    with tempfile.TemporaryFile() as scratch:

        def statements() -> Iterator[Statements]:
            for part, uses in shards:
                scratch.write(uses.tobytes())
                yield part

        found = merged(statements(), _joined, _size)
        wanted = KeyTable(found.evidence["pair"].to_numpy())
        scratch.seek(0)
        chunks = chain([b""], iter(partial(scratch.read, _CHUNK), b""))
        arrays = (np.frombuffer(chunk, np.int64).reshape(-1, 2) for chunk in chunks)
        frames = (
            pd.DataFrame(one[wanted.find(one[:, 0].copy()) >= 0], columns=["pair", "wording"])
            for one in arrays
        )
        uses = merged(frames, _distinct_uses, len)["pair"].value_counts()
    return found._replace(evidence=found.evidence.assign(uses=found.evidence["pair"].map(uses)))


def ranked_facts(found: Statements, relations: list[str], table: FactTable) -> pd.DataFrame:
    """Best first. A fact's odds are its best wordings' sum, times the share that state it."""
    rows, best = found.evidence.set_index("fact"), found.votes.groupby("fact").head(_POOLED)
    lead = best["odds"] - best["fact"].map(rows["odds"])
    rows["wordings"] = found.votes["fact"].value_counts()
    rows["odds"] += np.log(
        np.exp(lead).groupby(best["fact"]).sum() * rows["wordings"] / rows["uses"]
    )
    rows["score"] = expit(rows["odds"].astype(float))
    rows["relation"] = np.array(relations, object)[rows["relation"]]
    pairs = pair_keys(rows["head_key"].to_numpy(), rows["tail_key"].to_numpy())
    rows["in_kb"] = np.isin(table.keys_of(pairs, rows["relation"]), table.fact_keys)
    rows = rows[rows["in_kb"] | (rows["score"] >= _LOWEST_SCORE)]
    return _best_first(rows).reset_index(drop=True)
