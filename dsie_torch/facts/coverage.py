"""How much of the table the text holds, and how much of its hidden part came back."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from dsie_torch.facts.statements import ROLES, Statements
from dsie_torch.keys import row_keys
from dsie_torch.table import COLUMNS, Table, label_key
from dsie_torch.text.forms import ID

LIKELY = 0.5  # the score from which a fact counts as found
FEWEST_EXAMPLES = 10  # facts of a relation whose names share a document, to learn it from
STAGES = {  # by arity
    1: ("name not found", "not meant", "stated"),
    2: (
        "a name is not in the text",
        "names never in one document",
        "names never in one sentence",
        "not stated",
        "stated",
    ),
}
_COUNTS = {  # of the facts that reach some stages
    1: {"in_table": 0, "names_found": 1, "stated": 2},
    2: {"in_table": 0, "names_found": 1, "in_one_document": 2, "stated": 4},
}


def known_facts(table: Table, found: Statements, facts: pd.DataFrame) -> pd.DataFrame:
    """The table's facts, each with a `status`: how close the text comes to stating it."""
    stage = np.isin(table.arguments, found.named).all(axis=1).astype(int)
    stages = STAGES[table.arity]
    stage[found.together] = table.arity
    stage[found.near] = len(stages) - 2
    stage[facts.loc[facts["in_kb"], "row"]] = len(stages) - 1
    rows = table.frame().assign(status=pd.Categorical.from_codes(stage, stages, ordered=True))
    if (table.kind == ID).any():
        for role, entities in zip(ROLES[table.arity], table.arguments.T, strict=True):
            rows[f"{role}_name"] = table.described(entities)["name"]
    return rows


def by_label(table: Table, known: pd.DataFrame, facts: pd.DataFrame) -> dict[str, dict[str, Any]]:
    reached, label = known["status"].cat.codes, COLUMNS[table.arity][1]
    columns = _COUNTS[table.arity]
    counts = pd.DataFrame({name: reached >= stage for name, stage in columns.items()})
    counts = counts.groupby(known[label]).sum()
    new = facts.loc[~facts["in_kb"], label].value_counts().rename("new")
    counts = counts.join(new, how="outer").fillna(0).astype(int)
    return counts.sort_values(["new", [*columns][-2]], ascending=False).to_dict("index")


def not_learned(relations: dict[str, dict[str, Any]], facts: pd.DataFrame) -> dict[str, str]:
    """The relations of which no new fact is likely, each with the reason."""
    likely = facts[facts["score"] >= LIKELY]
    reasons, stated = {}, likely["relation"].value_counts()
    for name in relations.keys() - set(likely.loc[~likely["in_kb"], "relation"]):
        listed, named, met = (
            relations[name][key] for key in ("in_table", "names_found", "in_one_document")
        )
        if met >= FEWEST_EXAMPLES and 2 * stated.get(name, 0) >= met:
            continue  # it was learned, and the table lacks nothing
        if met >= FEWEST_EXAMPLES:
            reasons[name] = (
                f"the {met:,} facts whose names share a document have no wording in common"
            )
        elif listed < FEWEST_EXAMPLES:
            reasons[name] = f"it needs about {FEWEST_EXAMPLES} facts, and the table has {listed}"
        elif named < FEWEST_EXAMPLES:
            reasons[name] = f"the text has both names of only {named} of its {listed:,} facts"
        else:
            reasons[name] = f"only {met} of its {listed:,} facts have their names in one document"
    return dict(sorted(reasons.items()))


def with_phrased(metrics: dict[str, Any], relations: Iterable[str]) -> dict[str, Any]:
    """With the relations that have phrases and no facts among those that were not learned."""
    known = {*map(label_key, metrics["relations"])}
    others = [name for name in relations if label_key(name) not in known]
    none = dict.fromkeys([*_COUNTS[2], "new"], 0)
    reason = "the table has no facts of it, and its phrases alone taught none"
    return metrics | {
        "relations": metrics["relations"] | dict.fromkeys(others, none),
        "not_learned": metrics["not_learned"] | dict.fromkeys(others, reason),
    }


def held_out(table: Table, hidden: np.ndarray, facts: pd.DataFrame) -> dict[str, Any] | None:
    """How the `hidden` facts fare in the list. A name that only they brought gets no help."""
    if not hidden.any():
        return None
    score, taught = facts["untempered"].to_numpy().copy(), table.take(~hidden).popularity
    for role in ROLES[table.arity]:
        score *= np.where(taught[facts[f"{role}_entity"]] > 0, 1, facts[f"{role}_unaided"])
    likely = facts[(score >= LIKELY) & (facts["score"] >= LIKELY)]
    back = hidden & np.isin(np.arange(len(table)), likely["row"])
    pairs = row_keys(*(likely[f"{role}_entity"].to_numpy() for role in ROLES[table.arity]))
    claimed = np.isin(pairs, row_keys(*table.arguments[hidden].T)).sum()
    counts = (
        np.bincount(table.label[own], minlength=len(table.labels)).tolist()
        for own in (hidden, back)
    )
    return {
        "hidden": int(hidden.sum()),
        "came_back": int(back.sum()),
        "recall": float(back.sum() / hidden.sum()),
        "precision": float(back.sum() / claimed) if claimed else None,
        "relations": {
            name: {"hidden": count, "came_back": found}
            for name, count, found in zip(table.labels, *counts, strict=True)
        },
    }
