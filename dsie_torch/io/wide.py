"""Wide tables: a row for each entity, a column for each relation, several values to a cell."""

import csv
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from dsie_torch.errors import InputError
from dsie_torch.io import records
from dsie_torch.io.decoding import open_text
from dsie_torch.io.files import whole_bytes
from dsie_torch.io.records import Columns, RowSource, as_text, source_name, table_format
from dsie_torch.io.tables import Rows

_BETWEEN_VALUES = re.compile(r"[;|\r\n\uff1b]")
_NO_VALUE = re.compile(r"(?i)[-?\u2013\u2014.]+|n/a|none|null|nan|tbd|unknown")
_WHOLE_NUMBER = re.compile(r"\d+(?=\.0$)")  # as pandas writes a column of years that has a blank
_LISTS = list, tuple, set, np.ndarray
_TOTAL = re.compile(r"(?i)(grand |sub)?totals?:?|sum")
_NUMBERING = "id", "#", "no", "no.", "nr", "index"
# Columns that no wide table has, and those of which it has one at most.
_NEVER = {"relation", "predicate", "rel", "relationship", "property", "text"}
_LISTING = {"entity", "type", "class", "alias", "score", "is_seed"}
_LONG = {"head", "tail", "subject", "object", "source", "target"}


class NotWide(InputError):
    """Why a table is not taken for a wide one."""


