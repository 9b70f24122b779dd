"""Documents and a table in, ranked new facts out: relations of two names, or types of one."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from itertools import chain
from os import PathLike
from typing import Any

from torch import nn
from tqdm import tqdm

from dsie_torch.entity_typing.votes import TypeJudge
from dsie_torch.errors import InputError, require
from dsie_torch.facts.coverage import by_label, held_out, known_facts, not_learned, with_phrased
from dsie_torch.facts.history import History, relinked
from dsie_torch.facts.missing_names import hints, name_counts, named_in
from dsie_torch.facts.pooling import pooled, ranked_facts
from dsie_torch.facts.rescoring import calibrating
from dsie_torch.facts.reviewing import for_training, latest, reviewed, taught_facts, unknown_labels
from dsie_torch.facts.statements import Judge, Statements
from dsie_torch.io.documents import Document, DocumentSource, document_files, is_text
from dsie_torch.io.files import StrPath, fingerprint
from dsie_torch.io.given_facts import GivenFacts, given_facts
from dsie_torch.io.name_lists import NameLists
from dsie_torch.io.scope import reads_files
from dsie_torch.io.verdicts import Verdict, read_verdicts
from dsie_torch.nn import Model
from dsie_torch.nn.components import load_components
from dsie_torch.nn.model import usable_device
from dsie_torch.pipelines.extraction import Extraction
from dsie_torch.pipelines.learning import LearnSettings, learn, network_of
from dsie_torch.pipelines.recipe import DNMAR_AUTO, MINTZ_STAR, Recipe
from dsie_torch.pipelines.training import check_scorer, train
from dsie_torch.pipelines.type_preparation import bag_names
from dsie_torch.reading import Linker
from dsie_torch.reading.capitals import CapitalsFinder
from dsie_torch.reading.entailment import TOKENS, lacking_facts, with_entailed
from dsie_torch.reading.examples import read_phrases, with_phrases, with_wrong
from dsie_torch.reading.fitting import SAMPLE, fitted, with_mentioned
from dsie_torch.reading.mentions import Shard, Spool, as_shard, shards_of, spooled
from dsie_torch.reading.pretrained import TokenStates
from dsie_torch.reading.reader import Reader
from dsie_torch.reading.spacy_finder import SpacyFinder
from dsie_torch.reading.study import MOST_OTHERS, OTHERS, study
from dsie_torch.settings import DataSettings, NetworkSettings, changed
from dsie_torch.shards import Workers, map_shards
from dsie_torch.table import COLUMNS, NO_FACTS, Notes, TableSource, read_dictionary, read_facts
from dsie_torch.text.text import Text


@dataclass(frozen=True)
class ReadSettings:
    min_score: float | None = None  # the lowest that is listed: 0.3 for relations, 0 for types
    language: str | None = None  # an ISO 639-1 code; by default the text's function words tell
    spacy: str | None = None  # a spaCy pipeline, to find and type the names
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
    def of(cls, given: dict[str, Any], **unread: str) -> "ReadSettings":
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


def _inputs(notes: Notes, **sources: Any) -> dict[str, Any]:
    inputs = {}
    for role, source in sources.items():
        if role in notes:
            inputs[role] = {"path": role, "notes": dict(notes[role])}
        if isinstance(source, str | PathLike) and not is_text(source):
            files = document_files(source) if role == "docs" else [source]
            inputs[role] |= {"path": str(source), "fingerprint": fingerprint(*files)}
    return inputs


class _Review:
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
        return _inputs({"verdicts": notes}, verdicts=self.source) if notes or self.given else {}


def _sample(shards: Spool | list[Shard | list[Document]]) -> Iterator[Text]:
    chosen = shards.sample(SAMPLE) if isinstance(shards, Spool) else shards
    return (as_shard(None, shard).text for shard in chosen)


def _judged(judge: Judge, shard: Shard | list[Document]) -> Statements:
    return judge.statements(as_shard(None, shard))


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

    def _read(
        self,
        shards: Iterable[Shard | list[Document]],
        settings: ReadSettings,
        metrics: dict[str, Any],
        review: _Review,
        own_table: bool = True,
    ) -> "Extraction":
        """With `own_table`, the table was given for these documents, and should fit them."""
        # A linker whose mentions vote by rules of their own brings its judge.
        kind = getattr(self.reader.linker, "judge", TypeJudge if self.arity == 1 else Judge)
        judge = kind(self.model, self.reader, settings.min_score or kind.usual_min_score)
        table, where, quiet = self.reader.table, settings.where, None if settings.progress else True
        large = any(isinstance(part, TokenStates) for part in self.model.modules())
        if where == Workers() and (large or self.model.device.type != "cpu"):
            where = Workers(1)  # one process has all the threads, the device and the kept states
        if isinstance(shards, Spool):
            sample = _sample(shards)
            shards = tqdm(shards, "extracting", shards.count, unit="part", disable=quiet, delay=2)
        else:
            first = next(shards := iter(shards))
            sample, shards = _sample([first]), chain([first], shards)
        earlier = review.history and review.history.statements(judge)
        found = pooled(map_shards(_judged, judge, shards, where), judge.kept)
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
        **reading: Any,
    ) -> "Extraction":
        """Stream new documents. `facts` replaces the table that the extractor was trained with."""
        settings, skipped = ReadSettings.of(reading, language="a saved model"), Counter[str]()
        alone = aliases is None and lists is None
        require(facts is not None or alone, "aliases= and lists= need facts=")
        refuse("lists", lists is not None and self.arity == 1 and "task=types")
        reader, notes = self.reader.replacing(finder=settings.finder()), Notes()
        given = None if facts is None or self.arity == 1 else given_facts(facts)
        review = _Review(verdicts, previous, self.arity, settings.min_score)
        reader = reader.replacing(verdicts=review.verdicts(given, reader.verdicts) or None)
        if facts is not None:
            table, notes = (
                read_facts(taught_facts(given, reader.verdicts or []), aliases, lists)
                if given
                else read_dictionary(facts, aliases)
            )
            table = replace(table, cased=reader.table.cased).stemmed(reader.table.naming)
            reader = reader.replacing(table=table)
        shards = shards_of(docs, skipped, settings.progress)
        extractor = Extractor(self.model, reader)
        result = extractor._read(shards, settings, {"status": "ok"}, review, facts is not None)
        sources = {"docs": docs, "facts": facts, "aliases": aliases, "lists": lists}
        result.metrics["inputs"] = _inputs({"docs": skipped, **notes}, **sources) | review.inputs(
            self.model
        )
        return replace(result, given=given)

    def save(self, folder: StrPath) -> None:
        self.model.save(folder, reader=self.reader)

    @staticmethod
    def load(
        folder: StrPath, device: str | None = None, classes: Iterable[type[nn.Module]] = ()
    ) -> "Extractor":
        """`classes` are the user's own that are plain modules, and were not registered."""
        place, parts = usable_device(device or "cpu"), load_components(folder, classes, "reader")
        require(isinstance(parts["model"], Model), f"{folder} holds another kind of model")
        return Extractor(**{name: part.to(place).eval() for name, part in parts.items()})


