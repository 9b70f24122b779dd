"""64-bit keys, and a table that numbers them and that kernels can read."""

from collections.abc import Sequence

import numpy as np

from dsie_torch.jit import inline_kernel, kernel, leaf_kernel
from dsie_torch.simd import prefetch

_AHEAD = 16  # keys whose slots are on their way from memory
_LARGE = 1 << 19  # slots, past which spare memory costs more than rehashing


@inline_kernel
def mix(key: int, value: int) -> np.int64:
    """Extend a key by a value. Saved models depend on these exact constants."""
    state = (np.uint64(key) ^ np.uint64(value)) * np.uint64(0xBF58476D1CE4E5B9)
    state += np.uint64(0x9E3779B97F4A7C15)
    return np.int64(state ^ (state >> np.uint64(29)))


@inline_kernel
def span_key(values: np.ndarray, start: int, end: int) -> int:
    key = 1
    for position in range(start, end):
        key = mix(key, values[position])
    return key


@leaf_kernel
def _extend_all(keys: np.ndarray, values: np.ndarray) -> None:
    for row in range(len(keys)):
        keys[row] = mix(keys[row], values[row])


@kernel
def span_keys(values: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """One key for each slice `values[start:end]`."""
    keys = np.empty(len(starts), np.int64)
    for span in range(len(starts)):
        keys[span] = span_key(values, starts[span], ends[span])
    return keys


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def string_keys(strings: Sequence[str]) -> np.ndarray:
    """Keys that are the same in every process, unlike `hash`."""
    lengths = np.fromiter(map(len, strings), np.int64, len(strings))
    ends = np.cumsum(lengths)
    return span_keys(code_points("".join(strings)), ends - lengths, ends)


@inline_kernel
def find_slot(slots: np.ndarray, key: int) -> int:
    """The row of `slots` [power of two, (key, id + 1)] that holds `key`, or a free one."""
    mask = len(slots) - 1
    slot = mix(key, 0) & mask
    while slots[slot, 1] != 0 and slots[slot, 0] != key:
        slot = (slot + 1) & mask
    return slot


@inline_kernel
def find_id(slots: np.ndarray, key: int) -> int:
    return slots[find_slot(slots, key), 1] - 1


@inline_kernel
def _look_ahead(slots: np.ndarray, keys: np.ndarray, position: int) -> None:
    if position + _AHEAD < len(keys):
        prefetch(slots, 2 * (mix(keys[position + _AHEAD], 0) & (len(slots) - 1)))


@leaf_kernel
def _find_all(slots: np.ndarray, keys: np.ndarray, ids: np.ndarray) -> None:
    for position in range(len(keys)):
        _look_ahead(slots, keys, position)
        ids[position] = find_id(slots, keys[position])


@leaf_kernel
def _add_until_full(
    slots: np.ndarray, size: int, keys: np.ndarray, ids: np.ndarray
) -> tuple[int, int]:
    for position in range(len(keys)):
        _look_ahead(slots, keys, position)
        slot = find_slot(slots, keys[position])
        if slots[slot, 1] == 0:
            if 2 * size >= len(slots):
                return size, position
            size += 1
            slots[slot, 0] = keys[position]
            slots[slot, 1] = size
        ids[position] = slots[slot, 1] - 1
    return size, len(keys)


@leaf_kernel
def _rehash(old: np.ndarray, new: np.ndarray) -> None:
    for row in range(len(old)):
        if old[row, 1] != 0:
            slot = find_slot(new, old[row, 0])
            new[slot, 0] = old[row, 0]
            new[slot, 1] = old[row, 1]


@leaf_kernel
def _list_keys(slots: np.ndarray, keys: np.ndarray) -> None:
    for row in range(len(slots)):
        keys[slots[row, 1]] = slots[row, 0]  # free slots land on keys[0], which saves a branch


class KeyTable:
    """Numbers int64 keys 0, 1, 2, ... in order of first appearance.

    >>> KeyTable().add(np.array([7, 5, 7])).tolist()
    [0, 1, 0]
    """

    def __init__(self, keys: np.ndarray | None = None) -> None:
        expected = 0 if keys is None else len(keys)
        self.slots = np.zeros((1 << max(4, (2 * expected).bit_length()), 2), np.int64)
        self._size = 0
        if keys is not None:
            self.add(keys)

    def __len__(self) -> int:
        return self._size

    @property
    def keys(self) -> np.ndarray:
        """Every key, in order of id."""
        keys = np.empty(self._size + 1, np.int64)
        _list_keys(self.slots, keys)
        return keys[1:]

    def add(self, keys: np.ndarray) -> np.ndarray:
        """The id of each key; unseen keys get new ones."""
        ids = np.empty(len(keys), np.int32)
        done = 0
        while True:
            self._size, added = _add_until_full(self.slots, self._size, keys[done:], ids[done:])
            done += added
            if done == len(keys):
                return ids
            growth = 4 if len(self.slots) < _LARGE else 2
            old, self.slots = self.slots, np.zeros((growth * len(self.slots), 2), np.int64)
            _rehash(old, self.slots)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The id of each key, or -1."""
        ids = np.empty(len(keys), np.int32)
        _find_all(self.slots, keys, ids)
        return ids


def first_positions(ids: np.ndarray, known: int = 0) -> np.ndarray:
    """Where each id from `known` up first occurs, for ids as `KeyTable.add` gives them."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(ids.clip(known - 1)), prepend=known - 1))


def row_keys(*columns: np.ndarray | int) -> np.ndarray:
    """One key for each row of some columns of whole numbers. A single number fills its column."""
    (rows,) = np.broadcast(*columns).shape
    keys, values = np.ones(rows, np.int64), np.empty(rows, np.int64)
    for column in columns:
        np.copyto(values, column)
        _extend_all(keys, values)
    return keys
