"""Most sentences of a large text state nothing. A linear model learns from the reader which do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.cluster import vq
from scipy.special import logit

from dsie_torch.jit import inline_kernel, kernel
from dsie_torch.keys import KeyTable, first_positions, mix, row_keys, string_keys
from dsie_torch.numerics import fit_sparse_logistic
from dsie_torch.ragged import row_of_each
from dsie_torch.reading.lexicon import STATISTICS, Lexicon, forms_of, shapes_of
from dsie_torch.reading.matching import Matches
from dsie_torch.reading.mentions import Found, Shard
from dsie_torch.text.spellings import capital_counts, capitals_of
from dsie_torch.text.text import ARTICLE, Text

_SLOTS, _FEWEST_USES = 1 << 18, 4  # of hashed features
_BIAS, _MOST_A_TOKEN = 0, 13
_FORM, _SHAPE, _PATTERN, _CLASS, _CAPITAL = range(5)  # in a pattern, names of one shape are alike
_CLOSE, _NEAR = 3, 12  # tokens from one run of capitals to another
_SPREAD, _ROUNDS, _FOLDS, _CLASSES = 0.3, 40, 4, 128
_THINNEST = 4  # one in so many sentences with no vote is learned from, at least
_TELLING, _LIKELY = 0.6, 0.5  # chances, from which a passage is wholly wanted; and counts as lost
_COMPARED = 0.3  # the chance from which a passage shows what skimming does to scores
_LOST, _LOST_OF_ONE = 0.04, 0.1  # of the likely passages; and of those of any one relation
_LOST_TO_REACH = 0.25  # as many again, of those whose names lie furthest apart
_SPAN_MARGIN = 1.5  # pairs beyond the likely ones still bear on those
_MOST_READ = 0.8  # of the tokens, above which skimming saves too little
_NAME = 4  # tokens on each side of a word that may spell out its name


@dataclass(frozen=True, eq=False)
class Classes:
    """Words that the text uses alike, so that what is learned of `Ohio` holds for `Idaho`."""

    forms: np.ndarray  # keys
    numbers: np.ndarray

    @classmethod
    def of(cls, lexicon: Lexicon | None, text: Text) -> Classes:
        """Around the words of `text`. With no vectors, all words are of one class."""
        common = np.flatnonzero(np.isin(lexicon.forms, forms_of(text))) if lexicon else ()
        if not lexicon or len(common) < _CLASSES:
            return cls(*np.empty((2, 0), np.int64))
        vectors = lexicon.vectors[:, :-STATISTICS].astype(np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6
        centres = vq.kmeans(vectors[common], _CLASSES, 1, 1e-3, rng=0)[0]
        return cls(lexicon.forms, vq.vq(vectors, centres)[0].astype(np.int64))

    @cached_property
    def _table(self) -> KeyTable:
        return KeyTable(self.forms)

    def __call__(self, forms: np.ndarray) -> np.ndarray:
        return np.append(self.numbers, -1)[self._table.find(forms)]


@inline_kernel
def _slot(kind: int, one: int, other: int) -> int:
    return mix(mix(mix(kind, 0), one), other) & (_SLOTS - 1)


@kernel
def _slots(
    tokens: np.ndarray, offsets: np.ndarray, words: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each sentence's features, flat and once each, and their offsets."""
    slots, ends = np.empty(_MOST_A_TOKEN * len(tokens), np.int32), np.zeros(len(offsets), np.int32)
    last, count = np.full(_SLOTS, -1, np.int32), 0
    for sentence in range(len(offsets) - 1):
        before, twice_before, filled = words[-1], words[-1], count + 1
        opening, closing, earlier = 0, -_NEAR, -_NEAR  # of the last runs of capitals
        slots[count] = _BIAS
        for at in range(offsets[sentence], offsets[sentence + 1]):
            word = words[tokens[at]]
            shapes = mix(before[_SHAPE], twice_before[_SHAPE] + 1)
            slots[filled] = _slot(1, word[_FORM], word[_SHAPE])
            slots[filled + 1] = _slot(2, before[_PATTERN], word[_PATTERN])
            slots[filled + 2] = _slot(3, shapes, word[_SHAPE])
            slots[filled + 3] = _slot(4, word[_CLASS], word[_SHAPE])
            filled += 4
            opening = opening if before[_CAPITAL] else at
            twice_before, before = before, word
            goes_on = at + 1 < offsets[sentence + 1] and words[tokens[at + 1], _CAPITAL]
            if not word[_CAPITAL] or goes_on:
                continue
            for back, end in enumerate((closing, earlier)):
                if opening - end < _NEAR:
                    kind = 8 + 8 * back + 4 * (opening - end > _CLOSE)
                    other = words[tokens[end], _CLASS]
                    first, final = words[tokens[end + 1], _FORM], words[tokens[opening - 1], _FORM]
                    slots[filled] = _slot(kind, first, final)
                    slots[filled + 1] = _slot(kind + 1, final, word[_CLASS])
                    slots[filled + 2] = _slot(kind + 2, other, first)
                    slots[filled + 3] = _slot(kind + 3, other, word[_CLASS])
                    filled += 4
            closing, earlier = at, closing
        for slot in slots[count:filled]:
            slots[count] = slot
            count += last[slot] != sentence
            last[slot] = sentence
        ends[sentence + 1] = count
    return slots[:count], ends


