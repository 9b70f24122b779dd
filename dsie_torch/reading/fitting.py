"""What a sample of the text shows of how it writes the table's names."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from dsie_torch.reading.matching import match
from dsie_torch.reading.mentions import Shard
from dsie_torch.table import Table
from dsie_torch.text.forms import GUESS, PROPER
from dsie_torch.text.naming import readable
from dsie_torch.text.spellings import capitals_of
from dsie_torch.text.text import Text

SAMPLE = 4_000_000  # tokens
_FEWEST_DOCUMENTS, _CONFIRMED = 2, 0.3  # of those that have a guessed form


def _guessed(text: Text, table: Table) -> pd.DataFrame:
    """A row for each guessed form and document: does a sure name there say that it is right?"""
    found = table.occurrences(text)
    found = found.take(found.outermost & (table.meaning[found.name] >= 0))
    guessed = table.kind[found.name] == GUESS
    places = np.stack([text.document_of(found.start), table.meaning[found.name]], 1)
    named = table.support(places[~guessed], places[guessed])[0]
    start = found.start[guessed]  # after another capital it is part of another name
    named &= (capitals_of(text, start - 1) <= 0) | np.isin(start, text.sentence_offsets)
    rows = {"form": found.name[guessed], "document": places[guessed, 0], "named": named}
    return pd.DataFrame(rows).drop_duplicates(["form", "document"])


def with_mentioned(table: Table, shards: Iterable[Shard]) -> Table:
    """With the names of the mentions that bring one of its ids, so that it needs no aliases."""
    uses: Counter[tuple[str, str]] = Counter()
    for shard in shards:
        given = shard.given.take(shard.given.id >= 0)
        spans = zip(given.id.tolist(), given.start.tolist(), given.end.tolist(), strict=True)
        uses.update((given.ids[at], readable(shard.text.spell(*span))) for at, *span in spans)
    if not uses:
        return table
    ids, names = zip(*sorted(uses, key=lambda use: (-uses[use], use)), strict=True)
    return table.with_mentioned(ids, names)


def fitted(table: Table, sample: Iterable[Text]) -> Table:
    """With `GM` as a name of `General Motors` if the documents that have one tend to have both.

    And with capitals counting for nothing if the text writes most of the names without them.
    """
    guesses, small, capital = [], 0, 0
    for text in sample:
        guesses.append(_guessed(text, table))
        matches = match(text, table)
        capitals = capitals_of(text, matches.start[matches.met & matches.outermost])
        small, capital = small + int((capitals == 0).sum()), capital + int((capitals > 0).sum())
    uses = pd.concat(guesses).groupby("form")["named"].agg(["sum", "mean"])
    kinds = table.kind.copy()
    kinds[uses.index[(uses["sum"] >= _FEWEST_DOCUMENTS) & (uses["mean"] >= _CONFIRMED)]] = PROPER
    same = np.array_equal(kinds, table.kind) and small <= capital
    return table if same else replace(table, kinds=kinds, cased=bool(small <= capital))
