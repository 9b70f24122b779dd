"""Sparse binary rows, and numbering the feature keys that fill them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from dsie_torch.jit import leaf_kernel
from dsie_torch.keys import KeyTable
from dsie_torch.ragged import offsets_of

KeyChunks = Iterable[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class SparseRows:
    ids: np.ndarray  # int32 [non-zeros]
    offsets: np.ndarray  # int64 [rows + 1]

    def __len__(self) -> int:
        return len(self.offsets) - 1


@leaf_kernel
def _drop_unknown(ids: np.ndarray, offsets: np.ndarray) -> int:
    kept = position = 0
    for row in range(1, len(offsets)):
        while position < offsets[row]:
            ids[kept] = ids[position]
            kept += ids[position] >= 0
            position += 1
        offsets[row] = kept
    return kept


def _known_only(ids: np.ndarray, offsets: np.ndarray) -> SparseRows:
    offsets = offsets.copy()
    return SparseRows(ids[: _drop_unknown(ids, offsets)], offsets)


def _join(parts: list[SparseRows]) -> SparseRows:
    ids = np.concatenate([np.empty(0, np.int32), *(part.ids for part in parts)])
    lengths = np.concatenate([np.empty(0, np.int64), *(np.diff(part.offsets) for part in parts)])
    return SparseRows(ids, offsets_of(lengths))


def look_up(table: KeyTable, chunks: KeyChunks) -> SparseRows:
    """Rows of the features that `table` knows."""
    return _join([_known_only(table.find(keys), offsets) for keys, offsets in chunks])


@leaf_kernel
def _count(ids: np.ndarray, counts: np.ndarray) -> None:
    for feature in ids:
        counts[feature] += 1


def number_features(chunks: KeyChunks, min_count: int) -> tuple[np.ndarray, SparseRows]:
    """The keys seen `min_count` times or more, commonest first to suit the cache, and the rows."""
    table = KeyTable()
    parts = [(table.add(keys), offsets) for keys, offsets in chunks]
    counts = np.zeros(len(table), np.int32)
    for ids, _ in parts:
        _count(ids, counts)
    kept = np.flatnonzero(counts >= min_count)
    kept = kept[np.argsort(-counts[kept], kind="stable")]
    renumber = np.full(len(table), -1, np.int32)
    renumber[kept] = np.arange(len(kept))
    keys = table.keys[kept]
    del table
    for ids, _ in parts:
        renumber.take(ids, out=ids)
    return keys, _join([_known_only(ids, offsets) for ids, offsets in parts])