def _features(text: Text, classes: Classes) -> sparse.csr_array:
    """[sentences, slots] Words, their classes and shapes, and what joins two runs of capitals."""
    form, shape, capital = forms_of(text), shapes_of(text), text.per_word(capital_counts) > 0
    words = np.stack([form, shape, np.where(capital, shape, form), classes(form), capital], 1)
    words = np.pad(words, ((0, 1), (0, 0)))  # the last stands before a sentence
    slots, offsets = _slots(text.tokens, text.sentence_offsets, words)
    cells = np.ones(len(slots), np.float32), slots, offsets
    return sparse.csr_array(cells, (len(offsets) - 1, _SLOTS))


def _fitted(features: sparse.csr_array, targets: np.ndarray) -> np.ndarray:
    """The weights of a logistic regression, but for its bias."""
    silent = targets == 0  # they are most of the work, and say much the same
    step = np.clip(silent.sum() // max((~silent).sum(), 1), 1, _THINNEST)
    rows = ~silent | (silent.cumsum() % step == 0)
    features, targets = features[rows], targets[rows]
    used = np.flatnonzero(np.bincount(features.indices, minlength=_SLOTS) >= _FEWEST_USES)
    spread, weights = np.where(used == _BIAS, 1, _SPREAD), np.zeros(_SLOTS, np.float32)
    weights[used] = fit_sparse_logistic(features[:, used], targets, spread=spread, rounds=_ROUNDS)
    weights[_BIAS] = 0
    return weights


def _lowest_kept(merits: np.ndarray, labels: np.ndarray, share: float) -> float:
    """The cut that loses this `share` of the passages that may be lost."""
    groups = [(merits[labels == label], _LOST_OF_ONE) for label in np.unique(labels)]
    groups = [(own, lost) for own, lost in groups if len(own) >= 1 / lost] + [(merits, _LOST)]
    return float(min(np.quantile(own, share * lost, method="lower") for own, lost in groups))


class Heard(NamedTuple):
    """The votes that a reader gave for a whole text."""

    text: Text
    starts: np.ndarray  # [votes, arity] of their mentions, in tokens
    chances: np.ndarray
    labels: np.ndarray


def _spelling_out(text: Text, read: np.ndarray) -> np.ndarray:
    """bool [tokens] Around the first use of each name that is `read`: `Mira Holt` for `Holt`."""
    capital = capitals_of(text, np.arange(len(read))) > 0
    at = np.flatnonzero(capital)
    words = KeyTable().add(row_keys(text.document_of(at), text.tokens[at]))
    firsts = at[first_positions(words)][np.bincount(words, read[at]) > 0]
    bracket = (text.per_word(string_keys) == string_keys("("))[text.tokens]
    longer = np.append(False, capital | bracket)[firsts] | np.append(capital, False)[firsts + 1]
    firsts = firsts[longer & ~read[firsts]]
    around = (firsts[:, None] + np.arange(-_NAME, _NAME + 1)).clip(0, len(read) - 1)
    near = np.zeros(len(read), bool)
    near[around[text.sentence_of(around) == text.sentence_of(firsts)[:, None]]] = True
    return near


class Skimmed(NamedTuple):
    shard: Shard
    matches: Matches | None
    origins: np.ndarray  # [its tokens] in the full text
    whole: np.ndarray  # bool [its tokens] in a sentence that was chosen

    def own(self, votes: pd.DataFrame, found: Found) -> pd.DataFrame:
        """Those whose mentions are both in chosen sentences."""
        return votes[self.whole[found.start[votes[[0, 1]]]].all(axis=1)]


def _spacers(text: Text, kept: np.ndarray, reach: int | None) -> np.ndarray:
    """The last tokens of the sentences that keep the others apart, or that open a document."""
    edges, numbers = text.sentence_offsets, np.arange(len(text.sentence_offsets) - 1)
    last_read = np.maximum.accumulate(numbers * np.logical_or.reduceat(kept, edges[:-1]))
    opening = text.sentence_of(text.document_offsets)[text.document_of(edges[:-1])]
    needed = (numbers - last_read <= (reach or len(edges))) | (numbers - opening < ARTICLE)
    return edges[1:][needed] - 1


def only(
    sentences: np.ndarray, shard: Shard, matches: Matches | None, reach: int | None
) -> Skimmed:
    """With only these bool `sentences`, and as much of the others as links their names."""
    text = shard.text
    chosen = sentences | shard.marked[text.document_of(text.sentence_offsets[:-1])]
    whole = chosen[row_of_each(text.sentence_offsets)]
    kept = whole | _spelling_out(text, whole)
    kept[_spacers(text, kept, reach)] = True
    before = np.append(0, kept.cumsum())
    given = replace(shard.given, start=before[shard.given.start], end=before[shard.given.end])
    if matches:
        start, end = before[matches.start], before[matches.end]
        intact = end - start == matches.end - matches.start
        columns = (column[intact] for column in (start, end, *matches[2:-1]))
        matches = Matches._make([*columns, matches.meetings[:0]])
    return Skimmed(
        Shard(text.thinned(kept), given, shard.marked),
        matches,
        np.flatnonzero(kept),
        whole[kept],
    )


@dataclass(frozen=True, eq=False)
class Skimmer:
    classes: Classes
    weights: np.ndarray
    cut: float  # the least score of a sentence that is read
    reach: int  # the most sentences by which the names of a pair lie apart
    span: int  # and the most tokens
    lift: float  # the log-odds that a passage loses with its surroundings

    @classmethod
    def of(cls, parts: Sequence[Heard], lexicon: Lexicon | None) -> Skimmer | None:
        """None if it would save little, or if too few passages show what it would lose."""
        text = Text.joined([part.text for part in parts])
        origins = np.cumsum([0, *(len(part.text.tokens) for part in parts)])
        starts = np.concatenate([one.starts + at for one, at in zip(parts, origins, strict=False)])
        sentences = text.sentence_of(starts)
        chances, labels = (np.concatenate(own) for own in [*zip(*parts, strict=True)][2:])
        if (likely := chances >= _LIKELY).sum() < 2 / _LOST:
            return None
        features = _features(text, classes := Classes.of(lexicon, text))
        targets, unseen = np.zeros((2, features.shape[0]))
        np.maximum.at(targets, sentences, np.minimum(chances / _TELLING, 1)[:, None])
        folds, weights = text.window_of(text.sentence_offsets[:-1]) % _FOLDS, []
        for fold in range(_FOLDS):
            weights.append(_fitted(features[folds != fold], targets[folds != fold]))
            unseen[folds == fold] = features[folds == fold] @ weights[-1]
        sentences, labels = sentences[likely], labels[likely]
        cut = _lowest_kept(unseen[sentences].min(axis=1), labels, 1)
        reach, span = (
            max(1, -int(_lowest_kept(-np.ptp(places, axis=1), labels, _LOST_TO_REACH)))
            for places in (sentences, starts[likely])
        )
        read = np.average(unseen >= cut, weights=np.diff(text.sentence_offsets))
        if read > _MOST_READ:
            return None
        return cls(classes, np.mean(weights, axis=0), cut, reach, int(_SPAN_MARGIN * span), 0)

    def making_up(self, whole: Sequence[Heard], skimmed: Sequence[Heard]) -> Skimmer:
        """With the `lift` that gives the same passages the same chances, on average."""
        pairs = []
        for one, other in zip(whole, skimmed, strict=False):
            keys = [row_keys(*own.starts.T, own.labels) for own in (one, other)]
            _, first, second = np.intersect1d(keys[0], keys[1], return_indices=True)
            pairs.append(np.stack([one.chances[first], other.chances[second]], 1))
        chances = np.concatenate(pairs).clip(1e-3, 1 - 1e-3)
        lost = logit(chances[chances.mean(axis=1) >= _COMPARED]) @ [1, -1]
        return replace(self, lift=float(lost.sum() / (len(lost) + 1 / _LOST)))

    def chosen(self, text: Text) -> np.ndarray:
        """bool [sentences]"""
        return _features(text, self.classes) @ self.weights >= self.cut

    def __call__(self, shard: Shard, matches: Matches | None) -> Skimmed:
        return only(self.chosen(shard.text), shard, matches, self.reach)
