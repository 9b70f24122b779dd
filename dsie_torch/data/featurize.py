"""Apply templates to instances. A feature is a 64-bit key; tracing gives back its name."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby

import numpy as np

from dsie_torch.data.templates import CONTEXTS, HEADER, MAX_PARTS, Template
from dsie_torch.data.views import FIRST_COLLAPSED, VIEWS, spell, view_keys
from dsie_torch.io.corpus import Corpus
from dsie_torch.jit import inline_kernel, leaf_kernel
from dsie_torch.keys import mix, string_keys
from dsie_torch.ragged import take_rows

_GAP_BUCKETS = np.array([0, 1, 2, 3, 4, 5, 7, 10, 15, 20, 30])
_MAX_SPAN = 32  # tokens that one part reads
_CHUNK = 20_000
_NO_TRACE = np.zeros((0, 1 + 2 * MAX_PARTS), np.int64)


@inline_kernel
def _read(key: int, tokens: np.ndarray, views: np.ndarray, view: int, start: int, end: int) -> int:
    previous = 0
    for position in range(start, end):
        seen = views[tokens[position], view]
        if view < FIRST_COLLAPSED or seen != previous:
            key = mix(key, seen)
        previous = seen
    return mix(key, 1)


@inline_kernel
def _locate(template: np.ndarray, part: int, anchors: np.ndarray) -> tuple[int, int, int]:
    """A part's view, and its span cut to the sentence, which the last two anchors bound."""
    at = HEADER + 5 * part
    start = max(anchors[template[at + 1]] + template[at + 2], anchors[8])
    end = min(anchors[template[at + 3]] + template[at + 4], anchors[9], start + _MAX_SPAN)
    return template[at], start, end


@leaf_kernel
def _emit(
    table: np.ndarray,
    tokens: np.ndarray,
    views: np.ndarray,
    anchors: np.ndarray,
    contexts: np.ndarray,
    keys: np.ndarray,
    offsets: np.ndarray,
    trace: np.ndarray,
) -> None:
    count = 0
    for row in range(len(anchors)):
        gap = max(0, anchors[row, 2] - anchors[row, 1])
        for number in range(len(table)):
            template = table[number]
            ngram = template[1]
            if not template[2] <= gap <= template[3]:
                continue
            key = mix(contexts[row, template[0]], number)
            if ngram == 0:
                for part in range(template[4]):
                    view, start, end = _locate(template, part, anchors[row])
                    key = _read(key, tokens, views, view, start, end)
                    if len(trace):
                        trace[count, 1 + 2 * part], trace[count, 2 + 2 * part] = start, end
                if len(trace):
                    trace[count, 0] = number
                keys[count] = key
                count += 1
                continue
            view, start, end = _locate(template, 0, anchors[row])
            first = count
            for position in range(start, end - ngram + 1):
                keys[count] = _read(key, tokens, views, view, position, position + ngram)
                if len(trace):
                    trace[count, 0], trace[count, 1] = number, position
                    trace[count, 2] = position + ngram
                repeats = 0
                for earlier in range(first, count):
                    repeats += keys[earlier] == keys[count]
                count += repeats == 0
        offsets[row + 1] = count


@leaf_kernel
def _chain_contexts(contexts: np.ndarray) -> None:
    for row in range(len(contexts)):
        for level in range(1, contexts.shape[1]):
            contexts[row, level] = mix(mix(contexts[row, level - 1], 0), contexts[row, level])


@lru_cache(50_000)
def _seen(word: str) -> dict[str, str]:
    return {view: spelt for view, (spelt,) in spell([word]).items()}


