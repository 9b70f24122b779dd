"""From the contexts of known names to trigger words, pruned automata and their patterns.

Everything here reads towards the slot: right-hand contexts are mirrored first.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dsie_torch.cpi.corpus import EDGE, Spans, TextIndex, context_form
from dsie_torch.cpi.patterns import SLOT, Pattern

Edges = dict[str, dict[str, float]]  # from a state, to a state, a number


class Context(NamedTuple):
    words: tuple[str, ...]  # up to the slot
    boundary: str  # the one token on its far side


def find_contexts(
    corpus: TextIndex, spans: Spans, window: int, mirrored: bool
) -> tuple[Counter[Context], dict[str, float]]:
    """The spans' contexts, inside their sentences, and the IDF of each word in them."""
    starts, ends = spans
    steps = np.arange(-1, window)
    if mirrored:
        places = np.where(steps < 0, starts[:, None] - 1, ends[:, None] + steps)
    else:
        places = np.where(steps < 0, ends[:, None], starts[:, None] - 1 - steps)
    ids = corpus.tokens.take(places, mode="clip")
    forms = {word: context_form(corpus.words[word]) for word in np.unique(ids).tolist()}
    contexts: Counter[Context] = Counter()
    for boundary, *outwards in ids.tolist():
        inside = outwards[: outwards.index(EDGE)] if EDGE in outwards else outwards
        if inside:
            contexts[Context(tuple([forms[word] for word in inside[::-1]]), forms[boundary])] += 1
    return contexts, dict(zip(forms.values(), corpus.idf[list(forms)].tolist(), strict=True))


def select_triggers(contexts: Counter[Context], idf: Mapping[str, float], count: int) -> list[str]:
    """The words that most often have the highest IDF in a context."""
    dominating: Counter[str] = Counter()
    for context, times in contexts.items():
        dominating[max(context.words, key=idf.__getitem__)] += times
    return [word for word, _ in dominating.most_common(count)]


@dataclass(frozen=True)
class Automaton:
    """A 1-reversible automaton: a state for each token, and a transition for each bigram.

    A path runs from the trigger, through at most `window` words in all, to the slot and then one
    boundary token. The transitions out of the slot name the boundary tokens.
    """

    trigger: str
    transitions: Edges  # P(next | state)
    window: int
    support: int  # contexts it was induced from
    mirrored: bool = False

    @classmethod
    def induce(
        cls, trigger: str, contexts: Iterable[tuple[Context, int]], window: int, mirrored: bool
    ) -> Automaton:
        bigrams: defaultdict[str, dict[str, int]] = defaultdict(dict)
        support = 0
        for (words, boundary), times in contexts:
            support += times
            state = trigger
            for after in (*words[words.index(trigger) + 1 :], SLOT, boundary):
                row = bigrams[state]
                row[after] = row.get(after, 0) + times
                state = after
        transitions = {}
        for state, row in bigrams.items():
            total = sum(row.values())
            transitions[state] = {after: count / total for after, count in row.items()}
        return cls(trigger, transitions, window, support, mirrored)

    def posteriors(self) -> Edges:
        """How often a path is expected to use each transition, by forward-backward over steps.

        Tokens can recur, so the graph has cycles; the window bounds the length of a path.
        """
        forward = [{self.trigger: 1.0}]
        for _ in range(self.window - 1):
            reached: defaultdict[str, float] = defaultdict(float)
            for state, mass in forward[-1].items():
                for after, probability in self.transitions.get(state, {}).items():
                    if after != SLOT:
                        reached[after] += mass * probability
            forward.append(reached)
        boundaries = self.transitions.get(SLOT, {})
        ending = sum(boundaries.values())
        used: defaultdict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
        backward = {SLOT: ending}
        for step in reversed(forward):
            earlier = defaultdict(float, {SLOT: ending})
            for state, mass in step.items():
                for after, probability in self.transitions.get(state, {}).items():
                    if onward := probability * backward.get(after, 0.0):
                        earlier[state] += onward
                        used[state][after] += mass * onward
            backward = earlier
        total = backward.get(self.trigger, 0.0)
        if not total:
            return {}
        edges = {state: {w: mass / total for w, mass in row.items()} for state, row in used.items()}
        return edges | {SLOT: {word: mass / ending for word, mass in boundaries.items()}}

    def pruned(self, strength: float) -> Automaton:
        """Drop transitions below `strength` times the best out of their state, then trim."""
        kept: Edges = {}
        for state, row in self.posteriors().items():
            least = strength * max(row.values()) * (1 - 1e-9)  # exact ties survive rounding
            kept[state] = {w: self.transitions[state][w] for w in row if row[w] >= least}
        useful = Automaton(self.trigger, kept, self.window, self.support).posteriors()
        trimmed = {state: {w: kept[state][w] for w in row} for state, row in useful.items()}
        return Automaton(self.trigger, trimmed, self.window, self.support, self.mirrored)

    def leads(self, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
        """Each way from the trigger to the slot."""
        path = path or (self.trigger,)
        for after in self.transitions.get(path[-1], ()):
            if after == SLOT:
                yield path
            elif len(path) < self.window:
                yield from self.leads((*path, after))

    def patterns(self) -> list[Pattern]:
        """Every path, in reading order."""
        paths = (Pattern(lead, (end,)) for lead in self.leads() for end in self.transitions[SLOT])
        return [path.mirrored() if self.mirrored else path for path in paths]


def induce_automata(
    corpus: TextIndex,
    spans: Spans,
    sides: Sequence[str],
    window: int,
    triggers: int,
    pruning: float,
    fewest: int = 1,
) -> list[Automaton]:
    """A pruned automaton for each side's trigger words that are in `fewest` contexts or more."""
    automata = []
    for mirrored in (side == "right" for side in sides):
        contexts, idf = find_contexts(corpus, spans, window, mirrored)
        groups: dict[str, list[tuple[Context, int]]]
        groups = {trigger: [] for trigger in select_triggers(contexts, idf, triggers)}
        for item in contexts.items():
            for trigger in groups.keys() & item[0].words:
                groups[trigger].append(item)
        automata += [
            Automaton.induce(trigger, group, window, mirrored).pruned(pruning)
            for trigger, group in groups.items()
            if sum(times for _, times in group) >= fewest
        ]
    return [automaton for automaton in automata if automaton.transitions]
