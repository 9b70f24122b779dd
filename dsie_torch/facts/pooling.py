"""From the passages that state a fact to one row for the fact."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from dsie_torch.facts.statements import ROLES, Statements, best_first, strongest
from dsie_torch.facts.votes import scores_of
from dsie_torch.table import COLUMNS, Table


def _joined(parts: list[Statements]) -> Statements:
    votes, evidence, named, together, sizes = zip(*parts, strict=True)
    return Statements(
        strongest(pd.concat(votes, ignore_index=True)),
        best_first(pd.concat(evidence, ignore_index=True)).drop_duplicates("fact"),
        np.unique(np.concatenate(named)),
        np.unique(np.concatenate(together)),
        sum(sizes, Counter()),
    )


def pooled(shards: Iterable[Statements]) -> Statements:
    """Join whenever as much waits as is held, so that memory follows the result."""
    held: list[Statements] = []
    waiting = 0
    for part in shards:
        held.append(part)
        waiting += 1 + len(part.votes)
        if waiting > len(held[0].votes):
            held, waiting = [_joined(held)], 0
    return _joined(held)


def ranked_facts(
    found: Statements, labels: list[str], table: Table, min_score: float
) -> pd.DataFrame:
    """Best first. `row` is the table's fact that it is, or -1."""
    rows = found.evidence.join(scores_of(found.votes), on="fact")
    rows = rows[rows["score"] >= min_score].sort_values(["score", "fact"], ascending=False)
    entities = rows[[f"{role}_entity" for role in ROLES[table.arity]]].to_numpy()
    own = pd.Index(table.labels, object).get_indexer(pd.Index(labels, object))
    row = table.row_of(entities, own[rows["label"]])
    named = {COLUMNS[table.arity][1]: np.array(labels, object)[rows["label"]]}
    return rows.assign(**named, row=row, in_kb=row >= 0, score=rows["score"].round(6)).reset_index(
        drop=True
    )
