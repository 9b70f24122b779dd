"""Documents and a table in, ranked new facts out: relations of two names, or types of one."""

import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
from torch import nn

from dsie_torch.errors import InputError, require
from dsie_torch.facts.coverage import held_out, not_learned, with_phrased
from dsie_torch.facts.missing_names import hints, name_counts, named_in
from dsie_torch.facts.reviewing import for_training, taught_facts
from dsie_torch.io.documents import DocumentSource
from dsie_torch.io.files import StrPath
from dsie_torch.io.given_facts import given_facts
from dsie_torch.io.name_lists import NameLists
from dsie_torch.io.scope import reads_files
from dsie_torch.nn import Model
from dsie_torch.nn.model import usable_device
from dsie_torch.pipelines.checkpoint import Checkpoint, checkpointed
from dsie_torch.pipelines.extraction import Extraction
from dsie_torch.pipelines.extractor import (
    Extractor,
    ReadSettings,
    Review,
    best_device,
    inputs_of,
    refuse,
    sample_of,
)
from dsie_torch.pipelines.hindsight import learn_record, learn_skimmer
from dsie_torch.pipelines.learning import Learned, LearnSettings, learn, network_of
from dsie_torch.pipelines.recipe import DNMAR_AUTO, MINTZ_STAR, Recipe
from dsie_torch.pipelines.training import check_scorer, scorer_classes, train
from dsie_torch.pipelines.type_preparation import bag_names
from dsie_torch.reading.entailment import TOKENS, lacking_facts, with_entailed
from dsie_torch.reading.examples import read_phrases, with_phrases, with_wrong
from dsie_torch.reading.fitting import fitted, with_mentioned
from dsie_torch.reading.mentions import Spool, shards_of, spooled
from dsie_torch.reading.reader import Reader
from dsie_torch.reading.study import MOST_OTHERS, OTHERS, study
from dsie_torch.settings import DataSettings, NetworkSettings, changed
from dsie_torch.table import TableSource, read_dictionary, read_facts


def _on_best_device(recipe: Recipe) -> Recipe:
    device = recipe.trainer.device or best_device()
    return replace(recipe, trainer=replace(recipe.trainer, device=device))


def _checked(recipe: Recipe, task: str, features: str | None, checkpoint: object) -> Recipe:
    """Refuse now what training would refuse or ignore only after the text was read."""
    recipe = recipe.for_task(task)
    usable_device(recipe.trainer.device or "cpu")
    timed = "checkpoint_seconds" in changed(recipe.trainer)
    refuse("trainer.checkpoint_seconds", timed and checkpoint is None and "no checkpoint=")
    if task == "relations" and network_of(recipe):
        refuse("data.features", features and "the network of extract")
        return _on_best_device(recipe.for_network())
    refuse("data.features", features and recipe.custom and "a scorer of your own")
    check_scorer(recipe, task)
    # A solver on a GPU needs an extra.
    return _on_best_device(recipe) if recipe.encoder and recipe.multilabel else recipe


