"""How often a wording is right, where the table can tell.

A table about a few names gives a network too few counter-examples, and it takes a finance chief
for a chief executive. But the text has many: each name that it puts beside one of the table's.
So a linear model learns which wordings lead to the table's own partners (Agichtein and Gravano
2000), and the others lose. It is convex, and so also steadies what a seed would move.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import entr, expit, logit

from dsie_torch.data.candidates import gaps_of
from dsie_torch.keys import KeyTable, row_keys, span_keys
from dsie_torch.numerics import fit_sparse_logistic
from dsie_torch.ragged import row_of_each, take_rows
from dsie_torch.reading.lexicon import forms_of, shapes_of
from dsie_torch.reading.mentions import Found
from dsie_torch.table import Table
from dsie_torch.text.text import Text

_HEEDED, _SLACK = 4, 0.25  # a vote loses so many times the log-odds that it lacks, beyond these
_ENDS = 10  # words that are read at each end of a long gap
# How far each kind of clue may be expected to move the log-odds.
_LEVEL, _ORDER, _PHRASE, _EDGE, _SHAPE, _LENGTH, _WORD = 3.0, 1.0, 0.5, 0.6, 0.7, 0.5, 1.1
_FOLDS = 5  # a relation with fewer listed facts has no record
_MOST_OF_ONE = 2  # times the weight of the median name
_DECIDED = 4  # the power of its gain, by which a side has a say


def _clues(text: Text, found: Found, arguments: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
    """`row`, `key` and `value`. Any name is alike, so that none is learned by heart."""
    size = len(text.tokens) + 1
    depth = np.bincount(found.start, minlength=size) - np.bincount(found.end, minlength=size)
    named = depth.cumsum()[:-1] > 0
    read = ~named
    read[found.start] = True
    words = np.append(np.where(named, 1, forms_of(text)[text.tokens])[read], 0)
    spans = np.stack([found.start[arguments], found.end[arguments]], 2)
    places = np.append(0, read.cumsum())
    low, high = places[gaps_of(spans)].T
    first, last = words[[low, high - 1]] * (high > low)
    before, after = words[places[[spans.min(axis=(1, 2)), spans.max(axis=(1, 2))]] - [[1], [0]]]
    length, forward = high - low, spans[:, 0, 0] < spans[:, 1, 0]
    apart = np.ptp(text.sentence_of(spans[:, :, 0]), axis=1).clip(max=2)
    opening = np.minimum(high, low + _ENDS)
    edges = np.stack([low, opening, np.maximum(opening, high - _ENDS), high], 1)
    at, offsets = take_rows(edges.ravel(), 2 * np.arange(2 * len(labels)))
    each, owner = np.arange(len(labels)), row_of_each(offsets) // 2
    kinds: list[tuple[np.ndarray, np.ndarray | int, np.ndarray | float]] = [
        (each, 0, _LEVEL),
        (each, row_keys(forward, apart), _ORDER),
        (each, row_keys(forward, span_keys(words, low, high)), _PHRASE),
        *((each, row_keys(forward, own), _EDGE) for own in (before, first, last, after)),
        *((each, shapes_of(text)[text.tokens[start]], _SHAPE) for start in spans[:, :, 0].T),
        (each, 0, _LENGTH * (np.log1p(length) - 1)),
        (owner, words[at], _WORD * length[owner].clip(max=2 * _ENDS) ** -0.25),
    ]
    return pd.concat(
        pd.DataFrame({"row": rows, "key": row_keys(kind, keys, labels[rows]), "value": values})
        for kind, (rows, keys, values) in enumerate(kinds)
    )


class Checked(NamedTuple):
    """The votes in which a name has the role that the table gives it."""

    votes: pd.DataFrame  # with `listed`, and that entity as `head` or `tail`, or else -1
    clues: pd.DataFrame

    @classmethod
    def of(
        cls, text: Text, found: Found, entities: np.ndarray, votes: pd.DataFrame, table: Table
    ) -> Checked:
        """`entities` [mentions] are the table's, or -1."""
        pairs, labels = entities[votes[[0, 1]].to_numpy()], votes["label"].to_numpy()
        votes = votes.assign(listed=table.row_of(pairs, labels) >= 0)
        for side, role in enumerate(("head", "tail")):
            held = np.isin(
                row_keys(pairs[:, side], labels), row_keys(table.arguments[:, side], table.label)
            )
            votes[role] = np.where(held, pairs[:, side], -1)
        votes = votes[votes[["head", "tail"]].max(axis=1) >= 0]
        return cls(votes, _clues(text, found, votes[[0, 1]].to_numpy(), votes["label"].to_numpy()))


