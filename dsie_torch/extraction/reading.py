"""Everything that turns documents into typed, linked mentions, and learning it from them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from dsie_torch.cpi.corpus import open_corpus
from dsie_torch.errors import require
from dsie_torch.extraction.linking import Linked
from dsie_torch.extraction.name_tagger import NameTagger, fit_name_tagger
from dsie_torch.extraction.name_types import NameTypes, fit_name_types
from dsie_torch.extraction.passages import Passages, Spool
from dsie_torch.extraction.short_forms import ShortForms, learn_short_forms
from dsie_torch.extraction.table import FactTable
from dsie_torch.io.corpus import Corpus
from dsie_torch.io.documents import Document
from dsie_torch.text.tokens import Vocabulary

_SAMPLE_CHARACTERS = 160_000_000  # from which name boundaries are learned
_SAMPLE_MENTIONS = 6_000_000  # from which short forms and types are learned


@dataclass(frozen=True)
class Reader:
    table: FactTable
    tagger: NameTagger | None
    short_forms: ShortForms
    types: NameTypes | None

    def link(self, part: Passages) -> Linked:
        return Linked(part, self.short_forms.resolve(part, self.table))

    def typed(self, batch: Linked, mentions: np.ndarray) -> Corpus:
        """The batch as a corpus with no instances yet, in which `mentions` have their types."""
        corpus = batch.part.corpus(Vocabulary())
        if self.types is None:
            return corpus
        typed = corpus.mentions._replace(type=self.types.of(batch, corpus, mentions))
        return replace(corpus, mentions=typed, types=self.types.names)


def type_names(corpus: Corpus) -> np.ndarray:
    return np.array([*corpus.types, ""], object)[corpus.mentions.type]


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


def learn_tagger(
    documents: Iterable[Document], table: FactTable, stop_words: frozenset[str]
) -> NameTagger | None:
    sample = _spread_sample(documents)
    require(sample, "the documents hold no text")
    if all(document.mentions is not None for document in sample):
        return None
    with open_corpus(sample) as corpus:
        return fit_name_tagger(corpus, stop_words, table.spellings)


def learn_reader(parts: Spool, table: FactTable, tagger: NameTagger | None) -> Reader:
    reader = Reader(table, tagger, learn_short_forms(parts.sample(_SAMPLE_MENTIONS), table), None)
    types = fit_name_types(map(reader.link, parts.sample(_SAMPLE_MENTIONS)), table)
    return replace(reader, types=types)
