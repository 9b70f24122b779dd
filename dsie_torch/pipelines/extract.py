"""Documents and a table of facts in, ranked new facts out."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from itertools import chain
from os import PathLike
from typing import Any

import pandas as pd
from torch import nn
from tqdm import tqdm

from dsie_torch.errors import require
from dsie_torch.facts.coverage import by_label, held_out, known_facts, not_learned
from dsie_torch.facts.pooling import pooled, ranked_facts
from dsie_torch.facts.report import write_facts_report
from dsie_torch.facts.statements import Judge, Statements
from dsie_torch.io.documents import Document, DocumentSource, document_files, read_documents
from dsie_torch.io.files import StrPath, fingerprint, write_json
from dsie_torch.io.model_folder import opened_model_folder
from dsie_torch.io.name_lists import NameLists
from dsie_torch.io.outputs import output_folder
from dsie_torch.io.tables import write_table
from dsie_torch.nn import Model
from dsie_torch.nn.components import load_component
from dsie_torch.pipelines.learning import LearnSettings, learn, network_of
from dsie_torch.pipelines.recipe import DNMAR_AUTO, Recipe
from dsie_torch.reading.mentions import Shard, spooled
from dsie_torch.reading.pretrained import TokenStates
from dsie_torch.reading.reader import Reader
from dsie_torch.reading.study import study
from dsie_torch.settings import NetworkSettings
from dsie_torch.shards import Workers, map_shards
from dsie_torch.shards.batches import document_groups
from dsie_torch.table import NO_FACTS, Notes, TableSource, read_facts

FORMATS = ("csv", "tsv", "parquet", "jsonl")
COLUMNS = [
    *("head", "relation", "tail", "score", "in_kb", "sentence", "document", "wordings"),
    *("sentence_start", "head_start", "head_end", "tail_start", "tail_end", "context"),
]
_SHARD_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class ReadSettings:
    min_score: float = 0.3  # the lowest that is listed
    language: str | None = None  # an ISO 639-1 code; by default the text's function words tell
    spacy: str | None = None  # a spaCy pipeline, to find and type the names
    workers: int | None = None
    cluster: str | None = None
    progress: bool = False

    def __post_init__(self) -> None:
        require(
            0.03 <= self.min_score <= 1, f"min_score must be from 0.03 to 1, not {self.min_score}"
        )

    @property
    def where(self) -> Workers:
        return Workers(self.workers, self.cluster)


def results(kind: str) -> tuple[str, ...]:
    require(kind in FORMATS, f"format={kind}: it must be one of {', '.join(FORMATS)}")
    return f"facts.{kind}", f"unstated.{kind}", "report.html", "metrics.json", "model"


def shards_of(
    docs: DocumentSource, skipped: Counter[str], settings: ReadSettings
) -> Iterator[list[Document]]:
    quiet = None if settings.progress else True
    documents = tqdm(read_documents(docs, skipped), "reading", unit=" docs", disable=quiet, delay=2)
    shards = document_groups(documents, _SHARD_CHARACTERS)
    first = next(shards, [])
    require(first, "the documents hold no text")
    return chain([first], shards)


def describe_inputs(notes: Notes, **sources: Any) -> dict[str, Any]:
    inputs = {}
    for role, left_out in notes.items():
        source = sources[role]
        inputs[role] = {"path": role, "notes": dict(left_out)}
        if isinstance(source, str | PathLike):
            files = document_files(source) if role == "docs" else [source]
            inputs[role] |= {"path": str(source), "fingerprint": fingerprint(*files)}
    return inputs


def _judged(judge: Judge, shard: Shard | list[Document]) -> Statements:
    return judge.statements(shard if isinstance(shard, Shard) else Shard.of(shard))


class Extractor:
    """A model, and the reader that finds and links its mentions.

    A `finder` or a `linker` takes the place of the reader's. A model from `train` has no reader.
    """

    def __init__(
        self,
        model: Model,
        reader: Reader | None = None,
        *,
        finder: nn.Module | None = None,
        linker: nn.Module | None = None,
    ) -> None:
        self.model = model
        self.reader = (reader or Reader(NO_FACTS)).replacing(finder=finder, linker=linker)

    def _read(
        self,
        shards: Iterable[Shard | list[Document]],
        settings: ReadSettings,
        metrics: dict[str, Any],
    ) -> "Extraction":
        table, judge, where = (
            self.reader.table,
            Judge(self.model, self.reader, settings.min_score),
            settings.where,
        )
        large = any(isinstance(part, TokenStates) for part in self.model.modules())
        if where == Workers() and (large or self.model.device.type != "cpu"):
            where = Workers(1)  # one process has all the threads, the device and the kept states
        found = pooled(map_shards(_judged, judge, shards, where))
        facts = ranked_facts(found, self.model.labels[1:], table, settings.min_score)
        known = known_facts(table, found, facts)
        metrics = metrics | {
            "corpus": {
                name: found.sizes[name]
                for name in ("documents", "sentences", "tokens", "mentions", "pairs")
            },
            "facts": {"new": int((~facts["in_kb"]).sum()), "known": int(facts["in_kb"].sum())},
            "table": {"facts": len(known), **known["status"].value_counts(sort=False).to_dict()},
            "relations": by_label(table, known, facts),
        }
        return Extraction(facts, known, metrics, self)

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
        require(
            facts is not None or (aliases is None and lists is None),
            "aliases= and lists= need facts=",
        )
        settings, skipped, reader, notes = (
            ReadSettings(**reading),
            Counter[str](),
            self.reader,
            Notes(),
        )
        if facts is not None:
            table, notes = read_facts(facts, aliases, lists)
            reader = reader.replacing(table=table.stemmed(reader.table.naming))
        result = Extractor(self.model, reader)._read(
            shards_of(docs, skipped, settings), settings, {"status": "ok"}
        )
        sources = {"docs": docs, "facts": facts, "aliases": aliases, "lists": lists}
        result.metrics["inputs"] = describe_inputs({"docs": skipped, **notes}, **sources)
        return result

    def save(self, folder: StrPath) -> None:
        self.model.save(folder, reader=self.reader)

    @staticmethod
    def load(
        folder: StrPath, device: str | None = None, classes: Iterable[type[nn.Module]] = ()
    ) -> "Extractor":
        """`classes` are the user's own that are plain modules, and were not registered."""
        model = Model.load(folder, device, classes := list(classes))
        with opened_model_folder(folder) as path:
            if not (path / "reader.json").is_file():
                return Extractor(model)
            return Extractor(model, load_component(path, "reader", classes).to(model.device).eval())


