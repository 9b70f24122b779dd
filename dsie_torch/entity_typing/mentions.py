"""The mentions of names in documents, and a bounded sample of them to learn from."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from dsie_torch.cpi.corpus import Spans
from dsie_torch.entity_typing.capitals import NameFinder
from dsie_torch.entity_typing.dictionary import Dictionary, plain_names
from dsie_torch.entity_typing.knowledge import Capitals
from dsie_torch.errors import require
from dsie_torch.extraction.mentions import MentionFinder
from dsie_torch.extraction.passages import Passages
from dsie_torch.io.corpus import Corpus, CorpusBuilder
from dsie_torch.keys import span_keys, string_keys
from dsie_torch.shards.batches import Batch

_MARGIN = 200  # characters kept on each side of a mention, for text whose sentences never end
_WORDING = 4  # tokens on each side that must differ, or two mentions are copies
_SMALL = 500_000  # rows that are not worth thinning yet


class CasualFinder(MentionFinder):
    """Finds names by `Capitals`, so that it needs no careful writer."""

    def __init__(self, dictionary: Dictionary, capitals: Capitals) -> None:
        super().__init__([], None, None)
        self._spellings, self._usage = dictionary.plain, capitals

    def _start_afresh(self) -> None:
        super()._start_afresh()
        self._finder = NameFinder(self._spellings, self._usage, self.vocabulary)

    def _found(self, batch: Batch) -> Spans:
        return self._finder.find(batch)


def mention_rows(dictionary: Dictionary, part: Passages) -> pd.DataFrame:
    """A row for each mention. `key` stands for its entity, and `wording` for its surroundings."""
    text, (starts, ends) = part.text, part.spans.T
    written = [" ".join(text[start:end].split()) for start, end in part.spans.tolist()]
    distinct, names = pd.factorize(np.array(written, object))
    plain = plain_names(names.tolist())
    entities = dictionary.find(plain)
    for at in np.flatnonzero(entities >= 0):
        plain[at] = dictionary.plain[entities[at]]
    bounds, sentences = part.sentence_offsets, part.sentences
    near = (
        np.maximum(part.starts - _WORDING, bounds[sentences]),
        np.minimum(part.ends + _WORDING, bounds[sentences + 1]),
    )
    first = np.maximum(part.sentence_spans[sentences, 0], starts - _MARGIN)
    last = np.minimum(part.sentence_spans[sentences, 1], ends + _MARGIN)
    documents = part.documents_at(first)
    texts = {
        "written": written,
        "sentence": [text[a:b] for a, b in zip(first.tolist(), last.tolist(), strict=True)],
        "document": [part.documents[number] for number in documents.tolist()],
    }
    return pd.DataFrame(
        {
            "key": string_keys(plain)[distinct],
            "listed": entities[distinct],
            "wording": span_keys(part.token_keys, *near),
            "sentence_start": first - part.document_starts[documents],
            "start": starts - first,
            "end": ends - first,
            # Python strings: Arrow's would refuse the lone surrogates that scraped text can hold.
            **{name: pd.Series(values, dtype=object) for name, values in texts.items()},
        }
    )


def _thinned(rows: pd.DataFrame, per_name: int, most: int | None) -> pd.DataFrame:
    """The wordings with the lowest keys: a random sample that no order of the shards changes."""
    rows = rows.sort_values("wording", kind="stable").drop_duplicates(["key", "wording"])
    rank = rows.groupby("key", sort=False).cumcount().to_numpy()
    kept = np.flatnonzero(rank < per_name)
    urgency = rank[kept] + per_name // 4 * (rows["listed"].to_numpy()[kept] < 0)
    return rows.iloc[np.sort(kept[np.argsort(urgency, kind="stable")[:most]])]


def sampled(shards: Iterable[pd.DataFrame], per_name: int, most: int | None = None) -> pd.DataFrame:
    """At most `per_name` distinct wordings for each entity, so that no name drowns the others.

    Past `most` rows, the names that have the most lose theirs first.
    """
    held: list[pd.DataFrame] = []
    for rows in shards:
        held.append(rows)
        if sum(map(len, held)) > 2 * len(held[0]) + _SMALL:
            held = [_thinned(pd.concat(held), per_name, most)]
    require(held, "the documents hold no text")
    return _thinned(pd.concat(held), per_name, most).reset_index(drop=True)


def corpus_of(rows: pd.DataFrame, dictionary: Dictionary) -> Corpus:
    """An instance for each row, under the dictionary's spelling of its name."""
    builder = CorpusBuilder()
    builder.protocol = "typing"
    fields = ("sentence", "start", "end", "key", "written", "listed")
    for text, start, end, key, name, entity in zip(
        *(rows[f].tolist() for f in fields), strict=True
    ):
        name = dictionary.names[entity] if entity >= 0 else name
        mention = builder.mention(builder.sentence(text), (start, end), key, name)
        builder.instance(mention, mention)
    return builder.build("the documents")
