"""Votes and scores as format 1 gave them. A vote's `chance` is its odds."""

from typing import Any

import numpy as np
import pandas as pd

from dsie_torch.facts.statements import MAX_WORDINGS, Judge, best_first
from dsie_torch.keys import row_keys, span_keys
from dsie_torch.reading.reader import Linked
from dsie_torch.text.names import word_keys
from dsie_torch.text.text import Text

_NEIGHBOURS, _MAX_GAP = 4, 12  # mentions and tokens, between the names of a pair
_AROUND = 3  # tokens on each side of a pair that are part of its wording
_DISTANCE, _NEAR = 0.2, 4  # log-odds off for each token between the names, past the first few
_PERCEPTRON_SCALE = 4.0
_POOLED, _MOST_USES = 5, 500  # wordings


def token_keys(text: Text) -> np.ndarray:
    return text.per_word(word_keys)[text.tokens]


def _pairs(linked: Linked) -> np.ndarray:
    """[n, (earlier, later)]"""
    found, keys = linked.found, linked.links.keys
    first = np.repeat(np.arange(len(keys)), _NEIGHBOURS)
    second = first + np.tile(np.arange(1, _NEIGHBOURS + 1), len(keys))
    first, second = first[second < len(keys)], second[second < len(keys)]
    gap, sentence = found.start[second] - found.end[first], linked.text.sentence_of(found.start)
    near = (sentence[first] == sentence[second]) & (gap >= 0) & (gap <= _MAX_GAP)
    return np.stack([first, second], 1)[near & (keys[first] != keys[second])]


class Format1Judge(Judge):
    """Each wording of a pair also casts a vote of 0, so that a fact's share of them is known."""

    faintest = 1e-300

    def read(self, *arguments: Any) -> Linked:
        linker: Any = self.reader.linker
        return linker.completed(super().read(*arguments))

    def votes(self, linked: Linked) -> tuple[pd.DataFrame, int]:
        text, found, keys, ends = linked.text, linked.found, linked.links.keys, _pairs(linked)
        both, (first, second) = np.concatenate([ends, ends[:, ::-1]]), ends.T
        windows = text.sentence_offsets[text.sentence_of(found.start[first])[:, None] + [0, 1]]
        scores = self.model.scores(linked.candidates(both, np.tile(windows, (2, 1)))).numpy()
        leads = (scores[:, 1:] - scores[:, :1]).astype(float)
        if not self.model.multilabel:
            leads *= (leads == leads.max(axis=1, keepdims=True)) / _PERCEPTRON_SCALE
        starts = np.maximum(found.start[first] - _AROUND, windows[:, 0])
        stops = np.minimum(found.end[second] + _AROUND, windows[:, 1])
        pairs = row_keys(*np.sort(keys[ends], axis=1).T)
        wordings = span_keys(token_keys(text), starts, stops)
        uses = pd.DataFrame({"pair": pairs, "wording": wordings, "fact": pairs, "chance": 0.0})
        rows, labels = np.nonzero(leads > 0)
        own, far = np.tile(np.arange(len(ends)), 2)[rows], found.start[second] - found.end[first]
        odds = np.exp((leads[rows, labels] - _DISTANCE * (far[own] - _NEAR).clip(0)).clip(max=100))
        votes = uses.iloc[own].assign(
            fact=row_keys(*keys[both[rows]].T, labels),
            chance=odds * found.confidence[both[rows]].prod(axis=1),
            label=labels,
            head=both[rows, 0],
            tail=both[rows, 1],
        )
        votes = pd.concat([votes, uses.assign(label=0, head=0, tail=0)], ignore_index=True)
        return votes.rename(columns={"head": 0, "tail": 1}), len(ends)

    @staticmethod
    def kept(votes: pd.DataFrame) -> pd.DataFrame:
        votes = best_first(votes).drop_duplicates(["fact", "wording"])
        most = np.where(votes["chance"] > 0, MAX_WORDINGS, _MOST_USES)
        return votes[votes.groupby("fact").cumcount() < most]

    @staticmethod
    def scores(votes: pd.DataFrame) -> pd.DataFrame:
        """A fact's odds are its best wordings' sum, times the share of its pair's that state it."""
        uses, votes = votes.query("chance == 0")["pair"].value_counts(), votes.query("chance > 0")
        facts = votes.groupby("fact")
        odds = facts.head(_POOLED).groupby("fact")["chance"].sum()
        odds *= facts.size() / facts["pair"].first().map(uses)
        return pd.DataFrame({"score": odds / (1 + odds), "wordings": facts.size()})

    def listed(self, rows: pd.DataFrame) -> pd.Series:
        return super().listed(rows) | rows["in_kb"]
