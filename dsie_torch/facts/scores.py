"""A fact's score pools its votes, and weighs them against those of other facts."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from dsie_torch.keys import row_keys
from dsie_torch.nn import Model
from dsie_torch.reading.known_names import KnownNames
from dsie_torch.table import Table

_SUREST, _REPEATED = 3.0, 0.5  # log-odds: the most from one wording; and for e times as many
_SHARED = 0.3  # log-odds for a phrase that e times as many facts have
_DOUBT = 3  # facts with a rival, that every relation starts with
_CAUTION, _FLAT = 2.4, 0.05  # `tempered` takes so much from log-odds, but leaves this share


def by_phrase(model: Model, votes: pd.DataFrame) -> pd.DataFrame:
    """The network's votes, less for a phrase that fewer facts share than is usual in the text.

    Ways to state a relation recur from pair to pair. Names that only meet do so in new words.
    """
    if votes.empty or not (varied := getattr(model.scorer, "trust_in_new", 0)):
        return votes
    facts = votes.groupby(["phrase", "fact"])["chance"].max()
    shared = np.log1p(facts.groupby("phrase").transform("sum"))
    lack = (shared.groupby("phrase").first() - np.average(shared, weights=facts)).clip(upper=0)
    odds = logit(votes["chance"].clip(upper=1 - 1e-9))
    return votes.assign(chance=expit(odds + varied * _SHARED * votes["phrase"].map(lack)))


def scores_of(votes: pd.DataFrame) -> pd.DataFrame:
    """Each wording weighs as much as its own chance.

    So a sure statement outweighs a few doubtful ones, but not a crowd of them: among thousands of
    sentences, some always fool a model.
    """
    chance = votes["chance"]
    sums = (
        pd.DataFrame({"weight": chance, "score": chance**2, "wordings": chance >= 0.5})
        .groupby(votes["fact"])
        .sum()
    )
    return sums.assign(score=sums["score"] / sums["weight"], wordings=sums["wordings"].clip(1))


def _exclusive(table: Table, side: int) -> np.ndarray:
    """[labels, and one that it lacks] Of its facts, those whose entity there has no other."""
    cells = table.label, table.arguments[:, side]
    alone = ~pd.Series(row_keys(*cells)).duplicated(keep=False).to_numpy()
    size = len(table.labels) + 1
    return np.bincount(cells[0], alone, size) / (np.bincount(cells[0], minlength=size) + _DOUBT)


def corroborated(model: Model, rows: pd.DataFrame, table: Table, labels: np.ndarray) -> pd.Series:
    """The network's scores, given how often each fact is said, and how often its rivals are.

    In a text that varies its wording, the surest single passages are often flukes. And where the
    table gives a name one partner, a rare one beside a common one is suspect: a dateline, say.
    """
    if not (varied := getattr(model.scorer, "trust_in_new", 0)):
        return rows["score"]
    odds = logit(rows["score"].clip(1e-9, 1 - 1e-9))
    surest = _SUREST / varied
    odds = np.maximum(surest * np.tanh(odds / surest), 0) + odds.clip(upper=0)
    odds += varied * _REPEATED * np.log(rows["wordings"])
    for side, role in enumerate(("head", "tail")):
        most = rows.groupby(["label", f"{role}_key"])["weight"].transform("max")
        odds += varied * np.log1p(_exclusive(table, side)[labels] * (rows["weight"] / most - 1))
    return expit(odds)


def tempered(model: Model, scores: pd.Series) -> pd.Series:
    """The network's scores above 0.5, brought near the share of such facts that are right."""
    if not isinstance(model.missing, KnownNames):
        return scores
    odds = logit(scores.clip(1e-9, 1 - 1e-9))
    return expit(np.minimum(odds, np.maximum(_FLAT * odds, odds - _CAUTION)))
