"""One row for each fact, though documents spell its names differently or state it both ways.

Two similar names prove little. The same relation to the same partner makes them one.
"""

from typing import Any

import numpy as np
import pandas as pd

from dsie_torch.facts.statements import ROLES, Judge, Statements, best_first
from dsie_torch.facts.variants import differ_in_capitals, outer_words, variants
from dsie_torch.keys import row_keys, string_keys
from dsie_torch.table import Table
from dsie_torch.text.forms import GUESS

type Facts = pd.DataFrame  # with the keys of a head and a tail, and a label of the model
_FACT = ["head_key", "tail_key", "label"]
_MOSTLY = 0.6  # of the documents that spell a short form out, those that must agree
_PARTS_DIFFER = 0.005  # of a relation's facts, those in which a name's part is another entity
_BOTH_WAYS, _READ_BOTH_WAYS, _FEWEST = 0.3, 0.7, 5
_FULLER = 5  # votes for a lone word that one for a longer name outweighs: `Planemaker Airbus`
_LARGE = 50_000  # facts
_OF_A_MENTION = "start", "end", "type", "unaided", "sure"


def _entities(found: Statements, table: Table, known: Facts) -> pd.DataFrame:
    """By key: what the evidence and the `known` facts call each entity."""
    columns = {"": "label", "_name": "name", "_id": "id", "_entity": "entity", "_key": "key"}
    sides = [
        found.evidence[[role + suffix for suffix in columns]].set_axis([*columns.values()], axis=1)
        for role in ROLES[2]
    ]
    rows = pd.concat([*sides, found.short_forms[[*columns.values()]]], ignore_index=True)
    # The usual spelling; but the shortest where names take endings.
    rows["spelling"] = string_keys(rows["name"].tolist())
    rows["uses"] = rows.groupby(["key", "spelling"])["key"].transform("size")
    rows["length"] = rows["name"].map(len)
    rows["uses"] *= not table.naming.stemmer
    order = ["uses", "length", "spelling"]
    rows = rows.sort_values(order, ascending=[False, True, True])[[*columns.values()]]
    listed = np.unique(table.arguments[known["row"]])
    own = table.described(listed).assign(entity=listed, key=table.keys[listed])
    return pd.concat([rows, own]).drop_duplicates("key").set_index("key")


def _spelt_out(short_forms: pd.DataFrame) -> pd.Series:
    """The key of a full name, by that of a short form that the documents mostly give it."""
    uses = short_forms.groupby(["short", "key"], as_index=False)["documents"].sum()
    alone = uses[uses["short"] == uses["key"]].set_index("short")["documents"]
    given = uses[uses["short"] != uses["key"]]
    total = given.groupby("short")["documents"].transform("sum")
    bare = alone.reindex(given["short"], fill_value=0).to_numpy()
    usual = (given["documents"] >= _MOSTLY * total) & (given["documents"] >= bare)
    return given[usual].set_index("short")["key"]


def looked_up(keys: pd.Series, values: pd.Series) -> np.ndarray:
    """`Series.map` would pass 64-bit keys through floats."""
    at = values.index.get_indexer(keys)
    return np.where(at >= 0, np.append(values.to_numpy(np.int64), 0)[at], keys)


def _ids(facts: Facts) -> np.ndarray:
    return row_keys(*(facts[column].to_numpy(np.int64) for column in _FACT))


def _reversed(facts: Facts) -> Facts:
    return facts.assign(head_key=facts["tail_key"], tail_key=facts["head_key"])


def _repeats(facts: Facts, entities: pd.DataFrame, table: Table) -> pd.DataFrame:
    """Pairs of rows, `short` and `long`, in which one fact has variants of the other's names."""
    names, places = (
        entities["name"].tolist(),
        entities.index.get_indexer(table.keys[table.entity_of]),
    )
    spelt = (places >= 0) & (table.kind < GUESS) & (table.meaning[:-1] >= 0)
    pairs = variants(names, table.naming, pd.Series(table.keys[spelt], places[spelt]))
    distinct = (entities["listed"] | (entities["id"] != "")).to_numpy()
    pairs["apart"] = distinct[pairs["short"]] & distinct[pairs["long"]]
    both = zip(pairs["short"], pairs["long"], strict=True)
    proper = np.array([differ_in_capitals(names[short], names[long]) for short, long in both], bool)
    pairs["apart"] |= pairs["part"] & ~proper
    each = np.arange(len(entities))
    same = pd.DataFrame({"short": each, "long": each, "part": False, "apart": False})
    rows = facts[["label"]].assign(long=np.arange(len(facts)))
    for role in ROLES[2]:
        rows[role] = entities.index.get_indexer(facts[f"{role}_key"].to_numpy()[rows["long"]])
        options = pd.concat([same, pairs]).add_prefix(f"{role}_")
        rows = rows.merge(options, left_on=role, right_on=f"{role}_long")
        rows[f"{role}_key"] = entities.index[rows[f"{role}_short"]]
    rows["short"] = pd.Index(_ids(facts)).get_indexer(_ids(rows))
    rows = rows[(rows["short"] >= 0) & (rows["short"] != rows["long"])]
    known = facts["row"].to_numpy() >= 0
    listed = known[rows["short"]] & known[rows["long"]]
    sizes, kept = facts.loc[known, "label"].value_counts(), ~listed
    for role in ROLES[2]:
        # The table shows where a part is another entity, as a town is in its university's name.
        shown = rows.loc[listed & rows[f"{role}_part"], "label"].value_counts()
        differ = shown.index[shown >= np.maximum(2, _PARTS_DIFFER * sizes[shown.index])]
        lone = rows[f"{role}_part"] & rows["label"].isin(differ)
        kept &= ~rows[f"{role}_apart"] & ~lone
    return rows.assign(part=rows["head_part"] | rows["tail_part"])[kept]


