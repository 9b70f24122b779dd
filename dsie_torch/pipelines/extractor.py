"""A model and its reader, applied to documents."""

import copy
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from itertools import chain, islice
from os import PathLike
from typing import Any

import torch
from torch import nn

from dsie_torch.encoding.encoder import TextEncoder
from dsie_torch.entity_typing.votes import TypeJudge
from dsie_torch.errors import require
from dsie_torch.facts.coverage import by_label, known_facts
from dsie_torch.facts.history import History, relinked
from dsie_torch.facts.missing_names import name_counts
from dsie_torch.facts.pooling import pooled, ranked_facts
from dsie_torch.facts.rescoring import calibrating
from dsie_torch.facts.reviewing import latest, reviewed, taught_facts, unknown_labels
from dsie_torch.facts.statements import Judge, Statements
from dsie_torch.io.documents import DocumentSource, document_files, is_text
from dsie_torch.io.files import StrPath, fingerprint
from dsie_torch.io.given_facts import GivenFacts, given_facts
from dsie_torch.io.name_lists import NameLists
from dsie_torch.io.scope import reads_files
from dsie_torch.io.verdicts import Verdict, read_verdicts
from dsie_torch.nn import Model
from dsie_torch.nn.components import load_components
from dsie_torch.nn.model import usable_device
from dsie_torch.pipelines.checkpoint import Checkpoint, checkpointed
from dsie_torch.pipelines.extraction import Extraction
from dsie_torch.reading import Linker
from dsie_torch.reading.capitals import CapitalsFinder
from dsie_torch.reading.fitting import SAMPLE
from dsie_torch.reading.mentions import Part, Spool, as_shard, shards_of
from dsie_torch.reading.pretrained import TokenStates
from dsie_torch.reading.reader import Reader
from dsie_torch.reading.spacy_finder import SpacyFinder
from dsie_torch.reading.tokens import TokenNetwork
from dsie_torch.settings import TrainerSettings
from dsie_torch.shards import Workers, map_shards
from dsie_torch.shards.mapping import sharing
from dsie_torch.table import COLUMNS, NO_FACTS, Notes, TableSource, read_dictionary, read_facts
from dsie_torch.text.text import Text


@dataclass(frozen=True)
class ReadSettings:
    min_score: float | None = None  # the lowest that is listed: 0.3 for relations, 0 for types
    language: str | None = None  # an ISO 639-1 code; by default the text's function words tell
    spacy: str | None = None  # a spaCy pipeline, to find and type the names
    skim: bool | None = None  # pass over unpromising sentences; by default if the text was large
    encoding: str | None = None  # of text files; by default UTF-8
    workers: int | None = None
    cluster: str | None = None
    progress: bool = False

    def __post_init__(self) -> None:
        score = self.min_score
        require(
            score is None or 0.03 <= score <= 1, f"min_score must be from 0.03 to 1, not {score}"
        )
        Workers(self.workers, self.cluster)

    @classmethod
    def of(cls, given: dict[str, Any], **unread: str) -> ReadSettings:
        """`unread` names the keys that would have no effect, each with the reason."""
        known = [field.name for field in fields(cls)]
        for key, value in given.items():
            require(key in known, f"unknown key {key}; the keys of reading are {', '.join(known)}")
            refuse(key, value is not None and unread.get(key))
        return cls(**given)

    @property
    def where(self) -> Workers:
        return Workers(self.workers, self.cluster)

    def finder(self, own: nn.Module | None = None) -> nn.Module | None:
        require(not (self.spacy and own), "give spacy= or a finder of your own, not both")
        return SpacyFinder(self.spacy).opened() if self.spacy else own


def refuse(key: str, reason: object) -> None:
    require(not reason, f"{key} has no effect with {reason}: leave it out")


def best_device() -> str | None:
    """For the built-in networks and encoders, where the user names none."""
    return "cuda" if torch.cuda.is_available() else None


def _holds(module: nn.Module | None, *kinds: type) -> bool:
    return module is not None and any(isinstance(part, kinds) for part in module.modules())


def inputs_of(notes: Notes, **sources: Any) -> dict[str, Any]:
    inputs = {}
    for role, source in sources.items():
        if role in notes:
            inputs[role] = {"path": role, "notes": dict(notes[role])}
        if isinstance(source, str | PathLike) and not is_text(source):
            files = document_files(source) if role == "docs" else [source]
            inputs[role] |= {"path": str(source), "fingerprint": fingerprint(*files)}
    return inputs


