"""A shard of documents with its mentions: what every later step reads."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from dsie_torch.extraction.parsing import Parse
from dsie_torch.extraction.spans import Sentences
from dsie_torch.io.corpus import Corpus
from dsie_torch.io.store import load_record, save_record
from dsie_torch.scratch import scratch_folder
from dsie_torch.text.tokens import Vocabulary


@dataclass(frozen=True)
class Passages:
    """It has a vocabulary of its own, so any process can make or read it."""

    utf8: np.ndarray  # the documents, joined by line breaks
    documents: list[str]
    document_starts: np.ndarray  # [documents] in characters
    words: list[str]
    word_keys: np.ndarray  # [words] ignoring case
    tokens: np.ndarray
    sentence_offsets: np.ndarray
    sentence_spans: np.ndarray  # [sentences, 2] in characters
    starts: np.ndarray  # [mentions] in tokens, ascending
    ends: np.ndarray
    spans: np.ndarray  # [mentions, 2] in characters
    keys: np.ndarray  # [mentions] as `table.name_keys`
    type_names: list[str]
    types: np.ndarray  # [mentions] the type that came with the mention, or -1
    parse: Parse | None

    @cached_property
    def text(self) -> str:
        return self.utf8.tobytes().decode("utf-8", "surrogatepass")

    @cached_property
    def token_keys(self) -> np.ndarray:
        return self.word_keys[self.tokens]

    @cached_property
    def sentences(self) -> np.ndarray:
        """[mentions]"""
        return np.searchsorted(self.sentence_offsets, self.starts, "right") - 1

    def corpus(self, vocabulary: Vocabulary) -> Corpus:
        tokens = vocabulary.adopt(self.words, self.tokens)
        sentences = Sentences(vocabulary, tokens, self.sentence_offsets)
        return sentences.with_spans(self.starts, self.ends)

    def documents_at(self, characters: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.document_starts, characters, "right") - 1


class Spool:
    """Passages kept on disk, so that several passes tokenise and tag the text only once."""

    def __init__(self, folder: Path, parts: Iterable[Passages]) -> None:
        self._folder, self._count, self.mentions = folder, 0, 0
        for part in parts:
            save_record(part, folder, str(self._count))
            self._count += 1
            self.mentions += len(part.starts)

    def __iter__(self) -> Iterator[Passages]:
        return self.sample(self.mentions)

    def sample(self, mentions: int) -> Iterator[Passages]:
        """Evenly spread shards with about that many mentions in all."""
        wanted = min(self._count, -(-self._count * max(mentions, 1) // max(self.mentions, 1)))
        for number in range(wanted):
            yield load_record(Passages, self._folder, str(number * self._count // wanted))


@contextmanager
def spooled(parts: Iterable[Passages]) -> Iterator[Spool]:
    with scratch_folder() as folder:
        yield Spool(folder, parts)
