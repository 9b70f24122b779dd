"""What turns passages into typed, linked mentions, and learning it from them."""

from dataclasses import dataclass, replace

import numpy as np

from dsie_torch.extraction.linking import Linked
from dsie_torch.extraction.mentions import MentionFinder
from dsie_torch.extraction.name_tagger import NameTagger
from dsie_torch.extraction.name_types import NameTypes, fit_name_types
from dsie_torch.extraction.passages import Passages, Spool
from dsie_torch.extraction.short_forms import ShortForms, learn_short_forms
from dsie_torch.extraction.table import FactTable
from dsie_torch.io.corpus import Corpus
from dsie_torch.text.tokens import Vocabulary

_SAMPLE_MENTIONS = 6_000_000  # from which short forms and types are learned


@dataclass(frozen=True)
class Reader:
    table: FactTable
    tagger: NameTagger | None
    spacy: str | None  # a pipeline that finds the new names instead
    short_forms: ShortForms
    types: NameTypes | None

    def finder(self) -> MentionFinder:
        return MentionFinder(self.table.spellings, self.tagger, self.spacy)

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


def learn_reader(
    parts: Spool, table: FactTable, tagger: NameTagger | None, spacy: str | None
) -> Reader:
    short_forms = learn_short_forms(parts.sample(_SAMPLE_MENTIONS), table)
    return Reader(table, tagger, spacy, short_forms, None)


def with_types(reader: Reader, parts: Spool) -> Reader:
    types = fit_name_types(map(reader.link, parts.sample(_SAMPLE_MENTIONS)), reader.table)
    return replace(reader, types=types)
