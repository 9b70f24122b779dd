"""Apply templates to candidates. A feature is a 64-bit key; tracing gives back its name."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby

import numpy as np

from dsie_torch.data.candidates import Candidates
from dsie_torch.data.templates import CONTEXTS, HEADER, MAX_PARTS, Template
from dsie_torch.data.views import FIRST_COLLAPSED, VIEWS, spell, view_keys
from dsie_torch.errors import require
from dsie_torch.jit import inline_kernel, leaf_kernel
from dsie_torch.keys import mix, string_keys
from dsie_torch.ragged import take_rows
from dsie_torch.text.text import Text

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
    """A part's view, and its span cut to the window, which the last two anchors bound."""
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


def _situate(candidates: Candidates) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate's anchors, and its (nothing, order, types, distance)."""
    mentions, (heads, tails) = candidates.mentions, candidates.arguments[:, [0, -1]].T
    reverse = mentions.start[tails] < mentions.start[heads]
    roles = np.where(reverse, tails, heads), np.where(reverse, heads, tails), heads, tails
    anchors = [edge[role] for role in roles for edge in (mentions.start, mentions.end)]
    type_keys = string_keys([*mentions.type_names, "?"])
    types = type_keys[mentions.type[heads]] * 3 + type_keys[mentions.type[tails]]
    bucket = np.searchsorted(_GAP_BUCKETS, anchors[2] - anchors[1], "right")
    return (
        np.stack([*anchors, *candidates.windows.T], 1, dtype=np.int64),
        np.stack([np.zeros_like(types), reverse, types, bucket], 1),
    )


def _spell(text: Text, part: str, start: int, end: int) -> str:
    view = part.split()[0]
    seen = [_seen(text.words[token])[view] for token in text.tokens[start : max(start, end)]]
    collapsed = VIEWS.index(view) >= FIRST_COLLAPSED
    return " ".join([token for token, _ in groupby(seen)] if collapsed else seen)


class Featurizer:
    """The features of candidates: from `templates` or, if None, those that came ready-made."""

    def __init__(self, templates: list[Template] | None) -> None:
        self._ready_made, self._templates = templates is None, templates or []
        self._table = np.array([template.as_numbers() for template in self._templates])
        self._most = sum(_MAX_SPAN if template.ngram else 1 for template in self._templates)

    def _run(
        self, candidates: Candidates, trace: np.ndarray = _NO_TRACE
    ) -> tuple[np.ndarray, np.ndarray]:
        (anchors, contexts), text = _situate(candidates), candidates.text
        _chain_contexts(contexts)
        keys = np.empty(len(candidates) * self._most + 1, np.int64)
        offsets = np.zeros(len(candidates) + 1, np.int64)
        _emit(self._table, text.tokens, view_keys(text), anchors, contexts, keys, offsets, trace)
        return keys[: offsets[-1]], offsets

    def keys(self, candidates: Candidates) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """(keys, offsets) for one chunk of candidates after another."""
        given, windows = candidates.given, candidates.windows
        require(
            self._ready_made == (given is not None),
            "the instances do not suit the model: MultiR protobuf brings its own features, "
            "so either every file is protobuf or none is",
        )
        # The kernel checks no bounds.
        inside = (
            0 <= windows.min(initial=0) <= windows.max(initial=0) <= len(candidates.text.tokens)
        )
        require(inside, "a candidate's window lies outside the text")
        keys = string_keys(given.names if given else [])
        for start in range(0, len(candidates), _CHUNK):
            chunk = candidates.take(slice(start, start + _CHUNK))
            if given:
                positions, offsets = take_rows(given.offsets, chunk.arguments[:, 0])
                yield keys[given.ids[positions]], offsets
            else:
                yield self._run(chunk)

    def named(self, candidate: Candidates) -> dict[int, str]:
        """The name of each feature of a single candidate, by key."""
        head, tail = candidate.arguments[0, [0, -1]]
        if given := candidate.given:
            own = [
                given.names[at] for at in given.ids[given.offsets[head] : given.offsets[head + 1]]
            ]
            return dict(zip(string_keys(own).tolist(), own, strict=True))
        trace = np.zeros((self._most + 1, _NO_TRACE.shape[1]), np.int64)
        keys, _ = self._run(candidate, trace)
        _, reverse, _, bucket = _situate(candidate)[1][0]
        type_names = [*candidate.mentions.type_names, "?"]
        head_type, tail_type = (type_names[kind] for kind in candidate.mentions.type[[head, tail]])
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
            words = "".join(f" [{_spell(candidate.text, *part)}]" for part in parts)
            names[key] = template.name + words + contexts[template.context]
        return names
