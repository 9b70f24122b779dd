"""The user's table: facts about one entity or two, and every spelling that names an entity."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from dsie_torch.errors import InputError, require
from dsie_torch.io.corpus import MAX_LABELS, NA
from dsie_torch.io.files import StrPath
from dsie_torch.io.name_lists import NameLists, read_name_lists
from dsie_torch.io.records import source_name
from dsie_torch.io.tables import Rows, read_table
from dsie_torch.keys import KeyTable, first_positions, row_keys
from dsie_torch.text.naming import Matcher, Naming, Occurrences, is_legal_ending, name_key
from dsie_torch.text.text import Text

TableSource: TypeAlias = StrPath | pd.DataFrame
Notes: TypeAlias = dict[str, dict[str, int]]  # for each input, the rows left out, by reason

MAX_CELLS = 200_000_000  # of a dictionary: names times types
_LAST_WORD = re.compile(r"(.*\w.*?)[\s,&]+([\w.]+)")


def _other_forms(name: str) -> Iterator[str]:
    """How running text may shorten a name from a database.

    >>> list(_other_forms("The Acme Tool Co., Ltd.")), list(_other_forms("Holt, Mira Jane"))
    (['The Acme Tool', 'Acme Tool'], ['Mira Jane Holt', 'Mira Holt'])
    """
    core = name
    while (last := _LAST_WORD.fullmatch(core)) and is_legal_ending(last[2]):
        core = last[1].rstrip(", &")
    if core != name:
        yield core
    if core[:4].lower() == "the ":
        yield (core := core[4:])
    if len(parts := core.split(", ")) == 2:
        yield (core := " ".join(parts[::-1]))
    if len(words := core.split()) == 3 and all(word[0].isupper() for word in words):
        yield f"{words[0]} {words[2]}"


@dataclass(frozen=True)
class Table:
    """An entity is the number of its own name among the `spellings`."""

    labels: list[str]  # the relations or the types, without NA
    spellings: list[str]
    entity_of: np.ndarray  # [spellings]
    arguments: np.ndarray  # [facts, arity] entities
    label: np.ndarray  # [facts]
    certainty: np.ndarray  # [facts] above 0, and at most 1
    naming: Naming

    @classmethod
    def of(
        cls,
        names: Sequence[Sequence[str]],
        labels: Sequence[str],
        certainty: np.ndarray | None = None,
    ) -> "Table":
        """From a row for each fact. `names` has a column for each argument."""
        label, kinds = pd.factorize(np.array(labels, object), sort=True)
        cells, distinct = pd.factorize(np.array(names, object).T.ravel())
        spellings, arguments = (
            [" ".join(one.split()) for one in distinct],
            cells.reshape(-1, len(names)),
        )
        certainty = np.ones(len(label), np.float32) if certainty is None else certainty
        own = np.arange(len(spellings))
        return cls(kinds.tolist(), spellings, own, arguments, label, certainty, Naming()).merged()

    def __len__(self) -> int:
        return len(self.label)

    @property
    def arity(self) -> int:
        return self.arguments.shape[1]

    def merged(self, links: np.ndarray | None = None) -> "Table":
        """With one entity for the spellings that have one key, and for each of [n, 2] `links`.

        It takes the name that is no alias, and that most facts use.
        """
        own, numbers = np.arange(len(self.spellings)), KeyTable().add(self.keys)
        links = np.empty((0, 2), np.int64) if links is None else links[links[:, 0] != links[:, 1]]
        same = np.stack([first_positions(numbers)[numbers], own], 1)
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
        return merged.take(np.sort(surest[first_positions(facts)]))

    def take(self, facts: np.ndarray) -> "Table":
        """Some of the facts, and all of the names."""
        parts = {name: getattr(self, name)[facts] for name in ("arguments", "label", "certainty")}
        return replace(self, **parts)

    def stemmed(self, naming: Naming) -> "Table":
        return self if naming == self.naming else replace(self, naming=naming).merged()

    def _with_spellings(self, names: Sequence[str], owners: np.ndarray) -> "Table":
        """Without the names that it has already. An owner of -1 makes a new entity."""
        known = KeyTable(self.keys)
        new = first_positions(known.add(self.naming.of_names(names)), len(self._firsts))
        places = len(self.spellings) + np.arange(len(new))
        return replace(
            self,
            spellings=[*self.spellings, *(names[at] for at in new.tolist())],
            entity_of=np.append(self.entity_of, np.where(owners[new] < 0, places, owners[new])),
        )

    def with_names(self, names: Sequence[str]) -> "Table":
        """With more entities, of which it knows no fact."""
        return self._with_spellings(names, np.full(len(names), -1))

    def _claims(self, names: Sequence[str], owners: np.ndarray) -> np.ndarray:
        """How many of the `owners` each name is given to."""
        claims = pd.Series(owners).groupby(self.naming.of_names(names)).transform("nunique")
        return claims.to_numpy(np.int64)

    def with_aliases(self, source: TableSource, notes: dict[str, int]) -> "Table":
        """An alias that is another entity's name makes the two one."""
        rows = read_table(source, ("entity", "alias"))
        entities, aliases = (rows.frame[column].tolist() for column in ("entity", "alias"))
        table = self.with_names(entities)
        owners = table.find_names(entities)
        shared = table._claims(aliases, owners) > 1
        notes |= rows.skipped | (
            {"alias of several entities": int(shared.sum())} if shared.any() else {}
        )
        aliases, owners = [aliases[at] for at in np.flatnonzero(~shared)], owners[~shared]
        links = np.stack([owners, table.find_names(aliases)], 1)
        return table._with_spellings(aliases, owners).merged(links[links[:, 1] >= 0])

    def with_short_forms(self) -> "Table":
        """With the shorter spellings that only one entity can claim."""
        forms = [
            (form, at) for at, name in enumerate(self.spellings) for form in _other_forms(name)
        ]
        names, owners = [form for form, _ in forms], self.entity_of[[at for _, at in forms]]
        kept = np.flatnonzero(self._claims(names, owners) == 1)
        return self._with_spellings([names[at] for at in kept], owners[kept])

    @cached_property
    def keys(self) -> np.ndarray:
        """[spellings] An entity's key is that of its own name."""
        return self.naming.of_names(self.spellings)

    @cached_property
    def _firsts(self) -> np.ndarray:
        return first_positions(KeyTable().add(self.keys))

    @cached_property
    def _lookup(self) -> tuple[KeyTable, np.ndarray]:
        return KeyTable(self.keys), np.append(self.entity_of[self._firsts], -1)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The entity that each key of `naming` spells, or -1."""
        known, entities = self._lookup
        return entities[known.find(keys)]

    def find_names(self, names: Sequence[str]) -> np.ndarray:
        return self.find(self.naming.of_names(names))

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.spellings, self.naming)

    @cached_property
    def _lengths(self) -> np.ndarray:
        """[spellings] The most tokens that a spelling with its key has."""
        names = Text.of([name.replace("_", " ") for name in self.spellings])
        return (
            pd.Series(np.diff(names.document_offsets))
            .groupby(self.keys)
            .transform("max")
            .to_numpy()
        )

    def spelt_in(self, text: Text) -> Occurrences:
        """The longest names, none overlapping, for finders that weigh each match by its capitals.

        Not across sentences, nor in more tokens than the table gives it (`to day`), nor `@name`.
        """
        found = self.matcher.find(text)
        start, end, names = found
        kept = text.sentence_of(start) == text.sentence_of(end - 1)
        kept &= end - start <= self._lengths[names]
        words = zip(text.tokens[start].tolist(), names.tolist(), strict=True)
        handles = [text.words[word][0] == "@" != self.spellings[name][0] for word, name in words]
        found = found.take(kept & ~np.array(handles, bool))
        found = found.take(found.outermost)
        return found.take(found.start >= np.append(0, found.end)[:-1])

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


def _one_spelling(labels: list[str]) -> list[str]:
    """`Born in` and `born  in` are one label, under the spelling that the table uses most."""
    spelt = {label: " ".join(label.split()) for label, _ in Counter(labels).most_common()}
    usual = {label.casefold(): label for label in reversed(spelt.values())}
    return [usual[spelt[label].casefold()] for label in labels]


def read_facts(
    facts: TableSource, aliases: TableSource | None = None, lists: NameLists | None = None
) -> tuple[Table, Notes]:
    rows, source = read_table(facts, COLUMNS[2]), source_name(facts)
    frame = rows.frame[rows.frame["relation"] != NA]
    reasons = "".join(f"; {why}: {count:,} rows" for why, count in rows.skipped.items())
    require(len(frame), f"{source} holds no facts{reasons}")
    names = [frame[role].tolist() for role in ("head", "tail")]
    table = Table.of(names, _one_spelling(frame["relation"].tolist()))
    require(
        len(table.labels) < MAX_LABELS,
        f"{source} has {len(table.labels):,} relations; the limit is {MAX_LABELS:,}",
    )
    notes: Notes = {"facts": {}}
    if aliases is not None:
        table = table.with_aliases(aliases, notes.setdefault("aliases", {}))
    table = table.with_short_forms()
    if lists is not None:
        members = read_name_lists(lists)
        table, notes["lists"] = table.with_names(members.frame["entity"].tolist()), members.skipped
    dropped = {"relation NA": len(rows.frame) - len(frame), "repeated": len(frame) - len(table)}
    notes["facts"] = rows.skipped | {why: count for why, count in dropped.items() if count}
    return table, notes


def dictionary_of(
    names: Sequence[str], types: Sequence[str], scores: np.ndarray | None, source: str
) -> Table:
    """From a row for each name and type. Of repeated rows, the highest score counts."""
    require(len(names), f"{source} holds no names with a type")
    untagged = {name_key(name): name for name in names if name[0] != "#"}
    names = [untagged.get(name_key(name), name) if name[0] == "#" else name for name in names]
    table = Table.of([names], types, scores)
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
    rows, source = read_table(types, COLUMNS[1], ("score", "is_seed")), source_name(types)
    scores = _scores(rows, source).astype(np.float32)
    dropped = {"type NA": (rows.frame["type"] == NA).to_numpy(), "score 0": scores == 0}
    notes = {"facts": rows.skipped | {w: int(r.sum()) for w, r in dropped.items() if r.any()}}
    kept = ~np.any(list(dropped.values()), axis=0)
    names, kinds = (rows.frame[column][kept].tolist() for column in COLUMNS[1])
    table = dictionary_of(names, kinds, scores[kept], source)
    if aliases is not None:
        table = table.with_aliases(aliases, notes.setdefault("aliases", {}))
    return table, notes