@dataclass(frozen=True)
class Extraction:
    evidence: pd.DataFrame  # `facts`, with the types and entities behind each row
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
        inputs = [
            about["path"] for about in self.metrics["inputs"].values() if "fingerprint" in about
        ]
        with (
            output_folder(out, "extract", names, overwrite, inputs) as folder,
            folder.results() as draft,
        ):
            write_table(self.facts, draft / names[0])
            write_table(unstated, draft / names[1])
            write_facts_report(
                draft / "report.html", self.evidence, unstated, self.metrics, self.extractor.model
            )
            self.extractor.save(draft / "model")
            write_json(draft / "metrics.json", self.metrics)


def _tokenised(_: None, documents: list[Document]) -> Shard:
    return Shard.of(documents)


def extract(
    docs: DocumentSource,
    facts: TableSource,
    aliases: TableSource | None = None,
    lists: NameLists | None = None,
    *,
    recipe: Recipe = DNMAR_AUTO,
    learning: LearnSettings | None = None,
    finder: nn.Module | None = None,
    linker: nn.Module | None = None,
    **reading: Any,
) -> Extraction:
    """Learn from `facts` how `docs` state them, and find more. `reading` sets `ReadSettings`."""
    settings, skipped, how = ReadSettings(**reading), Counter[str](), learning or LearnSettings()
    (table, notes), tokens = (
        read_facts(facts, aliases, lists),
        (network_of(recipe) or NetworkSettings()).tokens,
    )
    with spooled(
        map_shards(_tokenised, None, shards_of(docs, skipped, settings), settings.where)
    ) as spool:
        chosen = study(
            spool, table, tokens, how.held_out, recipe.seed, settings.language, settings.where
        )
        model, reader, metrics = learn(chosen, recipe, how, finder, linker, settings.progress)
        metrics["settings"] |= asdict(how) | {
            "language": chosen.language,
            "stemmed": bool(reader.table.naming.stemmer),
        }
        hidden, quiet = chosen.hidden, None if settings.progress else True
        del chosen
        shards = tqdm(spool, "extracting", spool.count, unit="part", disable=quiet, delay=2)
        result = Extractor(model, reader)._read(shards, settings, metrics)
    sources = {"docs": docs, "facts": facts, "aliases": aliases, "lists": lists}
    more = {
        "held_out": held_out(reader.table, hidden, result.evidence),
        "not_learned": not_learned(result.metrics["relations"], result.evidence),
        "inputs": describe_inputs({"docs": skipped, **notes}, **sources),
    }
    return replace(result, metrics=result.metrics | more)
