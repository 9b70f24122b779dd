"""The user's dictionary: the types that each name may have."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from dsie_torch.errors import InputError, require
from dsie_torch.io.corpus import MAX_LABELS, NA
from dsie_torch.text.names import tokenize_names
from dsie_torch.text.tokens import Vocabulary
from dsie_torch.text.words import normal_form

if TYPE_CHECKING:
    from dsie_torch.extraction.table import TableSource
    from dsie_torch.io.tables import Table

MAX_CELLS = 200_000_000  # names times types


def plain_word(word: str) -> str:
    return normal_form(word, ignore_case=True).lstrip("#") or word


def plain_names(names: Sequence[str]) -> list[str]:
    """One spelling for each name: its tokens, in lower case and without a hashtag's mark.

    >>> plain_names(["#Steelers", "Jay-Z", "New_York"])
    ['steelers', 'jay - z', 'new york']
    """
    vocabulary = Vocabulary()
    ids, offsets = tokenize_names([name.replace("_", " ") for name in names], vocabulary)
    words, ends = np.array([*map(plain_word, vocabulary.words)], object)[ids], offsets.tolist()
    return [" ".join(words[start:end]) for start, end in pairwise(ends)]


@dataclass(frozen=True)
class Dictionary:
    types: list[str]
    names: list[str]  # as first written, entities before aliases
    plain: list[str]  # [names] all distinct
    entity_of: np.ndarray  # [names] an entity is the number of its own name
    scores: np.ndarray  # [entities, types] from 0 (not listed) to 1

    @cached_property
    def _entities(self) -> dict[str, int]:
        return dict(zip(self.plain, self.entity_of.tolist(), strict=True))

    def find(self, plain: Sequence[str]) -> np.ndarray:
        """The entity of each plain name, or -1."""
        return np.array([self._entities.get(name, -1) for name in plain], np.int64)

    def scores_of(self, entities: np.ndarray) -> np.ndarray:
        """[entities, types] with zeros for -1."""
        return self.scores[entities] * (entities >= 0)[:, None]

    def hiding(self, share: float, seed: int) -> "Dictionary":
        """Without the types of `share` of the entities, whose names stay."""
        count = len(self.scores)
        hidden = np.random.default_rng(seed).permutation(count) < round(share * count)
        return replace(self, scores=self.scores * ~hidden[:, None])


def dictionary_of(
    names: Sequence[str], types: Sequence[str], scores: np.ndarray, source: str
) -> Dictionary:
    """From a row for each name and type. Of repeated rows, the highest score counts."""
    require(len(names), f"{source} holds no names with a type")
    kinds, columns = np.unique(np.array(types, object), return_inverse=True)
    require(
        len(kinds) > 1,
        f"{source} has only the type {kinds[0]!r}, and typing chooses among two or more: "
        "`dsie expand` finds more names of one type",
    )
    require(
        len(kinds) < MAX_LABELS, f"{source} has {len(kinds):,} types; the limit is {MAX_LABELS:,}"
    )
    numbers: dict[str, int] = {}
    rows = np.array([numbers.setdefault(name, len(numbers)) for name in plain_names(names)])
    require(
        len(numbers) * len(kinds) <= MAX_CELLS,
        f"{source} has {len(numbers):,} names and {len(kinds):,} types; the limit on their "
        f"product is {MAX_CELLS:,}",
    )
    table = np.zeros((len(numbers), len(kinds)), np.float32)
    np.maximum.at(table, (rows, columns), scores)
    untagged_first = np.lexsort((np.array([name.startswith("#") for name in names]), rows))
    written = untagged_first[np.unique(rows[untagged_first], return_index=True)[1]]
    own = np.arange(len(numbers))
    return Dictionary(kinds.tolist(), [names[row] for row in written], list(numbers), own, table)


def _scores(table: "Table", source: str) -> np.ndarray:
    """A row with no score is certain, and so is a seed."""
    import pandas as pd

    frame = table.frame.reindex(columns=["score", "is_seed"], fill_value="")
    cells = frame["score"].replace("", "1").str.replace(",", ".")
    scores = pd.to_numeric(cells, errors="coerce").to_numpy(float)
    for row in np.flatnonzero(~((scores >= 0) & (scores <= 1)))[:1]:
        problem = f"score must be a number from 0 to 1, not {frame['score'].iloc[row]!r}"
        raise InputError.at(source, table.lines[row], problem)
    return np.where(frame["is_seed"].str.casefold().isin(["true", "1"]), 1, scores)


def _with_aliases(known: Dictionary, table: "Table", notes: dict[str, int]) -> Dictionary:
    frame = table.frame.assign(
        owner=known.find(plain_names(table.frame["entity"].tolist())),
        plain=plain_names(table.frame["alias"].tolist()),
    )
    owners = frame["owner"].where(frame["owner"] >= 0).groupby(frame["plain"]).transform("nunique")
    problems = {
        "alias of an entity that the dictionary lacks": frame["owner"] < 0,
        "alias of several entities": owners > 1,
        "alias that has types of its own": known.find(frame["plain"].tolist()) >= 0,
    }
    kept = np.ones(len(frame), bool)
    for why, rows in problems.items():
        if count := int((kept & rows).sum()):
            notes[why] = count
        kept = kept & ~rows
    frame = frame[kept].drop_duplicates("plain")
    return Dictionary(
        known.types,
        [*known.names, *frame["alias"]],
        [*known.plain, *frame["plain"]],
        np.append(known.entity_of, frame["owner"]),
        known.scores,
    )


def read_dictionary(
    types: "TableSource", aliases: "TableSource | None" = None
) -> tuple[Dictionary, dict[str, dict[str, int]]]:
    """The dictionary, and for each input the rows left out, by reason."""
    from dsie_torch.io.records import source_name  # pandas is slow to import
    from dsie_torch.io.tables import read_table

    table, source = read_table(types, ("entity", "type"), ("score", "is_seed")), source_name(types)
    scores = _scores(table, source)
    dropped = {"type NA": (table.frame["type"] == NA).to_numpy(), "score 0": scores == 0}
    notes = {"facts": table.skipped | {w: int(r.sum()) for w, r in dropped.items() if r.any()}}
    kept = ~np.any(list(dropped.values()), axis=0)
    names, kinds = (table.frame[column][kept].tolist() for column in ("entity", "type"))
    dictionary = dictionary_of(names, kinds, scores[kept], source)
    if aliases is not None:
        more = read_table(aliases, ("entity", "alias"))
        notes["aliases"] = dict(more.skipped)
        dictionary = _with_aliases(dictionary, more, notes["aliases"])
    return dictionary, notes
