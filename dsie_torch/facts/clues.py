"""What can be seen of a fact without the model: its wording, its names and the table's say."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from dsie_torch.facts.statements import ROLES
from dsie_torch.table import COLUMNS, Table, label_key

WORD = re.compile(r"\w+|[^\w\s]")
_LONGEST_WORDING = 6  # words
_FEATURE = re.compile(r"(?P<kind>[^\[(]*?)(?P<parts>(?: \[.*\])*)(?: \((?P<context>[^\[\]]*)\))?")
_READINGS = (  # the first that fits a feature's name tells what it read
    ("shape", "The capitals and digits of the names: {}"),
    ("suffix|ending", "The ending {}"),
    ("word of|name|^(first |last )?word$", "{} in a name"),
    ("between|pattern|outline|ends|after first|before second|near", "{} between the names"),
    ("before", "{} before a name"),
    ("after", "{} after a name"),
    ("", "{} around the names"),
)


def records(rows: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Several times as fast as `to_dict`."""
    names, cells = [*rows], zip(*(column.tolist() for _, column in rows.items()), strict=True)
    return (dict(zip(names, row, strict=True)) for row in cells)


def between(row: dict[str, Any]) -> str:
    first, second = sorted((row[f"{role}_start"], row[f"{role}_end"]) for role in ROLES[2])
    return row["sentence"][first[1] : second[0]]


def wording(row: dict[str, Any]) -> str:
    """Such as `{head} works for {tail}`; nothing where the names are far apart, or are one."""
    if "head" not in row or len(WORD.findall(words := between(row))) > _LONGEST_WORDING:
        return ""
    order = sorted(ROLES[2], key=lambda role: row[f"{role}_start"])
    return re.sub(r"\s+", " ", words.lower()).join(f"{{{role}}}" for role in order)


def table_counts(rows: pd.DataFrame, table: Table) -> Iterator[tuple[str, np.ndarray]]:
    """For each name, the table's other facts about it, and those that give it this `_role`."""
    numbers = {label_key(name): at for at, name in enumerate(table.labels)}
    labels = rows[COLUMNS[table.arity][1]]
    label = labels.map({one: numbers.get(label_key(one), -1) for one in set(labels)}).to_numpy(int)
    entities = rows[[f"{role}_entity" for role in ROLES[table.arity]]].to_numpy(np.int64)
    entities = np.where(entities < len(table.spellings), entities, -1)
    own = table.row_of(entities, label) >= 0
    for role, asked, listed in zip(ROLES[table.arity], entities.T, table.arguments.T, strict=True):
        uses = pd.MultiIndex.from_arrays([listed, table.label]).value_counts()
        yield f"{role}_facts", table.popularity[asked] - own
        cells = pd.MultiIndex.from_arrays([asked, label])
        yield f"{role}_role", uses.reindex(cells, fill_value=0).to_numpy() - own


def lessons(rows: pd.DataFrame, arity: int) -> np.ndarray:
    """How much a verdict on each would teach: it is in doubt, and speaks for many others.

    Each fact that shares its relation, its wording or a name with a more telling one counts less.
    """
    label, new = COLUMNS[arity][1], ~rows["in_kb"]
    said = pd.Series([wording(row) or at for at, row in enumerate(records(rows))])
    groups = [[rows[label], pd.factorize(said)[0]], *(rows[f"{one}_key"] for one in ROLES[arity])]
    doubt = rows["score"] * (1 - rows["score"]) * new
    gain = doubt * np.log(sum(doubt.groupby(group).transform("sum") for group in groups) + 2)
    turns = [gain.groupby(own).rank("first", ascending=False) for own in (*groups, rows[label])]
    return (gain / np.prod(turns, axis=0) ** 0.25).to_numpy()


@lru_cache(1 << 16)
def in_words(feature: str) -> str:
    """
    >>> in_words("word between [born] (head:person tail:type 2)")
    '“born” between the names'
    >>> in_words("distance (head:like Google tail:type 2, 3+ apart)")
    'The distance between the names'
    """
    if not (match := _FEATURE.fullmatch(feature)):
        return feature
    plain = {
        "types": "The kinds and the order of the names",
        "distance": "The distance between the names",
        "bias": "How common this type is",
    }
    if not match["parts"]:
        return plain.get(match["kind"], feature)
    words = " … ".join(
        f"“{part}”" if part else "Nothing" for part in match["parts"][2:-1].split("] [")
    )
    kind = "" if "] [" in match["parts"] and "shape" not in match["kind"] else match["kind"]
    return next(text for sign, text in _READINGS if re.search(sign, kind)).format(words)
