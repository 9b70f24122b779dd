"""From the passages that state a fact to one row for the fact."""

from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from dsie_torch.facts.statements import ROLES, Judge, Statements, best_first
from dsie_torch.table import COLUMNS

Thinning = Callable[[pd.DataFrame], pd.DataFrame]


def _joined(parts: list[Statements], kept: Thinning) -> Statements:
    votes, evidence, named, together, sizes = zip(*parts, strict=True)
    return Statements(
        kept(pd.concat(votes, ignore_index=True)),
        best_first(pd.concat(evidence, ignore_index=True)).drop_duplicates("fact"),
        np.unique(np.concatenate(named)),
        np.unique(np.concatenate(together)),
        sum(sizes, Counter()),
    )


def pooled(shards: Iterable[Statements], kept: Thinning = Judge.kept) -> Statements:
    """Join whenever as much waits as is held, so that memory follows the result."""
    held: list[Statements] = []
    waiting = 0
    for part in shards:
        held.append(part)
        waiting += 1 + len(part.votes)
        if waiting > len(held[0].votes):
            held, waiting = [_joined(held, kept)], 0
    return _joined(held, kept)


def ranked_facts(found: Statements, judge: Judge) -> pd.DataFrame:
    """Best first. `row` is the table's fact that it is, or -1."""
    labels, table = np.array(judge.model.labels[1:], object), judge.reader.table
    rows = found.evidence.join(judge.scores(found.votes), on="fact", how="inner")
    entities = rows[[f"{role}_entity" for role in ROLES[table.arity]]].to_numpy()
    own = pd.Index(table.labels, object).get_indexer(pd.Index(labels, object))
    row = table.row_of(entities, own[rows["label"]])
    rows = rows.assign(**{COLUMNS[table.arity][1]: labels[rows["label"]]}, row=row, in_kb=row >= 0)
    rows = rows[judge.listed(rows)].reset_index(drop=True)
    rows = rows.sort_values(["score", "fact"], ascending=False, ignore_index=True)
    return rows.round({"score": 6})
