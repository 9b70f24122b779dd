"""Find the mentions in a batch: the user's own, the table's names, and names that are new."""

from functools import partial

import numpy as np

from dsie_torch.cpi.corpus import Spans
from dsie_torch.extraction.name_tagger import NameTagger, TaggerInput, tag_names
from dsie_torch.extraction.parsing import parse
from dsie_torch.extraction.passages import Passages
from dsie_torch.extraction.spans import Sentences, overlapping
from dsie_torch.io.documents import Document
from dsie_torch.keys import first_positions, span_keys
from dsie_torch.shards.batches import Batch, Tokenizer
from dsie_torch.text.names import NameMatcher, word_keys
from dsie_torch.text.tokens import Vocabulary
from dsie_torch.text.words import WordProperty

_MAX_WORDS = 2_000_000


def _has_capital(words: list[str]) -> np.ndarray:
    return np.fromiter((word != word.lower() for word in words), bool, len(words))


def _given(batch: Batch) -> tuple[np.ndarray, np.ndarray, list[str | None]]:
    """The token spans and types of the mentions that came with the documents."""
    rows = [
        (origin + start, origin + end, kind)
        for origin, document in zip(batch.document_starts.tolist(), batch.documents, strict=True)
        for start, end, kind in dict.fromkeys(document.mentions or ())
    ]
    characters = np.array([row[:2] for row in rows], np.int64).reshape(-1, 2)
    starts, ends = np.searchsorted(batch.tokens.starts, characters.T)
    kept = np.flatnonzero(ends > starts)  # a span of blanks holds no token
    return starts[kept], ends[kept], [rows[row][2] for row in kept]


def _keeping_whole(offsets: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The sentence offsets that cut none of the spans, which may overlap."""
    opened = np.searchsorted(np.sort(starts), offsets)
    return offsets[opened == np.searchsorted(np.sort(ends), offsets, "right")]


class MentionFinder:
    """Documents that bring their own mentions get no others."""

    def __init__(self, names: list[str], tagger: NameTagger | None, spacy: str | None) -> None:
        self._names, self._tagger, self._spacy = names, tagger, spacy
        self.vocabulary = Vocabulary()

    def _start_afresh(self) -> None:
        """Done in each worker, and again when the vocabulary is large, to keep memory flat."""
        self.vocabulary = vocabulary = Vocabulary()
        names, tagger, words = self._names, self._tagger, vocabulary.words
        self._tokenizer = Tokenizer(vocabulary)
        self._keys = WordProperty(words, partial(word_keys, ignore_case=True))
        self._matcher = NameMatcher(names, words, ignore_case=True)
        self._capitalised_names = _has_capital(names)
        self._picker = TaggerInput(tagger.links if tagger else [], vocabulary)
        self._capitals = WordProperty(words, _has_capital)

    def _listed(self, batch: Batch, tagged: Spans) -> Spans:
        """The table's names, but not `turkey` in cased text, nor `York` in `New York Times`."""
        tokens, offsets = batch.tokens.ids, batch.sentence_offsets
        starts, ends, names = self._matcher.find(tokens, offsets)
        capitals = np.append(0, np.cumsum(self._capitals.values[tokens], dtype=np.int32))
        sentence = np.searchsorted(offsets, starts, "right") - 1
        bounds = offsets[batch.document_offsets]
        cased = np.diff(capitals[bounds])[np.searchsorted(bounds, starts, "right") - 1] > 0
        kept = ~cased | ~self._capitalised_names[names] | (capitals[ends] > capitals[starts])
        if self._tagger:  # it knows the everyday words that open sentences, such as `Reading`
            opening = (starts == offsets[sentence]) & (ends - starts == 1)
            opening &= cased & self._capitalised_names[names]
            kept &= ~opening | overlapping(starts, ends, *tagged)
        last = np.append(tagged[1], 0)
        for edge in (starts, ends):  # no match may end inside a tagged name
            holder = np.searchsorted(tagged[0], edge) - 1
            kept &= last[holder] <= edge
        return starts[kept], ends[kept]

    def _found(self, batch: Batch) -> Spans:
        ids, starts, ends = batch.tokens
        tagged = np.empty(0, np.int64), np.empty(0, np.int64)
        if self._tagger:
            sentences = Sentences(self.vocabulary, ids, batch.sentence_offsets)
            tight = np.append(False, starts[1:] == ends[:-1])
            tagged = tag_names(self._tagger, self._picker, sentences, tight)
        listed = self._listed(batch, tagged)
        new = ~overlapping(*tagged, *listed)
        return np.append(listed[0], tagged[0][new]), np.append(listed[1], tagged[1][new])

    def read(self, documents: list[Document]) -> Passages:
        if not 0 < len(self.vocabulary.words) < _MAX_WORDS:
            self._start_afresh()
        searched = np.array([document.mentions is None for document in documents])
        documents, tree = parse(self._spacy, documents) if self._spacy else (documents, None)
        batch = self._tokenizer(documents)
        tokens = batch.tokens
        starts, ends, kinds = _given(batch)
        offsets = _keeping_whole(batch.sentence_offsets, starts, ends)
        type_names = [kind for kind in dict.fromkeys(kinds) if kind]
        numbers = {kind: number for number, kind in enumerate(type_names)}
        types = np.array([numbers.get(kind or "", -1) for kind in kinds], np.int64)
        if searched.any() and len(tokens.ids):
            first, last = self._found(batch)
            owners = np.searchsorted(batch.document_starts, tokens.starts[first], "right") - 1
            wanted = searched[owners] & ~overlapping(first, last, np.sort(starts), np.sort(ends))
            starts, ends = np.append(starts, first[wanted]), np.append(ends, last[wanted])
            types = np.pad(types, (0, wanted.sum()), constant_values=-1)
        order = np.argsort(starts, kind="stable")
        starts, ends = starts[order], ends[order]
        words, own = self.vocabulary.export(tokens.ids)
        keys = self._keys.values[tokens.ids]
        return Passages(
            utf8=np.frombuffer(batch.text.encode("utf-8", "surrogatepass"), np.uint8),
            documents=[document.id for document in batch.documents],
            document_starts=batch.document_starts,
            words=words,
            word_keys=keys[first_positions(own)],
            tokens=own,
            sentence_offsets=offsets,
            sentence_spans=np.stack([tokens.starts[offsets[:-1]], tokens.ends[offsets[1:] - 1]], 1),
            starts=starts,
            ends=ends,
            spans=np.stack([tokens.starts[starts], tokens.ends[ends - 1]], 1),
            keys=span_keys(keys, starts, ends),
            type_names=type_names,
            types=types[order],
            parse=tree,
        )
