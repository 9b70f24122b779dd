"""Where names start and end, learned from the corpus with no seeds and no word lists.

Runs of capitalised words are cut where the corpus shows their parts to be names of their own
(`Prime Minister | Mira Holt | Tuesday`), and joined where they rarely stand apart (`Bank of X`).
"""

from collections import Counter

import numpy as np

from dsie_torch.cpi.corpus import EDGE, Spans, TextIndex, is_tight
from dsie_torch.cpi.counting import occurrences
from dsie_torch.cpi.lexicon import (
    CAPITAL,
    CLITIC,
    COMMON,
    DOT,
    HYPHEN,
    LETTER,
    OPENS,
    PARTICLE,
    SHORT,
    SHOUTED,
    STOP,
    UPPER,
    WORD,
)
from dsie_torch.jit import inline_kernel, kernel
from dsie_torch.keys import KeyTable, first_positions, row_keys, span_keys
from dsie_torch.ragged import offsets_of, take_rows

Run = tuple[int, ...]  # word ids
LONGEST_NAME = 10


@inline_kernel
def _is_capital(flag: int) -> bool:
    return flag & (CAPITAL | STOP) == CAPITAL


@inline_kernel
def _run_end(tokens: np.ndarray, tight: np.ndarray, flags: np.ndarray, end: int) -> int:
    while tokens[end] != EDGE:
        flag = flags[tokens[end]]
        if _is_capital(flag) or (flag & CAPITAL and flags[tokens[end + 1]] & DOT and flag & SHORT):
            end += 1
            continue
        stuck = flag & DOT and is_tight(tight, end) and is_tight(tight, end + 1)
        if stuck and flags[tokens[end + 1]] & (WORD | CAPITAL | CLITIC) == WORD:  # `Acme.com`
            end += 2
            continue
        after = end
        while flags[tokens[after]] & PARTICLE:
            after += 1
        mark = flags[tokens[after]]
        hyphen = mark & HYPHEN and is_tight(tight, after) and is_tight(tight, after + 1)
        after += hyphen or (mark & DOT != 0 and flags[tokens[after - 1]] & SHORT != 0)
        if after == end or not _is_capital(flags[tokens[after]]):
            break
        end = after + 1
    return end


