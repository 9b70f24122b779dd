"""What has been worked out about words. Most words of a shard were in the one before it."""

import threading
from collections.abc import Callable

import numpy as np

from dsie_torch.keys import KeyTable, string_keys

PerWord = Callable[[list[str]], np.ndarray]  # a row for each word, whatever the others are

_MOST_WORDS = 500_000  # after which all are forgotten


class _Memory(threading.local):
    def __init__(self) -> None:
        self._rows = KeyTable()
        self._values: dict[PerWord, tuple[np.ndarray, np.ndarray]] = {}  # and which are known
        self._last: tuple[list[str], np.ndarray] = [], np.empty(0, np.int64)

    def _rows_of(self, words: list[str]) -> np.ndarray:
        if self._last[0] is not words or len(self._last[1]) != len(words):
            if len(self._rows) > _MOST_WORDS:
                self._rows, self._values = KeyTable(), {}
            self._last = words, self._rows.add(string_keys(words)).astype(np.int64)
        return self._last[1]

    def __call__(self, compute: PerWord, words: list[str]) -> np.ndarray:
        if not words:
            return compute(words)
        rows, size = self._rows_of(words), len(self._rows)
        values, known = self._values.get(compute) or (compute(words[:1])[:0], np.empty(0, bool))
        if len(known) < size:
            values = np.concatenate([values, np.empty((size, *values.shape[1:]), values.dtype)])
            self._values[compute] = values, known = values, np.pad(known, (0, size))
        if new := np.flatnonzero(~known[rows]).tolist():
            values[rows[new]], known[rows[new]] = compute([words[at] for at in new]), True
        return values.take(rows, axis=0)


remembered = _Memory()
