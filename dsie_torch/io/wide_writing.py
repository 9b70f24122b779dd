"""A wide table given back with its blanks filled, and all else as the user typed it."""

import csv
import io
from itertools import pairwise
from pathlib import Path

import pandas as pd

from dsie_torch.io.quoting import split_rows
from dsie_torch.io.records import escape
from dsie_torch.io.tables import write_table
from dsie_torch.io.wide import WideTable, flat, is_blank

Cells = dict[tuple[int, int], tuple[str, str]]  # by row and column, the text and its evidence
NAMES = "facts.csv", "facts.tsv", "facts.xlsx"
_NEW = "FFF2CC"  # a pale yellow


def filled_frame(table: WideTable, cells: Cells) -> pd.DataFrame:
    frame = table.frame.copy()
    for column in {column for _, column in cells}:
        frame.isetitem(column, frame.iloc[:, column].astype(object))
    for place, (text, _) in cells.items():
        frame.iat[place] = text
    return frame


def _delimited(table: WideTable, lines: list[str], cells: Cells) -> str:
    """A row with nothing new keeps its very characters."""
    starts, mark = [line - 1 for line in (*table.lines, len(lines) + 1)], table.delimiter
    rows = ["".join(lines[start:end]) for start, end in pairwise(starts)]
    width, changed = len(table.frame.columns), dict[int, list[str]]()
    for (row, column), (text, _) in cells.items():
        if row not in changed:
            # Spaces after a delimiter were typed too, unless they open a quoted cell.
            own = next(split_rows(iter(lines[starts[row] : starts[row + 1]]), mark))[1]
            plain = rows[row].rstrip("\r\n").split(mark)
            changed[row] = own if own and '"' in rows[row] else plain
            changed[row] += [""] * (width - len(changed[row]))
        changed[row][column] = escape(text)
    for row, values in changed.items():
        csv.writer(stream := io.StringIO(), delimiter=mark).writerow(values)
        rows[row] = stream.getvalue()[:-2] + rows[row][len(rows[row].rstrip("\r\n")) :]
    return "".join([*lines[: starts[0]], *rows])


def _workbook(table: WideTable, data: bytes, cells: Cells, path: Path) -> Cells:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, MergedCell
    from openpyxl.comments import Comment
    from openpyxl.styles import PatternFill

    book, written = openpyxl.load_workbook(io.BytesIO(data), rich_text=True), {}
    for (row, column), texts in cells.items():
        cell = book[table.sheet].cell(table.lines[row], column + 1)
        if isinstance(cell, MergedCell) or not is_blank(cell.value):  # a formula may show nothing
            continue
        safe = (ILLEGAL_CHARACTERS_RE.sub(" ", one).encode(errors="replace") for one in texts)
        cell.value, evidence = (one.decode()[:30_000] for one in safe)
        cell.data_type, cell.quotePrefix = "s", escape(cell.value) != cell.value
        cell.fill = PatternFill("solid", fgColor=_NEW)
        earlier = f"{cell.comment.text}\n\n" if cell.comment else ""
        cell.comment = Comment(earlier + evidence, "dsie", height=200, width=480)
        written[row, column] = texts
    book.save(path)
    return written


def _plain(cell: object) -> object:
    """A number stays one, or it would be escaped as text that looks like a number."""
    cell = int(cell) if isinstance(cell, float) and cell.is_integer() else cell
    return cell if isinstance(cell, int | float) else flat(cell)


def write_wide(table: WideTable, cells: Cells, folder: Path) -> Cells:
    """As one of `NAMES`, by what kind of file it was. Gives the cells that were written."""
    if isinstance(table.stored, bytes):
        return _workbook(table, table.stored, cells, folder / "facts.xlsx")
    if table.stored is None:
        frame = filled_frame(table, cells)
        rows = [[*map(_plain, row)] for row in frame.astype(object).to_numpy()]
        frame = pd.DataFrame(rows, frame.index, frame.columns, object)
        indexed = frame.index.inferred_type == "string"
        write_table(frame.reset_index() if indexed else frame, folder / "facts.csv")
    else:
        text = _delimited(table, table.stored, cells)
        path = folder / ("facts.tsv" if table.delimiter == "\t" else "facts.csv")
        # Without the mark, Excel would garble the accents.
        path.write_text(text, "utf-8" if text.isascii() else "utf-8-sig", "replace", newline="")
    return cells
