"""How much of the table the text holds."""

from typing import Any

import numpy as np
import pandas as pd

from dsie_torch.extraction.pooling import Statements
from dsie_torch.extraction.table import FactTable, pair_keys

FEWEST_EXAMPLES = 10  # facts of a relation with their names in one sentence, to learn it from
STAGES = ("a name is not in the text", "names never in one sentence", "not stated", "stated")


def known_facts(table: FactTable, found: Statements, facts: pd.DataFrame) -> pd.DataFrame:
    """The table's facts, each with a `status`: how close the text comes to stating it."""
    known = facts[facts["in_kb"]]
    pairs = pair_keys(known["head_key"].to_numpy(), known["tail_key"].to_numpy())
    stated = np.isin(table.fact_keys, table.keys_of(pairs, known["relation"]))
    named = np.isin(table.facts[:, ::2], found.entities).all(axis=1)
    stage = np.select([stated, np.isin(table.fact_pairs, found.together), named], [3, 2, 1], 0)
    return table.frame().assign(status=pd.Categorical.from_codes(stage, STAGES, ordered=True))


def by_relation(known: pd.DataFrame, facts: pd.DataFrame) -> dict[str, dict[str, Any]]:
    reached = known["status"].cat.codes
    columns = {"in_table": 0, "names_found": 1, "in_one_sentence": 2, "stated": 3}
    counts = pd.DataFrame({name: reached >= stage for name, stage in columns.items()})
    counts = counts.groupby(known["relation"]).sum()
    new = facts.loc[~facts["in_kb"], "relation"].value_counts().rename("new")
    counts = counts.join(new, how="outer").fillna(0).astype(int)
    return counts.sort_values(["new", "in_one_sentence"], ascending=False).to_dict("index")