def _taught_and_read(
    teach: Callable[[Spool], tuple[Learned, list[int]]],
    docs: DocumentSource,
    skipped: Counter[str],
    recipe: Recipe,
    settings: ReadSettings,
    review: Review,
    checkpoint: StrPath | Checkpoint | None,
    *run: object,
) -> tuple[Extraction, list[int]]:
    """`teach` also gives the facts that it hid. `run` is all else on which it depends."""
    own = [part for part in (recipe.scorer, *run) if isinstance(part, nn.Module)]
    classes = [type(inner) for part in own for inner in part.modules()]
    classes += scorer_classes(recipe)
    anywhere = replace(recipe, trainer=replace(recipe.trainer, device=None))
    run = anywhere, recipe.scorer, settings.min_score, settings.language, settings.skim, *run
    with checkpointed(checkpoint, recipe.trainer.checkpoint_seconds, docs, *run) as held:
        if saved := held.saved("learned"):
            (folder, about), device = saved, recipe.trainer.device
            device = None if device == best_device() else device  # which moves only the networks
            extractor = Extractor.load(folder / "model", device, classes)
            shards = shards_of(docs, skipped, settings.progress, "extracting")
            return extractor.read(shards, settings, about["metrics"], review, held), about["hidden"]
        shards = shards_of(docs, skipped, settings.progress)
        with spooled(shards, settings.where, settings.progress) as spool:
            (model, reader, metrics, _), hidden = teach(spool)
            extractor, about = Extractor(model, reader), {"metrics": metrics, "hidden": hidden}
            held.keep("learned", lambda folder: extractor.save(folder / "model"), **about)
            return extractor.read(spool, settings, metrics, review, held), hidden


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
    checkpoint: StrPath | Checkpoint | None = None,
    **reading: Any,
) -> Extraction:
    """Learn from `facts` how `docs` state them, and find more. `reading` sets `ReadSettings`."""
    settings, skipped, how = ReadSettings.of(reading), Counter[str](), learning or LearnSettings()
    recipe = _checked(recipe, "relations", how.features, checkpoint)
    finder = settings.finder(finder)
    given, review = given_facts(facts), Review(verdicts, previous, 2, settings.min_score)
    judged = for_training(review.verdicts(given), how.held_out > 0, recipe.seed)
    whole, notes = read_facts(taught_facts(given, judged), aliases, lists)
    phrases = None if relations is None else read_phrases(relations)
    network, where = network_of(recipe), settings.where
    tokens, others = (network.tokens, OTHERS) if network else (NetworkSettings.tokens, MOST_OTHERS)
    if (encoder := recipe.encoder) and not phrases:
        encoder.refuse_teachers()

    def teach(spool: Spool) -> tuple[Learned, list[int]]:
        table = with_mentioned(whole, spool.shown("finding ids")) if spool.has_ids else whole
        table = fitted(table, sample_of(spool))
        studied = partial(study, spool, table, tokens, how.held_out, recipe.seed, settings.language)
        try:
            chosen, taught = studied(where, others), dict[str, Any]()
        except InputError as error:
            found = name_counts(table, named_in(table, sample_of(spool)), sample_of(spool))
            raise InputError("\n".join([str(error), *hints(found)])) from None
        table, hidden = chosen.table, chosen.hidden
        few = lacking_facts(chosen, phrases.frame) if phrases and network and encoder else None
        chosen = chosen if few is None else studied(where, others, TOKENS)
        chosen = with_wrong(chosen, judged, spool, where)
        if few is not None and encoder:
            job = finder, linker, recipe.seed, recipe.trainer.device, settings.progress
            chosen, taught["entailment"] = with_entailed(chosen, few, encoder, *job)
        chosen = with_phrases(chosen, phrases.frame, recipe.seed) if phrases else chosen
        model, reader, metrics, narrow = learn(
            chosen, recipe, how, finder, linker, settings.progress
        )
        reader = reader.replacing(table=table, verdicts=judged or None)
        if settings.skim or (settings.skim is None and chosen.large):
            reader = reader.replacing(skimmer=learn_skimmer(model, reader, spool, where))
        if narrow:
            record = learn_record(model, reader, table.take(~hidden), spool, where)
            reader = reader.replacing(record=record)
        text = {"language": chosen.language, "stemmed": bool(reader.table.naming.stemmer)}
        metrics["settings"] |= asdict(how) | text
        return Learned(model, reader, metrics | taught), np.flatnonzero(hidden).tolist()

    given_reader = Reader(whole, finder, linker, verdicts=judged or None)
    run = given_reader, how, phrases and phrases.frame.to_numpy().tolist()
    job = docs, skipped, recipe, settings, review, checkpoint
    result, rows = _taught_and_read(teach, *job, *run)
    model, reader = result.model, result.extractor.reader
    hidden = np.isin(np.arange(len(reader.table)), rows)
    notes |= {"docs": skipped} | ({"relations": phrases.skipped} if phrases else {})
    sources = {"docs": docs, "facts": facts, "aliases": aliases, "lists": lists}
    more = {
        "held_out": held_out(reader.table, hidden, result.evidence),
        "not_learned": not_learned(result.metrics["relations"], result.evidence),
        "inputs": inputs_of(notes, **sources, relations=relations) | review.inputs(model),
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
    checkpoint: StrPath | Checkpoint | None = None,
    **reading: Any,
) -> Extraction:
    """Learn from the dictionary `facts` how `docs` use each type, and type all their names."""
    settings = ReadSettings.of(
        reading, **dict.fromkeys(("language", "spacy", "skim"), "task=types")
    )
    recipe, skipped = _checked(recipe, "types", features, checkpoint), Counter[str]()
    data = DataSettings(task="types", features=features or recipe.features("types"))
    dictionary, notes = read_dictionary(facts, aliases)
    review = Review(verdicts, previous, 1, settings.min_score)
    judged = review.verdicts(None) or None

    def teach(spool: Spool) -> tuple[Learned, list[int]]:
        shown = settings.progress and sys.stderr.isatty()
        bags = bag_names(spool, dictionary, data, settings.where)
        model, metrics, _ = train(bags, recipe, progress=shown)
        return Learned(model, Extractor(model).reader.replacing(verdicts=judged), metrics), []

    job = docs, skipped, recipe, settings, review, checkpoint
    result, _ = _taught_and_read(teach, *job, Reader(dictionary, verdicts=judged), data)
    model = result.model
    sources = {"docs": docs, "facts": facts, "aliases": aliases}
    result.metrics["inputs"] = inputs_of({"docs": skipped, **notes}, **sources) | review.inputs(
        model
    )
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
