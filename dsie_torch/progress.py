"""Progress bars that do not flood a log."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

_IN_A_LOG = 10.0  # seconds between updates, each of which a file keeps


def progress_bar(items: Iterable[Any] | None, title: str | None, shown: bool, **more: Any) -> tqdm:
    pace = {} if sys.stderr.isatty() else {"mininterval": _IN_A_LOG}
    return tqdm(items, title, disable=not shown, **pace, **more)
