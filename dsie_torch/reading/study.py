"""One pass over the documents, which chooses the passages to learn from."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dsie_torch.data.candidates import gaps_of
from dsie_torch.errors import InputError
from dsie_torch.keys import row_keys
from dsie_torch.ragged import offsets_of, row_of_each, take_rows
from dsie_torch.reading.lexicon import Lexicon
from dsie_torch.reading.matching import Matches, Trust, match, uses_of
from dsie_torch.reading.mentions import Found, Part, Shard, Spool, as_shard
from dsie_torch.reading.pairs import phrases, wordings
from dsie_torch.shards import Workers, map_shards
from dsie_torch.table import Table
from dsie_torch.text.language import has_stemmer, language_of
from dsie_torch.text.naming import PLAIN, Naming
from dsie_torch.text.text import Text

_SAMPLE = 4_000_000  # tokens that decide the language, and give the words their vectors
_LARGE = 5_000_000  # tokens
_STEMMING_GAIN, _SLACK = 1.05, 10  # in the pairs that meet
_MOST_A_PAIR = 30  # windows
_NESTED = 0.1  # of the pairs, those that meet only inside a longer name, from which names may nest
# Text in which no pair meets, for each token in which one does: for the network, and at most.
OTHERS, MOST_OTHERS = 0.25, 3.0
_FEWEST_OTHERS, _ENOUGH_OTHERS = 3_000, 100_000  # tokens
_RARE = 0.1, 0.25  # shares of the text in which pairs meet, between which `rarity` falls to 0
_FAR = 2  # a pair in two sentences waits for this many rounds of the nearer ones
_CONTEXT = 2  # windows before a chosen one, in which its short forms may be spelled out
# Pairs. With fewer an estimate says nothing, and more would add less to it than to learning.
_FEWEST_HIDDEN, _ENOUGH_HIDDEN = 10, 300


@dataclass(frozen=True)
class Study:
    table: Table  # with its names stemmed, if that finds more of its facts
    hidden: np.ndarray  # bool [facts] kept from all that learns
    trust: Trust
    language: str
    sample: list[Text]
    shard: Shard  # the chosen passages
    windows: np.ndarray  # those of its windows that were chosen; the others are their context
    stating: np.ndarray  # those of the chosen in which a pair of the table meets
    rarity: float  # from 0 to 1: how little of the text such windows are
    stands_for: float  # how many windows each of the other chosen ones stands for
    tokens: int  # of all the documents
    # [n, (head's key, tail's key, label)] facts that a reviewer found wrong
    denied: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.int64))

    @property
    def large(self) -> bool:
        """Whether time counts for more than the last few facts."""
        return self.tokens > _LARGE

    @cached_property
    def taught(self) -> Table:
        return self.table.take(~self.hidden)

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon.of(self.shard.text, self.sample)


def _pair_keys(entities: np.ndarray) -> np.ndarray:
    return row_keys(*np.sort(entities, axis=1).T)


def _pairs_met(texts: list[Text], table: Table) -> int:
    found = (match(text, table) for text in texts)
    return len(np.unique(np.concatenate([_pair_keys(one.entity[one.meetings]) for one in found])))


def _stemmed(sample: list[Text], table: Table, language: str) -> Table:
    plain = table.stemmed(PLAIN)
    if not has_stemmer(language):
        return plain
    stemmed = plain.stemmed(Naming(language))
    return (
        stemmed
        if _pairs_met(sample, stemmed) > _STEMMING_GAIN * _pairs_met(sample, plain) + _SLACK
        else plain
    )


def _capped(rows: pd.DataFrame) -> pd.DataFrame:
    """Each wording once, in an order that the order of the documents does not change.

    Words that stand between many pairs are likely to state a fact. So they come first, but for
    each pair only once, lest its commonest phrase crowd out the others.
    """
    rows = rows.sort_values(["far", "nested", "wording"], kind="stable")
    rows = rows.drop_duplicates(["pair", "wording"])
    again = rows.groupby(["pair", "between"]).cumcount()
    pairs = (again == 0).groupby(rows["between"]).transform("sum")
    order = np.lexsort(
        (rows["gap"], -pairs / 2 ** again.clip(upper=30), rows["nested"], rows["far"])
    )
    rows = rows.iloc[order].drop_duplicates(["pair", "shard", "window"])
    return rows.groupby("pair").head(_MOST_A_PAIR)


def _meetings(text: Text, matches: Matches, table: Table, number: int) -> pd.DataFrame:
    at = matches.meetings
    spans, window = (
        np.stack([matches.start[at], matches.end[at]], 2),
        text.window_of(matches.start[at[:, 0]]),
    )
    columns = {
        "pair": _pair_keys(matches.entity[at]),
        "far": text.sentence_of(spans[:, 1, 0]) > text.sentence_of(spans[:, 0, 1] - 1),
        "wording": wordings(text, spans),
        "between": phrases(text, spans, table.tuples.find(row_keys(*matches.entity[at].T)) >= 0),
        "gap": np.diff(gaps_of(spans))[:, 0],
        "lowered": matches.lowered[at].any(axis=1),
        "nested": ~matches.outermost[at].all(axis=1),
        "shard": np.full(len(at), number),
        "window": window,
        "tokens": np.diff(text.windows)[window],
    }
    rows = pd.DataFrame(columns)
    kinds = rows[~rows["lowered"]], rows[rows["lowered"]]
    return pd.concat([_capped(kinds[0]), _capped(kinds[1]) if len(kinds[1]) else None])


def _others(text: Text, matches: Matches, number: int) -> pd.DataFrame:
    """Windows in which no pair meets. Those with several of the table's names are `surer` of it."""
    windows, size = text.window_of(matches.start), len(text.windows) - 1
    named = (
        pd.Series(matches.entity)[matches.outermost & ~matches.lowered]
        .groupby(windows[matches.outermost & ~matches.lowered])
        .nunique()
    )
    columns = {
        "surer": named.reindex(range(size), fill_value=0).clip(upper=2),
        "wording": wordings(text, np.stack([text.windows[:-1], text.windows[1:]], 1)[:, None]),
        "shard": number,
        "window": np.arange(size),
        "tokens": np.diff(text.windows),
    }
    return pd.DataFrame(columns).drop(np.unique(windows[matches.meetings[:, 0]]))


