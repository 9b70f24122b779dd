"""Rows of named columns, streamed from CSV, TSV, XLSX, Parquet, JSONL or memory."""

import csv
import datetime
import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from json import JSONDecodeError
from typing import Any

import pandas as pd

from dsie_torch.errors import InputError, require
from dsie_torch.io import limits
from dsie_torch.io.decoding import format_of, open_text, parse_json
from dsie_torch.io.files import StrPath, existing_file, open_bytes, whole_bytes
from dsie_torch.io.quoting import split_rows

JSON_FORMATS = (".jsonl", ".ndjson", ".json")
TABLE_FORMATS = (".csv", ".tsv", ".xlsx", ".parquet", *JSON_FORMATS)
_SYNONYMS = {
    "head": ("subject",),
    "relation": ("predicate",),
    "tail": ("object",),
    "entity": ("name",),
    "class": ("type",),
    "type": ("class",),
}
_TITLE_ROWS = 30
_DELIMITERS = ",;\t|"

# What a spreadsheet would run as a formula or rewrite as a number, a date or a truth value.
# Plain integers come back unchanged, so they are left alone.
_MISREAD = (
    r"'*(?:\s*[=+\-@]|[\t\r]|(?i:true|false)$"
    r"|(?![1-9]\d{0,10}$|0$)[$.]?\d[\d.,:/\- ]*(?:[eE][+\-]?\d+|%)?$)"
)
_NEEDS_ESCAPE = re.compile(_MISREAD)
_FAILED_FORMULA = re.compile(r"#(N/A|NAME\?|(NULL|DIV/0|VALUE|REF|NUM|SPILL|CALC)!)\s*")
_XML_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F)_")  # how a workbook stores a control character
_SIGNATURES = {
    ".parquet": rb"PAR1",
    ".xlsx": rb"PK\x03\x04",
    ".jsonl": rb'(\xef\xbb\xbf)?\s*\{\s*"[^"]*"\s*:',
    ".csv": rb'(?i)(\xef\xbb\xbf)?([\w"]*[,;\t|])*"?text"?([,;\t|][\w"]*)*\r?\n',
}

type RowSource = StrPath | pd.DataFrame | Iterable[Any]  # the last, of tuples or dicts
# A line or row number, and the values of the wanted columns (None where a column is absent).
Record = tuple[int, list[Any]]


class MissingColumns(InputError):
    """The file is a table, but not the kind that was asked for."""


def escape(text: str) -> str:
    """
    >>> [escape(text) for text in ("=1+1", "007", "Acme", "'71")]
    ["'=1+1", "'007", 'Acme', "'71"]
    """
    return "'" + text if _NEEDS_ESCAPE.match(text) else text


def as_text(value: Any) -> str:
    """A cell as a person would read it; a missing one is empty."""
    if isinstance(value, str):
        return value
    if value is None or pd.isna(value) is True:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return str(value)


def column_key(cell: Any) -> str:
    return "_".join(as_text(cell).strip("\ufeff").casefold().split())


class Columns:
    """Finds the wanted columns in a header."""

    def __init__(self, source: str, required: Sequence[str], optional: Sequence[str]) -> None:
        self.source, self.required, self.wanted = source, required, [*required, *optional]

    def locate(self, header: Iterable[Any]) -> list[int | None] | None:
        names = [*map(column_key, header)]
        found = []
        for column in self.wanted:
            others = [name for name in _SYNONYMS.get(column, ()) if name not in self.wanted]
            found.append(next((name for name in (column, *others) if name in names), ""))
        if not all(found[: len(self.required)]):
            return None
        for name in filter(None, found):
            require(names.count(name) == 1, f"{self.source} has two columns named {name!r}")
        return [names.index(name) if name else None for name in found]

    def missing(self, header: Iterable[Any]) -> MissingColumns:
        seen = ", ".join(map(as_text, header)).strip()[:200]
        has = f"it starts with: {seen}" if seen else "it is empty"
        return MissingColumns(
            f"{self.source} needs a header with the columns {', '.join(self.required)}; {has}"
        )

    def demand(self, header: Sequence[Any]) -> list[int | None]:
        places = self.locate(header)
        if places is None:
            raise self.missing(header)
        return places

    def header_row(self, rows: Iterable[Sequence[Any]]) -> int | None:
        return next((number for number, row in enumerate(rows) if self.locate(row)), None)

    def delimiters(self, top: list[str]) -> str:
        return _DELIMITERS

    def one_sheet(self, names: list[str]) -> str:
        problem = f"{self.source}: sheets {', '.join(names)} each hold a table; keep one"
        require(len(names) == 1, problem)
        return names[0]

    @staticmethod
    def meant(cell: str) -> str:
        if cell[:1] == "'" and _NEEDS_ESCAPE.match(cell):
            return cell[1:]
        return "" if cell[:1] == "#" and _FAILED_FORMULA.fullmatch(cell) else cell

    def pick(self, row: Sequence[Any], places: list[int | None]) -> list[Any]:
        meant = self.meant
        return [None if at is None else meant(row[at]) if at < len(row) else "" for at in places]


