"""From raw documents and a table to instances with distant labels."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from dsie_torch.cpi.corpus import open_corpus
from dsie_torch.cpi.lexicon import stop_list
from dsie_torch.data.bags import hidden_pairs
from dsie_torch.errors import InputError, require
from dsie_torch.extraction.alignment import KNOWN, Sampler, gather, labelled, make_sampler
from dsie_torch.extraction.mentions import MentionFinder
from dsie_torch.extraction.name_tagger import NameTagger, fit_name_tagger
from dsie_torch.extraction.passages import Spool, spooled
from dsie_torch.extraction.reading import Reader, learn_reader, with_types
from dsie_torch.extraction.table import FactTable, TableSource, read_facts
from dsie_torch.io.corpus import Corpus
from dsie_torch.io.documents import Document, DocumentSource, read_documents
from dsie_torch.shards import Workers, map_shards
from dsie_torch.shards.batches import document_groups

_NO_TEXT = "the documents hold no text"
_SHARD_CHARACTERS, _PARSED_CHARACTERS = 4_000_000, 200_000
_SAMPLE_CHARACTERS = 160_000_000  # from which name boundaries are learned


@dataclass(frozen=True)
class ReadSettings:
    language: str = "en"  # picks the stop list
    spacy: str | None = None  # a spaCy pipeline, to find and type the names
    workers: int | None = None
    cluster: str | None = None
    progress: bool = False

    @property
    def where(self) -> Workers:
        return Workers(self.workers, self.cluster)


class Study(NamedTuple):
    reader: Reader
    parts: Spool


def shards_of(
    docs: DocumentSource, skipped: Counter[str], settings: ReadSettings
) -> Iterator[list[Document]]:
    quiet = None if settings.progress else True
    documents = tqdm(read_documents(docs, skipped), "reading", unit=" docs", disable=quiet, delay=2)
    shards = document_groups(documents, _PARSED_CHARACTERS if settings.spacy else _SHARD_CHARACTERS)
    first = next(shards, [])
    require(first, _NO_TEXT)
    return chain([first], shards)


def _spread_sample(documents: Iterable[Document]) -> list[Document]:
    """Every n-th document, with n doubled whenever they outgrow the sample's size."""
    kept: list[Document] = []
    stride, size = 1, 0
    for number, document in enumerate(documents):
        if number % stride == 0:
            kept.append(document)
            size += len(document.text)
        if size > _SAMPLE_CHARACTERS and len(kept) > 1:
            kept, stride = kept[::2], 2 * stride
            size = sum(len(document.text) for document in kept)
    return kept


def _tagger(docs: DocumentSource, table: FactTable, settings: ReadSettings) -> NameTagger | None:
    stop_words = stop_list(settings.language)
    if settings.spacy:
        return None
    sample = _spread_sample(read_documents(docs))
    require(sample, _NO_TEXT)
    if all(document.mentions is not None for document in sample):
        return None
    with open_corpus(sample, workers=settings.where) as corpus:
        return fit_name_tagger(corpus, stop_words, table.spellings)


@contextmanager
def studied(
    docs: DocumentSource,
    table: FactTable,
    settings: ReadSettings,
    skipped: Counter[str],
    typed: bool = True,
) -> Iterator[Study]:
    """Learn how names look in the documents, and keep their mentions on disk meanwhile."""
    docs = list(docs) if isinstance(docs, Iterator) else docs  # they are read twice
    tagger = _tagger(docs, table, settings)
    finder = MentionFinder(table.spellings, tagger, settings.spacy)
    shards = shards_of(docs, skipped, settings)
    with spooled(map_shards(MentionFinder.read, finder, shards, settings.where)) as parts:
        reader = learn_reader(parts, table, tagger, settings.spacy)
        yield Study(with_types(reader, parts) if typed else reader, parts)


def _mismatch(study: Study) -> str:
    table = study.reader.table
    shards = [np.unique(study.reader.link(part).names.entities) for part in study.parts]
    named = np.unique(np.concatenate(shards))
    head, _, tail = table.frame().iloc[0]
    if not (found := [table.spellings[one] for one in named[table.has_facts(named)]]):
        return (
            f"no name of the table, such as {head!r} or {tail!r}, occurs in the documents. It must "
            "hold names as the text spells them, not ids; aliases= adds other spellings"
        )
    return (
        f"the documents have {len(found):,} of the table's names, such as {found[0]!r}, but never "
        f"both names of a fact, such as {head!r} and {tail!r}, near each other in one sentence. "
        "Add facts that the text states, or other spellings with aliases="
    )


def align(study: Study, seed: int, where: Workers) -> Corpus:
    sampler = make_sampler(study.reader, study.parts, seed)
    rows = gather(map_shards(Sampler.sample, sampler, study.parts, where))
    if not (rows["kind"] == KNOWN).any():
        raise InputError(f"nothing to learn from: {_mismatch(study)}")
    return labelled(rows, study.reader.table)


def _hidden(table: FactTable, share: float, seed: int) -> np.ndarray:
    return hidden_pairs(table.facts[:, ::2], np.ones((len(table.facts), 1), bool), share, seed)


def hidden_names(
    facts: TableSource, aliases: TableSource | None, seed: int, hide: float
) -> np.ndarray:
    """[facts, (head, tail)] of those that `read_aligned` hides."""
    table, _ = read_facts(facts, aliases)
    return np.array(table.spellings, object)[table.facts[_hidden(table, hide, seed), ::2]]


def read_aligned(
    docs: DocumentSource,
    facts: TableSource,
    aliases: TableSource | None = None,
    seed: int = 0,
    hide: float = 0.0,
) -> tuple[Corpus, dict[str, dict[str, int]]]:
    """Training instances, and for each input what was left out.

    The facts of a share of the pairs are hidden first, since types are induced from the table.
    """
    table, notes = read_facts(facts, aliases)
    hidden = _hidden(table, hide, seed)
    settings, skipped = ReadSettings(), Counter[str]()
    with studied(docs, replace(table, facts=table.facts[~hidden]), settings, skipped) as study:
        return align(study, seed, settings.where), {"docs": dict(skipped), **notes}
