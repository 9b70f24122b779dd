"""Align documents with the table: its pairs' sentences, and a sample of other pairs."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dsie_torch.extraction.evidence import corpus_of, describe
from dsie_torch.extraction.linking import Linked
from dsie_torch.extraction.passages import Passages, Spool
from dsie_torch.extraction.pooling import merged
from dsie_torch.extraction.reading import Reader, type_names
from dsie_torch.extraction.table import FactTable, pair_keys
from dsie_torch.io.corpus import Corpus

MAX_BAG = 50
# A pair has a fact; or has none though the table knows both names; or is anything else.
KNOWN, LISTED, OTHER = range(3)
_NEGATIVES = np.array([np.inf, 60_000, 60_000])  # sentences of each kind that are sampled
_NEGATIVES_A_PAIR, _FEWEST_NEGATIVES = 30, 3_000  # and the pairs of them that are kept
_CENSUS_MENTIONS = 300_000


def _kinds(batch: Linked, first: np.ndarray, second: np.ndarray, table: FactTable) -> np.ndarray:
    keys, listed = batch.names.keys, table.has_facts(batch.names.entities)
    ends = keys[first], keys[second]
    known = table.related(pair_keys(*ends)) | table.related(pair_keys(*ends[::-1]))
    return np.where(known, KNOWN, np.where(listed[first] & listed[second], LISTED, OTHER))


def _capped(rows: pd.DataFrame) -> pd.DataFrame:
    """Each wording once, and of a huge bag the sentences whose names are closest."""
    distinct = rows.drop_duplicates(["pair", "wording"]).sort_values("gap", kind="stable")
    return distinct.groupby("pair").head(MAX_BAG)


@dataclass(frozen=True)
class Sampler:
    """Pairs are chosen by their key, so that every shard chooses the same ones."""

    reader: Reader
    rates: np.ndarray  # [kinds]
    seed: int

    def sample(self, part: Passages) -> pd.DataFrame:
        batch, table = self.reader.link(part), self.reader.table
        first, second = batch.pairs()
        pairs, kinds = batch.unordered(first, second), _kinds(batch, first, second, table)
        draws = pair_keys(pairs, np.full_like(pairs, self.seed)).view(np.uint64) / 2.0**64
        rows = pd.DataFrame(
            {
                "pair": pairs,
                "kind": kinds,
                "draw": draws / self.rates[kinds],
                "wording": batch.wordings(first, second),
                "gap": part.starts[second] - part.ends[first],
            }
        )
        rows = _capped(rows[rows["draw"] <= 1])
        first, second = first[rows.index], second[rows.index]
        types = type_names(self.reader.typed(batch, np.append(first, second)))
        return rows.reset_index(drop=True).join(describe(batch, first, second, types, table))


def make_sampler(reader: Reader, parts: Spool, seed: int) -> Sampler:
    counts, mentions = np.ones(3), 1
    for batch in map(reader.link, parts.sample(_CENSUS_MENTIONS)):
        counts += np.bincount(_kinds(batch, *batch.pairs(), reader.table), minlength=3)
        mentions += len(batch.part.starts)
    return Sampler(
        reader, np.minimum(1, _NEGATIVES * mentions / counts / (parts.mentions + 1)), seed
    )


def gather(samples: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """The shards' samples as one, with negative pairs in proportion to the table's."""
    rows = merged(samples, lambda parts: _capped(pd.concat(parts)), len)
    pairs = rows.drop_duplicates("pair")
    draws = np.sort(pairs.loc[pairs["kind"] != KNOWN, "draw"])
    wanted = max(_FEWEST_NEGATIVES, _NEGATIVES_A_PAIR * (len(pairs) - len(draws)))
    cut = draws[wanted] if wanted < len(draws) else np.inf
    return rows[(rows["kind"] == KNOWN) | (rows["draw"] < cut)].reset_index(drop=True)


def labelled(rows: pd.DataFrame, table: FactTable) -> Corpus:
    """Both directions of every row, each labelled with the table's facts."""
    facts = defaultdict(list)
    heads, relations, tails = table.facts[
        np.isin(table.keys[table.facts[:, 0]], rows[["head_key", "tail_key"]])
    ].T
    for head, relation, tail in zip(
        table.keys[heads].tolist(), relations.tolist(), table.keys[tails].tolist(), strict=True
    ):
        facts[head, tail].append(table.relations[relation])
    # A dependency path is a second wording of its sentence.
    wordings = pd.concat([rows.assign(path=""), rows[rows["path"] != ""]], ignore_index=True)
    return corpus_of(wordings, facts)