def _weights(votes: pd.DataFrame, role: str) -> np.ndarray:
    """Each fact counts once, however often it is said. No name counts for much more than most."""
    rows = votes.assign(weight=(votes[role] >= 0) & ~votes.duplicated(["fact", "wording"]))

    def total(*keys: str) -> pd.Series:
        return rows.groupby([*keys])["weight"].transform("sum").clip(lower=1)

    rows["weight"] /= total("fact", "phrase") ** 0.5
    rows["weight"] /= total("fact")
    usual = rows[rows[role] >= 0].groupby(role)["weight"].sum().median()
    return (rows["weight"] * (_MOST_OF_ONE * usual / total(role)).clip(upper=1)).to_numpy()


class _Side(NamedTuple):
    weights: np.ndarray  # [clues]
    level: float  # the mean log-odds of the listed facts' wordings
    gain: float  # in log-likelihood, over knowing no wording


def _side(matrix: sparse.csr_array, votes: pd.DataFrame, role: str) -> _Side:
    listed, counts = votes["listed"].to_numpy(), _weights(votes, role)
    weights = fit_sparse_logistic(matrix, listed, counts=counts)
    odds, share = matrix @ weights, np.average(listed, weights=counts)
    blind = -counts.sum() * entr([share, max(1 - share, 0)]).sum()
    gain = counts @ (listed * odds - np.logaddexp(0, odds)) - blind
    # New facts were not learned from, so they are set beside listed ones that were not either.
    folds = votes.groupby("listed")["fact"].rank("dense").to_numpy() % _FOLDS
    for out in (folds == fold for fold in range(_FOLDS)):
        odds[out] = matrix[out] @ fit_sparse_logistic(matrix, listed, counts=counts * ~out)
    return _Side(weights, np.average(odds, weights=counts * listed), max(gain, 1e-3))


@dataclass(frozen=True, eq=False)
class TrackRecord:
    clues: np.ndarray  # keys
    weights: np.ndarray  # log-odds, beside the usual wording of a listed fact

    @classmethod
    def of(cls, parts: Sequence[Checked]) -> TrackRecord | None:
        origins = np.cumsum([0, *(len(part.votes) for part in parts)])
        votes = pd.concat([part.votes for part in parts], ignore_index=True)
        clues = pd.concat(
            part.clues.assign(row=part.clues["row"] + at)
            for part, at in zip(parts, origins, strict=False)
        )
        every, learned = KeyTable(), []
        cells = clues["row"], every.add(clues["key"].to_numpy())
        matrix = sparse.csr_array((clues["value"], cells), (len(votes), len(every)))
        for label, own in votes.groupby("label"):
            if own.loc[own["listed"], "fact"].nunique() < _FOLDS:
                continue
            used = np.unique(matrix[own.index].indices)
            rows, keys = matrix[own.index][:, used], every.keys[used]
            sides = [_side(rows, own, role) for role in ("head", "tail")]
            # A table may have all of a firm's places, and few of a place's firms.
            say = [side.gain**_DECIDED for side in sides]
            weights = np.average([side.weights for side in sides], 0, say)
            level = np.average([side.level for side in sides], 0, say)
            weights[keys == row_keys(0, 0, np.array([label]))] -= level / _LEVEL  # the first kind
            learned.append((keys, weights))
        return cls(*map(np.concatenate, zip(*learned, strict=True))) if learned else None

    @cached_property
    def _table(self) -> KeyTable:
        return KeyTable(self.clues)

    def __call__(
        self,
        text: Text,
        found: Found,
        arguments: np.ndarray,
        labels: np.ndarray,
        chance: np.ndarray,
    ) -> np.ndarray:
        """The corrected `chance` of each vote, for the mentions [votes, 2] that are `arguments`."""
        clues = _clues(text, found, arguments, labels)
        weights = np.append(self.weights, 0)[self._table.find(clues["key"].to_numpy())]
        record = np.bincount(clues["row"], weights * clues["value"], len(labels))
        # It never raises one: beside a known senator, `of Utah` is right with no word of a senate.
        return expit(logit(chance.clip(max=1 - 1e-9)) + _HEEDED * (record + _SLACK).clip(max=0))
