"""A bounded sample of a text's mentions, in which no name drowns the others."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from dsie_torch.data.candidates import Candidates, Mentions
from dsie_torch.keys import KeyTable, first_positions
from dsie_torch.reading.mentions import Spool
from dsie_torch.reading.pairs import wordings
from dsie_torch.reading.reader import Linked
from dsie_torch.text.text import Text

_MARGIN = 40  # tokens read on each side of a mention, for text whose sentences never end
_SMALL = 500_000  # rows that are not worth thinning yet


def mention_rows(linked: Linked) -> pd.DataFrame:
    """`key` stands for a mention's entity; `first` and `last` are the edges of its window."""
    text, start, end = linked.text, linked.found.start, linked.found.end
    columns = {
        "key": linked.links.keys,
        "entity": linked.links.entities,
        "name": pd.Series(linked.mentions.entity_names, dtype=object).to_numpy()[
            linked.mentions.entity
        ],
        "wording": wordings(text, np.stack([start, end], 1)[:, None]),
        "start": start,
        "end": end,
        "first": np.maximum(text.sentence_offsets[text.sentence_of(start)], start - _MARGIN),
        "last": np.minimum(text.sentence_offsets[text.sentence_of(end - 1) + 1], end + _MARGIN),
    }
    # Python strings: Arrow's would refuse the lone surrogates that scraped text can hold.
    return pd.DataFrame({name: pd.Series(own, dtype=own.dtype) for name, own in columns.items()})


def thinned(rows: pd.DataFrame, per_name: int, most: int | None = None) -> pd.DataFrame:
    """The wordings with the lowest keys: a random sample that no order of the shards changes.

    Past `most` rows, the names that have the most lose theirs first.
    """
    rows = rows.sort_values("wording", kind="stable").drop_duplicates(["key", "wording"])
    rank = rows.groupby("key", sort=False).cumcount().to_numpy()
    kept = np.flatnonzero(rank < per_name)
    urgency = rank[kept] + per_name // 4 * (rows["entity"].to_numpy()[kept] < 0)
    return rows.iloc[np.sort(kept[np.argsort(urgency, kind="stable")[:most]])]


def sampled(shards: Iterable[pd.DataFrame], per_name: int, most: int | None = None) -> pd.DataFrame:
    """`thinned` over all of the shards, with the number of each row's `shard`."""
    held: list[pd.DataFrame] = []
    for number, rows in enumerate(shards):
        held.append(rows.assign(shard=number))
        if sum(map(len, held)) > 2 * len(held[0]) + _SMALL:
            held = [thinned(pd.concat(held), per_name, most)]
    return thinned(pd.concat(held), per_name, most).reset_index(drop=True)


def gathered(spool: Spool, rows: pd.DataFrame) -> Candidates:
    """A candidate for each of the `sampled` rows, in a text that holds only their windows."""
    places, parts, origin = rows[["start", "end", "first", "last"]].to_numpy().copy(), [], 0
    for number, at in rows.groupby("shard").indices.items():
        ranges, own = np.unique(places[at, 2:], axis=0, return_inverse=True)
        parts.append(part := spool[number].text.excerpts(ranges))
        places[at] += (origin + part.document_offsets[:-1] - ranges[:, 0])[own.reshape(-1, 1)]
        origin += len(part.tokens)
    entities, (start, end) = KeyTable().add(rows["key"].to_numpy()), places.T[:2].copy()
    names = rows["name"].iloc[first_positions(entities)].tolist()
    mentions = Mentions(start, end, entities, np.full(len(rows), -1), [], names)
    return Candidates(Text.joined(parts), mentions, np.arange(len(rows))[:, None], places[:, 2:])
