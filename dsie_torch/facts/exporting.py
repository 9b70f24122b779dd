"""A run's facts in the shapes that people and their tools read."""

from pathlib import Path
from typing import Any

import pandas as pd

from dsie_torch.errors import require
from dsie_torch.facts.filling import Filled, cells_of, chosen_values, pivoted
from dsie_torch.io.given_facts import GivenFacts
from dsie_torch.io.graph_writing import NEO4J, write_neo4j, write_turtle
from dsie_torch.io.graphs import Predicate
from dsie_torch.io.tables import FORMATS, RANKED, write_table
from dsie_torch.io.wide import WideTable
from dsie_torch.io.wide_writing import NAMES, filled_frame, write_wide
from dsie_torch.table import COLUMNS, label_key

FILLING = 0.5  # the score from which a fact fills a blank
_SHAPES = {"wide": ("filled.csv", *NAMES), "ttl": ("facts.ttl",), "neo4j": NEO4J}
_SHOWN = 10


def fact_files(kind: str) -> tuple[str, ...]:
    """The ranked facts, the unstated ones, and what else `format=kind` may write."""
    known = *FORMATS, *_SHAPES
    require(kind in known, f"format={kind}: it must be one of {', '.join(known)}")
    if kind in FORMATS:
        return f"facts.{kind}", f"unstated.{kind}"
    return RANKED if kind == "wide" else "facts.csv", "unstated.csv", *_SHAPES[kind]


def _as_triples(rows: pd.DataFrame) -> pd.DataFrame:
    """An entity's type is a fact like any other."""
    if "head" in rows:
        return rows
    names = {"entity": "head", "entity_name": "head_name", "entity_entity": "head_entity"}
    return rows.rename(columns=names).assign(
        relation="type", tail=rows["type"], tail_name=rows["type"]
    )


class Exports:
    """What an `Extraction` gives beside its DataFrames."""

    evidence: pd.DataFrame
    known: pd.DataFrame
    metrics: dict[str, Any]
    extractor: Any
    given: GivenFacts | None

    def tuples(self, min_score: float = 0) -> list[tuple[str, ...]]:
        """Each fact as (head, relation, tail), or as (entity, type), best first."""
        rows = self.evidence[self.evidence["score"] >= min_score]
        return [*rows[[*COLUMNS[self.extractor.arity]]].itertuples(index=False, name=None)]

    def _filling(self, min_score: float) -> tuple[WideTable, pd.DataFrame]:
        facts = _as_triples(self.evidence[self.evidence["score"] >= min_score])
        wide = (self.given and self.given.wide) or pivoted(_as_triples(self.known), facts)
        return wide, chosen_values(wide, self.extractor.reader.table, facts)

    def filled(self, min_score: float = FILLING) -> Filled:
        """The table in its wide shape with the blanks filled, and the evidence for each."""
        wide, values = self._filling(min_score)
        return Filled(filled_frame(wide, cells_of(values)), values.drop(columns=["row", "column"]))

    def _write_shape(self, kind: str, folder: Path) -> None:
        if kind == "wide":
            wide, values = self._filling(FILLING)
            written = write_wide(wide, cells_of(values), folder)
            kept = pd.MultiIndex.from_frame(values[["row", "column"]]).isin([*written])
            write_table(values[kept].drop(columns=["row", "column"]), folder / "filled.csv")
        elif kind == "neo4j":
            write_neo4j(_as_triples(self.evidence), folder)
        elif kind == "ttl":
            given = self.given.predicates if self.given else {}
            own = {label_key(name): one for name, one in given.items()}
            write_turtle(
                _as_triples(self.evidence),
                lambda name: own.get(label_key(name), Predicate(name, False)),
                folder / "facts.ttl",
            )

    def _shown(self) -> tuple[str, pd.DataFrame]:
        sizes = self.metrics["facts"] | self.metrics["corpus"]
        title = "{new:,} new facts and {known:,} known ones, from {documents:,} documents"
        rows, columns = self.evidence, COLUMNS[self.extractor.arity]
        best = rows.sort_values("in_kb", kind="stable")[:_SHOWN]
        names = {one: best[f"{one}_name"] for one in columns if f"{one}_name" in best}
        best = best.assign(**names).round({"score": 2})
        return title.format(**sizes), best[[*columns, "score", "in_kb", "sentence", "source"]]

    def __repr__(self) -> str:
        title, best = self._shown()
        return f"{title}\n{best.to_string(index=False, max_colwidth=50)}" if len(best) else title

    def _repr_html_(self) -> str:
        title, best = self._shown()
        with pd.option_context("display.max_colwidth", None):
            # Or a notebook would set the text between two dollar signs as mathematics.
            table = best.to_html(index=False, classes="tex2jax_ignore mathjax_ignore", border=0)
        return f"<p><b>{title}.</b> All are in <code>.facts</code>.</p>{table}"