class _AnyHeader(Columns):
    """Takes every column. With no names to look for, the header is told by its shape."""

    def __init__(self, source: str) -> None:
        super().__init__(source, (), ())
        self.header: list[str] = []
        self.sheet = self.delimiter = ""

    def header_row(self, rows: Iterable[Sequence[Any]]) -> int | None:
        """The first that is as full as the fuller rows. The corner may be empty."""
        full = [[bool(as_text(cell).strip()) for cell in row] for row in rows]
        sizes = sorted(sum(row) for row in full if any(row))
        usual = max(2, sizes[(3 * len(sizes) - 1) // 4]) if len(sizes) > 1 else np.inf
        return next(
            (at for at, row in enumerate(full) if any(row) and 1 + sum(row[1:]) >= usual), None
        )

    def delimiters(self, top: list[str]) -> str:
        """Cells hold the other marks too, but not the same number of them in every row."""

        def evenness(mark: str) -> tuple[int, int]:
            rows = [next(csv.reader([line], delimiter=mark), []) for line in top]
            if (at := self.header_row(rows)) is None:
                return 0, 0
            return sum(1 < len(row) <= len(rows[at]) for row in rows[at:]), len(rows[at])

        self.delimiter = max(super().delimiters(top), key=evenness)
        return self.delimiter

    def one_sheet(self, names: list[str]) -> str:
        self.sheet = names[0]
        return self.sheet

    def demand(self, header: Sequence[Any]) -> list[int | None]:
        self.header = [as_text(cell) for cell in header]
        return [*range(len(header))]

    @staticmethod
    def meant(cell: str) -> str:
        return Columns.meant(cell) or cell  # a failed formula is no blank to fill


def values_of(cell: Any) -> list[str]:
    """
    >>> values_of("Skype; aQuantive"), values_of("Oslo, Norway"), values_of(1976.0), values_of("?")
    (['Skype', 'aQuantive'], ['Oslo, Norway'], ['1976'], [])
    """
    listed = isinstance(cell, _LISTS)
    parts = map(as_text, cell) if listed else _BETWEEN_VALUES.split(as_text(cell))
    values = (one for one in map(str.strip, parts) if Columns.meant(one))
    kept = (one for one in values if not _NO_VALUE.fullmatch(one))
    return [found[0] if (found := _WHOLE_NUMBER.match(one)) else one for one in kept]


def flat(cell: Any) -> str:
    return "; ".join(map(as_text, cell)) if isinstance(cell, _LISTS) else as_text(cell)


def is_blank(cell: Any) -> bool:
    return not flat(cell).strip()


@dataclass(frozen=True)
class WideTable:
    frame: pd.DataFrame  # every row under the header, as typed
    lines: list[int]  # where in the file each starts
    entities: list[str]  # of each row; empty if it has none
    relations: dict[int, str]  # by column
    key: str = ""  # the name of the entities' column
    # The file itself, so that all else in it can be given back as it is.
    stored: bytes | list[str] | None = None
    sheet: str = ""
    delimiter: str = ""

    def facts(self) -> Rows:
        rows, lines, notes = [], [], Counter[str]()
        where = f" on the sheet {self.sheet}" * bool(self.sheet)
        notes[f"rows of a wide table{where}, with the names under {self.key!r}"] = len(self.names)
        for line, entity, cells in zip(
            self.lines, self.entities, self.frame.to_numpy(), strict=True
        ):
            if not entity:
                notes[
                    "blank row" if all(map(is_blank, cells)) else "row with no name, or of totals"
                ] += 1
                continue
            for at, relation in self.relations.items():
                values = values_of(cells[at])
                rows += [(entity, relation, value) for value in values]
                lines += [line] * len(values)
                notes["cells such as ? or n/a, left as they are"] += not (
                    values or is_blank(cells[at])
                )
                if any(", " in value for value in values):
                    notes[f"{relation}: a comma read as part of a name (; parts names)"] += 1
        notes.update(
            f"{relation}: a column with no value to learn from"
            for relation in sorted({*self.relations.values()} - {row[1] for row in rows})
        )
        frame = pd.DataFrame(rows, columns=["head", "relation", "tail"], dtype=str)
        return Rows(frame, dict(+notes), lines)

    @property
    def names(self) -> list[str]:
        return [*filter(None, self.entities)]


def _numbers(column: pd.Series) -> list[float]:
    """Its values, if all are whole numbers."""
    values = [value for cell in column for value in values_of(cell)]
    return [*map(float, values)] if all(map(str.isdecimal, values)) else []


def _key_column(header: list[str], frame: pd.DataFrame) -> tuple[int, list[int]]:
    """Which column holds the entities, and which before it only number the rows."""
    names = [name.casefold() for name in header]
    numbers = cache(lambda at: _numbers(frame.iloc[:, at]))
    worded = (at for at, name in enumerate(names) if name not in _NUMBERING and not numbers(at))
    key = next((names.index(one) for one in ("entity", "name") if one in names), next(worded, 0))
    return key, [
        at for at in range(key) if names[at] in _NUMBERING or {*np.diff(numbers(at))} == {1}
    ]


def _objection(header: list[str], table: WideTable) -> str:
    """Why it is rather a list of facts under other names, or under none."""
    names, entities = {name.casefold() for name in header}, table.names
    if names & _NEVER or len(names & _LONG) > 1 or names <= _LISTING:
        return "its columns are those of another kind of table"
    advice = "put the column of names first, or head it `entity`"
    if not table.relations:
        return "it has no column beside the names"
    if not entities:
        return f"it has no names under {table.key!r}: {advice}"
    used = [not all(map(is_blank, row)) for row in table.frame.to_numpy()]
    odd = sum(len(values_of(one)) != 1 for one in compress(table.entities, used))
    if odd > max(1, sum(used) / 10):
        return f"{odd:,} rows have no name or several under {table.key!r}: {advice}"
    if len(table.relations) > 1 and len(set(entities)) < 0.75 * len(entities):
        return f"the names under {table.key!r} repeat: {advice}"
    named = table.frame[[bool(one) for one in table.entities]]
    again = (
        name for at, name in table.relations.items() if name in map(as_text, named.iloc[:, at])
    )
    return next((f"{name!r} is a value too, so the first row is no header" for name in again), "")


def _held(source: RowSource) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source.copy()
    if isinstance(source, str | os.PathLike):
        source = (value for _, value in records.json_values(source))
    return pd.DataFrame(list(source), dtype=object)


def read_wide(source: RowSource) -> WideTable:
    columns = _AnyHeader(source_name(source))
    stored: bytes | list[str] | None = None
    if isinstance(source, str | os.PathLike) and table_format(source) not in records.JSON_FORMATS:
        found = list(records.file_records(source, columns))
        frame = pd.DataFrame([row for _, row in found], columns=columns.header, dtype=object)
        lines = [line for line, _ in found]
        stored = whole_bytes(source) if columns.sheet else None
        if columns.delimiter:
            with open_text(source, newline="") as stream:
                stored = list(stream)
    else:
        frame = _held(source)
        lines = [*range(1, len(frame) + 1)]
    header = [" ".join(as_text(name).strip("\ufeff").split()) for name in frame.columns]
    if frame.index.inferred_type == "string":  # as after `set_index`
        key, numbering = -1, list[int]()
        label, cells = as_text(frame.index.name) or "the index", frame.index
    else:
        if not header:
            raise NotWide("it is empty")
        key, numbering = _key_column(header, frame)
        label, cells = header[key], frame.iloc[:, key]
    entities = [Columns.meant(as_text(cell)).strip() for cell in cells]
    entities = ["" if name.casefold() == label.casefold() else name for name in entities]
    relations = {at: name for at, name in enumerate(header) if name and at not in (key, *numbering)}
    for at in (at for at, name in enumerate(entities) if _TOTAL.fullmatch(name)):
        sums = "".join(flat(frame.iat[at, column]) for column in relations)
        entities[at] = "" if re.fullmatch(r"[\W\d]+", sums) else entities[at]  # Total is a firm too
    table = WideTable(
        frame, lines, entities, relations, label, stored, columns.sheet, columns.delimiter
    )
    if problem := _objection([*header, label], table):
        raise NotWide(problem)
    return table