class AllColumns(Columns):
    """After the wanted columns come the `others` of the latest header."""

    others: dict[str, int]

    def locate(self, header: Iterable[Any]) -> list[int | None] | None:
        names = [as_text(cell).strip("\ufeff").strip() for cell in header]
        if (places := super().locate(names)) is None:
            return None
        self.others = {name: at for at, name in enumerate(names) if name and at not in places}
        return [*places, *self.others.values()]


def _delimited(path: StrPath, columns: Columns) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.LONGEST_LINE))
    with open_text(path, newline="") as opened:
        stream = limits.bounded_lines(opened, path)
        top = list(islice(stream, _TITLE_ROWS))
        for delimiter in columns.delimiters(top):
            cells = (next(csv.reader([line], delimiter=delimiter)) for line in top)
            titles = columns.header_row([cell.strip(' "') for cell in row] for row in cells)
            if titles is not None:
                break
        else:
            raise columns.missing([line for line in top if line.strip()][:1])
        line, width = titles + 1, 0
        for size, row in split_rows(chain(top[titles:], stream), delimiter, len(columns.required)):
            if row is None:
                problem = 'a quotation mark is not closed, or not doubled ("") in a cell'
                raise InputError.at(path, line, problem)
            if not width:
                places = columns.demand(row)
                width = max(at for at, name in enumerate(row) if name.strip()) + 1
            elif len(row) > width and "".join(row[width:]).strip():
                problem = f"{len(row)} cells under a header of {width}"
                raise InputError.at(path, line, f"{problem}: quote any that hold {delimiter!r}")
            else:
                yield line, columns.pick(row, places)
            line += size


def _guarded(records: Iterator[Record], problem: str) -> Iterator[Record]:
    """A library that meets a damaged file raises errors of a dozen unrelated kinds."""
    try:
        yield from records
    except InputError, MemoryError:
        raise
    except Exception as error:
        raise InputError(f"{problem}: {error}") from error


def _merged_down(sheet: bytes) -> dict[int, list[tuple[int, int]]]:
    """By a merged cell's first row, its column and last row. Streaming openpyxl skips these."""
    from openpyxl.utils import range_boundaries

    merged: dict[int, list[tuple[int, int]]] = {}
    for cells in re.findall(rb"""mergeCell ref=["']([A-Z]+\d+:[A-Z]+\d+)""", sheet):
        column, first, _, last = range_boundaries(cells.decode())
        merged.setdefault(first, []).append((column - 1, last))
    return merged


def _workbook(path: StrPath, columns: Columns) -> Iterator[Record]:
    import openpyxl

    archive = limits.checked_archive(path, data := whole_bytes(path))
    shown, typed = (
        openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=computed)
        for computed in (True, False)
    )
    for sheet in (*shown.worksheets, *typed.worksheets):
        sheet.reset_dimensions()  # some programs record a wrong size, which would hide rows
    tops = {sheet.title: list(islice(sheet.values, _TITLE_ROWS)) for sheet in shown.worksheets}
    headers = {
        name: at for name, top in tops.items() if (at := columns.header_row(top)) is not None
    }
    if not headers:
        raise columns.missing(next((row for top in tops.values() for row in top if any(row)), ()))
    headers = {
        name: at for name, at in headers.items() if shown[name].sheet_state == "visible"
    } or headers
    titles = headers[name := columns.one_sheet([*headers])]
    places = columns.demand(tops[name][titles])
    rows = enumerate(zip(shown[name].values, typed[name].values, strict=True), 1)
    merged = _merged_down(archive.read(shown[name]._worksheet_path))
    above: dict[int, tuple[int, str]] = {}
    for line, (values, formulas) in islice(rows, titles + 1, None):
        # A formula that was never computed is a name such as `=1+1`, written by a script.
        cells = zip(values, formulas, strict=True)
        row = [as_text(text if value is None else value) for value, text in cells]
        row = [_XML_ESCAPE.sub(lambda code: chr(int(code[1], 16)), cell) for cell in row]
        above |= {at: (last, row[at]) for at, last in merged.get(line, ()) if at < len(row)}
        for at, (last, cell) in above.items():
            if line <= last:
                row += [""] * (at + 1 - len(row))
                row[at] = cell
        yield line, columns.pick(row, places)


