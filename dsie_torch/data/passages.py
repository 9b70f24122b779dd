"""The words of instances, for scorers that read text instead of features."""

from dataclasses import dataclass, replace

import numpy as np

from dsie_torch.io.corpus import Corpus


@dataclass(frozen=True)
class Passages:
    words: list[str]
    tokens: np.ndarray  # in `words`
    offsets: np.ndarray  # [sentences + 1]
    sentence: np.ndarray  # [instances]
    spans: np.ndarray  # [instances, (head, tail), (start, end)] tokens from the sentence's start

    @classmethod
    def of(cls, corpus: Corpus, instances: np.ndarray) -> "Passages | None":
        """None where the features came ready-made, with no mention spans."""
        if corpus.given is not None:
            return None
        mentions, offsets = corpus.mentions, corpus.sentence_offsets
        both = np.stack([corpus.heads[instances], corpus.tails[instances]], axis=1)
        sentence = mentions.sentence[both[:, 0]]
        spans = np.stack([mentions.start[both], mentions.end[both]], axis=2)
        spans = (spans - offsets[sentence, None, None]).astype(np.int32)
        return cls(corpus.vocabulary.words, corpus.tokens, offsets, sentence, spans)

    def __len__(self) -> int:
        return len(self.sentence)

    def take(self, instances: np.ndarray) -> "Passages":
        return replace(self, sentence=self.sentence[instances], spans=self.spans[instances])

    def words_of(self, sentence: int) -> list[str]:
        tokens = self.tokens[self.offsets[sentence] : self.offsets[sentence + 1]]
        return [self.words[token] for token in tokens.tolist()]