class Featurizer:
    """Features for pairs of a corpus's mentions. `types` names the type of each mention."""

    def __init__(
        self,
        templates: list[Template],
        corpus: Corpus,
        type_names: list[str],
        mention_types: np.ndarray,
    ) -> None:
        self._templates, self._corpus = templates, corpus
        self._type_names, self._types = [*type_names, "?"], mention_types
        self._type_keys = string_keys(self._type_names)
        self._table = np.array([template.as_numbers() for template in templates])
        self._most = sum(_MAX_SPAN if template.ngram else 1 for template in templates)

    def _situate(self, heads: np.ndarray, tails: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's anchors, and its (nothing, order, types, distance)."""
        mentions, bounds = self._corpus.mentions, self._corpus.sentence_offsets
        reverse = mentions.start[tails] < mentions.start[heads]
        roles = np.where(reverse, tails, heads), np.where(reverse, heads, tails), heads, tails
        anchors = [edge[role] for role in roles for edge in (mentions.start, mentions.end)]
        sentence = mentions.sentence[heads]
        types = self._type_keys[self._types[heads]] * 3 + self._type_keys[self._types[tails]]
        bucket = np.searchsorted(_GAP_BUCKETS, anchors[2] - anchors[1], "right")
        return (
            np.stack([*anchors, bounds[sentence], bounds[sentence + 1]], 1, dtype=np.int64),
            np.stack([np.zeros_like(types), reverse, types, bucket], 1),
        )

    def _run(
        self, heads: np.ndarray, tails: np.ndarray, trace: np.ndarray = _NO_TRACE
    ) -> tuple[np.ndarray, np.ndarray]:
        anchors, contexts = self._situate(heads, tails)
        _chain_contexts(contexts)
        keys = np.empty(len(heads) * self._most + 1, np.int64)
        offsets = np.zeros(len(heads) + 1, np.int64)
        views = view_keys(self._corpus.vocabulary)
        _emit(self._table, self._corpus.tokens, views, anchors, contexts, keys, offsets, trace)
        return keys[: offsets[-1]], offsets

    def keys(self, heads: np.ndarray, tails: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """(keys, offsets) for one chunk of pairs after another."""
        for start in range(0, len(heads), _CHUNK):
            yield self._run(heads[start : start + _CHUNK], tails[start : start + _CHUNK])

    def named(self, head: int, tail: int) -> dict[int, str]:
        """The name of each feature of one pair, by key."""
        heads, tails = np.array([head]), np.array([tail])
        trace = np.zeros((self._most + 1, _NO_TRACE.shape[1]), np.int64)
        keys, _ = self._run(heads, tails, trace)
        _, reverse, _, bucket = self._situate(heads, tails)[1][0]
        head_type, tail_type = (self._type_names[self._types[mention]] for mention in (head, tail))
        roles = ["head", "tail"], [f"head:{head_type}", f"tail:{tail_type}"]
        order, types = (" ".join(pair[::-1] if reverse else pair) for pair in roles)
        distance = f"{types}, {_GAP_BUCKETS[bucket - 1]}+ apart" if bucket else f"{types}, nested"
        contexts = dict(
            zip(CONTEXTS, ("", f" ({order})", f" ({types})", f" ({distance})"), strict=True)
        )
        names = {}
        for key, (number, *spans) in zip(keys.tolist(), trace.tolist(), strict=False):
            template = self._templates[number]
            parts = zip(template.parts, spans[::2], spans[1::2], strict=False)
            words = "".join(f" [{self._spell(*part)}]" for part in parts)
            names[key] = template.name + words + contexts[template.context]
        return names

    def _spell(self, part: str, start: int, end: int) -> str:
        view, words = part.split()[0], self._corpus.vocabulary.words
        seen = [_seen(words[token])[view] for token in self._corpus.tokens[start : max(start, end)]]
        collapsed = VIEWS.index(view) >= FIRST_COLLAPSED
        return " ".join([token for token, _ in groupby(seen)] if collapsed else seen)


def given_keys(corpus: Corpus, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """As `Featurizer.keys`, for instances whose features came ready-made."""
    assert corpus.given is not None
    keys = string_keys(corpus.given.names)
    for start in range(0, len(rows), _CHUNK):
        positions, offsets = take_rows(corpus.given.offsets, rows[start : start + _CHUNK])
        yield keys[corpus.given.ids[positions]], offsets