class Review:
    """What a user brings from earlier runs. It is read first, so that a mistake costs no work."""

    def __init__(
        self,
        verdicts: TableSource | None,
        previous: StrPath | None,
        arity: int,
        min_score: float | None,
    ) -> None:
        self.source, self.given, self.notes = verdicts, list[Verdict](), dict[str, int]()
        if verdicts is not None:
            self.given, self.notes = read_verdicts(verdicts, COLUMNS[arity])
        self.history = None if previous is None else History.load(previous)
        if self.history:
            self.history.check(min_score)

    def verdicts(
        self, facts: GivenFacts | None, saved: list[Verdict] | None = None
    ) -> list[Verdict]:
        self.given = [*(facts.verdicts if facts else ()), *self.given]
        return latest([*(saved or ()), *self.given], self.notes)

    def inputs(self, model: Model) -> dict[str, Any]:
        notes = self.notes | unknown_labels(self.given, model.labels)
        return inputs_of({"verdicts": notes}, verdicts=self.source) if notes or self.given else {}


def sample_of(shards: Spool | list[Part]) -> Iterator[Text]:
    chosen = shards.sample(SAMPLE) if isinstance(shards, Spool) else shards
    return (as_shard(shard).text for shard in chosen)


def _judged(judge: Judge, shard: Part) -> Statements:
    return judge.statements(as_shard(shard))