def _checked(recipe: Recipe, task: str, features: str | None) -> Recipe:
    """Refuse now what training would refuse or ignore only after the text was read."""
    recipe = recipe.for_task(task)
    usable_device(recipe.trainer.device or "cpu")
    refuse(
        "trainer.checkpoint_seconds", "checkpoint_seconds" in changed(recipe.trainer) and "extract"
    )
    if task == "relations" and network_of(recipe):
        refuse("data.features", features and "the network of extract")
        return recipe.for_network()
    refuse("data.features", features and recipe.custom and "a scorer of your own")
    check_scorer(recipe)
    return recipe


@reads_files
def extract(
    docs: DocumentSource,
    facts: TableSource,
    aliases: TableSource | None = None,
    lists: NameLists | None = None,
    *,
    verdicts: TableSource | None = None,
    relations: TableSource | None = None,
    previous: StrPath | None = None,
    recipe: Recipe = DNMAR_AUTO,
    learning: LearnSettings | None = None,
    finder: nn.Module | None = None,
    linker: nn.Module | None = None,
    **reading: Any,
) -> Extraction:
    """Learn from `facts` how `docs` state them, and find more. `reading` sets `ReadSettings`."""
    settings, skipped, how = ReadSettings.of(reading), Counter[str](), learning or LearnSettings()
    recipe, finder = _checked(recipe, "relations", how.features), settings.finder(finder)
    given, review = given_facts(facts), _Review(verdicts, previous, 2, settings.min_score)
    judged = for_training(review.verdicts(given), how.held_out > 0, recipe.seed)
    table, notes = read_facts(taught_facts(given, judged), aliases, lists)
    phrases = None if relations is None else read_phrases(relations)
    network, where = network_of(recipe), settings.where
    tokens, others = (network.tokens, OTHERS) if network else (NetworkSettings.tokens, MOST_OTHERS)
    if (encoder := recipe.encoder) and not phrases:
        encoder.refuse_teachers()
    with spooled(shards_of(docs, skipped, settings.progress), where) as spool:
        table = with_mentioned(table, spool) if spool.has_ids else table
        table = fitted(table, _sample(spool))
        studied = partial(study, spool, table, tokens, how.held_out, recipe.seed, settings.language)
        try:
            chosen, taught = studied(where, others), None
        except InputError as error:
            found = name_counts(table, named_in(table, _sample(spool)), _sample(spool))
            raise InputError("\n".join([str(error), *hints(found)])) from None
        table, hidden = chosen.table, chosen.hidden
        few = lacking_facts(chosen, phrases.frame) if phrases and network and encoder else None
        chosen = chosen if few is None else studied(where, others, TOKENS)
        chosen = with_wrong(chosen, judged, spool, where)
        if few is not None and encoder:
            job = finder, linker, recipe.seed, recipe.trainer.device, settings.progress
            chosen, taught = with_entailed(chosen, few, encoder, *job)
        chosen = with_phrases(chosen, phrases.frame, recipe.seed) if phrases else chosen
        model, reader, metrics = learn(chosen, recipe, how, finder, linker, settings.progress)
        reader = reader.replacing(table=table, verdicts=judged or None)
        text = {"language": chosen.language, "stemmed": bool(reader.table.naming.stemmer)}
        metrics["settings"] |= asdict(how) | text
        del chosen
        result = Extractor(model, reader)._read(spool, settings, metrics, review)
    notes |= {"docs": skipped} | ({"relations": phrases.skipped} if phrases else {})
    sources = {"docs": docs, "facts": facts, "aliases": aliases, "lists": lists}
    more = {
        **({"entailment": taught} if taught else {}),
        "held_out": held_out(reader.table, hidden, result.evidence),
        "not_learned": not_learned(result.metrics["relations"], result.evidence),
        "inputs": _inputs(notes, **sources, relations=relations) | review.inputs(model),
    }
    metrics = with_phrased(result.metrics | more, phrases.frame["relation"] if phrases else ())
    return replace(result, metrics=metrics, given=given)


