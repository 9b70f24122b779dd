"""A stream of documents in groups, so that kernels get large arrays."""

from collections.abc import Iterable, Iterator

import numpy as np

from dsie_torch.io.documents import Document
from dsie_torch.ragged import offsets_of
from dsie_torch.text.text import Text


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
    texts, ids = [one.text for one in group], [one.id for one in group]
    places = [getattr(one, "places", None) for one in group]
    return Text.of(texts, ids, _mention_edges(group), places)