@kernel
def _capital_runs(
    tokens: np.ndarray, tight: np.ndarray, flags: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> Spans:
    firsts, lasts = [], []
    for sentence in range(len(starts)):
        position, limit = starts[sentence], ends[sentence]
        capitals = plain = 0
        for word in tokens[position:limit]:
            capitals += flags[word] & (CAPITAL | COMMON) == CAPITAL | COMMON
            plain += flags[word] & (WORD | CAPITAL | STOP) == WORD
        if plain == 0 and capitals > 1:  # a headline, where capitals say nothing
            continue
        while position < limit:
            flag = flags[tokens[position]]
            stuck = flags[tokens[position - 1]] & DOT and is_tight(tight, position)
            if _is_capital(flag) and not (stuck and flag & (UPPER | LETTER)):  # a ticker's `.N`
                firsts.append(position)
                position = _run_end(tokens, tight, flags, position + 1)
                lasts.append(position)
                # A last word with `.X` stuck to it is a ticker or an address, not part of the name.
                dotted = flags[tokens[position]] & DOT and is_tight(tight, position + 1)
                if dotted and flags[tokens[position + 1]] & WORD and position - firsts[-1] > 1:
                    lasts[-1] -= 1 + (flags[tokens[position - 2]] & CAPITAL == 0)
            else:
                position += 1
    return np.array(firsts), np.array(lasts)


def _drop_opening_words(corpus: TextIndex, flags: np.ndarray, spans: Spans) -> Spans:
    """A common word that opens a sentence counts only if the same pair occurs inside one."""
    starts, ends = spans
    tokens = corpus.tokens
    opening = flags[tokens[starts - 1]] & OPENS != 0
    pairs = KeyTable().add(row_keys(tokens[starts], tokens[starts + 1] * (ends > starts + 1)))
    inside = np.bincount(pairs, ~opening)[pairs]
    rare = inside < 0.25 * np.bincount(pairs)[pairs]
    starts = starts + (opening & rare & (flags[tokens[starts]] & (COMMON | UPPER) == COMMON))
    for _ in range(2):
        starts = starts + ((flags[tokens[starts]] & CAPITAL == 0) & (starts < ends))
    return starts[starts < ends], ends[starts < ends]


class _Cutter:
    """Cuts runs by how often their parts stand alone, and learns which words invite a cut."""

    def __init__(self, counts: dict[Run, int], flags: list[int]) -> None:
        self.counts, self.flags = counts, flags
        self.designators, self.loose = self._learn_last_words()
        self.titles = self._learn_titles()
        self.closers, self.strays = self._learn_inner_words()

    def _gaps(self, run: Run) -> list[tuple[int, int]]:
        """Where a left part could end and a right part start."""
        flags = [self.flags[word] for word in run]
        return [
            (at - bool(flags[at - 1] & DOT), at)
            for at in range(1, len(run))
            if flags[at] & CAPITAL and flags[at - 1] & (CAPITAL | DOT)
        ]

    def _learn_last_words(self) -> tuple[set[int], set[int]]:
        """Words that end many runs and never stand alone (`Inc`), or mostly do (`Monday`)."""
        seen: Counter[int] = Counter()
        known: Counter[int] = Counter()
        uses: Counter[int] = Counter()
        for run, count in self.counts.items():
            if len(run) > 1:
                seen[run[-1]] += 1
                uses[run[-1]] += count
                known[run[-1]] += self.counts.get(run[:-1], 0) > 3 * count
        alone = {word: self.counts.get((word,), 0) / uses[word] for word in seen}
        return (
            {word for word in seen if seen[word] >= 10 and alone[word] < 0.1},
            {word for word in seen if known[word] >= max(40, seen[word] / 2) and alone[word] > 3},
        )

    def _learn_inner_words(self) -> tuple[set[int], set[int]]:
        """Designators that seldom lead another word, and words that far more often stand alone."""
        last: Counter[int] = Counter()
        inner: Counter[int] = Counter()
        leading: Counter[int] = Counter()
        for run, count in self.counts.items():
            last[run[-1]] += 1
            inner.update(
                run[end - 1] for end, at in self._gaps(run) if run[at] not in self.designators
            )
            leading[run[0]] += count * (len(run) > 1)
        return (
            {word for word in self.designators if last[word] >= max(100, 4 * inner[word])},
            {word for word, n in leading.items() if self.counts.get((word,), 0) >= max(200, 2 * n)},
        )

    def _is_proper(self, run: Run) -> bool:
        return not self.flags[run[-1]] & COMMON and run[-1] not in self.designators

    def _learn_titles(self) -> dict[int, float]:
        """For each word, the share of the runs it leads whose rest is a name known without it."""
        seen: Counter[int] = Counter()
        known: Counter[int] = Counter()
        for run, count in self.counts.items():
            for end, start in self._gaps(run):
                word, rest = run[end - 1], run[start:]
                seen[word] += 1
                alone = self.counts.get(rest, 0)
                # Initials also come before a dot, but they follow a given name.
                honorific = end == 1 and self.flags[word] & (SHORT | LETTER) == SHORT
                known[word] += self._is_proper(rest) and (
                    alone > 0 if len(rest) > 1 else bool(honorific) and 2 * alone >= count
                )
        return {word: count / (seen[word] + 5) for word, count in known.items() if count >= 3}

    def _separable(self, left: Run, right: Run, together: int) -> bool:
        if self.flags[left[-1]] & SHOUTED and not self.flags[right[0]] & UPPER:
            return True
        before, after = self.counts.get(left, 0), self.counts.get(right, 0)
        title, proper = self.titles.get(left[-1], 0.0), self._is_proper(right)
        if title >= 0.25 and self.flags[left[-1]] & (COMMON | SHORT):
            named = len(right) > 1 and right[-1] not in self.designators
            return proper or after > together or (named and together < 5 * (after + 1))
        if len(left) > 1 and self._is_proper(left) and proper and before > 5 * max(together, 1):
            return True
        if len(left) > 1 and right[0] == left[0] and before > 0:  # a name said twice
            return True
        if len(left) > 1 and left[-1] in self.closers and right[0] not in self.designators:
            return together <= max(2, before / 3)
        if len(left) == 1 and left[0] in self.strays and together <= 2 and after >= 10:
            return len(right) > 1 or proper
        if len(right) == 1:
            return right[0] in self.loose and together <= max(before / 3, 2)
        if proper and after > 2 * together and before > together:
            return True
        if title >= 0.12 and proper and (after >= together or title >= 0.3):
            return True
        return len(left) > 1 and min(before, after) > 10 * max(together, 1)

    def parts(self, run: Run, offset: int = 0) -> list[tuple[int, int]]:
        for end, start in reversed(self._gaps(run)):
            if self._separable(run[:end], run[start:], self.counts.get(run, 0)):
                return self.parts(run[:end], offset) + self.parts(run[start:], offset + start)
        return [(offset, offset + len(run))]


def _cut(corpus: TextIndex, flags: np.ndarray, spans: Spans) -> Spans:
    starts, ends = (side[spans[1] - spans[0] <= 2 * LONGEST_NAME] for side in spans)
    ids = KeyTable().add(span_keys(corpus.tokens, starts, ends))
    first = first_positions(ids)
    places = zip(starts[first].tolist(), ends[first].tolist(), strict=True)
    runs = [tuple(corpus.tokens[start:end].tolist()) for start, end in places]
    cutter = _Cutter(dict(zip(runs, np.bincount(ids).tolist(), strict=True)), flags.tolist())
    parts = [cutter.parts(run) for run in runs]
    flat = np.array([part for found in parts for part in found], np.int64).reshape(-1, 2)
    rows, offsets = take_rows(offsets_of(np.array(list(map(len, parts)), np.int64)), ids)
    origins = np.repeat(starts, np.diff(offsets))
    return origins + flat[rows, 0], origins + flat[rows, 1]


def _join(corpus: TextIndex, flags: np.ndarray, spans: Spans) -> Spans:
    """Join neighbours across small words, where one of them hardly occurs otherwise."""
    starts, ends = spans
    tokens = corpus.tokens
    alone = occurrences(span_keys(tokens, starts, ends))
    gap = starts[1:] - ends[:-1]
    inside = flags[tokens[ends[:-1]]] & flags[tokens[starts[1:] - 1]]
    small = (inside & (STOP | CLITIC) != 0) & (gap > 0)
    at = np.flatnonzero(small & (gap <= 2))
    whole = occurrences(span_keys(tokens, starts[at], ends[at + 1]))
    heads = tokens[ends - 1]
    common = flags[heads] & COMMON != 0
    # A word such as `University` on its own mostly goes on with the same small word.
    bare = (ends - starts == 1) & common & (flags[tokens[starts - 1]] & OPENS == 0)
    habits = KeyTable().add(row_keys(heads[at], tokens[ends[at]]))
    habit = np.bincount(habits, bare[at])[habits]
    usual = habit >= np.maximum(10, 0.25 * np.bincount(heads, bare)[heads[at]])
    phrase = occurrences(span_keys(tokens, starts[at], ends[at] + 1))
    fewer, more = np.sort([alone[at], alone[at + 1]], axis=0)
    bound = (whole >= np.maximum(3, 0.7 * fewer)) & ((whole >= 0.15 * more) | (habit >= 10))
    # Before a proper name, only a small word that habitually binds will do: `of`, but not `in`.
    links = KeyTable().add(span_keys(tokens, ends[at], starts[at + 1]))
    rates = np.bincount(links, usual) / (np.bincount(links) + 20)
    bound &= common[at + 1] | (rates[links] >= 0.2 * rates.max(initial=0))
    joined = np.zeros(len(gap), bool)
    joined[at] = bound & (common[at] | common[at + 1])
    joined[at] |= usual & (bare[at] | (phrase >= 0.5 * alone[at]))
    return np.delete(starts, np.flatnonzero(joined) + 1), np.delete(ends, np.flatnonzero(joined))


def _widen(corpus: TextIndex, flags: np.ndarray, spans: Spans) -> Spans:
    """Take in the lower-case parts of `al-Qaeda` and `Ki-moon`, but not of `Oslo-based`.

    Take in `'s` too, where a name is hardly seen without it.
    """
    starts, ends = (side.copy() for side in spans)
    tokens = corpus.tokens
    before = starts - 1 - (flags[tokens[starts - 1]] & HYPHEN != 0)
    particle = flags[tokens[before]] & (PARTICLE | WORD) == PARTICLE | WORD
    particle[1:] &= before[1:] >= ends[:-1]
    starts[particle] = before[particle]
    at = np.flatnonzero(flags[tokens[ends]] & HYPHEN)
    at = at[flags[tokens[ends[at] + 1]] & (WORD | CAPITAL | PARTICLE) == WORD]
    heads, tails = tokens[ends[at] - 1], tokens[ends[at] + 1]
    together = occurrences(row_keys(heads, tails))
    variety = np.bincount(tails, 1 / together)[tails]
    loyal = together >= 0.5 * np.bincount(tokens[ends - 1])[heads]
    ends[at[loyal & (variety < 20) & (ends[at] - starts[at] > 1)]] += 2
    clitic = flags[tokens[ends]] & (CLITIC | LETTER) == CLITIC
    names = KeyTable().add(span_keys(tokens, starts, ends))
    ends += clitic & (np.bincount(names, clitic) >= 0.85 * np.bincount(names) + 2)[names]
    return starts, ends


def find_names(corpus: TextIndex, flags: np.ndarray) -> Spans:
    """The spans of capitalised names."""
    spans = _capital_runs(corpus.tokens, corpus.tight, flags, *corpus.distinct_sentences())
    for step in (_drop_opening_words, _cut, _join, _widen):
        spans = step(corpus, flags, spans) if len(spans[0]) else spans
    starts, ends = spans
    return starts[ends - starts <= LONGEST_NAME], ends[ends - starts <= LONGEST_NAME]
