"""How far the reading of some documents has come, as a bar with the time left."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import accumulate
from pathlib import Path
from typing import Any

from tqdm import tqdm

from dsie_torch.io.files import existing_file, position_in

_DELAY = 2  # seconds


def _bytes_read(file: Path, last: Any) -> int:
    """Parquet is stored by column, so the row of the `last` document tells."""
    if file.suffix != ".parquet":
        return position_in(file)
    from pyarrow.parquet import read_metadata

    file = existing_file(file)
    return file.stat().st_size * last.places.numbers[0] // read_metadata(file).num_rows


class Extent:
    """Files count by their stored bytes, and what Python holds by its documents."""

    def __init__(self, source: object) -> None:
        self._count = len(source) if isinstance(source, Sized) else None
        self._files, self._at = list[Path](), 0

    def through(self, files: list[Path]) -> Iterator[Path]:
        self._files = files
        for self._at, file in enumerate(files):
            yield file
        self._at = len(files)

    def shown[Group: Sequence[Any]](self, groups: Iterable[Group], title: str) -> Iterator[Group]:
        """`groups` of the documents, of which the first has been read."""
        files = self._files
        starts = [*accumulate((existing_file(one).stat().st_size for one in files), initial=0)]
        total, unit = (starts[-1], "B") if files else (self._count, " docs")
        with tqdm(
            None, title, total, unit=unit, unit_scale=True, disable=None, delay=_DELAY
        ) as bar:
            for group in groups:
                yield group
                if not files:
                    bar.update(len(group))
                elif (at := self._at) < len(files):
                    bar.update(max(starts[at] + _bytes_read(files[at], group[-1]) - bar.n, 0))
            bar.update((total or bar.n) - bar.n)
