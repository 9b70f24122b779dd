"""Pairs of mentions as table rows, with the text that a person or a model needs to judge them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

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
    spans = part.spans[np.sort([heads, tails], axis=0)].tolist()
    columns["path"] = [
        part.parse.path(part.text, *pair) if part.parse else "" for pair in zip(*spans, strict=True)
    ]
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


def _along_path(row: Any) -> tuple[str, int, int, int, int]:
    head = row.sentence[row.head_start : row.head_end]
    tail = row.sentence[row.tail_start : row.tail_end]
    ahead = row.head_start < row.tail_start
    text = " ".join((head, row.path, tail) if ahead else (tail, row.path, head))
    head_start, tail_start = (0, len(text) - len(tail)) if ahead else (len(text) - len(head), 0)
    return text, head_start, head_start + len(head), tail_start, tail_start + len(tail)


def _as_read(rows: pd.DataFrame) -> pd.DataFrame:
    """A row with a dependency path is read as its two names with the path between them."""
    parsed = rows["path"] != ""
    if parsed.any():
        columns = ["sentence", "head_start", "head_end", "tail_start", "tail_end"]
        rewritten = map(_along_path, rows[parsed].itertuples())
        rows = rows.copy()
        rows.loc[parsed, columns] = pd.DataFrame(rewritten, rows.index[parsed], columns)
    return rows


def _mentions(builder: CorpusBuilder, rows: pd.DataFrame, role: str) -> Iterable[int]:
    fields = ["sentence", role, *(f"{role}_{of}" for of in ("start", "end", "key", "type"))]
    for text, name, start, end, key, kind in zip(*(rows[f].tolist() for f in fields), strict=True):
        yield builder.mention(builder.sentence(text), (start, end), str(key), name, kind)


def corpus_of(
    rows: pd.DataFrame, facts: Mapping[tuple[int, int], Sequence[str]] | None = None
) -> Corpus:
    """An instance for each row. With `facts`, by entity keys, two: one in each direction."""
    builder, rows = CorpusBuilder(), _as_read(rows)
    mentions = zip(_mentions(builder, rows, "head"), _mentions(builder, rows, "tail"), strict=True)
    keys = zip(rows["head_key"].tolist(), rows["tail_key"].tolist(), strict=True)
    for (head, tail), pair in zip(mentions, keys, strict=True):
        builder.instance(head, tail, facts.get(pair, ()) if facts else ())
        if facts:
            builder.instance(tail, head, facts.get(pair[::-1], ()))
    return builder.build("the documents")
