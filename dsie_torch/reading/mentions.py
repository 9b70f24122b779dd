"""What a mention finder is, what it gives, and a shard of text with the user's own mentions."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from dsie_torch.errors import require
from dsie_torch.io.documents import Document, DocumentSource, read_documents
from dsie_torch.io.extent import Extent
from dsie_torch.io.store import packed, unpacked
from dsie_torch.jit import kernel
from dsie_torch.nn.components import Component
from dsie_torch.scratch import scratch_folder
from dsie_torch.shards import AUTOMATIC, Workers, map_shards
from dsie_torch.shards.batches import document_groups, text_of
from dsie_torch.shards.processes import kept_processes
from dsie_torch.table import Table
from dsie_torch.text.text import Text

_COLUMNS = "start", "end", "confidence", "type", "id"
_SHARD_CHARACTERS = 1_000_000


@kernel
def _compatible(starts: np.ndarray, ends: np.ndarray, size: int, nested: bool) -> np.ndarray:
    """Keep each span in turn, unless it clashes with one that was kept."""
    furthest, earliest = np.zeros(size, np.int64), np.full(size, size, np.int64)
    taken, kept = np.zeros(size, np.bool_), np.zeros(len(starts), np.bool_)
    for span in range(len(starts)):
        start, end = starts[span], ends[span]
        clash = not nested and taken[start:end].any()
        for at in range(start + 1, end):
            clash |= furthest[at] > end or earliest[at] < start
        if not clash:
            kept[span], taken[start:end] = True, True
            furthest[start], earliest[end] = max(furthest[start], end), min(earliest[end], start)
    return kept


@dataclass(frozen=True)
class Found:
    """Spans of a text's tokens that may be names."""

    start: np.ndarray
    end: np.ndarray  # excluded
    confidence: np.ndarray  # from 0 to 1
    type: np.ndarray  # in `type_names`, or -1
    type_names: list[str]
    id: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))  # in `ids`, or -1
    ids: list[str] = field(default_factory=list)  # or names: the entities that they are said to be

    def __post_init__(self) -> None:
        if len(self.id) != len(self.start):
            object.__setattr__(self, "id", np.full(len(self.start), -1))

    @classmethod
    def of(cls, start: np.ndarray, end: np.ndarray, confidence: Any = 1.0) -> Found:
        sure = np.broadcast_to(np.float32(confidence), len(start)).copy()
        return cls(start, end, sure, np.full(len(start), -1), [])

    @classmethod
    def none(cls) -> Found:
        return cls.of(*np.empty((2, 0), np.int64))

    @classmethod
    def of_characters(cls, text: Text, spans: Iterable[Sequence[Any]]) -> Found:
        """From (start, end), and maybe a type and an id, in `text.string`. Tokens stay whole."""
        rows, source = [(*span, None, None)[:4] for span in spans], text.characters
        first, last = np.array([row[:2] for row in rows], np.int64).reshape(-1, 2).T
        start = np.searchsorted(source.ends, first, "right")
        found = cls.of(start, np.searchsorted(source.starts, last))
        numbers = {kind: at for at, kind in enumerate(sorted({row[2] for row in rows if row[2]}))}
        types = np.array([numbers.get(row[2], -1) for row in rows], np.int64)
        found = replace(found, type=types, type_names=[*numbers])
        return found.identified([row[3] for row in rows]).take(found.end > start)

    def identified(self, ids: Sequence[str | None]) -> Found:
        numbers = {one: at for at, one in enumerate(dict.fromkeys(filter(None, ids)))}
        own = np.array([numbers.get(one or "", -1) for one in ids], np.int64)
        return replace(self, id=own, ids=[*numbers])

    def __len__(self) -> int:
        return len(self.start)

    def take(self, rows: np.ndarray) -> Found:
        return replace(self, **{name: getattr(self, name)[rows] for name in _COLUMNS})

    def __add__(self, other: Found) -> Found:
        names = [*dict.fromkeys([*self.type_names, *other.type_names])]
        other = replace(other, type=np.array([*map(names.index, other.type_names), -1])[other.type])
        other = replace(other, id=np.where(other.id < 0, -1, other.id + len(self.ids)))
        columns: dict[str, Any] = {
            name: np.append(getattr(self, name), getattr(other, name)) for name in _COLUMNS
        }
        return Found(**columns, type_names=names, ids=self.ids + other.ids)

    def in_order(self) -> Found:
        """By their start, the longest first. Equal spans become one, as sure as the surest."""
        found = self.take(np.lexsort((-self.confidence, -self.end, self.start)))
        new = (np.diff(found.start, prepend=-1) != 0) | (np.diff(found.end, prepend=-1) != 0)
        firsts = np.flatnonzero(new)
        kind, own = (np.maximum.reduceat(column, firsts) for column in (found.type, found.id))
        return replace(found.take(firsts), type=kind, id=own)

    def compatible(self, nested: bool) -> Found:
        """Without the less sure of two that cross or, unless they may be `nested`, overlap."""
        if not len(self):
            return self
        # A name's first words are often a name too, so a longer span wins a near tie.
        merit = self.confidence + 0.05 * np.minimum(self.end - self.start, 4)
        order = np.argsort(-merit, kind="stable")
        kept = _compatible(self.start[order], self.end[order], int(self.end.max()) + 1, nested)
        return self.take(np.sort(order[kept]))


