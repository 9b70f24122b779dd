"""Tables of names: facts, aliases, types and seeds in, results out."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import orjson
import pandas as pd
from xopen import xopen

from dsie_torch.errors import InputError, require
from dsie_torch.io.decoding import format_of
from dsie_torch.io.files import StrPath, atomic
from dsie_torch.io.records import Record, RowSource, as_text, escape, read_records, source_name
from dsie_torch.io.scope import reads_files

FORMATS = "csv", "tsv", "parquet", "jsonl"  # that are written
RANKED = "ranked.csv"  # a run's list of facts, where `facts.csv` is a wide table
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d( [\d:.]+)?")
_LISTS = list, tuple, set, np.ndarray
_NESTED = *_LISTS, dict


@dataclass(frozen=True)
class Rows:
    frame: pd.DataFrame  # text columns under the names asked for; optional ones only if present
    skipped: dict[str, int]  # rows left out, by reason
    lines: list[int]  # where in the file each row of `frame` starts


def _one_name_a_cell(records: Iterator[Record], source: object) -> Iterator[Record]:
    """A cell that holds a list gives a row for each of its items."""
    for line, values in records:
        if not any(isinstance(value, _NESTED) for value in values):
            yield line, values
            continue
        cells = [[*one] or [""] if isinstance(one, _LISTS) else [one] for one in values]
        if any(isinstance(item, _NESTED) for cell in cells for item in cell):
            raise InputError.at(source_name(source), line, "a cell holds an object, not names")
        if sum(len(cell) > 1 for cell in cells) > 1:  # in step, or each with each?
            raise InputError.at(source_name(source), line, "only one cell of a row may hold a list")
        yield from ((line, list(row)) for row in product(*cells))


def _one_spelling(labels: pd.Series) -> pd.Series:
    """`City`, `city` and `city.` are one class, under its commonest spelling."""
    counts = labels.value_counts(sort=False).sort_values(ascending=False, kind="stable")
    keys = {one: unicodedata.normalize("NFKC", one).casefold().rstrip(".") for one in counts.index}
    usual = {key: one for one, key in reversed(keys.items())}
    return labels.map({one: usual[key] for one, key in keys.items()}).astype(labels.dtype)


@reads_files
def read_table(
    source: RowSource,
    columns: Sequence[str],
    optional: Sequence[str] = (),
    *,
    encoding: str | None = None,
) -> Rows:
    """Read `columns` as stripped text. A row with one of them empty is skipped and counted."""
    names, needed = [*columns, *optional], len(columns)
    header = list(columns)
    present = set(range(needed))
    skipped: Counter[str] = Counter()
    rows, lines = [], []
    for line, values in _one_name_a_cell(read_records(source, columns, optional), source):
        row = [as_text(value).strip() for value in values]
        if len(present) < len(names):
            present.update(at for at, value in enumerate(values) if value is not None)
        if not any(row):
            skipped["blank row"] += 1
        elif not all(row[:needed]):
            skipped[f"no {names[row.index('')]}"] += 1
        elif (
            row[0].casefold() == header[0] and [cell.casefold() for cell in row[:needed]] == header
        ):
            skipped["repeated header"] += 1
        else:
            rows.append(row)
            lines.append(line)
    frame = pd.DataFrame(rows, columns=names, dtype=str).iloc[:, sorted(present)]
    for column in {"class", "type"} & {*frame}:
        frame[column] = _one_spelling(frame[column])
    return Rows(frame, dict(skipped), lines)


def ranked_file(run: Path) -> Path | None:
    """Where a run of `extract` lists its facts."""
    files = (run / name for name in (RANKED, *(f"facts.{kind}" for kind in FORMATS)))
    return next(filter(Path.is_file, files), None)


def _date_or_text(cell: str) -> str:
    return cell if _ISO_DATE.fullmatch(cell) else escape(cell)


def write_table(frame: pd.DataFrame, path: StrPath, dates: Sequence[str] = ()) -> None:
    """Write CSV, TSV, Parquet or JSONL, by suffix.

    In CSV and TSV, text that a spreadsheet would run or rewrite gets a leading apostrophe, which
    `read_table` takes off again. An ISO date in one of the columns `dates` gets none.
    """
    kind = format_of(path)
    require(
        kind[1:] in FORMATS,
        f"{path}: the name must end in .csv, .tsv, .parquet or .jsonl",
    )
    with atomic(path) as draft:
        if kind == ".parquet":
            frame.to_parquet(draft, index=False)
            return
        names = [str(name) for name in frame.columns]
        cells = frame.astype(object).where(frame.notna(), None)
        rows = zip(*(column.tolist() for _, column in cells.items()), strict=True)
        if kind == ".jsonl":
            options = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
            with xopen(draft, "wb", threads=0) as binary:
                for row in rows:
                    binary.write(orjson.dumps(dict(zip(names, row, strict=True)), option=options))
            return
        with xopen(
            draft, "wt", encoding="utf-8", errors="replace", newline="", threads=0
        ) as stream:
            writer = csv.writer(stream, delimiter="," if kind == ".csv" else "\t")
            writer.writerow(map(escape, names))
            writers = [_date_or_text if name in dates else escape for name in names]
            writer.writerows(
                [
                    write(cell) if isinstance(cell, str) else cell
                    for write, cell in zip(writers, row, strict=True)
                ]
                for row in rows
            )
