"""From the passages that state a fact to one row for the fact."""

from collections import Counter
from collections.abc import Callable, Iterable
from datetime import date

import numpy as np
import pandas as pd

from dsie_torch.facts.merging import merged
from dsie_torch.facts.scores import by_phrase, corroborated, tempered
from dsie_torch.facts.statements import NEVER, ROLES, Judge, Statements, best_first, distinct
from dsie_torch.table import COLUMNS

Thinning = Callable[[pd.DataFrame], pd.DataFrame]


def _joined(parts: list[Statements], kept: Thinning) -> Statements:
    votes, evidence, named, together, sizes, near, short_forms, passages = zip(*parts, strict=True)
    forms = pd.concat([part for part in short_forms if len(part)] or short_forms[:1])
    forms["documents"] = forms.groupby(["short", "key"])["documents"].transform("sum").to_numpy()
    return Statements(
        kept(pd.concat(votes, ignore_index=True)),
        best_first(pd.concat(evidence, ignore_index=True)).drop_duplicates("fact"),
        np.unique(np.concatenate(named)),
        np.unique(np.concatenate(together)),
        sum(sizes, Counter()),
        np.unique(np.concatenate(near)),
        forms.drop_duplicates(["short", "key"], ignore_index=True),
        distinct(pd.concat(passages, ignore_index=True)),
    )


def pooled(shards: Iterable[Statements], kept: Thinning = Judge.kept) -> Statements:
    """Join whenever as much waits as is held, so that memory follows the result."""
    held: list[Statements] = []
    waiting = 0
    for part in shards:
        held.append(part)
        waiting += 1 + len(part.votes) + len(part.short_forms)
        if waiting > len(held[0].votes) + len(held[0].short_forms):
            held, waiting = [_joined(held, kept)], 0
    return _joined(held, kept)


def ranked_facts(found: Statements, judge: Judge) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Best first, `row` being the table's fact that it is, or -1; and their passages.

    A passage's `origin` is the fact that it stated before spellings were joined.
    """
    labels, table = np.array(judge.model.labels[1:], object), judge.table
    found = found._replace(passages=found.passages.assign(origin=found.passages["fact"]))
    found = merged(found, judge) if judge.merges else found
    scores = judge.scores(by_phrase(judge.model, found.votes))
    rows = found.evidence.join(scores, on="fact", how="inner")
    entities = rows[[f"{role}_entity" for role in ROLES[table.arity]]].to_numpy()
    own = judge.table_labels[rows["label"]]
    score = corroborated(judge.model, rows, table, own)
    rows = rows.assign(untempered=score, score=tempered(judge.model, score))
    row = table.row_of(entities, own)
    if "mirrored" in rows:
        row = np.where((row < 0) & rows["mirrored"], table.row_of(entities[:, ::-1], own), row)
    rows = rows.assign(**{COLUMNS[table.arity][1]: labels[rows["label"]]}, row=row, in_kb=row >= 0)
    rows = rows[judge.listed(rows)].reset_index(drop=True)
    rows = rows.sort_values(["score", "fact"], ascending=False, ignore_index=True)
    passages = found.passages[found.passages["fact"].isin(rows["fact"])]
    days = passages.groupby("fact").agg({"first": "min", "last": "max"}).loc[rows["fact"]]
    if days["last"].any():
        for end, own in days.items():
            rows[f"{end}_seen"] = [
                date.fromordinal(day).isoformat() if 0 < day < NEVER else "" for day in own
            ]
    return rows.round({"score": 6}), passages