def overlapping(spans: Found, others: Found) -> np.ndarray:
    """bool [spans] It shares a token with one of the `others`, which are in order and apart."""
    before = np.searchsorted(others.end, spans.start, "right")
    return before < np.searchsorted(others.start, spans.end)


def cuts_none(spans: Found, others: Found) -> np.ndarray:
    """bool [spans] Neither of its edges lies inside one of the `others`, which are as above."""
    edges = np.stack([spans.start, spans.end])
    free = np.append(others.end, 0)[np.searchsorted(others.start, edges) - 1] <= edges
    return free[0] & free[1]


class MentionFinder(Component):
    """`forward` takes a `Text`, and gives the `Found` spans. The table's own names are added."""

    def forward(self, text: Text) -> Found:
        raise NotImplementedError


class TableFinder(Component):
    """A finder that decides on the table's names itself, so that none is added."""

    def forward(self, text: Text, table: Table) -> Found:
        raise NotImplementedError


def found_by(finder: Any, text: Text, *more: Any) -> Found:
    found, name = finder(text, *more), type(finder).__name__
    require(isinstance(found, Found), f"{name} must give a dsie_torch.reading.Found")
    inside = (found.start >= 0) & (found.start < found.end) & (found.end <= len(text.tokens))
    require(inside.all(), f"{name} gave a span that is empty, or outside the text's tokens")
    return found.take(text.document_of(found.start) == text.document_of(found.end - 1))


@dataclass(frozen=True)
class Shard:
    text: Text
    given: Found  # the mentions that came with the documents
    marked: np.ndarray  # bool [documents] it brought its mentions, and gets no others

    @classmethod
    def of(cls, documents: list[Document]) -> Shard:
        text = text_of(documents)
        spans = (
            (origin + start, origin + end, *more)
            for origin, one in zip(text.characters.document_starts.tolist(), documents, strict=True)
            for start, end, *more in one.mentions or ()
        )
        marked = np.array([one.mentions is not None for one in documents])
        return cls(text, Found.of_characters(text, spans).in_order(), marked)


def shards_of(
    docs: DocumentSource, skipped: Counter[str], progress: bool = False, title: str = "reading"
) -> Iterator[list[Document]]:
    extent = Extent(docs)
    shards = document_groups(read_documents(docs, skipped, extent), _SHARD_CHARACTERS)
    first = next(shards, [])
    require(first, "the documents hold no text")
    shards = chain([first], shards)
    return extent.shown(shards, title) if progress else shards


type Part = Shard | list[Document] | bytes | Path  # its documents, or itself `packed`, or its file


def as_shard(part: Part) -> Shard:
    if isinstance(part, Path | bytes):
        return unpacked(Shard, part.read_bytes() if isinstance(part, Path) else part)
    return part if isinstance(part, Shard) else Shard.of(part)


def _for_spool(local: bool, job: tuple[Path, Part]) -> tuple[bytes, int, bool]:
    """A `local` worker writes the file itself, and gives back no bytes."""
    file, part = job
    data = packed(shard := as_shard(part))
    if local:
        file.write_bytes(data)
    return b"" if local else data, len(shard.text.tokens), bool(shard.given.ids)


class Spool:
    """Shards kept on disk, so that several passes tokenise the text only once."""

    def __init__(self, folder: Path, parts: Iterable[Part], where: Workers, progress: bool) -> None:
        self._quiet, self._local = None if progress else True, where.are_local
        self._folder, self.count, self.tokens, self.has_ids = folder, 0, 0, False
        jobs = ((self._file(number), part) for number, part in enumerate(parts))
        for data, tokens, has_ids in map_shards(_for_spool, self._local, jobs, where):
            if data:
                self._file(self.count).write_bytes(data)
            self.count += 1
            self.tokens += tokens
            self.has_ids |= has_ids

    def _file(self, number: int) -> Path:
        return self._folder / str(number)

    def __getitem__(self, number: int) -> Shard:
        return as_shard(self._file(number))

    def _spread(self, tokens: int) -> list[int]:
        wanted = min(self.count, -(-self.count * tokens // max(self.tokens, 1)))
        return [number * self.count // wanted for number in range(wanted)]

    def sample(self, tokens: int) -> Iterator[Shard]:
        """Evenly spread shards with about that many tokens in all."""
        return map(self.__getitem__, self._spread(tokens))

    def parts(self, title: str, tokens: int | None = None) -> Iterator[Part]:
        """All, or a sample, under a progress bar. They are left for the workers to unpack."""
        numbers = self._spread(tokens) if tokens else range(self.count)
        for number in tqdm(numbers, title, unit="part", disable=self._quiet, delay=2):
            yield self._file(number) if self._local else self._file(number).read_bytes()

    def shown(self, title: str) -> Iterator[Shard]:
        return map(as_shard, self.parts(title))


@contextmanager
def spooled(
    parts: Iterable[Part], where: Workers = AUTOMATIC, progress: bool = False
) -> Iterator[Spool]:
    with scratch_folder() as folder, kept_processes():
        yield Spool(folder, parts, where, progress)
