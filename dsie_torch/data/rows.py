"""Sparse binary rows, and numbering the feature keys that fill them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile

import numpy as np

from dsie_torch.jit import leaf_kernel
from dsie_torch.keys import KeyTable, mix
from dsie_torch.ragged import offsets_of

KeyChunks = Iterable[tuple[np.ndarray, np.ndarray]]

_FEW_KEYS = 1 << 22  # more wait in a file that has no name
_PIECE = 1 << 18
_NO_ROWS = np.empty(0, np.int64)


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
    lengths = np.concatenate([_NO_ROWS, *(np.diff(part.offsets) for part in parts)])
    return SparseRows(ids, offsets_of(lengths))


def look_up(table: KeyTable, chunks: KeyChunks) -> SparseRows:
    """Rows of the features that `table` knows."""
    return _join([_known_only(table.find(keys), offsets) for keys, offsets in chunks])


@leaf_kernel
def _count(ids: np.ndarray, counts: np.ndarray, firsts: np.ndarray) -> None:
    for position, feature in enumerate(ids):
        if counts[feature] == 0:
            firsts[feature] = position
        counts[feature] += 1


@leaf_kernel
def _sift(keys: np.ndarray, bloom: np.ndarray) -> int:
    """Move to the front each key that has been here before, and a few that only seem to have."""
    kept = 0
    for key in keys:
        mixed = mix(key, 1)
        word = (mixed >> 18) & (len(bloom) - 1)
        bits = 1 << (mixed & 63) | 1 << (mixed >> 6 & 63) | 1 << (mixed >> 12 & 63)
        keys[kept] = key
        kept += bloom[word] & bits == bits
        bloom[word] |= bits
    return kept


def _numbered(chunks: KeyChunks, singles: bool) -> tuple[np.ndarray, SparseRows]:
    """Most keys occur once, and would fill the table. Unless `singles`, it may leave those out."""
    with SpooledTemporaryFile(8 * _FEW_KEYS) as spool:
        lengths = []
        for keys, offsets in chunks:
            spool.write(keys.data)
            lengths.append(np.diff(offsets))
        total, table = spool.tell() // 8, KeyTable()

        def again() -> Iterator[np.ndarray]:
            spool.seek(0)
            for own in lengths:
                spool.readinto((keys := np.empty(own.sum(), np.int64)).data)
                yield keys

        if sifted := not singles and total > _FEW_KEYS:
            bloom = np.zeros(1 << (total // 8).bit_length(), np.int64)
            for keys in again():
                table.add(keys[: _sift(keys, bloom)])
            del bloom
        number = table.find if sifted else table.add
        ids, size = np.empty(total, np.int32), 0  # only what gets filled takes memory
        for place, keys in enumerate(again()):
            part = _known_only(number(keys), offsets_of(lengths[place]))
            ids[size : size + len(part.ids)], lengths[place] = part.ids, np.diff(part.offsets)
            size += len(part.ids)
    return table.keys, SparseRows(ids[:size], offsets_of(np.concatenate([_NO_ROWS, *lengths])))


def number_features(chunks: KeyChunks, min_count: int) -> tuple[np.ndarray, SparseRows]:
    """The keys seen `min_count` times or more, commonest first to suit the cache, and the rows."""
    keys, rows = _numbered(chunks, min_count < 2)
    counts, firsts = np.zeros(len(keys), np.int32), np.empty(len(keys), np.int64)
    _count(rows.ids, counts, firsts)
    kept = np.flatnonzero(counts >= min_count)
    kept = kept[np.lexsort((firsts[kept], -counts[kept]))]
    renumber = np.full(len(keys), -1, np.int32)
    renumber[kept] = np.arange(len(kept))
    for start in range(0, len(rows.ids), _PIECE):  # NumPy would widen all the indices at once
        piece = rows.ids[start : start + _PIECE]
        piece[:] = renumber.take(piece)
    return keys[kept], _known_only(rows.ids, rows.offsets)