class Extractor:
    """A model, and the reader that finds and links its mentions.

    A model from `train` has no reader, and gets one that finds names by their capitals. A `finder`
    or a `linker` takes the place of the reader's.
    """

    def __init__(
        self,
        model: Model,
        reader: Reader | None = None,
        *,
        finder: nn.Module | None = None,
        linker: nn.Module | None = None,
    ) -> None:
        if reader is None and (typing := model.typing):
            reader = Reader(typing.dictionary, CapitalsFinder(typing.capitals), Linker())
        reader = reader or Reader(NO_FACTS, CapitalsFinder())
        self.model, self.reader = model, reader.replacing(finder=finder, linker=linker)

    @property
    def arity(self) -> int:
        return self.reader.table.arity

    def placed(self, where: Workers) -> tuple[Extractor, Workers]:
        """Local workers and those of a cluster may have no GPU, and get a copy on the CPU."""
        weights = chain(self.model.parameters(), self.reader.parameters())
        on_gpu = any(weight.device.type != "cpu" for weight in weights)
        if where == Workers() and not sharing.get() and (on_gpu or _holds(self.model, TokenStates)):
            return self, Workers(1)  # one process has all the threads and the kept states
        if on_gpu and (where.cluster or (where.workers or 1) > 1):
            model, reader = copy.deepcopy((self.model, self.reader))
            return Extractor(model.cpu(), reader.cpu()), where
        return self, where

    def read(
        self,
        shards: Spool | Iterable[Part],
        settings: ReadSettings,
        metrics: dict[str, Any],
        review: Review,
        checkpoint: Checkpoint,
        own_table: bool = True,
    ) -> Extraction:
        """With `own_table`, the table was given for these documents, and should fit them."""
        # A linker whose mentions vote by rules of their own brings its judge.
        kind = getattr(self.reader.linker, "judge", TypeJudge if self.arity == 1 else Judge)
        (placed, where), table = self.placed(settings.where), self.reader.table
        reader = placed.reader.unskimming() if settings.skim is False else placed.reader
        judge = kind(placed.model, reader, settings.min_score or kind.usual_min_score)
        if isinstance(shards, Spool):
            sample, shards = sample_of(shards), shards.parts("extracting")
        else:
            first = next(shards := iter(shards))
            sample, shards = sample_of([first]), chain([first], shards)
        earlier = review.history and review.history.statements(judge)
        found = checkpoint.pooled(
            lambda done: map_shards(_judged, judge, islice(shards, done, None), where), judge
        )
        found = relinked(found, judge)[0] if self.reader.verdicts else found
        found = pooled([earlier[0], found], judge.kept) if earlier else found
        facts, passages = ranked_facts(found, judge)
        extractor, more = self, dict[str, Any]()
        if self.reader.verdicts:
            facts, verdicts = reviewed(facts, judge, bool(review.given))
            facts = facts[facts["score"] >= (settings.min_score or 0)]
            passages = passages[passages["fact"].isin(facts["fact"])]
            extractor = Extractor(self.model, self.reader.replacing(verdicts=verdicts))
            right = sum(one.right for one in verdicts)
            counts = {"right": right, "wrong": len(verdicts) - right}
            metrics = metrics | {"verdicts": counts | {"calibrating": len(calibrating(verdicts))}}
        if earlier:
            old = passages.loc[passages["origin"].isin(earlier[1]), "fact"]
            facts = facts.assign(in_previous=facts["fact"].isin(old))
            more["new_since_previous"] = int((~facts["in_previous"] & ~facts["in_kb"]).sum())
        known = known_facts(judge.table, found, facts)[~judge.wrong]
        sizes = ("documents", "sentences", "tokens", "mentions", "pairs")[: 3 + self.arity]
        sizes += ("tokens_read",) * bool(reader.skimmer)
        metrics = metrics | {
            "corpus": {name: found.sizes[name] for name in sizes},
            "facts": {
                "new": int((~facts["in_kb"]).sum()),
                "known": int(facts["in_kb"].sum()),
                **more,
            },
            "table": {"facts": len(known), **known["status"].value_counts(sort=False).to_dict()},
            f"{COLUMNS[self.arity][1]}s": by_label(table, known, facts),
        }
        if own_table:
            metrics["names"] = name_counts(table, found.named, sample)
        history = History.of(found, passages["origin"].unique(), judge)
        return Extraction(facts, known, metrics, extractor, passages, history)

    @reads_files
    def extract(
        self,
        docs: DocumentSource,
        facts: TableSource | None = None,
        aliases: TableSource | None = None,
        lists: NameLists | None = None,
        *,
        verdicts: TableSource | None = None,
        previous: StrPath | None = None,
        checkpoint: StrPath | Checkpoint | None = None,
        **reading: Any,
    ) -> Extraction:
        """Stream new documents. `facts` replaces the table that the extractor was trained with."""
        settings, skipped = ReadSettings.of(reading, language="a saved model"), Counter[str]()
        alone = aliases is None and lists is None
        refuse(
            "skim=true", settings.skim and not self.reader.skimmer and "a model that cannot skim"
        )
        require(facts is not None or alone, "aliases= and lists= need facts=")
        refuse("lists", lists is not None and self.arity == 1 and "task=types")
        reader = self.reader.replacing(finder=settings.finder())
        notes: Notes = {}
        given = None if facts is None or self.arity == 1 else given_facts(facts)
        review = Review(verdicts, previous, self.arity, settings.min_score)
        reader = reader.replacing(verdicts=review.verdicts(given, reader.verdicts) or None)
        if facts is not None:
            table, notes = (
                read_facts(taught_facts(given, reader.verdicts or []), aliases, lists)
                if given
                else read_dictionary(facts, aliases)
            )
            table = replace(table, cased=reader.table.cased).stemmed(reader.table.naming)
            reader = reader.replacing(table=table)
        run = self.model, reader, settings.min_score, settings.skim
        with checkpointed(checkpoint, TrainerSettings.checkpoint_seconds, docs, *run) as held:
            shards = shards_of(docs, skipped, settings.progress, "extracting")
            result = Extractor(self.model, reader).read(
                shards, settings, {"status": "ok"}, review, held, facts is not None
            )
        sources = {"docs": docs, "facts": facts, "aliases": aliases, "lists": lists}
        result.metrics["inputs"] = inputs_of({"docs": skipped, **notes}, **sources) | review.inputs(
            self.model
        )
        return replace(result, given=given)

    def save(self, folder: StrPath) -> None:
        self.model.save(folder, reader=self.reader)

    @staticmethod
    def load(
        folder: StrPath, device: str | None = None, classes: Iterable[type[nn.Module]] = ()
    ) -> Extractor:
        """`classes` are the user's own that are plain modules, and were not registered."""
        place, parts = usable_device(device or "cpu"), load_components(folder, classes, "reader")
        require(isinstance(parts["model"], Model), f"{folder} holds another kind of model")
        own = Extractor(**{name: part.to(place).eval() for name, part in parts.items()})
        if not device and _holds(own.model, TokenNetwork, TextEncoder) and (best := best_device()):
            for part in own.model, own.reader.finder:  # a user's finder may know only the CPU
                if part is not None and _holds(part, TokenNetwork, TextEncoder):
                    part.to(usable_device(best))
        return own
