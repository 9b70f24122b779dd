"""Delimited rows, in which a quotation mark is either CSV's or part of the text."""

import csv
from collections.abc import Iterator
from contextlib import suppress


def _are_rows(lines: list[str], delimiter: str, width: int, names: int) -> bool:
    """Whether the lines that one pair of quotation marks spans are each a row of the table."""
    if delimiter == "\t" or width == names > 2:  # where the right number of commas is no accident
        return all(line.count(delimiter) == width - 1 for line in lines if line.strip())
    ids = [line.partition(delimiter)[0] for line in lines]
    first = int(ids[0]) if ids[0].isdecimal() and len(ids[0]) < 20 else None
    return first is not None and ids == [str(first + at) for at in range(len(ids))]


def split_rows(
    lines: Iterator[str], delimiter: str, names: int = 0
) -> Iterator[tuple[int, list[str] | None]]:
    """The number of lines and the cells of each row, the header first; None if it has no reading.

    `names` is how many columns are known to hold names, and not prose.

    >>> [cells for _, cells in split_rows(iter(["a,b", '"Mo" Li,c', '"Li, Mo",d']), ",")]
    [['a', 'b'], ['"Mo" Li', 'c'], ['Li, Mo', 'd']]
    """
    ahead: list[str] = []  # read but not yet used, the next one last
    taken: list[str] = []
    width = 0

    def feed() -> Iterator[str]:
        while line := ahead.pop() if ahead else next(lines, ""):
            taken.append(line)
            yield line

    while True:
        with suppress(csv.Error):
            for row in csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=True):
                if len(taken) > 1 and width > 1 and _are_rows(taken, delimiter, width, names):
                    break
                yield len(taken), row
                width = width or len(row)
                taken.clear()
            else:
                return
        cells = taken[0].rstrip("\r\n").split(delimiter)
        paired = delimiter == "\t" or all(cell.count('"') % 2 == 0 for cell in cells)
        yield 1, cells if paired and len(cells) == width else None
        ahead += taken[:0:-1]
        taken.clear()
