"""A vote is the chance that one passage states one fact. A fact's score pools its votes."""

import numpy as np
import pandas as pd
import torch
from scipy.special import expit, logit

from dsie_torch.keys import row_keys
from dsie_torch.nn import Model, PerceptronLoss
from dsie_torch.ragged import row_of_each
from dsie_torch.reading.known_names import KnownNames
from dsie_torch.reading.lists import stand_ins
from dsie_torch.reading.pairs import Pairs, in_parts, taken, wordings
from dsie_torch.reading.reader import Linked

_FAINT = 0.03  # the lowest chance that counts as a vote
_PERCEPTRON_SCALE = 4.0  # a lead of this much over NA counts as one unit of log-odds
_IN_A_LIST = 0.9  # of what is said of a list's nearest name, the share that holds for another
_NAME_DOUBT = 0.5  # the power of a name's confidence, in its facts' scores
_FOUND, _MOST_LIFT, _MOST_WINDOWS = 0.73, 3.0, 1_500
_CAUTION = 0.45  # of its log-odds above 0, the share that a fact keeps: names are often cut wrongly


def _chances(model: Model, scores: torch.Tensor) -> torch.Tensor:
    """[candidates, labels but NA]"""
    leads = scores[:, 1:] - scores[:, :1]
    if model.multilabel:
        return leads.sigmoid()
    if type(model.loss) is PerceptronLoss and model.arity != 1:
        return (leads / _PERCEPTRON_SCALE).sigmoid() * (leads == leads.amax(1, True)) * (leads > 0)
    return scores.softmax(1)[:, 1:]


def name_doubt(linked: Linked, confidence: np.ndarray) -> np.ndarray:
    """[mentions] The share of a fact's chance that each name leaves it."""
    return linked.best_in_document(confidence) ** _NAME_DOUBT


def _corrected(
    chance: np.ndarray, missing: KnownNames, linked: Linked, arguments: np.ndarray
) -> np.ndarray:
    """A fact is less likely if the table could have listed it, and does not."""
    entities, table = linked.links.entities[arguments], linked.table
    coverage = missing.coverage.cpu().numpy()[np.count_nonzero(table.popularity[entities], axis=1)]
    unrelated = table.tuples.find(row_keys(*entities.T)) < 0
    odds = (
        logit(chance.clip(1e-9, 1 - 1e-9)) + float(missing.lift) + np.log1p(-coverage) * unrelated
    )
    return expit(np.minimum(odds, _CAUTION * odds))


def votes_of(
    model: Model, joiners: np.ndarray | None, linked: Linked, pairs: Pairs, doubt: np.ndarray
) -> pd.DataFrame:
    """A row for each bag and label that it may state. Columns 0 and 1 are its best mentions."""
    candidates = pairs.candidates
    chances = _chances(model, model.scores(candidates)).numpy()
    # A network reads lists by itself, if the text has shown it wordings enough.
    share = _IN_A_LIST * (1 - getattr(model.scorer, "trust_in_new", 0))
    if joiners is not None and share > _FAINT:
        lent = stand_ins(linked, candidates.arguments, joiners)
        listed = np.flatnonzero(lent != np.arange(len(lent)))
        chances[listed] = np.maximum(chances[listed], share * chances[lent[listed]])
    rows, labels = np.nonzero(chances >= _FAINT / 2)
    cells = row_of_each(pairs.offsets)[rows] * chances.shape[1] + labels
    order = np.lexsort((-chances[rows, labels], cells))
    firsts = np.flatnonzero(np.diff(cells[order], prepend=-1))
    silent = np.multiply.reduceat(1 - chances[rows, labels][order].astype(float), firsts)
    best = order[firsts]
    arguments, labels = candidates.arguments[rows[best]], labels[best]
    chance = (1 - silent) * doubt[arguments].prod(axis=1)
    if isinstance(model.missing, KnownNames):
        chance = _corrected(chance, model.missing, linked, arguments)
    kept = chance >= _FAINT
    arguments, labels = arguments[kept], labels[kept]
    spans = np.stack([linked.found.start[arguments], linked.found.end[arguments]], 2)
    columns = {
        "fact": row_keys(*linked.links.keys[arguments].T, labels),
        "wording": wordings(linked.text, spans),
        "chance": chance[kept],
        "label": labels,
    }
    return pd.DataFrame(columns | dict(enumerate(arguments.T)))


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
    return pd.DataFrame(
        {"score": sums["score"] / sums["weight"], "wordings": sums["wordings"].clip(1)}
    )


def calibrate(model: Model, joiners: np.ndarray | None, linked: Linked, pairs: Pairs) -> None:
    """Raise the model's `KnownNames.lift` until it finds most of the facts that it learned from.

    Where a table lists few of the facts about the names that it knows, a network ends too unsure.
    """
    assert isinstance(model.missing, KnownNames)
    doubt = name_doubt(linked, linked.found.confidence)
    related = linked.table.facts_of(linked.links.entities[pairs.firsts]).sum(axis=1) > 0
    ends = pairs.candidates.windows[pairs.offsets[:-1], 1]
    windows = np.random.default_rng(0).permutation(np.unique(ends[related]))[:_MOST_WINDOWS]
    sample = taken(pairs, np.flatnonzero(np.isin(ends, windows)))
    votes = pd.concat([votes_of(model, joiners, linked, part, doubt) for part in in_parts(sample)])
    entities = linked.links.entities[votes[[0, 1]].to_numpy()]
    known = votes[linked.table.row_of(entities, votes["label"].to_numpy()) >= 0]
    if len(known):
        score = scores_of(known.reset_index(drop=True))["score"].quantile(1 - _FOUND)
        model.missing.lift += np.clip(-logit(score), 0, _MOST_LIFT)
