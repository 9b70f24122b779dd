"""Sentences, mentions and instances as flat arrays: what every reader produces."""

import struct
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import starmap
from typing import NamedTuple

import numpy as np

from dsie_torch.errors import require
from dsie_torch.ragged import offsets_of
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
    sentences: Sequence[str]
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

    def __init__(self) -> None:
        self.protocol = "held-out"
        self.notes: Counter[str] = Counter()
        self.given: GivenFeatures | None = None
        # Named mentions whose span is right count for the file's offsets, and the others against.
        self.trust, self.doubt = 0, ""
        self._sentences: dict[str, int] = {}
        self._entities: dict[str, int] = {}
        self._names: list[str] = []
        self._types: dict[str | None, int] = {None: -1, "": -1}
        self._relations: dict[str, int] = {}
        self._spellings: dict[str, int] = {}  # relations as the file writes them; NA is -1
        self._mentions, self._pairs = bytearray(), bytearray()
        self._labels, self._judged = bytearray(), bytearray()
        self._last_mention = self._last_instance = -1

    def sentence(self, text: str) -> int:
        if len(text) > MAX_SENTENCE_CHARACTERS:
            raise BadRow(f"the sentence is longer than {MAX_SENTENCE_CHARACTERS:,} characters")
        return self._sentences.setdefault(text, len(self._sentences))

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

    def build(self, source: str) -> Corpus:
        require(self._pairs, f"{source} holds no instances")
        sentences, vocabulary = list(self._sentences), Vocabulary()
        sentence, start, end, entity, kind = _matrix(self._mentions, 5).T.copy()
        tokens, offsets, start, end = _tokenize(vocabulary, sentences, sentence, start, end)
        heads, tails = _matrix(self._pairs, 2).T.copy()
        return Corpus(
            source=source,
            sentences=sentences,
            text=Text(vocabulary.words, tokens, offsets, offsets[[0, -1]], [""]),
            mentions=SentenceMentions(sentence, start, end, entity, kind),
            entities=self._names,
            types=[name for name in self._types if name],
            heads=heads,
            tails=tails,
            relations=list(self._relations),
            labels=_matrix(self._labels, 2),
            protocol=self.protocol,
            judged=_matrix(self._judged, 2) if self.protocol == "sentential" else None,
            given=self.given,
            notes=dict(self.notes),
        )


def _matrix(values: bytearray, columns: int) -> np.ndarray:
    return np.frombuffer(values, np.intc).astype(np.int64).reshape(-1, columns)


def _tokenize(
    vocabulary: Vocabulary,
    sentences: list[str],
    sentence: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Token ids, sentence offsets, and the tokens that each character span touches."""
    order = np.argsort(sentence, kind="stable")
    firsts = range(0, len(sentences), _SENTENCES_PER_CHUNK)
    groups = np.split(order, np.searchsorted(sentence[order], firsts[1:]))
    parts, lengths, done = [], [], 0
    for first, group in zip(firsts, groups, strict=True):
        chunk = sentences[first : first + _SENTENCES_PER_CHUNK]
        origins = offsets_of(np.fromiter(map(len, chunk), np.int64) + 1)
        tokens = vocabulary.tokenize("\n".join(chunk))
        origin = origins[sentence[group] - first]
        start[group] = done + np.searchsorted(tokens.ends, origin + start[group], "right")
        end[group] = done + np.searchsorted(tokens.starts, origin + end[group])
        parts.append(tokens.ids)
        lengths.append(np.diff(np.searchsorted(tokens.starts, origins)))
        done += len(tokens.ids)
    return np.concatenate(parts), offsets_of(np.concatenate(lengths)), start, end