def _survey(table: Table, numbered: tuple[int, Part]) -> tuple[Any, ...]:
    number, text = numbered[0], as_shard(numbered[1]).text
    matches = match(text, table, inflected=True)
    windows = _meetings(text, matches, table, number), _others(text, matches, number)
    return *windows, uses_of(text, matches, table), np.unique(matches.entity)


def _mismatch(table: Table, named: np.ndarray) -> str:
    head, _, tail = table.frame().iloc[0]
    if not len(named := named[table.popularity[named] > 0]):
        return (
            f"no name of the table, such as {head!r} or {tail!r}, occurs in the documents. It must "
            "hold names as the text spells them, not ids; aliases= adds other spellings"
        )
    return (
        f"the documents have {len(named):,} of the table's names, such as "
        f"{table.spellings[named[0]]!r}, but never both names of a fact, such as {head!r} and "
        f"{tail!r}, near each other in one document. Add facts that the text states, or other "
        "spellings with aliases="
    )


def _first(windows: pd.DataFrame, tokens: float) -> pd.DataFrame:
    return windows[windows["tokens"].cumsum() - windows["tokens"] < tokens]


def _chosen(meetings: pd.DataFrame, tokens: int) -> pd.DataFrame:
    """A window for every pair, then a second for every pair, and so on."""
    turn = meetings.groupby("pair").cumcount() + _FAR * meetings["far"]
    windows = meetings.iloc[np.argsort(turn, kind="stable")].drop_duplicates(["shard", "window"])
    return _first(windows, tokens)


