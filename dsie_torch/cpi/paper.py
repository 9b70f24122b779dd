"""Extraction and ranking exactly as Talukdar et al. (2006) give them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dsie_torch.cpi.automata import Automaton, induce_automata
from dsie_torch.cpi.corpus import EDGE, Spans, TextIndex
from dsie_torch.cpi.counting import best_of_each, distinct_pairs
from dsie_torch.cpi.growth import ExpandSettings, Grown, Names, ScoredPattern
from dsie_torch.cpi.lexicon import CAPITAL, STOP, WORD
from dsie_torch.cpi.patterns import Pattern, sequence_keys
from dsie_torch.cpi.seeds import Seeds, find_seeds
from dsie_torch.jit import kernel
from dsie_torch.keys import KeyTable, find_id, first_positions, mix, string_keys
from dsie_torch.shards import AUTOMATIC, Workers, map_shards
from dsie_torch.text.naming import PLAIN

_SHARD_TOKENS = 1_000_000


class Extractions(NamedTuple):
    patterns: np.ndarray  # index into the patterns
    starts: np.ndarray
    ends: np.ndarray


@kernel
def _scan(
    tokens: np.ndarray,
    forms: np.ndarray,
    keep: np.ndarray,
    triggers: np.ndarray,
    leads: np.ndarray,
    paths: np.ndarray,
    window: int,
    slot_length: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    found, starts, ends = [], [], []
    for position in range(len(tokens)):
        if not triggers[tokens[position]]:
            continue
        lead = 1
        for slot in range(position + 1, position + window + 1):
            if tokens[slot - 1] == EDGE:
                break
            lead = mix(lead, forms[tokens[slot - 1]])
            if find_id(leads, lead) < 0:
                continue
            first = last = -1  # the outermost keep tokens so far
            for end in range(slot + 1, slot + slot_length + 1):
                if tokens[end - 1] == EDGE:
                    break
                if keep[tokens[end - 1]]:
                    first, last = end - 1 if first < 0 else first, end
                boundary = forms[tokens[end]]
                path = find_id(paths, mix(lead, boundary)) if first >= 0 else -1
                for earlier in range(slot + 1, end):  # the slot ends at its first boundary token
                    path = -1 if path < 0 or forms[tokens[earlier]] == boundary else path
                if path >= 0:
                    found.append(path)
                    starts.append(first)
                    ends.append(last)
    return np.array(found), np.array(starts), np.array(ends)


class _Paths(NamedTuple):
    """One side's patterns, read towards the slot, in the order that `_scan` takes them."""

    triggers: np.ndarray  # [words]
    leads: np.ndarray
    paths: np.ndarray
    window: int

    @classmethod
    def of(cls, paths: list[Pattern], forms: np.ndarray) -> _Paths:
        return cls(
            np.isin(forms, string_keys([path.left[0] for path in paths])),
            KeyTable(sequence_keys([path.left for path in paths])).slots,
            KeyTable(sequence_keys([path.left + path.right for path in paths])).slots,
            max((len(path.left) for path in paths), default=0),
        )


