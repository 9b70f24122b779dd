"""From documents and a dictionary to bags of mentions, side information and a prior."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dsie_torch.data.bags import Bags
from dsie_torch.data.candidates import Candidates, names_of
from dsie_torch.entity_typing.knowledge import Knowledge
from dsie_torch.entity_typing.mentions import gathered, mention_rows, sampled
from dsie_torch.entity_typing.name_fitting import fit_name_model
from dsie_torch.entity_typing.name_words import with_name_words
from dsie_torch.entity_typing.surroundings import Surroundings
from dsie_torch.entity_typing.word_vectors import learn_word_vectors
from dsie_torch.errors import require
from dsie_torch.io.corpus import NA, Corpus
from dsie_torch.pipelines.prepared import Prepared
from dsie_torch.ragged import offsets_of
from dsie_torch.reading import Found, Linker
from dsie_torch.reading.capitals import CapitalsFinder, learn_capitals
from dsie_torch.reading.mentions import Part, Shard, Spool, as_shard
from dsie_torch.reading.reader import Reader
from dsie_torch.settings import DataSettings
from dsie_torch.shards import AUTOMATIC, Workers, map_shards
from dsie_torch.table import Table, dictionary_of

PROFILE_MENTIONS, BAG_MENTIONS = 100, 10  # for each name, at most
_MOST_MENTIONS = 1_000_000  # that are learnt from
_VECTOR_TOKENS = 20_000_000  # word vectors are learnt from the shards that hold about this many
_MEANT = 0.5  # a type counts as meant if it is at least this likely, against the likeliest


@dataclass(frozen=True)
class PreparedTypes(Prepared):
    """Apart, so that training on relations need not import the reader."""

    typing: Knowledge | None = None


def _rows(reader: Reader, part: Part) -> pd.DataFrame:
    return mention_rows(reader(as_shard(part), False))


def _bags(rows: pd.DataFrame, every: Candidates, dictionary: Table) -> Bags:
    listed = rows[rows["entity"] >= 0].groupby("key").head(BAG_MENTIONS)
    bag, entities = pd.factorize(listed["entity"].to_numpy())
    facts = np.pad(dictionary.certainties(entities) > 0, ((0, 0), (1, 0)))
    require(
        facts.any(axis=0).sum() > 1,
        "the dictionary's names that occur in the documents have fewer than two types in all",
    )
    candidates = every.take(listed.index.to_numpy()[np.argsort(bag, kind="stable")])
    offsets = offsets_of(np.bincount(bag))
    pairs = every.mentions.entity[candidates.arguments[offsets[:-1]]].repeat(2, axis=1)
    return Bags(offsets, facts, candidates, pairs, popularity=facts.sum(axis=1).astype(float))


def bag_names(
    spool: Spool, dictionary: Table, data: DataSettings, where: Workers = AUTOMATIC
) -> Prepared:
    """A bag for each listed name that the documents use."""
    capitals = learn_capitals((shard.text for shard in spool.shown("capitals")), dictionary)
    words = learn_word_vectors(shard.text for shard in spool.sample(_VECTOR_TOKENS))
    capitals = with_name_words(capitals, dictionary, words)
    reader = Reader(dictionary, CapitalsFinder(capitals), Linker())
    found = map_shards(_rows, reader, spool.parts("finding names"), where)
    rows = sampled(found, PROFILE_MENTIONS, _MOST_MENTIONS)
    require(
        (rows["entity"] >= 0).any(),
        f"no name of the dictionary, such as {dictionary.spellings[0]!r}, occurs in the documents. "
        "It must hold names as the text spells them, not ids; aliases add other spellings",
    )
    every = gathered(spool, rows)
    bags = _bags(rows, every, dictionary)
    names = fit_name_model(dictionary, every, words, capitals.everyday_names)
    typing = Knowledge(dictionary, capitals, names)
    prior = typing.prior(names_of(bags.readable().take(bags.offsets[:-1])))
    chances = np.exp(prior).repeat(np.diff(bags.offsets), axis=0)
    typing = replace(typing, surroundings=Surroundings.fit(bags.readable(), chances, words))
    odds = np.pad(np.exp(prior), ((0, 0), (1, 0)))
    meant = odds >= _MEANT * odds.max(axis=1, keepdims=True)
    bare = PreparedTypes(
        [NA, *dictionary.labels], bags, None, data.summary(), typing=typing, meant=meant
    )
    return bare.featurized(data.features or "context", bags.readable())


def marked_text(corpus: Corpus) -> tuple[Shard, Table]:
    """A file of mentions as a text that brings them, and its labels as a dictionary."""
    corpus.require_task("types")
    text, found = corpus.text, Found.of(*np.array(corpus.mentions[1:3], np.int64))
    labelled = found.take(corpus.heads[corpus.labels[:, 0]])
    kept = np.flatnonzero(labelled.end > labelled.start)
    names = [text.spell(labelled.start[at], labelled.end[at]) for at in kept]
    types = [corpus.relations[kind] for kind in corpus.labels[kept, 1]]
    given = found.take(found.end > found.start).in_order()
    shard = Shard(text, given, np.ones(len(text.documents), bool))
    return shard, dictionary_of(names, types, None, corpus.source)


def tuned(prepared: Prepared, dev: Corpus) -> Prepared:
    assert prepared.typing is not None
    columns = {name: column for column, name in enumerate(prepared.labels)}
    truth = np.zeros((len(dev), len(columns)), bool)
    kinds = np.array([columns.get(name, 0) for name in dev.relations], np.int64)
    truth[dev.labels[:, 0], kinds[dev.labels[:, 1]]] = True
    typing = prepared.typing.tuned(names_of(dev), truth[:, 1:])
    return replace(prepared, typing=typing, tuning=truth[:, 1:])
