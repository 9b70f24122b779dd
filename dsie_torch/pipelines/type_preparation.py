"""From documents and a dictionary to bags of mentions, side information and a prior."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from dsie_torch.data.bags import group_by_pair
from dsie_torch.data.rows import number_features
from dsie_torch.entity_typing.capitals import learn_capitals
from dsie_torch.entity_typing.dictionary import (
    Dictionary,
    dictionary_of,
    plain_names,
    read_dictionary,
)
from dsie_torch.entity_typing.features import CONTEXT_TEMPLATES, TOPIC_TEMPLATES
from dsie_torch.entity_typing.knowledge import Capitals, Knowledge, names_of
from dsie_torch.entity_typing.mentions import CasualFinder, corpus_of, mention_rows, sampled
from dsie_torch.entity_typing.name_fitting import fit_name_model, profiles
from dsie_torch.entity_typing.name_model import NameModel
from dsie_torch.entity_typing.word_vectors import learn_word_vectors
from dsie_torch.errors import require
from dsie_torch.extraction.passages import Spool, spooled
from dsie_torch.io.corpus import NA, Corpus
from dsie_torch.io.documents import Document, DocumentSource, read_documents
from dsie_torch.io.instances import read_instances
from dsie_torch.pipelines.documents import ReadSettings, shards_of
from dsie_torch.pipelines.prepared import DataSettings, Prepared, bag_up, read_splits, with_splits
from dsie_torch.ragged import offsets_of
from dsie_torch.shards import Workers, map_shards
from dsie_torch.shards.batches import batches
from dsie_torch.text.tokens import Vocabulary
from dsie_torch.training.supervised import span_features

PROFILE_MENTIONS, BAG_MENTIONS = 100, 10  # for each name, at most
_MOST_MENTIONS = 1_000_000  # that are learnt from
_VECTOR_MENTIONS = 1_000_000  # word vectors are learnt from the shards that hold about this many
_MEANT = 0.5  # a type counts as meant if it is at least this likely, against the likeliest


class Study(NamedTuple):
    dictionary: Dictionary
    capitals: Capitals
    parts: Spool


@contextmanager
def studied(
    docs: DocumentSource, dictionary: Dictionary, settings: ReadSettings, skipped: Counter[str]
) -> Iterator[Study]:
    """Learn how the documents use capitals, and keep their mentions on disk meanwhile."""
    docs = list(docs) if isinstance(docs, Iterator) else docs  # they are read twice
    vocabulary = Vocabulary()
    capitals = learn_capitals(
        batches(read_documents(docs), vocabulary), dictionary.plain, vocabulary
    )
    require(vocabulary.words, "the documents hold no text")
    finder, shards = CasualFinder(dictionary, capitals), shards_of(docs, skipped, settings)
    with spooled(map_shards(CasualFinder.read, finder, shards, settings.where)) as parts:
        yield Study(dictionary, capitals, parts)


def _name_model(study: Study, rows: pd.DataFrame) -> NameModel:
    corpus = corpus_of(rows, study.dictionary)
    owners, usage = corpus.mentions.entity, []
    for templates in (CONTEXT_TEMPLATES, TOPIC_TEMPLATES):
        keys, features = number_features(span_features(templates, corpus, corpus.heads), 3)
        usage.append(profiles(features, owners, len(corpus.entities), len(keys)))
    words = learn_word_vectors(study.parts.sample(_VECTOR_MENTIONS))
    seen = plain_names(corpus.entities)
    return fit_name_model(study.dictionary, seen, np.bincount(owners), usage, words)


def bag_names(study: Study, where: Workers, data: DataSettings) -> tuple[Prepared, Corpus]:
    """A bag for each listed name that the documents use, and the corpus of their mentions."""
    dictionary = study.dictionary
    rows = sampled(
        map_shards(mention_rows, dictionary, study.parts, where), PROFILE_MENTIONS, _MOST_MENTIONS
    )
    listed = rows[rows["listed"] >= 0]
    listed = listed[listed.groupby("key").cumcount() < BAG_MENTIONS]
    require(
        len(listed),
        f"no name of the dictionary, such as {dictionary.names[0]!r}, occurs in the documents. It "
        "must hold names as the text spells them, not ids; aliases add other spellings",
    )
    corpus = corpus_of(listed, dictionary)
    entities = pd.unique(listed["listed"].to_numpy())  # in the order of the bags
    facts = np.pad(dictionary.scores[entities] > 0, ((0, 0), (1, 0)))
    require(
        facts.any(axis=0).sum() > 1,
        "the dictionary's names that occur in the documents have fewer than two types in all",
    )
    grouping = replace(group_by_pair(corpus), labels=[NA, *dictionary.types], facts=facts)
    prepared = bag_up(corpus, grouping, facts.sum(axis=1).astype(float), None, data)
    typing = Knowledge(dictionary, study.capitals, _name_model(study, rows))
    odds = np.pad(np.exp(typing.prior([dictionary.plain[at] for at in entities])), ((0, 0), (1, 0)))
    meant = odds >= _MEANT * odds.max(axis=1, keepdims=True)
    return replace(prepared, typing=typing, meant=meant), corpus


def _as_documents(corpus: Corpus) -> tuple[list[Document], Dictionary]:
    """A file of mentions as sentences that bring them, and its labels as a dictionary."""
    corpus.require_task("types")
    mentions, bounds = corpus.mentions, corpus.text.sentence_offsets.tolist()
    words = np.array(corpus.text.words, object)[corpus.text.tokens].tolist()
    places = offsets_of(np.fromiter(map(len, words), np.int64, len(words)) + 1).tolist()
    spans = defaultdict(list)
    for sentence, start, end in zip(*(part.tolist() for part in mentions[:3]), strict=True):
        if end > start:
            origin = places[bounds[sentence]]
            spans[sentence].append((places[start] - origin, places[end] - 1 - origin, None))
    documents = [
        Document(str(at), " ".join(words[bounds[at] : bounds[at + 1]]), tuple(own))
        for at, own in spans.items()
    ]
    labelled = corpus.heads[corpus.labels[:, 0]]
    names = [" ".join(words[mentions.start[at] : mentions.end[at]]) for at in labelled]
    types = [corpus.relations[kind] for kind in corpus.labels[:, 1]]
    return documents, dictionary_of(names, types, np.ones(len(names)), corpus.source)


def _tuned(prepared: Prepared, dev: Corpus) -> Prepared:
    assert prepared.typing is not None
    columns = {name: column for column, name in enumerate(prepared.labels)}
    truth = np.zeros((len(dev), len(columns)), bool)
    kinds = np.array([columns.get(name, 0) for name in dev.relations], np.int64)
    truth[dev.labels[:, 0], kinds[dev.labels[:, 1]]] = True
    typing = prepared.typing.tuned(names_of(dev), truth[:, 1:])
    return replace(prepared, typing=typing, tuning=truth[:, 1:])


def prepare_types(data: DataSettings, files: dict[str, str], seed: int) -> Prepared:
    others, settings, skipped = read_splits(files, "types"), ReadSettings(), Counter[str]()
    docs: DocumentSource
    if "train" in files:
        given = read_instances(files["train"])
        (docs, dictionary), notes = _as_documents(given), {"train": given.notes}
    else:
        dictionary, notes = read_dictionary(files["facts"], files.get("aliases"))
        docs, notes = files["docs"], {"docs": skipped, **notes}
    with studied(docs, dictionary.hiding(data.hide_facts, seed), settings, skipped) as study:
        prepared, corpus = bag_names(study, settings.where, data)
    if "dev" in others and data.tune_shares:
        prepared = _tuned(prepared, others["dev"])
    return with_splits(prepared, corpus, others, {role: dict(n) for role, n in notes.items()})
