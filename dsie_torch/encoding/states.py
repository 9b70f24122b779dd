"""The states of a frozen encoder, computed a chunk of sentences at a time and kept on disk."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from dsie_torch.data.candidates import Candidates
from dsie_torch.encoding.encoder import Pieces, TextEncoder
from dsie_torch.io.cache import cached_at
from dsie_torch.progress import progress_bar

_CHUNK_WORDS = 20_000


@dataclass(frozen=True)
class _Vectors:
    values: np.ndarray  # float16 [spans, width], with or without a cache, so both score alike


class States(NamedTuple):
    vectors: np.ndarray  # float16 [spans, width]
    slots: np.ndarray  # [instances, (head, tail, context)] in `vectors`

    def of(self, instances: np.ndarray | slice) -> torch.Tensor:
        """[instances, 3, width]"""
        return torch.from_numpy(self.vectors[self.slots[instances]])


class FrozenReader:
    """With a `cache` folder, a chunk that this encoder has read before is not read again."""

    def __init__(
        self, encoder: TextEncoder, cache: Path | None = None, progress: bool = False
    ) -> None:
        self._encoder, self._progress = encoder, progress
        self._cache = cache and cache / encoder.fingerprint()[:24]

    def _vectors(self, pieces: Pieces) -> np.ndarray:
        @torch.no_grad()
        def compute() -> _Vectors:
            return _Vectors(self._encoder(pieces).half().cpu().numpy())

        if self._cache is None:
            return compute().values
        key = repr([hashlib.sha256(part.tobytes()).digest() for part in pieces[:-1]])
        name = hashlib.sha256(key.encode()).hexdigest()[:24]
        return cached_at(_Vectors, self._cache / name, compute).values.copy()  # frees the file

    def chunks(self, candidates: Candidates) -> Iterator[tuple[np.ndarray, States]]:
        """Some of the instances, with their states. A sentence's instances stay together."""
        sentences, sentence = candidates.distinct_windows()
        words = np.diff(sentences)[:, 0]
        chunk = ((words.cumsum() - words) // _CHUNK_WORDS)[sentence]
        order = np.argsort(chunk, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(chunk[order])) + 1) if len(order) else []
        for instances in progress_bar(groups, "encoding", self._progress, unit="chunk"):
            pieces = self._encoder.pieces(candidates.take(instances))
            yield instances, States(self._vectors(pieces), pieces.slots)

    def read(self, candidates: Candidates) -> States:
        slots, parts, done = np.empty((len(candidates), 3), np.int64), [], 0
        for instances, states in self.chunks(candidates):
            slots[instances] = states.slots + done
            parts.append(states.vectors)
            done += len(states.vectors)
        return States(np.concatenate(parts), slots)