def _unrivalled(
    pairs: pd.DataFrame, rank: np.ndarray, facts: Facts, sides: list[pd.DataFrame]
) -> np.ndarray:
    """bool [pairs] A name that fits two longer ones, not forms of each other, could be either."""
    short, long = pairs[["short", "long"]].to_numpy().T
    equals = np.isin(row_keys(short, long), row_keys(long, short))
    widest = ~np.isin(long, short[~equals | (rank[short] < rank[long])])
    rivals = 2 * short + pairs["part"].to_numpy(bool)  # fuller names are no rivals to respellings
    sole = np.bincount(rivals[widest], minlength=2 * len(facts))[rivals] <= 1
    sole |= facts["row"].to_numpy()[long] >= 0
    # That matters for a surname. A firm's first word goes to the likeliest, lest it repeat that.
    likeliest = np.full(len(facts), -1)
    np.maximum.at(likeliest, short, rank[long])
    heads, tails = (
        np.fromiter(map(str.startswith, own[long], own[short], strict=True), bool, len(short))
        for own in (side["name"].to_numpy() for side in sides)
    )
    return sole | (heads & tails & (rank[long] == likeliest[short]))


def _survivors(facts: Facts, entities: pd.DataFrame, table: Table) -> np.ndarray:
    """[facts] The row that stands for each: the table's, else the best attested."""
    pairs = _repeats(facts, entities, table)
    sides = [entities.loc[facts[f"{role}_key"]] for role in ROLES[2]]
    full = sum(side["name"].map(lambda name: " " in name).to_numpy(int) for side in sides)
    merits: tuple[Any, ...] = (
        -_ids(facts),
        sum(-side["name"].map(len).to_numpy() for side in sides),
        sum(side["name"].map(lambda name: name.count(" ")).to_numpy() for side in sides),
        facts["votes"].to_numpy() * _FULLER**full,
        sum(side["listed"].to_numpy(int) for side in sides),
        facts["row"].to_numpy() >= 0,
    )
    rank, (short, long) = np.argsort(np.lexsort(merits)), pairs[["short", "long"]].to_numpy().T
    sole = _unrivalled(pairs, rank, facts, sides)
    best = rank.copy()
    for one, other in ((short, long), (long, short)):
        np.maximum.at(best, one[sole], rank[other[sole]])
    survivors = np.where(facts["row"] >= 0, np.arange(len(facts)), np.argsort(rank)[best])
    while (survivors != survivors[survivors]).any():
        survivors = survivors[survivors]
    return survivors


def _middle_names(
    old: np.ndarray, new: np.ndarray, entities: pd.DataFrame, table: Table
) -> pd.Series:
    """Two names that differ only in the middle, and share one fact, share all their facts."""
    moves = pd.DataFrame({"old": old, "new": new}).query("old != new").drop_duplicates()
    moves = moves[~moves["old"].duplicated(keep=False) & ~moves["new"].isin(moves["old"])]
    before, after = ([*map(outer_words, entities.loc[moves[side], "name"])] for side in moves)
    same = table.naming.of_names(before) == table.naming.of_names(after)
    unlisted = entities.loc[moves["old"], "entity"].to_numpy() < 0
    return moves[same & unlisted & np.array([*map(bool, before)], bool)].set_index("old")["new"]


