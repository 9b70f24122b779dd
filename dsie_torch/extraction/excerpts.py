"""Gather chosen sentences of many batches into one corpus."""

import numpy as np

from dsie_torch.extraction.spans import Sentences
from dsie_torch.io.corpus import Corpus
from dsie_torch.ragged import offsets_of, take_rows
from dsie_torch.text.tokens import Vocabulary


class Excerpts:
    def __init__(self) -> None:
        self._parts: list[tuple[np.ndarray, ...]] = []
        self._tokens, self._vocabulary = 0, Vocabulary()

    def add(self, source: Corpus, mentions: np.ndarray) -> None:
        """Keep these mentions and their sentences."""
        sentences, places = np.unique(source.mentions.sentence[mentions], return_inverse=True)
        positions, offsets = take_rows(source.text.sentence_offsets, sentences)
        shift = (self._tokens + offsets[:-1] - source.text.sentence_offsets[sentences])[places]
        starts, ends = source.mentions.start[mentions], source.mentions.end[mentions]
        tokens = self._vocabulary.adopt(source.text.words, source.text.tokens[positions])
        self._parts.append((tokens, np.diff(offsets), starts + shift, ends + shift))
        self._tokens += len(positions)

    def corpus(self) -> Corpus:
        tokens, lengths, starts, ends = map(np.concatenate, zip(*self._parts, strict=True))
        return Sentences(self._vocabulary, tokens, offsets_of(lengths)).with_spans(starts, ends)
