"""The user's table of facts, with every spelling that names one of its entities."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from dsie_torch.data.bags import number_rows
from dsie_torch.errors import require
from dsie_torch.io.corpus import MAX_LABELS, NA
from dsie_torch.io.files import StrPath
from dsie_torch.io.name_lists import NameLists, read_name_lists
from dsie_torch.io.records import source_name
from dsie_torch.io.tables import read_table
from dsie_torch.keys import KeyTable, first_positions, span_keys
from dsie_torch.text.folding import without_accents
from dsie_torch.text.names import tokenize_names, word_keys
from dsie_torch.text.tokens import Vocabulary

TableSource: TypeAlias = StrPath | pd.DataFrame


def name_keys(names: Sequence[str]) -> np.ndarray:
    """Equal for names with the same tokens, whatever their case."""
    vocabulary = Vocabulary()
    ids, offsets = tokenize_names(names, vocabulary)
    keys = word_keys(vocabulary.words, ignore_case=True)
    return span_keys(keys[ids], offsets[:-1], offsets[1:])


def pair_keys(heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
    starts = 2 * np.arange(len(heads))
    return span_keys(np.stack([heads, tails], 1).ravel(), starts, starts + 2)


@dataclass(frozen=True)
class FactTable:
    spellings: list[str]
    entity_of: np.ndarray  # [spellings] an entity is the number of its own name
    relations: list[str]
    facts: np.ndarray  # [facts, (head, relation, tail)], each once
    classes: np.ndarray  # [n, (entity, class)] from lists of names

    @cached_property
    def keys(self) -> np.ndarray:
        """[spellings] An entity's key is that of its own name."""
        return name_keys(self.spellings)

    @cached_property
    def _by_key(self) -> KeyTable:
        return KeyTable(self.keys)

    @cached_property
    def _entity_or_none(self) -> np.ndarray:
        return np.append(self.entity_of, -1)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The entity that each name key spells, or -1."""
        return self._entity_or_none[self._by_key.find(keys)]

    @cached_property
    def fact_pairs(self) -> np.ndarray:
        """[facts] The `pair_keys` of each fact's head and tail."""
        return pair_keys(self.keys[self.facts[:, 0]], self.keys[self.facts[:, 2]])

    @cached_property
    def _pairs(self) -> KeyTable:
        return KeyTable(self.fact_pairs)

    def related(self, pairs: np.ndarray) -> np.ndarray:
        """Whether the table has any fact for each of some `pair_keys`."""
        return self._pairs.find(pairs) >= 0

    @cached_property
    def fact_keys(self) -> np.ndarray:
        return pair_keys(self.fact_pairs, self.facts[:, 1])

    def keys_of(self, pairs: np.ndarray, relations: Iterable[str]) -> np.ndarray:
        """What `fact_keys` would hold for these facts."""
        numbers = pd.Index(self.relations, object).get_indexer(pd.Index(relations, object))
        return pair_keys(pairs, numbers)

    @cached_property
    def _in_facts(self) -> np.ndarray:
        return np.bincount(self.facts[:, ::2].ravel(), minlength=len(self.spellings) + 1) > 0

    def has_facts(self, entities: np.ndarray) -> np.ndarray:
        """False for -1, and for names that only a list brought."""
        return self._in_facts[entities]

    def roles(self) -> csr_array:
        """0/1 [spellings + 1, roles] A role is a side of a relation, or a class of the lists."""
        (head, relation, tail), (member, kind) = self.facts.T, self.classes.T
        roles = np.concatenate([2 * relation, 2 * relation + 1, 2 * len(self.relations) + kind])
        cells = np.concatenate([head, tail, member]), roles
        shape = len(self.spellings) + 1, roles.max(initial=0) + 1
        return csr_array((np.ones(len(roles), bool), cells), shape).astype(np.float32)

    def frame(self) -> pd.DataFrame:
        names, relations = np.array(self.spellings, object), np.array(self.relations, object)
        head, relation, tail = self.facts.T
        return pd.DataFrame(
            {"head": names[head], "relation": relations[relation], "tail": names[tail]}
        )


NO_FACTS = FactTable([], np.empty(0, int), [], np.empty((0, 3), int), np.empty((0, 2), int))


def _as_written(name: str) -> str:
    """How running text is likely to spell a name from a database."""
    plain = without_accents(name).replace("_", " ")
    return plain[:-1] if plain.endswith(".") and plain[:-1].rpartition(" ")[2].isalpha() else plain