def symmetric(known: Facts, chances: pd.Series) -> tuple[pd.Index, pd.Index]:
    """The labels that the table lists both ways; and those that only the text states both ways."""
    ahead, behind = (
        chances.reindex(_ids(own), fill_value=0.0).to_numpy() for own in (known, _reversed(known))
    )
    rows = {
        "listed": np.isin(_ids(_reversed(known)), _ids(known)),
        "facts": 1,
        "ahead": ahead,
        "behind": behind,
    }
    sums = pd.DataFrame(rows, known.index).groupby(known["label"]).sum()
    listed = (sums["listed"] >= _BOTH_WAYS * sums["facts"]) & (sums["listed"] > 2)
    read = (sums["behind"] >= _READ_BOTH_WAYS * sums["ahead"]) & (2 * sums["behind"] >= _FEWEST)
    return sums.index[listed], sums.index[read & ~listed]


def _known(table: Table, labels: np.ndarray) -> Facts:
    head, tail = table.keys[table.arguments].T
    rows = {"head_key": head, "tail_key": tail, "row": np.arange(len(table))}
    label = pd.Series(np.arange(len(labels)), labels)[labels >= 0]
    known = pd.DataFrame(rows).assign(label=looked_up(pd.Series(table.label), label))
    return known[np.isin(table.label, labels)]


def _turned(rows: pd.DataFrame, turn: np.ndarray) -> pd.DataFrame:
    names = {
        f"{one}_{what}": f"{other}_{what}"
        for one, other in (ROLES[2], ROLES[2][::-1])
        for what in (*_OF_A_MENTION, "key")
    }
    return pd.concat([rows[~turn], rows[turn].rename(columns=names)]).sort_index()


def merged(found: Statements, judge: Judge) -> Statements:
    """With `mirrored` in the evidence, where the table lists the relation both ways as a rule."""
    table, rows = judge.table, found.evidence.reset_index(drop=True)
    if rows.empty:
        return found
    known, full = _known(table, judge.table_labels), _spelt_out(found.short_forms)
    for role in ROLES[2]:
        rows[f"{role}_key"] = looked_up(rows[f"{role}_key"], full)
    both_ways, either_way = symmetric(
        known[~judge.wrong[known["row"]]], rows.groupby(_ids(rows))["chance"].max()
    )
    # Of a large table, only the facts of which the text has a name are searched for repeats.
    named = np.isin(table.arguments[known["row"]], found.named).any(axis=1)
    known = known[named | (len(known) < _LARGE) | np.isin(_ids(known), _ids(rows))]
    entities = _entities(found, table, known)
    used = np.append(rows[_FACT[:2]], known[_FACT[:2]])
    entities = entities[entities.index.isin(used)]
    # The table vouches that its names differ. A verdict does not.
    entities["listed"] = entities["entity"].between(0, len(judge.reader.table.spellings) - 1)

    def listed(facts: Facts) -> np.ndarray:
        return np.isin(_ids(facts), _ids(known))

    votes = found.votes["fact"].value_counts().reindex(rows["fact"], fill_value=0).to_numpy()
    stated = rows[_FACT].assign(row=-1, votes=votes)
    stated = stated.groupby([*_FACT, "row"], as_index=False).sum()
    facts = pd.concat([known.assign(votes=0), stated[~listed(stated)]], ignore_index=True)
    survivors = _survivors(facts, entities, table)[pd.Index(_ids(facts)).get_indexer(_ids(rows))]
    keys = facts[_FACT[:2]].to_numpy()[survivors]
    fuller = _middle_names(rows[_FACT[:2]].to_numpy().ravel(), keys.ravel(), entities, table)
    for column, own in zip(_FACT[:2], keys.T, strict=True):
        rows[column] = looked_up(pd.Series(own), fuller)

    # Of two directions, the table's stays; or else the better attested.
    other, chances = _reversed(rows), rows.groupby(_ids(rows))["chance"].max()
    ahead, behind = (chances.reindex(_ids(own), fill_value=0).to_numpy() for own in (rows, other))
    weaker = (behind > ahead) | ((behind == ahead) & (_ids(other) > _ids(rows)))
    turn = rows["label"].isin(either_way) & ~listed(rows) & (listed(other) | weaker)
    rows = _turned(rows, turn.to_numpy())
    for role in ROLES[2]:
        own = entities.loc[rows[f"{role}_key"]].set_axis(rows.index)
        rows[role] = own["label"]
        rows[[f"{role}_name", f"{role}_id", f"{role}_entity"]] = own[["name", "id", "entity"]]
    renamed = pd.Series(_ids(rows), rows["fact"])
    rows = rows.assign(fact=renamed.to_numpy(), mirrored=rows["label"].isin(both_ways))
    rows = rows[rows["head_key"] != rows["tail_key"]]
    passages = found.passages.reset_index(drop=True)
    passages = _turned(passages, passages["fact"].isin(renamed.index[turn]).to_numpy())
    return found._replace(
        votes=judge.kept(found.votes.assign(fact=looked_up(found.votes["fact"], renamed))),
        evidence=best_first(rows).drop_duplicates("fact"),
        passages=passages.assign(fact=looked_up(passages["fact"], renamed)),
    )
