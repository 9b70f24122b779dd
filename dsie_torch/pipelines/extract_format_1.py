"""Documents and a table of facts in, ranked new facts out."""

from collections import Counter
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dsie_torch.errors import require
from dsie_torch.extraction.coverage import by_relation, known_facts
from dsie_torch.extraction.name_types import NameTypes
from dsie_torch.extraction.pooling import COLUMNS, Statements, ranked_facts
from dsie_torch.extraction.reading import Reader
from dsie_torch.extraction.table import NO_FACTS, TableSource, read_facts
from dsie_torch.io.documents import DocumentSource, document_files
from dsie_torch.io.files import StrPath, fingerprint, write_json
from dsie_torch.io.name_lists import NameLists
from dsie_torch.io.outputs import output_folder
from dsie_torch.io.tables import write_table
from dsie_torch.pipelines.document_scoring import score_spool, score_stream
from dsie_torch.pipelines.document_training import LearnSettings, train_aligned
from dsie_torch.pipelines.documents import ReadSettings, align, shards_of, studied
from dsie_torch.pipelines.extract_report_1 import write_extract_report
from dsie_torch.pipelines.model import RelationModel, load_part
from dsie_torch.pipelines.recipe import DNMAR_AUTO, Recipe

FORMATS = ("csv", "tsv", "parquet", "jsonl")


def results(kind: str) -> tuple[str, ...]:
    require(kind in FORMATS, f"format={kind}: it must be one of {', '.join(FORMATS)}")
    return f"facts.{kind}", f"unstated.{kind}", "report.html", "metrics.json", "model"


@dataclass(frozen=True)
class Extractor:
    """A relation model, and what it learned about names. One from `train` has no reader."""

    model: RelationModel
    reader: Reader | None = None

    def extract(
        self,
        docs: DocumentSource,
        facts: TableSource | None = None,
        aliases: TableSource | None = None,
        lists: NameLists | None = None,
        **reading: Any,
    ) -> "Extraction":
        """Stream new documents. `facts` replaces the table that the extractor was trained with."""
        require(not self.model.typing, "the model finds types: give it to `apply_types`")
        settings, skipped = ReadSettings(**reading), Counter[str]()
        require(
            facts is not None or (aliases is None and lists is None),
            "aliases= and lists= need facts=",
        )
        table, notes = (None, {}) if facts is None else read_facts(facts, aliases, lists)
        if self.reader:
            settings = replace(settings, spacy=settings.spacy or self.reader.spacy)
            reader = replace(self.reader, table=table or self.reader.table, spacy=settings.spacy)
            shards = shards_of(docs, skipped, settings)
            found = score_stream(self.model, reader, shards, settings.where)
        else:
            with studied(docs, table or NO_FACTS, settings, skipped, typed=False) as study:
                typer, none = self.model.types, np.empty(0, np.int64)
                reader = replace(
                    study.reader, types=NameTypes(typer, none, none) if typer else None
                )
                found = score_spool(self.model, reader, study.parts, settings.where)
        inputs = describe_inputs(
            {"docs": skipped, **notes}, docs=docs, facts=facts, aliases=aliases, lists=lists
        )
        return _extraction(self.model, reader, found, {"status": "ok", "inputs": inputs})

    def save(self, folder: StrPath) -> None:
        self.model.save(folder, **({"reader": self.reader} if self.reader else {}))

    @classmethod
    def load(cls, folder: StrPath) -> "Extractor":
        model = RelationModel.load(folder)
        has_reader = any(Path(folder).expanduser().glob("reader.*"))
        return cls(model, load_part(Reader, folder, "reader") if has_reader else None)


@dataclass(frozen=True)
class Extraction:
    evidence: pd.DataFrame  # `facts`, with the types and keys behind each row
    known: pd.DataFrame  # the table's facts, each with how close the text comes to stating it
    metrics: dict[str, Any]
    extractor: Extractor

    @property
    def facts(self) -> pd.DataFrame:
        """A row for each fact that the text states, best first."""
        return self.evidence[COLUMNS]

    @property
    def unstated(self) -> pd.DataFrame:
        rows = self.known[self.known["status"] != "stated"]
        return rows.sort_values("status", ascending=False, kind="stable").astype(object)

    def save(self, out: StrPath, format: str = "csv", overwrite: bool = False) -> None:
        names, unstated = results(format), self.unstated
        inputs = [source["path"] for source in self.metrics["inputs"].values()]
        with (
            output_folder(out, "extract", names, overwrite, inputs) as folder,
            folder.results() as draft,
        ):
            write_table(self.facts, draft / names[0])
            write_table(unstated, draft / names[1])
            write_extract_report(
                draft / "report.html",
                self.evidence,
                unstated,
                self.metrics,
                self.extractor.model,
            )
            self.extractor.save(draft / "model")
            write_json(draft / "metrics.json", self.metrics)


def describe_inputs(notes: dict[str, Any], **sources: Any) -> dict[str, Any]:
    inputs = {}
    for role, left_out in notes.items():
        source = sources[role]
        inputs[role] = {"path": role, "notes": dict(left_out)}
        if isinstance(source, str | PathLike):
            files = document_files(source) if role == "docs" else [source]
            inputs[role] |= {"path": str(source), "fingerprint": fingerprint(*files)}
    return inputs


def _extraction(
    model: RelationModel, reader: Reader, found: Statements, metrics: dict[str, Any]
) -> Extraction:
    facts = ranked_facts(found, model.labels[1:], reader.table)
    known = known_facts(reader.table, found, facts)
    metrics |= {
        "corpus": {
            name: found.sizes[name]
            for name in ("documents", "sentences", "tokens", "mentions", "pairs")
        },
        "facts": {"new": int((~facts["in_kb"]).sum()), "known": int(facts["in_kb"].sum())},
        "table": {"facts": len(known), **known["status"].value_counts(sort=False).to_dict()},
        "relations": by_relation(known, facts),
    }
    return Extraction(facts, known, metrics, Extractor(model, reader))


def extract(
    docs: DocumentSource,
    facts: TableSource,
    aliases: TableSource | None = None,
    lists: NameLists | None = None,
    *,
    recipe: Recipe = DNMAR_AUTO,
    learning: LearnSettings | None = None,
    **reading: Any,
) -> Extraction:
    """Learn from `facts` how `docs` state them, and find more. `reading` sets `ReadSettings`."""
    settings, skipped = ReadSettings(**reading), Counter[str]()
    table, notes = read_facts(facts, aliases, lists)
    with studied(docs, table, settings, skipped) as study:
        reader, corpus = study.reader, align(study, recipe.seed, settings.where)
        typer = reader.types.tagger if reader.types else None
        model, metrics = train_aligned(corpus, typer, recipe, learning or LearnSettings())
        del corpus
        found = score_spool(model, reader, study.parts, settings.where)
    inputs = describe_inputs(
        {"docs": skipped, **notes}, docs=docs, facts=facts, aliases=aliases, lists=lists
    )
    return _extraction(model, reader, found, metrics | {"inputs": inputs})
