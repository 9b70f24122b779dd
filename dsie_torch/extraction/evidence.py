"""Pairs of mentions as table rows, with the text that a person or a model needs to judge them."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from dsie_torch.extraction.linking import Linked
from dsie_torch.extraction.table import FactTable
from dsie_torch.io.corpus import Corpus, CorpusBuilder

_MARGIN = 400  # characters kept on each side of a pair, for text whose sentences never end


def _texts(text: str, spans: np.ndarray) -> list[str]:
    return [text[start:end] for start, end in spans.tolist()]


def describe(
    batch: Linked,
    heads: np.ndarray,
    tails: np.ndarray,
    types: np.ndarray,
    table: FactTable,
) -> pd.DataFrame:
    """A row for each pair. `types` holds the type name of each of the batch's mentions."""
    part, names = batch
    first, last = part.sentence_spans[part.sentences[heads]].T
    first = np.maximum(first, np.minimum(part.spans[heads, 0], part.spans[tails, 0]) - _MARGIN)
    last = np.minimum(last, np.maximum(part.spans[heads, 1], part.spans[tails, 1]) + _MARGIN)
    documents = part.documents_at(first)
    columns = {
        "sentence": _texts(part.text, np.stack([first, last], 1)),
        "document": [part.documents[number] for number in documents.tolist()],
        "sentence_start": first - part.document_starts[documents],
    }
    for role, mentions in (("head", heads), ("tail", tails)):
        written = _texts(part.text, part.spans[names.full[mentions]])
        entities = names.entities[mentions].tolist()
        columns |= {
            role: [
                table.spellings[entity] if entity >= 0 else " ".join(text.split())
                for entity, text in zip(entities, written, strict=True)
            ],
            f"{role}_start": part.spans[mentions, 0] - first,
            f"{role}_end": part.spans[mentions, 1] - first,
            f"{role}_type": types[mentions],
            f"{role}_key": names.keys[mentions],
        }
    # Python strings: Arrow's would refuse the lone surrogates that scraped text can hold.
    return pd.DataFrame(
        {
            name: pd.Series(values, dtype=getattr(values, "dtype", object))
            for name, values in columns.items()
        }
    )


def _mentions(builder: CorpusBuilder, rows: pd.DataFrame, role: str) -> Iterable[int]:
    fields = ["sentence", role, *(f"{role}_{of}" for of in ("start", "end", "key", "type"))]
    for text, name, start, end, key, kind in zip(*(rows[f].tolist() for f in fields), strict=True):
        yield builder.mention(builder.sentence(text), (start, end), str(key), name, kind)


def corpus_of(
    rows: pd.DataFrame, facts: Mapping[tuple[int, int], Sequence[str]] | None = None
) -> Corpus:
    """An instance for each row. With `facts`, by entity keys, two: one in each direction."""
    builder = CorpusBuilder()
    mentions = zip(_mentions(builder, rows, "head"), _mentions(builder, rows, "tail"), strict=True)
    keys = zip(rows["head_key"].tolist(), rows["tail_key"].tolist(), strict=True)
    for (head, tail), pair in zip(mentions, keys, strict=True):
        builder.instance(head, tail, facts.get(pair, ()) if facts else ())
        if facts:
            builder.instance(tail, head, facts.get(pair[::-1], ()))
    return builder.build("the documents")
