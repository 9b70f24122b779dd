"""A stream of documents as tokenised batches, so that kernels get large arrays."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from dsie_torch.io.documents import Document
from dsie_torch.ragged import offsets_of
from dsie_torch.text.sentences import SentenceSplitter
from dsie_torch.text.text import Text
from dsie_torch.text.tokens import Tokens, Vocabulary


class Batch(NamedTuple):
    documents: list[Document]
    text: str  # the documents, joined by line breaks
    tokens: Tokens  # offsets count characters of `text`
    sentence_offsets: np.ndarray  # [sentences + 1] in tokens
    document_offsets: np.ndarray  # [documents + 1] in sentences
    document_starts: np.ndarray  # [documents] where each starts in `text`


def document_groups(documents: Iterable[Document], characters: int) -> Iterator[list[Document]]:
    """Whole documents, about `characters` at a time: the shards of a pass over raw text."""
    group, size = [], 0
    for document in documents:
        group.append(document)
        size += len(document.text) + 1
        if size >= characters:
            yield group
            group, size = [], 0
    if group:
        yield group


def _mention_edges(group: list[Document]) -> np.ndarray:
    starts = offsets_of(np.array([len(document.text) + 1 for document in group]))
    edges = [
        start + edge
        for start, document in zip(starts.tolist(), group, strict=False)
        for mention in document.mentions or ()
        for edge in mention[:2]
    ]
    return np.array(edges, np.int64)


def text_of(group: list[Document]) -> Text:
    """No token crosses a given mention's edge."""
    return Text.of([one.text for one in group], [one.id for one in group], _mention_edges(group))


class Tokenizer:
    """Makes a batch of a group of documents. No token crosses a given mention's edge."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._splitter = SentenceSplitter(vocabulary)

    def __call__(self, group: list[Document]) -> Batch:
        text = "\n".join(document.text for document in group)
        starts = offsets_of(np.array([len(document.text) + 1 for document in group]))
        tokens = self.vocabulary.tokenize(text, _mention_edges(group))
        sentences = self._splitter.split(text, tokens)
        first_sentences = np.searchsorted(tokens.starts[sentences[:-1]], starts)
        return Batch(group, text, tokens, sentences, first_sentences, starts[:-1])


def batches(
    documents: Iterable[Document], vocabulary: Vocabulary, characters: int = 2_000_000
) -> Iterator[Batch]:
    return map(Tokenizer(vocabulary), document_groups(documents, characters))
