"""The user's facts in any shape: a row for each, a wide table or a graph."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field

import pandas as pd

from dsie_torch.errors import InputError
from dsie_torch.io.decoding import format_of
from dsie_torch.io.graphs import GRAPH_FORMATS, Predicate, read_graph
from dsie_torch.io.records import MissingColumns, RowSource, source_name
from dsie_torch.io.tables import Rows, read_table
from dsie_torch.io.verdicts import REVIEWED, Verdict, sifted
from dsie_torch.io.wide import NotWide, WideTable, read_wide

_COLUMNS = "head", "relation", "tail"


@dataclass(frozen=True)
class GivenFacts:
    """Their rows, and what it takes to give the results back in the same shape."""

    source: str
    rows: Rows
    wide: WideTable | None = None
    labels: pd.DataFrame | None = None  # a graph's, as a table of aliases
    predicates: dict[str, Predicate] = field(default_factory=dict)
    verdicts: list[Verdict] = field(default_factory=list)  # from a `verdict` column


def given_facts(source: RowSource | GivenFacts) -> GivenFacts:
    if isinstance(source, GivenFacts):
        return source
    name, source = source_name(source), list(source) if isinstance(source, Iterator) else source
    if isinstance(source, str | os.PathLike) and format_of(source) in GRAPH_FORMATS:
        rows, labels, predicates = read_graph(source)
        return GivenFacts(name, rows, None, labels, predicates)
    try:
        rows, verdicts = sifted(read_table(source, _COLUMNS, REVIEWED), _COLUMNS, name)
        return GivenFacts(name, rows, verdicts=verdicts)
    except MissingColumns as missing:
        try:
            wide = read_wide(source)
        except MissingColumns:
            raise missing from None
        except NotWide as problem:
            raise InputError(f"{missing}. Nor is it a wide table: {problem}") from None
    return GivenFacts(name, wide.facts(), wide)
