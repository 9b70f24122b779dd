"""A vote is the chance that one passage states one fact."""

import numpy as np
import pandas as pd
import torch
from scipy.special import expit, logit

from dsie_torch.keys import row_keys
from dsie_torch.nn import Model, PerceptronLoss
from dsie_torch.ragged import row_of_each
from dsie_torch.reading.known_names import KnownNames
from dsie_torch.reading.lists import stand_ins
from dsie_torch.reading.pairs import Pairs, phrases, wordings
from dsie_torch.reading.reader import Linked, Reader
from dsie_torch.text.text import ARTICLE

_FAINT = 0.03  # the lowest chance that counts as a vote
_PERCEPTRON_SCALE = 4.0  # a lead of this much over NA counts as one unit of log-odds
_IN_A_LIST = 0.9  # of what is said of a list's nearest name, the share that holds for another
_NAME_DOUBT = 0.7  # the power of a name's confidence, in its facts' scores
# Log-odds. Where wordings never vary, a network is sure of what is stated, and a doubt is a no.
# Where they do, a list is best cut at a chance of about a third.
_LIFTS = -0.3, 1.1
_LEAD = 0.8  # log-odds for the first sentence of an article


def _chances(model: Model, scores: torch.Tensor) -> torch.Tensor:
    """[candidates, labels but NA]"""
    leads = scores[:, 1:] - scores[:, :1]
    if model.multilabel:
        return leads.sigmoid()
    if type(model.loss) is PerceptronLoss and model.arity != 1:
        return (leads / _PERCEPTRON_SCALE).sigmoid() * (leads == leads.amax(1, True)) * (leads > 0)
    return scores.softmax(1)[:, 1:]


def _lifted(chances: np.ndarray, log_odds: np.ndarray | float) -> np.ndarray:
    return expit(logit(chances.clip(1e-9, 1 - 1e-9)) + log_odds)


def name_doubt(linked: Linked, confidence: np.ndarray) -> np.ndarray:
    """[mentions] The share of a fact's chance that each name leaves it."""
    return linked.best_in_document(confidence) ** _NAME_DOUBT


def _in_lead(linked: Linked, arguments: np.ndarray) -> np.ndarray:
    """An article opens with its subject, and the table says least about a new one."""
    text, start = linked.text, linked.found.start[arguments].min(axis=1)
    edges = text.document_offsets[text.document_of(start)[:, None] + [0, 1]]
    first, end = np.searchsorted(text.sentence_offsets, edges).T
    return (text.sentence_of(start) == first) & (end - first >= ARTICLE)


def votes_of(
    model: Model, reader: Reader, linked: Linked, pairs: Pairs, doubt: np.ndarray
) -> pd.DataFrame:
    """A row for each bag and label that it may state. Columns 0 and 1 are its best mentions."""
    candidates, joiners, record = pairs.candidates, reader.joiners, reader.record
    chances = _chances(model, model.scores(candidates)).numpy()
    # A network reads lists by itself, if the text has shown it wordings enough.
    varied = getattr(model.scorer, "trust_in_new", 0)
    share = _IN_A_LIST * (1 - varied)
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
        prior = model.missing.roles.log_odds(linked.links.keys[arguments], labels)
        prior += np.interp(varied, [0, 1], _LIFTS) + varied * _LEAD * _in_lead(linked, arguments)
        chance = _lifted(chance, prior)
    if reader.skimmer:
        chance = _lifted(chance, reader.skimmer.lift)
    if record is not None:
        chance = record(linked.text, linked.found, arguments, labels, chance)
    kept = chance >= _FAINT
    arguments, labels = arguments[kept], labels[kept]
    spans = np.stack([linked.found.start[arguments], linked.found.end[arguments]], 2)
    phrase = phrases(linked.text, spans, spans[:, 0, 0] < spans[:, -1, 0]) if varied else 0 * labels
    columns = {
        "fact": row_keys(*linked.links.keys[arguments].T, labels),
        "wording": wordings(linked.text, spans),
        "phrase": row_keys(phrase, labels),
        "chance": chance[kept],
        "label": labels,
    }
    return pd.DataFrame(columns | dict(enumerate(arguments.T)))