@reads_files
def extract_types(
    docs: DocumentSource,
    facts: TableSource,
    aliases: TableSource | None = None,
    *,
    verdicts: TableSource | None = None,
    previous: StrPath | None = None,
    recipe: Recipe = MINTZ_STAR,
    features: str | None = None,
    **reading: Any,
) -> Extraction:
    """Learn from the dictionary `facts` how `docs` use each type, and type all their names."""
    settings = ReadSettings.of(reading, language="task=types", spacy="task=types")
    recipe, skipped = _checked(recipe, "types", features), Counter[str]()
    data = DataSettings(task="types", features=features or recipe.features("types"))
    dictionary, notes = read_dictionary(facts, aliases)
    review = _Review(verdicts, previous, 1, settings.min_score)
    with spooled(shards_of(docs, skipped, settings.progress), settings.where) as spool:
        model, metrics, _ = train(bag_names(spool, dictionary, data, settings.where), recipe)
        reader = Extractor(model).reader.replacing(verdicts=review.verdicts(None) or None)
        result = Extractor(model, reader)._read(spool, settings, metrics, review)
    sources = {"docs": docs, "facts": facts, "aliases": aliases}
    result.metrics["inputs"] = _inputs({"docs": skipped, **notes}, **sources) | review.inputs(model)
    return result


def apply_types(
    model: Model,
    docs: DocumentSource,
    facts: TableSource | None = None,
    aliases: TableSource | None = None,
    **reading: Any,
) -> Extraction:
    """Stream new documents. `facts` replaces the dictionary for finding names and for `in_kb`."""
    require(model.typing, "the model finds relations, not types: leave out task=types")
    return Extractor(model).extract(docs, facts, aliases, **reading)
