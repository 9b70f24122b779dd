"""Sentences, mentions and instances as flat arrays: what every reader produces."""

import struct
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import starmap
from typing import NamedTuple

import numpy as np

from dsie_torch.errors import require
from dsie_torch.keys import KeyTable, first_positions, string_keys
from dsie_torch.ragged import offsets_of, take_rows
from dsie_torch.text.text import Text
from dsie_torch.text.tokens import Vocabulary

NA = "NA"
_NO_RELATION = frozenset({"", "na", "n/a", "none", "no_relation"})
_SENTENCES_PER_CHUNK = 2_000
MAX_SENTENCE_CHARACTERS = 100_000
MAX_MENTIONS = 200  # that one row lists: the pairs of a sentence grow with the square of it
MAX_LABELS = 5_000  # with NA
# Adding packed bytes to a bytearray is three times faster than extending an array.
_pack_two, _pack_five = struct.Struct("2i").pack, struct.Struct("5i").pack


class SentenceMentions(NamedTuple):
    sentence: np.ndarray
    start: np.ndarray  # in the text's tokens
    end: np.ndarray  # excluded; equal to `start` where the sentence lacks the name
    entity: np.ndarray
    type: np.ndarray  # in `Corpus.types`, or -1


class GivenFeatures(NamedTuple):
    """Features that came ready-made, a row for each instance."""

    names: list[str]
    ids: np.ndarray
    offsets: np.ndarray


@dataclass
class Corpus:
    """An instance is an ordered pair of mentions in one sentence. Instances are in input order.

    For typing an instance is one mention, as both head and tail, and `relations` are the types.
    """

    source: str
    sentences: Sequence[str]  # none, if the reader was told to keep only their tokens
    text: Text
    mentions: SentenceMentions
    entities: list[str]  # a name for each entity
    types: list[str]
    heads: np.ndarray  # [instances] a mention each
    tails: np.ndarray
    relations: list[str]  # NA is not one
    labels: np.ndarray  # [n, (instance, relation)] what the file holds true
    protocol: str = "held-out"
    judged: np.ndarray | None = None  # [n, (instance, relation)] for the sentential protocol
    given: GivenFeatures | None = None
    notes: dict[str, int] = field(default_factory=dict)  # what was odd, and how often

    def __len__(self) -> int:
        return len(self.heads)

    @property
    def task(self) -> str:
        return "types" if self.protocol == "typing" else "relations"

    def require_task(self, task: str) -> None:
        holds = {"types": "single mentions", "relations": "pairs of mentions"}
        require(
            task == self.task,
            f"{self.source} holds {holds[self.task]}, as for task={self.task}, "
            f"but task={task} needs {holds[task]}",
        )

    @property
    def pairs(self) -> np.ndarray:
        """[instances, (head entity, tail entity)]"""
        return np.stack([self.mentions.entity[self.heads], self.mentions.entity[self.tails]], 1)


class BadRow(Exception):
    """Raised by a row's parser; the reader adds the file and the line."""