def _frames(
    frames: Iterable[pd.DataFrame], places: list[int | None], source: str
) -> Iterator[Record]:
    def rows(frame: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
        blank = [None] * len(frame)
        cells = (
            blank if at is None else frame.iloc[:, at].astype(object).fillna("").tolist()
            for at in places
        )
        return zip(*cells, strict=True)

    for line, row in enumerate(chain.from_iterable(map(rows, frames)), 1):
        try:
            yield line, [cell.decode() if type(cell) is bytes else cell for cell in row]
        except UnicodeDecodeError as error:
            raise InputError.at(source, line, "a cell holds bytes that are not UTF-8") from error


def _parquet(path: StrPath, columns: Columns) -> Iterator[Record]:
    from pyarrow.parquet import ParquetFile

    file = existing_file(path)
    table = ParquetFile(file if file.suffix == ".parquet" else io.BytesIO(whole_bytes(path)))
    groups = map(table.metadata.row_group, range(table.num_row_groups))
    # A repeated value is stored once, so each row counts as a byte too.
    size = table.metadata.num_rows + sum(group.total_byte_size for group in groups)
    limits.check_expansion(path, file.stat().st_size, size)
    names = table.schema_arrow.names
    names = [names[at] for at in columns.demand(names) if at is not None]
    parts = table.iter_batches(batch_size=4096, columns=names)
    frames = (part.to_pandas(integer_object_nulls=True, ignore_metadata=True) for part in parts)
    yield from _frames(frames, columns.demand(names), str(path))


def json_values(path: StrPath) -> Iterator[tuple[int, Any]]:
    """A value a line, or the items of one array."""
    with open_text(path) as stream:
        is_array = stream.read(1000).lstrip().startswith("[")
    with open_text(path) as stream:
        texts = (
            [limits.read_whole(stream, path)] if is_array else limits.bounded_lines(stream, path)
        )
        kind: type[InputError] = MissingColumns
        for line, text in enumerate(texts, 1):
            try:
                if is_array:
                    yield from enumerate(parse_json(text), 1)
                elif text.strip():
                    yield line, parse_json(text)
                    kind = InputError
            except JSONDecodeError as error:
                problem = f"not one JSON object a line, or one array of them: {error.msg}"
                raise kind.at(path, error.lineno if is_array else line, problem) from error


def _objects(values: Iterable[tuple[int, Any]], columns: Columns) -> Iterator[Record]:
    path = columns.source
    keys: tuple[str, ...] | None = None
    places: list[int | None] | None = None
    for line, record in values:
        if not isinstance(record, Mapping):
            kind = MissingColumns if keys is None else InputError
            raise kind.at(path, line, "each row must be one JSON object")
        if tuple(record) != keys:
            places = (columns.demand if keys is None else columns.locate)(list(record))
            keys = tuple(record)
        if places is None:
            raise InputError.at(path, line, f"needs the keys {', '.join(columns.required)}")
        cells = list(record.values())
        yield line, [None if at is None else cells[at] for at in places]


def _held_rows(rows: Any, columns: Columns) -> Iterator[tuple[int, Any]]:
    """Dicts, named tuples, or plain tuples with the required columns in their order."""
    shape = f"({', '.join(columns.required)})"
    require(
        isinstance(rows, Iterable) and not isinstance(rows, Mapping),
        f"{columns.source} is no table: give a file, a DataFrame, or rows of {shape}",
    )
    for line, row in enumerate(rows.to_pylist() if hasattr(rows, "to_pylist") else rows, 1):
        if isinstance(row, Mapping):
            yield line, row
        elif hasattr(row, "_fields") and columns.locate(row._fields):
            yield line, row._asdict()
        elif isinstance(row, tuple | list) and len(row) == len(columns.required):
            yield line, dict(zip(columns.required, row, strict=True))
        else:
            raise InputError(f"row {line} of {columns.source} must be {shape}, not {row!r:.80}")


def table_format(path: StrPath) -> str:
    """A table's suffix, or nothing. A file with no suffix, such as a pipe, tells by its start."""
    if kind := format_of(path):
        return kind if kind in TABLE_FORMATS else ""
    with open_bytes(path) as stream:
        start = stream.read(1000)
    return next((kind for kind, sign in _SIGNATURES.items() if re.match(sign, start)), "")


def source_name(source: object) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else f"the {type(source).__name__}"


def read_records(
    source: RowSource, required: Sequence[str], optional: Sequence[str] = ()
) -> Iterator[Record]:
    """Each row's line number and its values, in the order `required`, then `optional`."""
    return records_of(source, Columns(source_name(source), required, optional))


def records_of(source: RowSource, columns: Columns) -> Iterator[Record]:
    if isinstance(source, pd.DataFrame):
        return _frames([source], columns.demand(list(source.columns)), columns.source)
    if not isinstance(source, str | os.PathLike):
        return _objects(_held_rows(source, columns), columns)
    return file_records(source, columns)


def file_records(source: StrPath, columns: Columns) -> Iterator[Record]:
    kind = table_format(source)
    require(format_of(source) not in (".xls", ".ods"), f"{source}: save it as XLSX or CSV")
    if kind == ".xlsx":
        return _guarded(_workbook(source, columns), f"{source} is not an XLSX workbook")
    if kind == ".parquet":
        return _guarded(_parquet(source, columns), f"{source} is not a readable Parquet file")
    if kind in JSON_FORMATS:
        return _objects(json_values(source), columns)
    return _delimited(source, columns)