class _Scanner(NamedTuple):
    forms: np.ndarray
    keep: np.ndarray
    left: _Paths
    right: _Paths
    slot_length: int

    def scan(self, shard: tuple[int, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """For each side [(path, start, end), extractions], in that side's reading order."""
        origin, tokens = shard
        words, end = (self.forms, self.keep), origin + len(tokens)
        found, starts, ends = _scan(tokens, *words, *self.left, self.slot_length)
        left = np.stack([found, origin + starts, origin + ends])
        found, starts, ends = _scan(tokens[::-1], *words, *self.right, self.slot_length)
        return left, np.stack([found, end - ends, end - starts])


def extract(
    corpus: TextIndex,
    automata: Sequence[Automaton],
    keep: np.ndarray,
    slot_length: int,
    workers: Workers = AUTOMATIC,
) -> tuple[list[Pattern], Extractions]:
    """Run the automata's paths over the corpus, and trim each slot to its outermost keep tokens."""
    left, right = (
        [path for one in automata if one.mirrored == mirrored for path in one.patterns()]
        for mirrored in (False, True)
    )
    numbers: dict[Pattern, int] = {}
    ids = np.array([numbers.setdefault(path, len(numbers)) for path in left + right], np.int64)
    forms = corpus.form_keys
    sides = _Paths.of(left, forms), _Paths.of([path.mirrored() for path in right], forms)
    scanner = _Scanner(forms, keep, *sides, slot_length)
    parts = map_shards(_Scanner.scan, scanner, corpus.shards(_SHARD_TOKENS), workers)
    forwards, backwards = zip(*parts, strict=True)
    found, starts, ends = np.concatenate([*forwards, *backwards[::-1]], axis=1)
    found[sum(part.shape[1] for part in forwards) :] += len(left)
    return list(numbers), Extractions(ids[found], starts, ends)


def filter_patterns(
    patterns: np.ndarray, positive: np.ndarray, negative: np.ndarray, eta_pattern: int
) -> np.ndarray:
    """[patterns] Whether each is kept. The arguments describe distinct (pattern, name) pairs."""
    return (np.bincount(patterns, positive) >= eta_pattern) & (np.bincount(patterns, negative) == 0)


class PaperRanking:
    def __init__(
        self,
        corpus: TextIndex,
        flags: np.ndarray,
        capitalised: bool,
        settings: ExpandSettings,
        workers: Workers = AUTOMATIC,
    ) -> None:
        self.corpus, self.capitalised, self.settings = corpus, capitalised, settings
        self.workers = workers
        wanted = WORD | CAPITAL if capitalised else WORD
        self.keep = flags & (wanted | STOP) == wanted

    def _occurrences(self, seeds: Seeds) -> tuple[Spans, np.ndarray]:
        (starts, ends), found, capital = find_seeds(self.corpus, seeds.names)
        kept = capital | (not self.capitalised)
        return (starts[kept], ends[kept]), found[kept]

    def mentions(self, seeds: Seeds) -> np.ndarray:
        return np.bincount(self._occurrences(seeds)[1], minlength=len(seeds.names))

    def _grow_class(self, seeds: Seeds, label: int, spans: Spans) -> Grown:
        corpus, settings = self.corpus, self.settings
        automata = induce_automata(
            corpus, spans, settings.sides, settings.window, settings.triggers, settings.pruning
        )
        patterns, found = extract(corpus, automata, self.keep, settings.slot_length, self.workers)
        keys = PLAIN.of_spans(corpus, found.starts, found.ends)
        pairs = distinct_pairs(found.patterns, keys)
        by, own = found.patterns[pairs], seeds.labels == label
        positive = np.isin(keys[pairs], seeds.keys[own])
        negative = np.isin(keys[pairs], seeds.keys[~own & (seeds.labels >= 0)])
        good = filter_patterns(by, positive, negative, settings.eta_pattern)
        members, extracted = np.bincount(by, positive).astype(int), np.bincount(by)

        pairs = pairs[good[by]]
        table = KeyTable()
        names = table.add(keys[pairs])
        scores = np.bincount(names)
        order = np.argsort(-scores, kind="stable")
        best = pairs[best_of_each(names, members[found.patterns[pairs]], len(table))][order]
        hits = np.flatnonzero(good[found.patterns])
        hits = hits[distinct_pairs(found.starts[hits], found.ends[hits])]
        starts, ends = found.starts[best], found.ends[best]
        listed = Names(
            keys[best],
            corpus.texts(starts, ends),
            scores[order],
            np.bincount(table.find(keys[hits]))[order],
            starts,
            ends,
            [str(patterns[pattern]) for pattern in found.patterns[best]],
        )
        kept = sorted(np.flatnonzero(good), key=lambda at: -members[at])
        # No kept pattern has a negative, so this is its smoothed precision over seeds.
        scored = [
            ScoredPattern(patterns[at], members[at] / (members[at] + 1), members[at], extracted[at])
            for at in kept
        ]
        return Grown(listed, scored, automata)

    def grow(self, seeds: Seeds) -> list[Grown]:
        grown: list[Grown] = []
        for _ in range(self.settings.rounds or 1):
            seeds = self._promote(seeds, grown)
            (starts, ends), found = self._occurrences(seeds)
            chosen = (seeds.labels[found] == label for label in range(len(seeds.classes)))
            grown = [
                self._grow_class(seeds, label, (starts[own], ends[own]))
                for label, own in enumerate(chosen)
            ]
        return grown

    def _promote(self, seeds: Seeds, grown: list[Grown]) -> Seeds:
        """Add the names that score at least `eta_entity`; an earlier label stands."""
        names, keys, labels = list(seeds.names), [seeds.keys], [seeds.labels]
        for label, (found, _, _) in enumerate(grown):
            count = int((found.scores >= self.settings.eta_entity).sum())
            names += found.texts[:count]
            keys.append(found.keys[:count])
            labels.append(np.full(count, label))
        merged = replace(seeds, names=names, keys=np.hstack(keys), labels=np.hstack(labels))
        first = first_positions(KeyTable().add(merged.keys))
        return merged.take(np.isin(np.arange(len(names)), first))

    def listed_keys(self, seeds: Seeds) -> list[np.ndarray]:
        lists = (grown.names.keys for grown in self.grow(seeds))
        return [keys[~np.isin(keys, seeds.keys)][: self.settings.size] for keys in lists]
