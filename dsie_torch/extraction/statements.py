"""Score the pairs of one shard, and keep those that state a relation."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dsie_torch.extraction.evidence import corpus_of, describe
from dsie_torch.extraction.linking import Linked
from dsie_torch.extraction.passages import Passages
from dsie_torch.extraction.pooling import Statements, strongest
from dsie_torch.extraction.reading import Reader, type_names
from dsie_torch.extraction.table import pair_keys
from dsie_torch.io.corpus import Corpus

# Log-odds taken off for each token between the names past the first few, where features pile up.
_DISTANCE, _NEAR = 0.2, 4


@dataclass(frozen=True)
class Scorer:
    reader: Reader
    log_odds: Callable[[Corpus], np.ndarray]  # [instances, relations]

    def _odds(
        self, batch: Linked, corpus: Corpus, heads: np.ndarray, tails: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """[pairs, relations] The log-odds, and whether they come from the dependency path."""
        odds = self.log_odds(replace(corpus, heads=heads, tails=tails))
        by_path = np.zeros(odds.shape, bool)
        if batch.part.parse:
            rows = describe(batch, heads, tails, type_names(corpus), self.reader.table)
            if len(at := np.flatnonzero(rows["path"] != "")):
                other = self.log_odds(corpus_of(rows.iloc[at]))
                by_path[at], odds[at] = other > odds[at], np.maximum(other, odds[at])
        return odds, by_path

    def statements(self, part: Passages) -> tuple[Statements, np.ndarray]:
        """And the (pair, wording) of everything that was scored."""
        batch, table = self.reader.link(part), self.reader.table
        keys, entities = batch.names.keys, batch.names.entities
        first, second = batch.pairs()
        uses = np.stack([batch.unordered(first, second), batch.wordings(first, second)], 1)
        heads, tails = np.append(first, second), np.append(second, first)
        corpus = self.reader.typed(batch, np.arange(len(keys)))
        odds, by_path = self._odds(batch, corpus, heads, tails)
        rows, relations = np.divmod(np.flatnonzero(odds > 0), odds.shape[1])
        pairs, doubt = (
            pair_keys(keys[heads], keys[tails]),
            self.reader.short_forms.doubt(batch.names),
        )
        gaps = (part.starts[second] - part.ends[first])[rows % len(uses)]
        own = odds[rows, relations] - _DISTANCE * np.maximum(gaps - _NEAR, 0)
        columns = {
            "fact": pair_keys(pairs[rows], relations),
            "wording": uses[rows % len(uses), 1],
            "odds": own - doubt[heads[rows]] - doubt[tails[rows]],
        }
        votes = strongest(pd.DataFrame(columns))
        best = votes.drop_duplicates("fact")
        rows, relations = rows[best.index], relations[best.index]
        evidence = describe(batch, heads[rows], tails[rows], type_names(corpus), table).assign(
            fact=best["fact"].to_numpy(),
            odds=best["odds"].to_numpy(),
            relation=relations,
            pair=uses[rows % len(uses), 0],
        )
        evidence["path"] = evidence["path"].where(by_path[rows, relations], "")
        sizes = Counter(
            documents=len(part.documents),
            sentences=len(part.sentence_offsets) - 1,
            tokens=len(part.tokens),
            mentions=len(keys),
            pairs=len(first),
        )
        named, together = np.unique(entities[entities >= 0]), np.unique(pairs[table.related(pairs)])
        return Statements(votes, evidence, named, together, sizes), uses
