"""Which facts go into the blanks of a wide table."""

from statistics import median_low
from typing import NamedTuple

import pandas as pd

from dsie_torch.io.wide import WideTable, is_blank, values_of
from dsie_torch.io.wide_writing import Cells
from dsie_torch.table import Table, label_key

_EVIDENCE = "score", "sentence", "source", "document"
_SURE = 0.7


class Filled(NamedTuple):
    table: pd.DataFrame  # the user's, in its own order
    cells: pd.DataFrame  # a row for each value that was put in, with its score and evidence


def pivoted(known: pd.DataFrame, facts: pd.DataFrame) -> WideTable:
    """For one who gave a row for each fact: the table's heads, then those that the text adds."""
    heads, relations = (
        pd.concat([known[one], facts[one]]).unique() for one in ("head", "relation")
    )
    cells = known.groupby(["head", "relation"])["tail"].agg("; ".join).unstack()
    frame = cells.reindex(index=heads, columns=relations).astype(object).fillna("")
    frame = frame.rename_axis(index="entity", columns=None).reset_index(allow_duplicates=True)
    lines = [*range(2, len(heads) + 2)]
    return WideTable(frame, lines, [*heads], dict(enumerate(relations, 1)))


def chosen_values(wide: WideTable, table: Table, facts: pd.DataFrame) -> pd.DataFrame:
    """For each blank the best of `facts`, as many as its column's usual cell holds.

    Sure ones may go on, to as many as the fullest cell. A doubtful one that is said far less
    often than another is likely a fluke.
    """
    entities = table.find_names(wide.entities).tolist()
    heads = facts["head_entity"].astype(object).where(facts["head_entity"] >= 0, facts["head"])
    places = facts.groupby([heads, facts["relation"].map(label_key)], sort=False).indices
    records, rows = facts[["tail", *_EVIDENCE]].to_numpy(), []
    sure, said = facts["score"].to_numpy() >= _SURE, facts["wordings"].to_numpy()
    for column, relation in wide.relations.items():
        cells, key = wide.frame.iloc[:, column].tolist(), label_key(relation)
        sizes = [size for cell in cells if (size := len(values_of(cell)))] or [1]
        usual, most = median_low(sizes), max(sizes)
        for row, (name, entity) in enumerate(zip(wide.entities, entities, strict=True)):
            found = places.get((entity if entity >= 0 else name, key), ())
            if name and len(found) and is_blank(cells[row]):
                own = row, column, wide.lines[row], name, relation
                found = found[sure[found] | (2 * said[found] > said[found].max())]
                chosen = *found[:usual], *(at for at in found[usual:most] if sure[at])
                rows += [(*own, *records[at]) for at in chosen]
    names = "row", "column", "line", "head", "relation", "tail", *_EVIDENCE
    frame = pd.DataFrame(rows, columns=names, dtype=object).astype({"score": float})
    return frame.sort_values(["row", "column"], kind="stable", ignore_index=True)


def cells_of(values: pd.DataFrame) -> Cells:
    note = "{tail} (score {score:.2f})\n{sentence}\n{source}"
    return {
        place: ("; ".join(own["tail"]), "\n\n".join(map(note.format_map, own.to_dict("records"))))
        for place, own in values.groupby(["row", "column"])
    }
