"""What every scorer reads: tuples of mentions, each in a window of text."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from dsie_torch.data.views import view_keys
from dsie_torch.io.corpus import Corpus
from dsie_torch.ragged import offsets_of, take_rows
from dsie_torch.text.text import Text


def gaps_of(spans: np.ndarray) -> np.ndarray:
    starts, ends = spans.transpose(2, 0, 1)
    first = ends.min(axis=1)
    return np.stack([first, np.maximum(starts.max(axis=1), first)], 1)


@dataclass(frozen=True)
class Mentions:
    start: np.ndarray  # in the text's tokens
    end: np.ndarray  # excluded
    entity: np.ndarray  # in `entity_names`, where those are known
    type: np.ndarray  # in `type_names`, or -1
    type_names: list[str]
    entity_names: list[str]


@dataclass(frozen=True)
class ReadyMade:
    """Features that came with the file, a row for each mention. A candidate has its head's."""

    names: list[str]
    ids: np.ndarray
    offsets: np.ndarray


@dataclass(frozen=True)
class Candidates:
    """A window may be any length, and may hold mentions that are no argument.

    `words`, `between` and `argument` give what `torch.nn.EmbeddingBag` takes, on `device`.

    >>> starts, unknown = np.array([0, 3]), np.array([-1, -1])
    >>> mentions = Mentions(starts, starts + 1, np.arange(2), unknown, [], ["Mira", "Acme"])
    >>> text, pairs = Text.of(["Mira has left Acme"]), np.array([[0, 1], [1, 0]])
    >>> candidates = Candidates(text, mentions, pairs, np.array([[0, 4], [0, 4]]))
    >>> ids, offsets = candidates.between(1000)
    >>> len(ids), offsets.tolist(), candidates.reversed.tolist()
    (4, [0, 2], [False, True])
    """

    text: Text
    mentions: Mentions
    arguments: np.ndarray  # [n, arity] in `mentions`: (head, tail), or one mention to be typed
    windows: np.ndarray  # [n, (start, end)] the tokens that may be read
    given: ReadyMade | None = None  # in place of a text
    device: str = "cpu"

    @classmethod
    def of(cls, corpus: Corpus) -> Candidates:
        """The instances, each in its sentence."""
        roles = [corpus.heads] if corpus.task == "types" else [corpus.heads, corpus.tails]
        candidates = cls.in_sentences(corpus, np.stack(roles, 1))
        if corpus.given is None:
            return candidates
        names, ids, offsets = corpus.given
        lengths = np.zeros(len(corpus.mentions.start), np.int64)
        lengths[corpus.heads] = np.diff(offsets)
        return replace(candidates, given=ReadyMade(names, ids, offsets_of(lengths)))

    @classmethod
    def in_sentences(cls, corpus: Corpus, arguments: np.ndarray) -> Candidates:
        sentence, start, end, entity, kind = corpus.mentions
        mentions = Mentions(start, end, entity, kind, corpus.types, corpus.entities)
        windows = corpus.text.sentence_offsets[sentence[arguments[:, :1]] + [0, 1]]
        return cls(corpus.text, mentions, arguments, windows)

    def __len__(self) -> int:
        return len(self.arguments)

    @property
    def arity(self) -> int:
        return self.arguments.shape[1]

    def take(self, rows: np.ndarray | slice) -> Candidates:
        """Some of them, with the same text and mentions."""
        return replace(self, arguments=self.arguments[rows], windows=self.windows[rows])

    def to(self, device: torch.device | str) -> Candidates:
        return replace(self, device=str(device))

    @property
    def spans(self) -> np.ndarray:
        """[n, arity, (start, end)] in the text's tokens."""
        return np.stack([self.mentions.start[self.arguments], self.mentions.end[self.arguments]], 2)

    @property
    def gaps(self) -> np.ndarray:
        """[n, (start, end)] the tokens between the arguments; none where they touch or nest."""
        return gaps_of(self.spans)

    @property
    def reversed(self) -> torch.Tensor:
        """bool [n] the tail comes before the head."""
        starts = self.mentions.start[self.arguments]
        return torch.as_tensor(starts[:, -1] < starts[:, 0], device=self.device)

    def distinct_windows(self) -> tuple[np.ndarray, np.ndarray]:
        """[windows, 2] in the text's order, and [n] each candidate's, to read a window once."""
        size = len(self.text.tokens) + 1
        keys, own = np.unique(self.windows @ np.array([size, 1]), return_inverse=True)
        return np.stack(np.divmod(keys, size), 1), own

    def words(self, spans: np.ndarray, buckets: int) -> tuple[torch.Tensor, torch.Tensor]:
        """The words of [n, 2] token ranges, hashed below `buckets`, and where each range starts.

        Case and accents are ignored, and a word has the same id in every text.
        """
        positions, offsets = take_rows(spans.ravel(), 2 * np.arange(len(spans)))
        ids = view_keys(self.text)[self.text.tokens[positions], 0] % buckets
        return torch.from_numpy(ids).to(self.device), torch.from_numpy(offsets[:-1]).to(self.device)

    def between(self, buckets: int) -> tuple[torch.Tensor, torch.Tensor]:
        return self.words(self.gaps, buckets)

    def argument(self, place: int, buckets: int) -> tuple[torch.Tensor, torch.Tensor]:
        """`place` is 0 for the head and 1 for the tail."""
        return self.words(self.spans[:, place], buckets)


def names_of(instances: Corpus | Candidates) -> list[str]:
    """The name of each instance."""
    if isinstance(instances, Corpus):
        instances.require_task("types")
        instances = Candidates.of(instances)
    mentions = instances.mentions
    return [mentions.entity_names[at] for at in mentions.entity[instances.arguments[:, 0]].tolist()]