def excerpts(shard: Shard, windows: np.ndarray) -> tuple[Shard, np.ndarray]:
    """Some windows, with what comes just before them, and a token in the middle of each."""
    text, edges = shard.text, shard.text.windows
    document, wanted = text.document_of(edges[:-1]), np.zeros(len(edges) - 1, bool)
    for back in range(_CONTEXT + 1):
        earlier = (windows - back).clip(0)
        wanted[earlier[document[earlier] == document[windows]]] = True
    joined = wanted[:-1] & wanted[1:] & (np.diff(document) == 0)
    opens, closes = wanted & ~np.append(False, joined), wanted & ~np.append(joined, False)
    ranges = np.stack([edges[:-1][opens], edges[1:][closes]], 1)
    shifts = offsets_of(np.diff(ranges)[:, 0])[:-1] - ranges[:, 0]
    at, offsets = take_rows(
        np.searchsorted(shard.given.start, ranges).ravel(), 2 * np.arange(len(ranges))
    )
    given, owner = shard.given.take(at), row_of_each(offsets)
    end = np.minimum(given.end, ranges[owner, 1])
    given = replace(given, start=given.start + shifts[owner], end=end + shifts[owner])
    middles = (edges[windows] + edges[windows + 1]) // 2 + shifts[opens.cumsum()[windows] - 1]
    return Shard(text.excerpts(ranges), given, shard.marked[document[opens]]), middles


def _gathered(spool: Spool, chosen: pd.DataFrame) -> tuple[Shard, np.ndarray]:
    """Their passages as one shard, and the window of it that each has become."""
    shards, middles, given, origin = [], np.zeros(len(chosen), int), Found.none(), 0
    for number, rows in chosen.groupby("shard"):
        shard, own = excerpts(spool[number], rows["window"].to_numpy())
        given += replace(
            shard.given, start=shard.given.start + origin, end=shard.given.end + origin
        )
        shards.append(shard)
        middles[rows.index] = own + origin
        origin += len(shard.text.tokens)
    text = Text.joined([shard.text for shard in shards])
    marked = np.concatenate([shard.marked for shard in shards])
    return Shard(text, given, marked), text.window_of(middles)


def study(
    spool: Spool,
    table: Table,
    tokens: int,
    held_out: float,
    seed: int,
    language: str | None,
    where: Workers,
    others: float = MOST_OTHERS,
    fewest_others: int = 0,
) -> Study:
    """Choose about so many `tokens` around the table's pairs, but for a `held_out` share."""
    sample = [shard.text for shard in spool.sample(_SAMPLE)]
    language = language or language_of(sample[0])
    table = _stemmed(sample, table, language)
    shards = enumerate(spool.parts("surveying"))
    met, unmet, uses, named = zip(*map_shards(_survey, table, shards, where), strict=True)
    trust, meetings = Trust.of(uses), pd.concat(met, ignore_index=True)
    meetings = _capped(meetings[trust.any_case | ~meetings["lowered"]])
    if meetings.empty:
        raise InputError(
            f"nothing to learn from: {_mismatch(table, np.unique(np.concatenate(named)))}"
        )
    trust = replace(trust, nested=bool(meetings.groupby("pair")["nested"].all().mean() > _NESTED))
    pairs = _pair_keys(table.arguments)
    held_out = min(held_out, _ENOUGH_HIDDEN / meetings["pair"].nunique())
    hidden = table.hidden(held_out, seed) & np.isin(pairs, meetings["pair"])
    if not _FEWEST_HIDDEN <= len(np.unique(pairs[hidden])) < meetings["pair"].nunique():
        hidden[:] = False
    chosen = _chosen(meetings[~meetings["pair"].isin(pairs[hidden])], tokens)
    rest = (
        pd.concat(unmet)
        .drop_duplicates("wording")
        .sort_values(["surer", "wording"], ascending=False)
    )
    left, taken = rest["tokens"].sum(), chosen["tokens"].sum()
    rarity = float(
        np.interp(1 - sum(one["tokens"].sum() for one in unmet) / spool.tokens, _RARE, [1, 0])
    )
    wanted, fewest = min(left, MOST_OTHERS * taken), max(_FEWEST_OTHERS, fewest_others)
    rest = _first(rest, max(fewest, others * taken, rarity * min(wanted, _ENOUGH_OTHERS)))
    shard, windows = _gathered(spool, pd.concat([chosen, rest], ignore_index=True))
    passages = shard, np.unique(windows), np.unique(windows[: len(chosen)])
    return Study(
        table,
        hidden,
        trust,
        language,
        sample,
        *passages,
        rarity,
        wanted / max(rest["tokens"].sum(), 1),
        spool.tokens,
    )
