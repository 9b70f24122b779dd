"""From a shard of text to its linked mentions, and those to bags of candidates."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from dsie_torch.data.candidates import Candidates, Mentions
from dsie_torch.errors import require
from dsie_torch.io.verdicts import Verdict
from dsie_torch.keys import KeyTable, first_positions, row_keys
from dsie_torch.nn.components import Component
from dsie_torch.reading.finder import LearnedFinder
from dsie_torch.reading.linking import Links, ShortForms, by_ids, only_endings, surnames
from dsie_torch.reading.matching import TRUSTING, Matches, Trust, match
from dsie_torch.reading.mentions import Found, Shard, TableFinder, found_by
from dsie_torch.reading.skimming import Skimmer
from dsie_torch.reading.track_record import TrackRecord
from dsie_torch.table import Table
from dsie_torch.text.naming import readable
from dsie_torch.text.text import Text

_MATCHED = 0.5  # the least confidence in a believed name of the table


@dataclass(frozen=True)
class Linked:
    text: Text
    found: Found  # in order
    links: Links
    table: Table
    unaided: np.ndarray  # [mentions] the confidence that it would have with no table

    def best_in_document(self, values: np.ndarray) -> np.ndarray:
        """[mentions] The highest value among the mentions of its entity."""
        groups = KeyTable().add(row_keys(self.links.keys, self.text.document_of(self.found.start)))
        best = np.zeros(len(values), values.dtype)
        np.maximum.at(best, groups, values)
        return best[groups]

    def names(self, mentions: np.ndarray) -> list[str]:
        """The table's name where it has the entity, else the full name from the text."""
        full, table = self.links.full[mentions], self.table
        shown = np.append(table.names, -1)[self.links.entities[mentions]]
        columns = shown, self.found.start[full], self.found.end[full]
        return [
            table.spellings[name] if name >= 0 else readable(self.text.spell(start, end))
            for name, start, end in zip(*(column.tolist() for column in columns), strict=True)
        ]

    def described(self, mentions: np.ndarray) -> pd.DataFrame:
        """As `Table.described`, with the `entity` and `key`. A new entity's label is its id."""
        entities, full, found = self.links.entities[mentions], self.links.full[mentions], self.found
        names = np.array(self.names(mentions), object)
        ids = np.array([*found.ids, ""], object)[found.id[full]]
        labels, at = np.where(ids != "", ids, names), np.flatnonzero(entities >= 0)
        own = self.table.described(entities[at])
        labels[at], ids[at] = own["label"], np.where(own["id"] != "", own["id"], ids[at])
        for row in np.flatnonzero(names == ids).tolist():  # the table has no name for it
            names[row] = readable(self.text.spell(found.start[full[row]], found.end[full[row]]))
        rows = pd.DataFrame({"label": labels, "name": names, "id": ids}, dtype=object)
        return rows.assign(entity=entities, key=self.links.keys[mentions])

    @cached_property
    def mentions(self) -> Mentions:
        found, entities = self.found, KeyTable().add(self.links.keys)
        names, types = self.names(first_positions(entities)), found.type[self.links.full]
        return Mentions(found.start, found.end, entities, types, found.type_names, names)

    def candidates(self, arguments: np.ndarray, windows: np.ndarray) -> Candidates:
        return Candidates(self.text, self.mentions, arguments, windows)


class Reader(Component):
    """Finds and links the mentions. With `trust`, the table's believed names join the finder's.

    It keeps the `verdicts` for the list of facts. They change nothing that it reads.
    """

    def __init__(
        self,
        table: Table,
        finder: nn.Module | None = None,
        linker: nn.Module | None = None,
        trust: Trust | None = TRUSTING,
        joiners: np.ndarray | None = None,
        verdicts: list[Verdict] | None = None,
        skimmer: Skimmer | None = None,
        record: TrackRecord | None = None,
    ) -> None:
        super().__init__()
        self.table, self.finder, self.linker = table, finder, linker or ShortForms()
        self.trust, self.joiners, self.verdicts, self.skimmer = trust, joiners, verdicts, skimmer
        self.record = record

    def _parts(self) -> dict[str, Any]:
        names = "table", "finder", "linker", "trust", "joiners", "verdicts", "skimmer", "record"
        return {name: getattr(self, name) for name in names}

    def replacing(self, **parts: Any) -> Reader:
        """Another reader, with those of `parts` that are not None in place of its own."""
        given = {name: part for name, part in parts.items() if part is not None}
        return Reader(**self._parts() | given)

    def unskimming(self) -> Reader:
        parts: dict[str, Any] = self._parts() | {"skimmer": None}
        return Reader(**parts)

    def matches(self, text: Text) -> Matches | None:
        if isinstance(self.finder, TableFinder):
            return None
        return match(text, self.table, bool(self.trust and self.trust.any_case), inflected=True)

    def forward(self, shard: Shard, nested: bool = True, matches: Matches | None = None) -> Linked:
        """`Governor of Ohio` leaves room for `Ohio` if names may be `nested`."""
        text, listed, own = shard.text, Found.none(), Found.none()
        if self.trust and (matches := matches or self.matches(text)):
            kept = self.trust.believed(matches) & matches.outermost
            entities, own_id = np.unique(matches.entity[kept], return_inverse=True)
            listed = replace(
                Found.of(matches.start[kept], matches.end[kept], _MATCHED),
                id=own_id,
                ids=[self.table.spellings[entity] for entity in entities.tolist()],
            )
        if self.finder is not None and len(text.tokens) and not shard.marked.all():
            given = {LearnedFinder: listed, TableFinder: self.table}
            more = [part for kind, part in given.items() if isinstance(self.finder, kind)]
            own = found_by(self.finder, text, *more)
            if isinstance(self.linker, ShortForms):
                known = self.table.find(self.table.naming.of_spans(text, own.start, own.end)) >= 0
                own = own.take(known | ~only_endings(text, own))
        found = (
            (own + listed).in_order().compatible(nested and bool(self.trust and self.trust.nested))
        )
        if isinstance(self.finder, LearnedFinder):
            found += surnames(text, found)
        found = (found.take(~shard.marked[text.document_of(found.start)]) + shard.given).in_order()
        text = text.around_names(listed.start, listed.end)
        links = self.linker(text, found, self.table)
        require(
            isinstance(links, Links) and all(len(part) == len(found) for part in links),
            f"{type(self.linker).__name__} must give Links, with a row for each mention",
        )
        # From here on, an id is one that came with the document.
        found = replace(
            found, id=np.where(shard.marked[text.document_of(found.start)], found.id, -1)
        )
        links = by_ids(text, found, links, self.table)
        own = (own + shard.given).in_order()
        places = KeyTable(row_keys(own.start, own.end)).find(row_keys(found.start, found.end))
        return Linked(text, found, links, self.table, np.append(own.confidence, 0)[places])
