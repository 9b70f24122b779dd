"""The user's table: facts about one entity or two, and every spelling that names an entity."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from dsie_torch.errors import InputError, require
from dsie_torch.io.corpus import MAX_LABELS, NA
from dsie_torch.io.given_facts import GivenFacts, given_facts
from dsie_torch.io.name_lists import NameLists, read_name_lists
from dsie_torch.io.records import RowSource, source_name
from dsie_torch.io.tables import Rows, read_table
from dsie_torch.io.verdicts import REVIEWED, sifted
from dsie_torch.keys import KeyTable, first_positions, row_keys
from dsie_torch.ragged import row_of_each, take_rows
from dsie_torch.text.forms import ALIAS, GUESS, ID, NAME, other_forms
from dsie_torch.text.naming import Naming, name_key
from dsie_torch.text.spellings import Spellings
from dsie_torch.text.words import without_accents

type TableSource = RowSource
type Notes = dict[str, dict[str, int]]  # for each input, the rows left out, by reason

MAX_CELLS = 200_000_000  # of a dictionary: names times types
_MOST_CLAIMS = 8  # entities that may share a short form
_LIKE_AN_ID = re.compile(r"\S*[\d:/]\S*")


def ids_among(entities: Sequence[str]) -> set[str]:
    """Of the entities that have aliases, those that look like ids, if most do.

    >>> sorted(ids_among(["Q42", "/m/0k", "Oslo"])), ids_among(["3M", "Acme", "Oslo"])
    (['/m/0k', 'Q42'], set())
    """
    distinct = set(entities)
    ids = set(filter(_LIKE_AN_ID.fullmatch, distinct))
    return ids if 2 * len(ids) > len(distinct) else set()


def _kinds_of(names: Sequence[str], ids: Collection[str]) -> np.ndarray:
    return np.array([ID if name in ids else NAME for name in names], np.int8)


@dataclass(frozen=True)
class Table(Spellings):
    """An entity is the number of its own name, or its id, among the `spellings`.

    Spellings of several entities may have one key. Only a document can tell which is meant.
    """

    labels: list[str]  # the relations or the types, without NA
    spellings: list[str]
    entity_of: np.ndarray  # [spellings]
    arguments: np.ndarray  # [facts, arity] entities
    label: np.ndarray  # [facts]
    certainty: np.ndarray  # [facts] above 0, and at most 1
    naming: Naming
    kinds: np.ndarray = field(default_factory=lambda: np.empty(0, np.int8))  # as `kind`, or none
    cased: bool = True  # False where the text writes these names without capitals

    @classmethod
    def of(
        cls,
        names: Sequence[Sequence[str]],
        labels: Sequence[str],
        certainty: np.ndarray | None = None,
        ids: Collection[str] = (),
    ) -> Table:
        """From a row for each fact. `names` has a column for each argument."""
        label, kinds = pd.factorize(np.array(labels, object), sort=True)
        cells, distinct = pd.factorize(np.array(names, object).T.ravel())
        spellings, arguments = (
            [" ".join(one.split()) for one in distinct],
            cells.reshape(-1, len(names)),
        )
        certainty = np.ones(len(label), np.float32) if certainty is None else certainty
        own = np.arange(len(spellings))
        parts = kinds.tolist(), spellings, own, arguments, label, certainty
        return cls(*parts, Naming(), _kinds_of(spellings, ids)).merged()

    def __len__(self) -> int:
        return len(self.label)

    @property
    def arity(self) -> int:
        return self.arguments.shape[1]

    def merged(self, links: np.ndarray | None = None) -> Table:
        """With one entity for the names that have one key, and for each of [n, 2] `links`.

        It takes the name that is no alias, and that most facts use.
        """
        own, names = np.arange(len(self.spellings)), np.flatnonzero(self.kind == NAME)
        numbers = KeyTable().add(self.keys[names])
        links = np.empty((0, 2), np.int64) if links is None else links[links[:, 0] != links[:, 1]]
        same = np.stack([names[first_positions(numbers)][numbers], names], 1)
        edges = np.concatenate([links, same, np.stack([self.entity_of, own], 1)])
        graph = coo_array((np.ones(len(edges)), edges.T), (len(own), len(own)))
        groups = connected_components(graph, directed=False)[1]
        order = np.lexsort(
            (-self.popularity[:-1], np.isin(own, links[:, 1]) | (self.entity_of != own))
        )
        entity_of = order[np.unique(groups[order], return_index=True)[1]][groups]
        arguments, surest = entity_of[self.arguments], np.argsort(-self.certainty, kind="stable")
        facts = KeyTable().add(row_keys(*arguments[surest].T, self.label[surest]))
        merged = replace(self, entity_of=entity_of, arguments=arguments)
        return self._keyed(merged).take(np.sort(surest[first_positions(facts)]))

    def _keyed(self, other: Table, more: np.ndarray | None = None) -> Table:
        """A table with these spellings and maybe more, spared the work of finding their keys."""
        if "keys" in vars(self):
            vars(other)["keys"] = self.keys if more is None else np.append(self.keys, more)
        return other

    def take(self, facts: np.ndarray) -> Table:
        """Some of the facts, and all of the names."""
        parts = {name: getattr(self, name)[facts] for name in ("arguments", "label", "certainty")}
        return self._keyed(replace(self, **parts))

    def stemmed(self, naming: Naming) -> Table:
        return self if naming == self.naming else replace(self, naming=naming).merged()

    def _with_spellings(self, names: Sequence[str], owners: np.ndarray, kinds: np.ndarray) -> Table:
        """An owner of -1 makes a new entity, unless the table has the name."""
        keys, size = self._keys_of(names, kinds), len(self.spellings)
        known = np.where(self.kind == GUESS, 0, self.keys)
        new = np.where(owners < 0, KeyTable(known).find(keys) < 0, True)
        had = KeyTable(row_keys(known, self.entity_of))
        rows = np.flatnonzero(new)[np.argsort(kinds[new], kind="stable")]
        count = len(had)
        rows = np.sort(rows[first_positions(had.add(row_keys(keys, owners)[rows]), count)])
        places = size + np.arange(len(rows))
        table = replace(
            self,
            spellings=[*self.spellings, *(names[at] for at in rows.tolist())],
            entity_of=np.append(self.entity_of, np.where(owners[rows] < 0, places, owners[rows])),
            kinds=np.append(self.kind, kinds[rows]).astype(np.int8),
        )
        return self._keyed(table, keys[rows])

    def with_names(self, names: Sequence[str], ids: Collection[str] = ()) -> Table:
        """With more entities, of which it knows no fact."""
        return self._with_spellings(names, np.full(len(names), -1), _kinds_of(names, ids))

    def with_facts(
        self, names: Sequence[Sequence[str]], labels: Sequence[str], kind: int = NAME
    ) -> tuple[Table, np.ndarray]:
        """With more facts after its own, which keep their numbers; and the row of each."""
        flat = [" ".join(name.split()) for row in names for name in row]
        entities, size = self.find_names(flat), len(self.spellings)
        lacking = np.flatnonzero(entities < 0)
        keys = self._keys_of([flat[at] for at in lacking], np.full(len(lacking), kind))
        numbers = KeyTable().add(keys)
        entities[lacking], firsts = size + numbers, first_positions(numbers)
        spelt = {label_key(one): one for one in (*reversed(labels), *self.labels)}
        own = [spelt[label_key(one)] for one in labels]
        order = {one: at for at, one in enumerate(dict.fromkeys([*self.labels, *own]))}
        label = np.append(self.label, [order[one] for one in own]).astype(np.int64)
        arguments = np.concatenate([self.arguments, entities.reshape(-1, self.arity)])
        rows = KeyTable().add(row_keys(*arguments.T, label))
        kept = first_positions(rows)
        table = replace(
            self,
            labels=[*order],
            spellings=[*self.spellings, *(flat[at] for at in lacking[firsts])],
            entity_of=np.append(self.entity_of, size + np.arange(len(firsts))),
            kinds=np.append(self.kind, np.full(len(firsts), kind)).astype(np.int8),
            arguments=arguments[kept],
            label=label[kept],
            certainty=np.pad(self.certainty, (0, len(kept) - len(self)), constant_values=1),
        )
        return self._keyed(table, keys[firsts]), rows[len(self) :]

    def _claims(self, names: Sequence[str], owners: np.ndarray) -> np.ndarray:
        """How many of the `owners` each name is given to."""
        claims = pd.Series(owners).groupby(self.naming.of_names(names)).transform("nunique")
        return claims.to_numpy(np.int64)

    def with_aliases(self, rows: Rows, notes: dict[str, int]) -> Table:
        """An alias that only one entity has, and that is another's name, makes the two one."""
        entities, aliases = (rows.frame[column].tolist() for column in ("entity", "alias"))
        ids = ids_among(entities)
        table = self.with_names(entities, ids)
        owners = table.find_names(entities)
        shared = self._claims(aliases, owners) > 1
        notes |= rows.skipped
        if self.arity == 1 and shared.any():  # a dictionary has no partners to settle them by
            notes["alias of several entities"] = int(shared.sum())
        links = np.stack([owners, table.find_names(aliases)], 1)
        links = links[(links[:, 1] >= 0) & ~shared]
        # A symbol such as `BRCA1` looks like an id, and is written in the text too.
        symbols = [one for one in dict.fromkeys(entities) if one in ids and one[0].isalpha()]
        names, owners = aliases + symbols, np.append(owners, table.find_names(symbols))
        return table._with_spellings(names, owners, np.full(len(names), ALIAS)).merged(links)

    def with_short_forms(self) -> Table:
        """With the other ways to write its names, but for those that too many entities share."""
        names, kinds, sources = [], [], []
        for at in np.flatnonzero(self.kind != ID).tolist():
            for form, kind in other_forms(self.spellings[at]):
                names.append(form)
                kinds.append(kind)
                sources.append(at)
        owners, own = self.entity_of[sources], np.array(kinds, np.int8)
        most = np.where(own == GUESS, 1, _MOST_CLAIMS)
        kept = np.flatnonzero(self._claims(names, owners) <= most)
        return self._with_spellings([names[at] for at in kept.tolist()], owners[kept], own[kept])

    def with_mentioned(self, ids: Sequence[str], names: Sequence[str]) -> Table:
        """With the `names` that mentions give to its `ids`, the first being the one to show."""
        owners, kinds = self.find_names(ids), self.kind.copy()
        at = np.flatnonzero(owners >= 0)
        marked = ids_among([ids[row] for row in at.tolist()])
        kinds[[one for one in np.unique(owners[at]) if self.spellings[one] in marked]] = ID
        aliases = [names[row] for row in at.tolist()], owners[at], np.full(len(at), ALIAS)
        return replace(self, kinds=kinds)._with_spellings(*aliases)

    @cached_property
    def _partners(self) -> csr_array:
        ends, size = self.arguments[:, [0, -1]], len(self.spellings)
        ends = ends[ends[:, 0] != ends[:, 1]]
        cells = np.concatenate([ends, ends[:, ::-1]]).T
        return csr_array((np.ones(cells.shape[1], bool), tuple(cells)), (size, size))

    def support(self, seen: np.ndarray, asked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For [n, (place, entity)] `asked`: is it `seen` there, and how many partners are?"""
        there = KeyTable(row_keys(*seen.T))
        at, offsets = take_rows(self._partners.indptr, asked[:, 1])
        rows = row_of_each(offsets)
        met = there.find(row_keys(asked[rows, 0], self._partners.indices[at])) >= 0
        return there.find(row_keys(*asked.T)) >= 0, np.bincount(rows[met], minlength=len(asked))

    def settled(self, documents: np.ndarray, spellings: np.ndarray) -> np.ndarray:
        """The entities of some spellings, or -1. A name that several share is the one that its
        document names otherwise, or else the one with the most partners there.
        """
        entities = self.meaning[spellings]
        if not len(open_ := np.flatnonzero((entities < 0) & (spellings >= 0))):
            return entities
        cases = KeyTable().add(row_keys(documents[open_], spellings[open_]))
        firsts = open_[first_positions(cases)]
        meanings, offsets = self.meanings(spellings[firsts])
        case, seen = row_of_each(offsets), np.stack([documents, entities], 1)[entities >= 0]
        named, partners = self.support(seen, np.stack([documents[firsts][case], meanings], 1))
        merit = named * len(self) + named + partners
        best = (merit == np.maximum.reduceat(merit, offsets[:-1])[case]) & (merit > 0)
        best &= np.bincount(case, best)[case] == 1
        chosen = np.full(len(firsts), -1)
        chosen[case[best]] = meanings[best]
        entities[open_] = chosen[cases]
        return entities

    @cached_property
    def popularity(self) -> np.ndarray:
        """[spellings + 1] How many facts each entity has. The last is for -1."""
        return np.bincount(self.arguments.ravel(), minlength=len(self.spellings) + 1)

    @cached_property
    def _by_arguments(self) -> tuple[KeyTable, coo_array]:
        tuples = KeyTable()
        rows = tuples.add(row_keys(*self.arguments.T))
        shape = len(tuples) + 1, len(self.labels)
        return tuples, coo_array((self.certainty, (rows, self.label)), shape).tocsr()

    @property
    def tuples(self) -> KeyTable:
        """The `row_keys` of the facts' arguments."""
        return self._by_arguments[0]

    def facts_of(self, entities: np.ndarray) -> coo_array:
        """Sparse [n, labels] the certainties of the facts about [n, arity] entities."""
        tuples, facts = self._by_arguments
        return facts[tuples.find(row_keys(*entities.T))]

    def certainties(self, entities: np.ndarray) -> np.ndarray:
        """[entities, labels] of a dictionary; 0 where it does not list the type."""
        return self.facts_of(entities[:, None]).toarray()

    @cached_property
    def _facts(self) -> KeyTable:
        return KeyTable(row_keys(*self.arguments.T, self.label))

    def row_of(self, entities: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Which of its facts each is, or -1."""
        return self._facts.find(row_keys(*entities.T, labels))

    def roles_of(self, entities: np.ndarray) -> np.ndarray:
        """[entities, arity * labels] How many facts give each entity each role."""
        return self._roles[entities].toarray()

    @cached_property
    def _roles(self) -> coo_array:
        roles = self.label[:, None] + len(self.labels) * np.arange(self.arity)
        cells = self.arguments.ravel(), roles.ravel()
        shape = len(self.spellings) + 1, self.arity * len(self.labels)
        return coo_array((np.ones(roles.size, np.float32), cells), shape).tocsr()

    def hidden(self, share: float, seed: int) -> np.ndarray:
        """bool [facts] All facts of `share` of the unordered pairs, so no inverse gives one away.

        The draw goes by the names, so other rows of the table do not change it.
        """
        keys = np.sort(self.keys[self.arguments], axis=1)
        return (
            row_keys(*keys.T, np.full(len(self), seed), keys[:, 0]).view(np.uint64) / 2.0**64
            < share
        )

    def frame(self) -> pd.DataFrame:
        names, labels = np.array(self.spellings, object), np.array(self.labels, object)
        first, *others = names[self.arguments].T
        columns = COLUMNS[self.arity]
        return pd.DataFrame(dict(zip(columns, [first, labels[self.label], *others], strict=True)))


COLUMNS = {1: ("entity", "type"), 2: ("head", "relation", "tail")}
NO_FACTS = Table.of([[], []], [])


def label_key(label: str) -> str:
    """Marks such as `<` and `/` may tell two relations apart, so they count."""
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", "", without_accents(label).strip()).casefold()


def _one_spelling(labels: list[str]) -> list[str]:
    """`Born in`, `born_in` and `bornIn` are one label, spelt as the table most often does."""
    spelt = {label: " ".join(label.split()) for label, _ in Counter(labels).most_common()}
    keys = {label: label_key(label) for label in spelt}
    usual = {keys[label]: spelt[label] for label in reversed(spelt)}
    return [usual[keys[label]] for label in labels]


def _aliases(source: TableSource | None) -> tuple[Rows | None, set[str]]:
    """The rows, and the ids among their entities."""
    if source is None:
        return None, set()
    rows = read_table(source, ("entity", "alias"))
    return rows, ids_among(rows.frame["entity"].tolist())


def read_facts(
    facts: TableSource | GivenFacts,
    aliases: TableSource | None = None,
    lists: NameLists | None = None,
) -> tuple[Table, Notes]:
    given = given_facts(facts)
    rows, source = given.rows, given.source
    frame = rows.frame[rows.frame["relation"] != NA]
    reasons = "".join(f"; {why}: {count:,} rows" for why, count in rows.skipped.items())
    require(len(frame), f"{source} holds no facts{reasons}")
    names = [frame[role].tolist() for role in ("head", "tail")]
    (others, ids), (labels, nodes) = _aliases(aliases), _aliases(given.labels)
    ids |= nodes
    table = Table.of(names, _one_spelling(frame["relation"].tolist()), ids=ids)
    require(
        len(table.labels) < MAX_LABELS,
        f"{source} has {len(table.labels):,} relations; the limit is {MAX_LABELS:,}",
    )
    notes: Notes = {"facts": {}}
    if given.wide:  # a row with only blanks has no fact to bring its name
        table = table.with_names(given.wide.names, ids)
    if labels is not None:
        table = table.with_aliases(labels, {})
    if others is not None:
        table = table.with_aliases(others, notes.setdefault("aliases", {}))
    table = table.with_short_forms()
    if lists is not None:
        members = read_name_lists(lists)
        table, notes["lists"] = table.with_names(members.frame["entity"].tolist()), members.skipped
    dropped = {"relation NA": len(rows.frame) - len(frame), "repeated": len(frame) - len(table)}
    notes["facts"] = rows.skipped | {why: count for why, count in dropped.items() if count}
    return table, notes


def dictionary_of(
    names: Sequence[str],
    types: Sequence[str],
    scores: np.ndarray | None,
    source: str,
    ids: Collection[str] = (),
) -> Table:
    """From a row for each name and type. Of repeated rows, the highest score counts."""
    require(len(names), f"{source} holds no names with a type")
    # A hashtag joins the spelling with the fewest marks: `Oslo`, not `Oslo)`.
    plainest = sorted(names, key=lambda name: -len(re.findall(r"[^\w ]", name)))
    untagged = {name_key(name): name for name in plainest if name[0] != "#"}
    names = [untagged.get(name_key(name), name) if name[0] == "#" else name for name in names]
    table = Table.of([names], types, scores, ids)
    kinds, entities = len(table.labels), np.count_nonzero(table.popularity)
    require(
        kinds > 1,
        f"{source} has only the type {table.labels[0]!r}, and typing chooses among two or more: "
        "`dsie expand` finds more names of one type",
    )
    require(kinds < MAX_LABELS, f"{source} has {kinds:,} types; the limit is {MAX_LABELS:,}")
    require(
        entities * kinds <= MAX_CELLS,
        f"{source} has {entities:,} names and {kinds:,} types; the limit on their "
        f"product is {MAX_CELLS:,}",
    )
    return table


def _scores(rows: Rows, source: str) -> np.ndarray:
    """A row with no score is certain, and so is a seed."""
    frame = rows.frame.reindex(columns=["score", "is_seed"], fill_value="")
    cells = frame["score"].replace("", "1").str.replace(",", ".")
    scores = pd.to_numeric(cells, errors="coerce").to_numpy(float)
    # `ranking=paper` scores a grown name by a count of patterns, so one that has any is as sure.
    counted = "is_seed" in rows.frame and (scores == scores.round()).all()
    scores = np.minimum(scores, 1) if counted else scores
    for row in np.flatnonzero(~((scores >= 0) & (scores <= 1)))[:1]:
        problem = f"score must be a number from 0 to 1, not {frame['score'].iloc[row]!r}"
        raise InputError.at(source, rows.lines[row], problem)
    return np.where(frame["is_seed"].str.casefold().isin(["true", "1"]), 1, scores)


def read_dictionary(types: TableSource, aliases: TableSource | None = None) -> tuple[Table, Notes]:
    rows, source = (
        read_table(types, COLUMNS[1], ("score", "is_seed", *REVIEWED)),
        source_name(types),
    )
    rows = sifted(rows, COLUMNS[1], source)[0]
    scores = _scores(rows, source).astype(np.float32)
    dropped = {"type NA": (rows.frame["type"] == NA).to_numpy(), "score 0": scores == 0}
    notes = {"facts": rows.skipped | {w: int(r.sum()) for w, r in dropped.items() if r.any()}}
    kept = ~np.any(list(dropped.values()), axis=0)
    names, kinds = (rows.frame[column][kept].tolist() for column in COLUMNS[1])
    others, ids = _aliases(aliases)
    table = dictionary_of(names, kinds, scores[kept], source, ids)
    if others is not None:
        table = table.with_aliases(others, notes.setdefault("aliases", {}))
    return table, notes
