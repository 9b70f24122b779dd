"""Tokenised text: what every finder, linker and scorer reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from dsie_torch.ragged import offsets_of
from dsie_torch.text.sentences import SentenceSplitter
from dsie_torch.text.tokens import Vocabulary

Value = TypeVar("Value")


@dataclass(frozen=True)
class Source:
    """The characters behind the tokens."""

    utf8: np.ndarray  # the documents, joined by line breaks
    starts: np.ndarray  # [tokens] in characters
    ends: np.ndarray  # end excluded
    document_starts: np.ndarray  # [documents] in characters

    @cached_property
    def string(self) -> str:
        return self.utf8.tobytes().decode("utf-8", "surrogatepass")


@dataclass(frozen=True)
class Text:
    """Documents as flat arrays, with a vocabulary of their own, so any process can read them.

    >>> text = Text.of(["Mira left. She won.", "Rain"])
    >>> text.sentence_offsets.tolist(), text.document_offsets.tolist(), text.spell(3, 5)
    ([0, 3, 6, 7], [0, 6, 7], 'She won')
    """

    words: list[str]
    tokens: np.ndarray  # in `words`
    sentence_offsets: np.ndarray  # [sentences + 1] in tokens
    document_offsets: np.ndarray  # [documents + 1] in tokens
    documents: list[str]  # their ids
    source: Source | None = None

    @classmethod
    def of(
        cls,
        texts: Sequence[str],
        ids: Sequence[str] | None = None,
        breaks: np.ndarray | None = None,
    ) -> "Text":
        """No token crosses one of the `breaks`, which count characters of the joined texts."""
        string, vocabulary = "\n".join(texts), Vocabulary()
        origins = offsets_of(np.fromiter(map(len, texts), np.int64, len(texts)) + 1)
        tokens = vocabulary.tokenize(string, breaks)
        utf8 = np.frombuffer(string.encode("utf-8", "surrogatepass"), np.uint8)
        edges = tokens.starts.astype(np.int32), tokens.ends.astype(np.int32)
        return cls(
            vocabulary.words,
            tokens.ids,
            SentenceSplitter(vocabulary).split(string, tokens),
            np.searchsorted(tokens.starts, origins),
            [*map(str, range(len(texts)))] if ids is None else list(ids),
            Source(utf8, *edges, origins[:-1]),
        )

    @cached_property
    def _properties(self) -> dict[Any, Any]:
        return {}

    def per_word(self, compute: Callable[[list[str]], Value]) -> Value:
        """`compute(words)`, worked out once for this text."""
        if compute not in self._properties:
            self._properties[compute] = compute(self.words)
        return self._properties[compute]

    def sentence_of(self, positions: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.sentence_offsets, positions, "right") - 1

    def document_of(self, positions: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.document_offsets, positions, "right") - 1

    def spell(self, start: int, end: int) -> str:
        """Some tokens as they were written or, with no source, joined by spaces."""
        if self.source is None or end <= start:
            return " ".join(self.words[word] for word in self.tokens[start:end].tolist())
        return self.source.string[self.source.starts[start] : self.source.ends[end - 1]]
