"""The result of an extraction, and the files that it becomes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from dsie_torch.facts.exporting import Exports, fact_files
from dsie_torch.facts.history import FOLDER, History
from dsie_torch.facts.report import write_facts_report
from dsie_torch.facts.statements import ROLES
from dsie_torch.io.files import StrPath, write_json
from dsie_torch.io.given_facts import GivenFacts
from dsie_torch.io.outputs import output_folder
from dsie_torch.io.records import column_key
from dsie_torch.io.tables import write_table
from dsie_torch.nn import Model
from dsie_torch.table import COLUMNS

if TYPE_CHECKING:
    from dsie_torch.pipelines.extractor import Extractor

_SHARED = "score", "in_kb", "sentence", "document", "wordings", "sentence_start"
_SOMETIMES = "in_previous", "verdict", "first_seen", "last_seen"
_PLACES = {1: ("start", "end"), 2: ("head_start", "head_end", "tail_start", "tail_end", "context")}


def results(kind: str) -> tuple[str, ...]:
    return *fact_files(kind), "report.html", "metrics.json", "model", FOLDER


@dataclass(frozen=True, repr=False)
class Extraction(Exports):
    evidence: pd.DataFrame  # `facts`, with the types and entities behind each row
    known: pd.DataFrame  # the table's facts, each with how close the text comes to stating it
    metrics: dict[str, Any]
    extractor: Extractor
    passages: pd.DataFrame  # of each `fact` of `evidence`, best first
    history: History
    given: GivenFacts | None = None

    @property
    def model(self) -> Model:
        return self.extractor.model

    @property
    def facts(self) -> pd.DataFrame:
        """A row for each fact that the text states, best first."""
        rows = self.evidence.rename(columns={"entity_start": "start", "entity_end": "end"})
        arity = self.extractor.arity
        more = [f"{role}_{what}" for role in ROLES[arity] for what in ("id", "name")]
        has_ids = more[1] in self.known or (rows[more[::2]] != "").any(axis=None)
        own = [*COLUMNS[arity], *_SHARED, *_PLACES[arity], "source", *(more if has_ids else [])]
        own += [name for name in _SOMETIMES if name in rows]
        cells = pd.DataFrame([one or {} for one in rows["cells"]], rows.index, dtype=object)
        # A name that `facts=` or `verdicts=` would read must keep its meaning.
        taken = {*own, *_SOMETIMES, *more}
        names = {name: f"document_{name}" for name in cells if column_key(name) in taken}
        return pd.concat([rows[own], cells.fillna("").rename(columns=names)], axis=1)

    @property
    def unstated(self) -> pd.DataFrame:
        rows = self.known[self.known["status"] != "stated"]
        return rows.sort_values("status", ascending=False, kind="stable").astype(object)

    def save(self, out: StrPath, format: str = "csv", overwrite: bool = False) -> None:
        names, unstated, metrics = results(format), self.unstated, self.metrics
        inputs = [about["path"] for about in metrics["inputs"].values() if "fingerprint" in about]
        with (
            output_folder(out, "extract", names, overwrite, inputs) as folder,
            folder.results() as draft,
        ):
            facts = self.facts
            dates = [name for name in facts if name not in self.evidence or name in _SOMETIMES]
            write_table(facts, draft / names[0], dates)
            write_table(unstated, draft / names[1])
            self._write_shape(format, draft)
            shown = self.evidence, self.passages, unstated, metrics
            write_facts_report(draft / "report.html", *shown, self.model, self.extractor.reader)
            self.extractor.save(draft / "model")
            self.history.save(draft)
            write_json(draft / "metrics.json", metrics)
