"""The default ranking: grow each class a little at a time, and explain it by patterns."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from dsie_torch.cpi.automata import Automaton, induce_automata
from dsie_torch.cpi.corpus import TextIndex
from dsie_torch.cpi.counting import best_of_each
from dsie_torch.cpi.evidence import Evidence
from dsie_torch.cpi.growth import ExpandSettings, Grown, Names, ScoredPattern
from dsie_torch.cpi.patterns import Pattern, match, pattern_around
from dsie_torch.cpi.review import Review
from dsie_torch.cpi.scoring import Known, Scorer, ThinScorer
from dsie_torch.cpi.seeds import Seeds
from dsie_torch.keys import KeyTable

_ROUNDS, _GROWTH, _PROMOTED_RECALL = 4, 3, 0.8
_MOST_PATTERNS, _LEAST_PRECISION, _INDUCTION_CONTEXTS = 2_000, 0.4, 6_000
_FEWEST_CONTEXTS = 8
_UNDECIDED = -1.0  # a margin that makes a name an example of nothing
# A short list also shows the names just below its cut, down to the first wide gap in their scores.
_SHORT_LIST, _LEEWAY, _GAP = 200, 2.5, 1.0

Ranked = tuple[np.ndarray, np.ndarray]  # candidates, best first, and their margins over the cut


class _Matches(NamedTuple):
    mentions: np.ndarray
    patterns: np.ndarray
    labels: list[str]  # each pattern as text, then "" for none


def _winners(scores: np.ndarray, given: np.ndarray) -> np.ndarray:
    """[candidates] The row of `scores` that is highest, or -1 for a seed."""
    winner = scores.argmax(axis=0)
    winner[given] = -1
    return winner


def _best_first(scores: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    names = np.flatnonzero(chosen)
    return names[np.argsort(-scores[names], kind="stable")]


def _against_others(scores: np.ndarray) -> np.ndarray:
    """[classes, candidates] From log-odds against no class to log-odds against all but this."""
    odds = np.exp(scores.clip(max=30), dtype=float)
    return scores - np.log1p(odds.sum(axis=0) - odds).astype(np.float32)


def smoothed_precision(members: np.ndarray, extracted: np.ndarray) -> np.ndarray:
    return members / (extracted + 2)


def _most_useful(members: np.ndarray, extracted: np.ndarray, least: float) -> np.ndarray:
    """The patterns that are both precise and general, best first."""
    precision = smoothed_precision(members, extracted)
    good = np.flatnonzero(precision >= least)
    worth = precision[good] ** 2 * np.log1p(members[good])
    return good[np.argsort(-worth, kind="stable")][:_MOST_PATTERNS]


class SmoothedRanking:
    def __init__(self, corpus: TextIndex, evidence: Evidence, settings: ExpandSettings) -> None:
        self.corpus, self.evidence, self.settings = corpus, evidence, settings
        self._scorer = (ThinScorer if evidence.thin else Scorer)(
            evidence, settings.sides, settings.seed
        )
        keys, starts, ends = evidence.candidates[:3]
        self._rows = KeyTable(keys)
        heads = (corpus.tokens[ends - 1] + 1) * (ends - starts > 1)
        self._review = Review(evidence.vectors, evidence.mention_counts, heads, settings.seed)

    def mentions(self, seeds: Seeds) -> np.ndarray:
        return np.append(self.evidence.candidates.counts, 0)[self._rows.find(seeds.keys)]

    def _cuts(self, held_out: np.ndarray) -> tuple[float, float]:
        """Scores above which a name is promoted, and listed. Few seeds leave the second unsure."""
        promoted, cut = np.quantile(held_out, [1 - _PROMOTED_RECALL, 1 - self.settings.seed_recall])
        doubt = min(20 / len(held_out), 2.5)
        if self.evidence.thin:  # its scale is fixed, and a seed that is seldom seen scores low
            return max(promoted - 2.5, 0), max(cut - 0.6 * doubt, 1)
        return (np.inf, -3.0) if len(held_out) == 1 else (promoted, cut - doubt)

    def _known(self, seeds: Seeds, label: int) -> Known:
        rows, chosen = self._rows.find(seeds.keys), seeds.labels == label
        wrong = self._rows.find(seeds.wrong[label])
        return Known(
            seeds=rows[chosen & (rows >= 0)],
            rivals=rows[~chosen & (seeds.labels >= 0) & (rows >= 0)],
            wrong=wrong[wrong >= 0],
            absent=self._scorer.spelling_votes(seeds.take(chosen & (rows < 0)).names),
        )

    def rank(self, seeds: Seeds) -> list[Ranked]:
        """Each class's new names. Promotions are made afresh each round, so none is for good."""
        ranked = [(np.empty(0, np.int64), np.empty(0))] * len(seeds.classes)
        rows, thin = self._rows.find(seeds.keys), self.evidence.thin
        labels = np.unique(seeds.labels[(rows >= 0) & (seeds.labels >= 0)]).tolist()
        if not labels:
            return ranked
        known, given = [self._known(seeds, label) for label in labels], rows[rows >= 0]
        members = [one.seeds for one in known]
        for step in range(1, (self.settings.rounds or _ROUNDS) + 1):
            scores = np.stack([*map(self._scorer.scores, members, known, strict=True)])
            for row, one in zip(scores, known, strict=True):
                row[one.wrong] = -np.inf
            scores = _against_others(scores) if thin else scores
            cuts = [self._cuts(row[one.seeds]) for row, one in zip(scores, known, strict=True)]
            winner = _winners(scores, given)
            for at, one in enumerate(known):
                sure = _best_first(scores[at], (winner == at) & (scores[at] >= cuts[at][0]))
                most = len(one.seeds) * _GROWTH**step
                if thin:  # it has few sure names, however many the seeds
                    most = max(10 * (_GROWTH**step + 1) - len(one.seeds), 0)
                members[at] = np.append(one.seeds, sure[:most])
        margins = scores - np.array(cuts, np.float32)[:, 1:]
        winner = winner if thin else _winners(margins, given)
        passed = [int((row[winner == at] >= 0).sum()) for at, row in enumerate(margins)]
        if not thin:  # the seeds set how many names pass; a second opinion helps choose which
            best = margins.max(axis=0)
            best[given] = _UNDECIDED
            for at, one in enumerate(known):
                margins[at] += self._review.opinion(winner == at, best, one.seeds, one.rivals)
            winner = _winners(margins, given)
        for at, label in enumerate(labels):
            ranked[label] = self._listed(margins[at], winner == at, passed[at])
        return ranked

    def _listed(self, margins: np.ndarray, own: np.ndarray, passed: int) -> Ranked:
        names = _best_first(margins, own & np.isfinite(margins))
        scores = margins[names].astype(float)
        if passed >= _SHORT_LIST and len(names):
            scores -= scores[:passed][-1]
        gaps = (scores < 0) & (np.diff(scores, prepend=scores[:1]) < -_GAP)
        near = ((scores >= -_LEEWAY) & (gaps.cumsum() == 0)).sum()
        # A small `size` trims the output later: patterns are judged by the whole class.
        shown = max(passed, self.settings.size or min(near, _SHORT_LIST))
        return names[:shown], scores[:shown]

    def listed_keys(self, seeds: Seeds) -> list[np.ndarray]:
        keys = self.evidence.candidates.keys
        return [keys[names[: self.settings.size]] for names, _ in self.rank(seeds)]

    def _automata(self, members: np.ndarray) -> list[Automaton]:
        """Induced from the members' contexts, with no one name allowed to dominate."""
        starts, ends, names = self.evidence.mentions
        settings = self.settings
        at = np.flatnonzero(np.isin(names, members, kind="table"))
        order = np.random.default_rng(settings.seed).random(len(at))
        order *= np.sqrt(np.bincount(names[at]))[names[at]]
        at = at[np.argsort(order)[:_INDUCTION_CONTEXTS]]
        shape = (settings.window, settings.triggers, settings.pruning)
        spans = starts[at], ends[at]
        return induce_automata(self.corpus, spans, settings.sides, *shape, fewest=_FEWEST_CONTEXTS)

    def _short_patterns(self, members: np.ndarray) -> list[Pattern]:
        columns, mentions = self.evidence.columns, self.evidence.mentions
        votes = self._scorer.member_votes(members)[: len(columns.examples)]
        good = _most_useful(votes, columns.votes[: len(votes)], _LEAST_PRECISION / 2)
        return [
            pattern_around(self.corpus, mentions.starts[at], mentions.ends[at], left, right)
            for at, left, right in columns.examples[good].tolist()
        ]

    def _describe(
        self, members: np.ndarray, scores: np.ndarray, matches: _Matches, precision: np.ndarray
    ) -> Names:
        """Each member with the occurrence that fills the class's most precise pattern."""
        candidates, mentions = self.evidence.candidates, self.evidence.mentions
        at, by = matches.mentions, matches.patterns
        names = mentions.names[at]
        whole = (mentions.ends - mentions.starts)[at] == (candidates.ends - candidates.starts)[
            names
        ]
        usable = np.flatnonzero(whole & np.isin(names, members, kind="table"))
        best = best_of_each(names[usable], precision[by[usable]], len(candidates.keys))[members]
        starts, ends = candidates.starts[members], candidates.ends[members]
        texts = self.corpus.texts(starts, ends)
        shown = at[usable[best[best >= 0]]]
        starts[best >= 0], ends[best >= 0] = mentions.starts[shown], mentions.ends[shown]
        labels = [matches.labels[pattern] for pattern in np.append(by[usable], -1)[best].tolist()]
        keys, counts = candidates.keys[members], candidates.counts[members]
        return Names(keys, texts, scores, counts, starts, ends, labels)

    def grow(self, seeds: Seeds) -> list[Grown]:
        mentions, rows = self.evidence.mentions, self._rows.find(seeds.keys)
        lists, proposed = [], []
        for label, (names, margins) in enumerate(self.rank(seeds)):
            own = rows[(seeds.labels == label) & (rows >= 0)]
            members = np.concatenate([own, names])
            scores = np.append(np.ones(len(own)), 1 / (1 + np.exp(-margins / 2)))
            automata = self._automata(members)
            lists.append((members, scores, automata))
            proposed += self._short_patterns(members)
            proposed += [path for automaton in automata for path in automaton.patterns()]

        patterns = list(dict.fromkeys(proposed))
        at, by = match(self.corpus, patterns, (mentions.starts, mentions.ends))
        matches = _Matches(at, by, [*map(str, patterns), ""])
        shape = (len(patterns), len(self._rows))
        fillers = sparse.csr_array((np.ones(len(at), bool), (by, mentions.names[at])), shape)
        extracted = np.diff(fillers.indptr)
        grown = []
        for members, scores, automata in lists:
            hits = fillers @ np.bincount(members, minlength=shape[1])
            precision = smoothed_precision(hits, extracted)
            kept = _most_useful(hits, extracted, _LEAST_PRECISION)
            scored = [ScoredPattern(patterns[p], precision[p], hits[p], extracted[p]) for p in kept]
            grown.append(
                Grown(self._describe(members, scores, matches, precision), scored, automata)
            )
        return grown
