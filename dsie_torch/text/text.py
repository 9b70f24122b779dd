"""Tokenised text: what every finder, linker and scorer reads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dsie_torch.ragged import offsets_of, row_of_each, take_rows
from dsie_torch.text.citing import cite
from dsie_torch.text.memory import PerWord, remembered
from dsie_torch.text.sentences import sentence_offsets
from dsie_torch.text.tokens import Vocabulary

WINDOW = 400  # tokens that are read at once, about
ARTICLE = 5  # sentences, from which a document opens with its subject
_SMALL, _CAPITAL, _STOP = 1, 2, 3


def _kinds(words: list[str]) -> np.ndarray:
    kinds = (
        _STOP if word == "." else _CAPITAL if len(word) == 1 and word.isupper() else word.islower()
        for word in words
    )
    return np.fromiter(kinds, np.int8, len(words))


@dataclass(frozen=True)
class Source:
    """The characters behind the tokens."""

    utf8: np.ndarray  # the documents, joined by line breaks
    starts: np.ndarray  # [tokens] in characters
    ends: np.ndarray  # end excluded
    document_starts: np.ndarray  # [documents] in characters
    places: list[Any] | None = None  # [documents] its `Places` in a file, if it has any

    @cached_property
    def string(self) -> str:
        return self.utf8.tobytes().decode("utf-8", "surrogatepass")


@dataclass(frozen=True)
class Text:
    """Documents as flat arrays, with a vocabulary of their own, so any process can read them.

    >>> text = Text.of(["Mira left. She won.", "Rain"])
    >>> text.sentence_offsets.tolist(), text.document_offsets.tolist(), text.spell(3, 5)
    ([0, 3, 6, 7], [0, 6, 7], 'She won')
    """

    words: list[str]
    tokens: np.ndarray  # in `words`
    sentence_offsets: np.ndarray  # [sentences + 1] in tokens
    document_offsets: np.ndarray  # [documents + 1] in tokens
    documents: list[str]  # their ids
    source: Source | None = None
    known_spacing: np.ndarray | None = None  # `spacing`, where the source is gone

    @classmethod
    def of(
        cls,
        texts: Sequence[str],
        ids: Sequence[str] | None = None,
        breaks: np.ndarray | None = None,
        places: list[Any] | None = None,
    ) -> Text:
        """No token crosses one of the `breaks`, which count characters of the joined texts."""
        string, vocabulary = "\n".join(texts), Vocabulary()
        origins = offsets_of(np.fromiter(map(len, texts), np.int64, len(texts)) + 1)
        tokens = vocabulary.tokenize(string, breaks)
        utf8 = np.frombuffer(string.encode("utf-8", "surrogatepass"), np.uint8)
        edges = tokens.starts.astype(np.int32), tokens.ends.astype(np.int32)
        return cls(
            vocabulary.words,
            tokens.ids,
            sentence_offsets(string, tokens, vocabulary.words),
            np.searchsorted(tokens.starts, origins),
            [*map(str, range(len(texts)))] if ids is None else list(ids),
            Source(utf8, *edges, origins[:-1], places),
        )

    @classmethod
    def joined(cls, parts: Sequence[Text]) -> Text:
        """One text after another, without their sources."""
        vocabulary, origins = Vocabulary(), offsets_of(np.array([len(p.tokens) for p in parts]))
        tokens = np.concatenate([vocabulary.adopt(part.words, part.tokens) for part in parts])

        def offsets(name: str) -> np.ndarray:
            shifted = (
                getattr(part, name)[:-1] + at for part, at in zip(parts, origins, strict=False)
            )
            return np.concatenate([*shifted, origins[-1:]])

        return cls(
            vocabulary.words,
            tokens,
            offsets("sentence_offsets"),
            offsets("document_offsets"),
            [name for part in parts for name in part.documents],
            known_spacing=np.concatenate([part.spacing for part in parts]),
        )

    def excerpts(self, ranges: np.ndarray) -> Text:
        """Each of some [n, 2] token ranges as a document, without the source."""
        positions, offsets = take_rows(ranges.ravel(), 2 * np.arange(len(ranges)))
        used, tokens = np.unique(self.tokens[positions], return_inverse=True)
        opens = np.zeros(len(self.tokens) + 1, bool)
        opens[self.sentence_offsets] = True
        return Text(
            [self.words[word] for word in used.tolist()],
            tokens.astype(np.int32),
            np.union1d(np.flatnonzero(opens[positions]), offsets),
            offsets,
            [self.documents[at] for at in self.document_of(ranges[:, 0]).tolist()],
            known_spacing=self.spacing[positions],
        )

    def thinned(self, kept: np.ndarray) -> Text:
        """Only the `kept` tokens, of which each document has one. The characters all stay."""
        before, source = np.append(0, kept.cumsum()), self.characters
        used = np.bincount(tokens := self.tokens[kept]) > 0
        words = np.flatnonzero(used)
        text = replace(
            self,
            words=[self.words[word] for word in words.tolist()],
            tokens=(used.cumsum(dtype=np.int32) - 1)[tokens],
            sentence_offsets=np.unique(before[self.sentence_offsets]),
            document_offsets=before[self.document_offsets],
            source=replace(source, starts=source.starts[kept], ends=source.ends[kept]),
        )
        known = {compute: own.take(words, axis=0) for compute, own in self._properties.items()}
        vars(text).update(windows=np.unique(before[self.windows]), _properties=known)
        return text

    def around_names(self, starts: np.ndarray, ends: np.ndarray) -> Text:
        """With the sentence ends that some names show: spans that are in order and apart.

        None lies inside a name (`Yahoo! Japan`), and a lone capital before a name of several
        words is no initial (`vitamin D. Acme Labs`). The windows stay as they are.
        """
        offsets = self.sentence_offsets
        inside = np.append(ends, 0)[np.searchsorted(starts, offsets) - 1] > offsets
        free = starts[(ends - starts > 1) & (starts - 3 >= np.append(0, ends)[:-1])]
        word, letter, stop = (self.per_word(_kinds)[self.tokens[free - back]] for back in (3, 2, 1))
        opening = free[(word == _SMALL) & (letter == _CAPITAL) & (stop == _STOP)]
        if not inside.any() and not len(opening):
            return self
        text = replace(self, sentence_offsets=np.union1d(offsets[~inside], opening))
        vars(text).update(windows=self.windows, _properties=self._properties)
        return text

    @cached_property
    def spacing(self) -> np.ndarray:
        """bool [tokens] white space comes before it."""
        if self.source is not None:
            return self.source.starts > np.append(-1, self.source.ends)[:-1]
        return np.ones(len(self.tokens), bool) if self.known_spacing is None else self.known_spacing

    @cached_property
    def windows(self) -> np.ndarray:
        """Token offsets that cut a long document evenly, between sentences where there are any."""
        lengths = np.diff(self.document_offsets)
        parts = -(-lengths // WINDOW)
        firsts = offsets_of(parts)
        owner = row_of_each(firsts)
        place = np.arange(len(owner)) - firsts[owner]
        cuts = self.document_offsets[owner] + lengths[owner] * place // parts[owner]
        opening = self.sentence_offsets[self.sentence_of(cuts)]
        return np.union1d(np.where(cuts - opening < WINDOW // 3, opening, cuts), len(self.tokens))

    @cached_property
    def _properties(self) -> dict[Any, Any]:
        return {}

    def per_word(self, compute: PerWord) -> np.ndarray:
        """`compute(words)`, worked out once for each word."""
        if compute not in self._properties:
            self._properties[compute] = remembered(compute, self.words)
        return self._properties[compute]

    def sentence_of(self, positions: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.sentence_offsets, positions, "right") - 1

    def document_of(self, positions: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.document_offsets, positions, "right") - 1

    def window_of(self, positions: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.windows, positions, "right") - 1

    @property
    def string(self) -> str:
        """The documents, joined by line breaks."""
        return self.characters.string

    @cached_property
    def characters(self) -> Source:
        """The source or, where it is gone, the tokens spelt out with their spacing."""
        if self.source is not None:
            return self.source
        opens = np.isin(np.arange(len(self.tokens)), self.document_offsets)
        gaps = np.where(opens, "\n", np.where(self.spacing, " ", ""))
        gaps[:1] = ""
        words = np.array(self.words, object)[self.tokens]
        string = "".join(map(str.__add__, gaps.tolist(), words, strict=True))
        lengths = np.fromiter(map(len, words), np.int64, len(words))
        ends = np.cumsum(lengths + (gaps != ""))
        utf8 = np.frombuffer(string.encode("utf-8", "surrogatepass"), np.uint8)
        origins = np.append(ends - lengths, len(string))[self.document_offsets[:-1]]
        return Source(utf8, ends - lengths, ends, origins)

    def cited(self, document: int, span: Sequence[int]) -> str:
        """The file, and the page or line, of some characters; or else their document's id."""
        source = self.characters
        if not (places := source.places and source.places[document]):
            return self.documents[document]
        return cite(places, *(at - source.document_starts[document] for at in span))

    def spell(self, start: int, end: int) -> str:
        """Some tokens as they were written, as far as that is known."""
        if self.source is None or end <= start:
            pieces = zip(
                self.spacing[start:end].tolist(), self.tokens[start:end].tolist(), strict=True
            )
            return "".join(" " * spaced + self.words[word] for spaced, word in pieces).lstrip()
        return self.source.string[self.source.starts[start] : self.source.ends[end - 1]]