def _aliases(
    source: TableSource, entities: KeyTable, notes: dict[str, int]
) -> tuple[list[str], np.ndarray]:
    table = read_table(source, ("entity", "alias"))
    notes.update(table.skipped)
    aliases = table.frame["alias"].tolist()
    owners, keys = entities.find(name_keys(table.frame["entity"].tolist())), name_keys(aliases)
    claims = pd.Series(owners).where(owners >= 0).groupby(keys).transform("nunique").to_numpy()
    problems = {
        "alias of an entity that the facts lack": owners < 0,
        "alias of several entities": (owners >= 0) & (claims > 1),
    }
    notes.update({why: int(rows.sum()) for why, rows in problems.items() if rows.any()})
    kept = np.flatnonzero((owners >= 0) & (claims == 1))
    return [aliases[row] for row in kept], owners[kept]


def _merged(count: int, owners: np.ndarray, aliases: np.ndarray) -> np.ndarray:
    """[count] Each name's entity, where some names of the table are aliases of others."""
    links = coo_array((np.ones(len(owners)), (owners, aliases)), (count, count))
    _, groups = connected_components(links, directed=False)
    order = np.argsort(np.isin(np.arange(count), aliases[aliases != owners]), kind="stable")
    return order[np.unique(groups[order], return_index=True)[1]][groups]


def _one_spelling(relations: pd.Series) -> pd.Series:
    """`Born in` and `born  in` are one relation, under the spelling that the table uses most."""
    spelt = {name: " ".join(name.split()) for name in relations.value_counts().index}
    usual = {name.casefold(): name for name in reversed(spelt.values())}
    return relations.map({name: usual[plain.casefold()] for name, plain in spelt.items()})


def read_facts(
    facts: TableSource, aliases: TableSource | None = None, lists: NameLists | None = None
) -> tuple[FactTable, dict[str, dict[str, int]]]:
    """The table, and for each input the rows left out, by reason."""
    table = read_table(facts, ("head", "relation", "tail"))
    notes = {"facts": dict(table.skipped)}
    frame = table.frame[table.frame["relation"] != NA]
    reasons = "".join(f"; {why}: {count:,} rows" for why, count in table.skipped.items())
    require(len(frame), f"{source_name(facts)} holds no facts{reasons}")
    relation, relations = pd.factorize(_one_spelling(frame["relation"]), sort=True)
    require(
        len(relations) < MAX_LABELS,
        f"{source_name(facts)} has {len(relations):,} relations; the limit is {MAX_LABELS:,}",
    )
    cells, names = pd.factorize(frame[["head", "tail"]].to_numpy(object).ravel())
    known = KeyTable()
    numbers = known.add(name_keys(names.tolist()))
    spellings = [" ".join(name.split()) for name in names[first_positions(numbers)]]
    entity_of = np.arange(len(spellings))

    def add(more: list[str], owners: np.ndarray) -> np.ndarray:
        new = first_positions(known.add(name_keys(more)), len(spellings))
        spellings.extend(more[at] for at in new)
        return np.append(entity_of, entity_of[owners[new]])

    if aliases is not None:
        more, owners = _aliases(aliases, known, notes.setdefault("aliases", {}))
        listed = known.find(name_keys(more))
        entity_of = _merged(len(known), owners[listed >= 0], listed[listed >= 0])
        entity_of = add(more, owners)
    plain = {at: text for at, name in enumerate(spellings) if (text := _as_written(name)) != name}
    entity_of = add(list(plain.values()), np.array(list(plain), np.int64))

    classes = np.empty((0, 2), np.int64)
    if lists is not None:
        members = read_name_lists(lists)
        notes["lists"], more = members.skipped, members.frame["entity"].tolist()
        listed = known.add(name_keys(more))
        spellings.extend(more[at] for at in first_positions(listed, len(spellings)))
        entity_of = np.append(entity_of, np.arange(len(entity_of), len(spellings)))
        classes = np.stack([entity_of[listed], pd.factorize(members.frame["class"])[0]], 1)

    head, tail = entity_of[numbers[cells]].reshape(-1, 2).T
    rows = np.stack([head, relation, tail], 1, dtype=np.int64)
    distinct = rows[number_rows(*rows.T)[1]]
    dropped = {"relation NA": len(table.frame) - len(rows), "repeated": len(rows) - len(distinct)}
    notes["facts"] |= {why: count for why, count in dropped.items() if count}
    return FactTable(spellings, entity_of, relations.tolist(), distinct, classes), notes
