"""A whole corpus as one memory-mapped `Text`, tokenised once and reused."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import orjson
from tqdm import tqdm

from dsie_torch.cache_folder import cache_folder
from dsie_torch.errors import require
from dsie_torch.io.cache import cached_folder, digest_of
from dsie_torch.io.documents import (
    Document,
    DocumentSource,
    document_files,
    document_names,
    read_documents,
)
from dsie_torch.io.files import StrPath, fingerprint
from dsie_torch.jit import inline_kernel, kernel
from dsie_torch.keys import KeyTable, code_points, first_positions, span_keys, string_keys
from dsie_torch.ragged import offsets_of
from dsie_torch.scratch import scratch_folder
from dsie_torch.shards import AUTOMATIC, Workers, map_shards
from dsie_torch.shards.batches import document_groups, text_of
from dsie_torch.text.names import word_keys
from dsie_torch.text.text import Text
from dsie_torch.text.tokens import Vocabulary
from dsie_torch.text.words import normal_form

# A token of its own before and after each sentence, so that kernels need no bounds checks.
EDGE, EDGE_WORD = 0, "¶"
NUMBER_FORM = "0"
_FEWEST_DOCUMENTS, _LONGEST_MEAN_DOCUMENT = 20, 10_000
_EVIDENCE_TOKENS, _AMPLE_TOKENS = 20, 2_000_000
_SHARD_CHARACTERS = 2_000_000

Spans = tuple[np.ndarray, np.ndarray]  # starts and ends (excluded)


def context_form(word: str) -> str:
    """What a pattern sees of a word: no letter case, and all numbers alike."""
    return NUMBER_FORM if word[0].isdigit() and word[-1].isdigit() else normal_form(word, True)


@inline_kernel
def is_tight(tight: np.ndarray, position: int) -> bool:
    """Whether no space comes before the token."""
    return (tight[position >> 3] >> (position & 7)) & 1 == 1


@kernel
def _document_frequencies(
    tokens: np.ndarray, forms: np.ndarray, offsets: np.ndarray, size: int
) -> np.ndarray:
    counts, last = np.zeros(size, np.int64), np.full(size, -1, np.int64)
    for document in range(len(offsets) - 1):
        for position in range(offsets[document], offsets[document + 1]):
            form = forms[tokens[position]]
            counts[form] += last[form] != document
            last[form] = document
    return counts


@kernel
def _spell(
    tokens: np.ndarray,
    tight: np.ndarray,
    letters: np.ndarray,
    offsets: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
) -> np.ndarray:
    """Code points of the spans, a line each."""
    size = len(starts)
    for span in range(len(starts)):
        for word in tokens[starts[span] : ends[span]]:
            size += offsets[word + 1] - offsets[word] + 1
    codes, size = np.empty(size, np.uint32), 0
    for span in range(len(starts)):
        for position in range(starts[span], ends[span]):
            codes[size] = ord(" ")
            size += position > starts[span] and not is_tight(tight, position)
            for letter in range(offsets[tokens[position]], offsets[tokens[position] + 1]):
                codes[size] = letters[letter]
                size += 1
        codes[size] = ord("\n")
        size += 1
    return codes[:size]


@kernel
def _widen_to_edges(tokens: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Spans:
    first, last = starts.copy(), ends.copy()
    for span in range(len(starts)):
        while tokens[first[span] - 1] != EDGE and starts[span] - first[span] < _EVIDENCE_TOKENS:
            first[span] -= 1
        while tokens[last[span]] != EDGE and last[span] - ends[span] < _EVIDENCE_TOKENS:
            last[span] += 1
    return first, last


_Shard = tuple[Text, np.ndarray]  # with sentence edges and no source; its packed `tight` bits


def _index_shard(_: None, group: list[Document]) -> _Shard:
    text = text_of(group)
    assert text.source is not None
    tight = np.zeros(len(text.tokens), bool)
    tight[1:] = text.source.starts[1:] == text.source.ends[:-1]
    padding = -(len(tight) + len(text.sentence_offsets)) % 8  # so that the bits fill whole bytes
    at = np.pad(text.sentence_offsets, (0, padding), "edge")
    sentences = text.sentence_offsets + np.arange(len(text.sentence_offsets))
    documents = sentences[np.searchsorted(text.sentence_offsets, text.document_offsets)]
    tokens = np.insert(text.tokens + 1, at, EDGE)
    edged = Text([EDGE_WORD, *text.words], tokens, sentences, documents, text.documents)
    return edged, np.packbits(np.insert(tight, at, False), bitorder="little")


def _write_index(shards: Iterable[_Shard], skipped: Counter[str], folder: Path) -> None:
    vocabulary, size = Vocabulary(), 0
    names: list[str] = []
    sentences, documents, words = [], [], 0
    with (folder / "tokens").open("wb") as tokens, (folder / "tight").open("wb") as tight:
        for text, bits in shards:
            tokens.write(vocabulary.adopt(text.words, text.tokens).data)
            tight.write(bits.data)
            sentences.append(text.sentence_offsets[:-1] + size)
            documents.append(text.document_offsets[:-1] + size)
            names += text.documents
            size += len(text.tokens)
            words += int(text.sentence_offsets[-1]) - len(sentences[-1])
    require(words, "the documents hold no text")
    forms = string_keys([context_form(word) for word in vocabulary.words])
    offsets = (np.concatenate([*starts, [size]]) for starts in (sentences, documents))
    save_arrays(folder, "corpus", (*offsets, word_keys(vocabulary.words), forms))
    about = {"words": vocabulary.words, "documents": names, "size": words, "skipped": skipped}
    (folder / "corpus.json").write_bytes(orjson.dumps(about))


def save_arrays(folder: Path, name: str, arrays: tuple[np.ndarray, ...]) -> None:
    for number, array in enumerate(arrays):
        np.save(folder / f"{name}-{number}.npy", array)


def load_arrays(folder: Path, name: str) -> list[np.ndarray]:
    files = sorted(folder.glob(f"{name}-?.npy"))
    return [np.asarray(np.load(file, mmap_mode="r")) for file in files]


@dataclass(frozen=True, kw_only=True)
class TextIndex(Text):
    """A text on disk, with no source. An `EDGE` opens each sentence, and counts as a position."""

    folder: Path
    size: int  # tokens, without the edges
    tight: np.ndarray  # a bit for each position: see `is_tight`
    name_keys: np.ndarray  # [words] ignoring case
    form_keys: np.ndarray  # [words] of each `context_form`
    skipped: dict[str, int]
    fingerprints: dict[str, str]

    @classmethod
    def load(cls, folder: Path) -> TextIndex:
        sentences, documents, name_keys, form_keys = load_arrays(folder, "corpus")
        return cls(
            **orjson.loads((folder / "corpus.json").read_bytes()),
            tokens=np.asarray(np.memmap(folder / "tokens", np.int32, "r")),
            tight=np.asarray(np.memmap(folder / "tight", np.uint8, "r")),
            sentence_offsets=sentences,
            document_offsets=documents,
            name_keys=name_keys,
            form_keys=form_keys,
            folder=folder,
            fingerprints={},
        )

    @property
    def has_documents(self) -> bool:
        count = len(self.documents)
        return count >= _FEWEST_DOCUMENTS and self.size <= count * _LONGEST_MEAN_DOCUMENT

    @property
    def is_ample(self) -> bool:
        return self.size >= _AMPLE_TOKENS

    @cached_property
    def units(self) -> np.ndarray:
        """Offsets of what counts as a document: a sentence, in text with no real breaks."""
        if self.has_documents:
            return self.document_offsets
        edges = np.flatnonzero(self.tokens == EDGE)
        return np.append(edges[:-1][np.diff(edges) > 1], len(self.tokens))

    @cached_property
    def idf(self) -> np.ndarray:
        """[words] Inverse document frequency."""
        forms = KeyTable().add(self.form_keys)
        counts = _document_frequencies(self.tokens, forms, self.units, len(forms))
        return np.log((len(self.units) - 1) / counts[forms])

    @cached_property
    def _spellings(self) -> tuple[np.ndarray, np.ndarray]:
        lengths = np.fromiter(map(len, self.words), np.int64, len(self.words))
        return code_points("".join(self.words)), offsets_of(lengths)

    def texts(self, starts: np.ndarray, ends: np.ndarray) -> list[str]:
        """Each span's tokens, spaced as they were written."""
        codes = _spell(self.tokens, self.tight, *self._spellings, starts, ends)
        return codes.tobytes().decode("utf-32-le", "replace").split("\n")[:-1]

    def sentences(self, starts: np.ndarray, ends: np.ndarray) -> list[str]:
        """The sentence around each span, cut short if it is long."""
        first, last = _widen_to_edges(self.tokens, starts, ends)
        before, after = (
            np.where(self.tokens[at] == EDGE, "", "…").tolist() for at in (first - 1, last)
        )
        return list(map("".join, zip(before, self.texts(first, last), after, strict=True)))

    def distinct_sentences(self) -> Spans:
        """Each sentence once, so that boilerplate is no evidence."""
        edges = np.flatnonzero(self.tokens == EDGE)
        starts, ends = edges[:-1] + 1, edges[1:]
        first = first_positions(KeyTable().add(span_keys(self.tokens, starts, ends)))
        return starts[first], ends[first]

    def shards(self, size: int) -> Iterator[tuple[int, np.ndarray]]:
        """Whole documents, about `size` tokens at a time between two edges, and their position."""
        firsts = self.document_offsets[:-1]
        cuts = firsts[np.flatnonzero(np.diff(firsts // size, prepend=-1))].tolist()
        for start, end in pairwise([*cuts, len(self.tokens)]):
            yield start, self.tokens[start : end + 1]


@contextmanager
def open_corpus(
    source: DocumentSource, cache: StrPath | None = None, workers: Workers = AUTOMATIC
) -> Iterator[TextIndex]:
    """Index `source`, or reuse the index of files with the same names and contents."""

    def write(folder: Path) -> None:
        left_out: Counter[str] = Counter()
        read = read_documents(source, left_out)
        documents = tqdm(read, "indexing", unit=" docs", disable=None, delay=2)
        groups = document_groups(documents, _SHARD_CHARACTERS)
        _write_index(map_shards(_index_shard, None, groups, workers), left_out, folder)

    skipped: Counter[str] = Counter()
    if not (files := document_files(source, skipped)):
        with scratch_folder() as scratch:
            write(scratch)
            yield TextIndex.load(scratch)
        return
    prints = {str(file): fingerprint(file) for file in files}
    parent = cache_folder() / "indexes" if cache is None else Path(cache).expanduser()
    if cache is None and parent.is_dir():
        parent.chmod(0o700)  # it may hold indexes that others can read
    entry = parent / digest_of([document_names(files), [*prints.values()]])
    index = TextIndex.load(cached_folder(entry, write))
    rows = {why: count for why, count in index.skipped.items() if not why.startswith("file")}
    # The files that are passed over are no part of the key, so they are counted anew.
    yield replace(index, skipped=rows | skipped, fingerprints=prints)
