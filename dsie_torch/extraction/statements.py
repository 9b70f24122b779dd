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

    def statements(self, part: Passages) -> Statements:
        batch, table = self.reader.link(part), self.reader.table
        first, second = batch.pairs()
        heads, tails = np.append(first, second), np.append(second, first)
        corpus = self.reader.typed(batch, np.arange(len(part.starts)))
        odds, by_path = self._odds(batch, corpus, heads, tails)
        rows, relations = np.nonzero(odds > 0)
        keys, entities = batch.names.keys, batch.names.entities
        pairs = pair_keys(keys[heads], keys[tails])
        heads, tails, doubt = heads[rows], tails[rows], self.reader.short_forms.doubt(batch.names)
        votes = pd.DataFrame(
            {
                "fact": pair_keys(pairs[rows], relations),
                "wording": batch.wordings(heads, tails),
                "odds": odds[rows, relations] - doubt[heads] - doubt[tails],
            }
        )
        votes = strongest(votes)
        best = votes.drop_duplicates("fact")
        at = best.index
        evidence = describe(batch, heads[at], tails[at], type_names(corpus), table).assign(
            fact=best["fact"].to_numpy(), odds=best["odds"].to_numpy(), relation=relations[at]
        )
        evidence["path"] = evidence["path"].where(by_path[rows[at], relations[at]], "")
        together = np.unique(pairs[table.related(pairs)])
        sizes = Counter(
            documents=len(part.documents),
            tokens=len(part.tokens),
            sentences=len(part.sentence_offsets) - 1,
            mentions=len(keys),
            pairs=len(first),
        )
        return Statements(votes, evidence, np.unique(entities[entities >= 0]), together, sizes)