class CorpusBuilder:
    """Collects rows with character spans, so that one tokeniser serves every format."""

    def __init__(self, sentences: bool = True) -> None:
        self.protocol = "held-out"
        self.notes: Counter[str] = Counter()
        self.given: GivenFeatures | None = None
        # Named mentions whose span is right count for the file's offsets, and the others against.
        self.trust, self.doubt = 0, ""
        self._sentences: list[str] | None = [] if sentences else None
        self._waiting: dict[str, int] = {}  # sentences that are not yet tokens
        self._settled = 0  # bytes of `_mentions` before theirs
        self._numbers, self._vocabulary = KeyTable(), Vocabulary()
        self._tokens, self._lengths = bytearray(), bytearray()
        self._entities: dict[str, int] = {}
        self._names: list[str] = []
        self._types: dict[str | None, int] = {None: -1, "": -1}
        self._relations: dict[str, int] = {}
        self._spellings: dict[str, int] = {}  # relations as the file writes them; NA is -1
        self._mentions, self._pairs = bytearray(), bytearray()
        self._labels, self._judged = bytearray(), bytearray()
        self._last_mention = self._last_instance = -1

    def sentence(self, text: str) -> int:
        """A number for `mention`, which holds until the next call."""
        if len(text) > MAX_SENTENCE_CHARACTERS:
            raise BadRow(f"the sentence is longer than {MAX_SENTENCE_CHARACTERS:,} characters")
        if len(self._waiting) == _SENTENCES_PER_CHUNK:
            self._tokenize()
        return self._waiting.setdefault(text, len(self._waiting))

    def __len__(self) -> int:
        return self._last_instance + 1

    @staticmethod
    def limit_mentions(count: int) -> None:
        if count > MAX_MENTIONS:
            raise BadRow(f"the sentence lists more than {MAX_MENTIONS} names")

    def mention(
        self, sentence: int, span: tuple[int, int], key: str, name: str, kind: str | None = None
    ) -> int:
        """Mentions with the same `key` are of one entity."""
        if (entity := self._entities.get(key)) is None:
            entity = self._entities[key] = len(self._names)
            self._names.append(name)
        if (type_id := self._types.get(kind)) is None:
            type_id = self._types[kind] = len(self._types) - 2
        self._mentions += _pack_five(sentence, span[0], span[1], entity, type_id)
        self._last_mention += 1
        return self._last_mention

    def instance(self, head: int, tail: int, relations: Iterable[str] = ()) -> None:
        self._pairs += _pack_two(head, tail)
        self._last_instance += 1
        for relation in relations:
            self._attach(self._labels, self._last_instance, relation)

    def instances(
        self, pairs: Sequence[tuple[int, int]], relations: Iterable[tuple[int, str]]
    ) -> None:
        """Many at once. Each relation comes with the place of its pair in `pairs`."""
        self._pairs += b"".join(starmap(_pack_two, pairs))
        for place, relation in relations:
            self._attach(self._labels, self._last_instance + 1 + place, relation)
        self._last_instance += len(pairs)

    def judge(self, relation: str) -> None:
        """Somebody judged whether the last instance states `relation`."""
        self._attach(self._judged, self._last_instance, relation)

    def _attach(self, rows: bytearray, instance: int, relation: str) -> None:
        if (number := self._spellings.get(relation)) is None:
            name, known = relation.strip(), self._relations
            other = name.lower() in ("other", "others") and self.protocol != "typing"
            none = other or name.lower() in _NO_RELATION
            number = -1 if none else known.setdefault(name, len(known))
            self._spellings[relation] = number
            if len(known) >= MAX_LABELS:
                raise BadRow(f"{name!r} is one label too many: the limit is {MAX_LABELS:,} with NA")
        if number >= 0:
            rows += _pack_two(instance, number)

    def _tokenize(self) -> None:
        """Turn the waiting sentences into tokens, and their mentions' spans into tokens of them."""
        chunk, known = list(self._waiting), len(self._numbers)
        numbers = self._numbers.add(string_keys(chunk))
        new = first_positions(numbers, known)
        origins = offsets_of(np.fromiter(map(len, chunk), np.int64) + 1)
        tokens = self._vocabulary.tokenize("\n".join(chunk))
        offsets = np.searchsorted(tokens.starts, origins)
        rows = np.frombuffer(self._mentions, np.intc, offset=self._settled).reshape(-1, 5)
        own, start, end = rows[:, :3].T
        start[:] = np.searchsorted(tokens.ends, origins[own] + start, "right") - offsets[own]
        end[:] = np.searchsorted(tokens.starts, origins[own] + end) - offsets[own]
        own[:] = numbers[own]
        self._tokens += tokens.ids[take_rows(offsets, new)[0]].data
        self._lengths += np.diff(offsets)[new].data
        if self._sentences is not None:
            self._sentences += [chunk[at] for at in new.tolist()]
        self._waiting, self._settled = {}, len(self._mentions)

    def build(self, source: str) -> Corpus:
        require(self._pairs, f"{source} holds no instances")
        self._tokenize()
        self._entities.clear()
        offsets = offsets_of(np.frombuffer(self._lengths, np.int64))
        mentions = SentenceMentions(*_columns(self._mentions, 5))
        for edge in (mentions.start, mentions.end):
            edge += offsets[mentions.sentence]
        heads, tails = _columns(self._pairs, 2)
        labels, judged = (np.stack(_columns(own, 2), 1) for own in (self._labels, self._judged))
        tokens = np.frombuffer(self._tokens, np.int32)
        return Corpus(
            source=source,
            sentences=self._sentences or [],
            text=Text(self._vocabulary.words, tokens, offsets, offsets[[0, -1]], [""]),
            mentions=mentions,
            entities=self._names,
            types=[name for name in self._types if name],
            heads=heads,
            tails=tails,
            relations=list(self._relations),
            labels=labels,
            protocol=self.protocol,
            judged=judged if self.protocol == "sentential" else None,
            given=self.given,
            notes=dict(self.notes),
        )


def _columns(values: bytearray, count: int) -> list[np.ndarray]:
    return [own.astype(np.int64) for own in np.frombuffer(values, np.intc).reshape(-1, count).T]
