"""Classifiers for spans whose labels are known, such as the mentions that have a type."""

import numpy as np
import torch

from dsie_torch.data.bags import Bags, number_rows
from dsie_torch.data.candidates import Candidates
from dsie_torch.data.featurize import Featurizer
from dsie_torch.data.rows import number_features
from dsie_torch.data.templates import TYPE_TEMPLATES
from dsie_torch.io.corpus import NA, Corpus
from dsie_torch.nn import HardConstraints, SparseLinear
from dsie_torch.nn.classifier import Classifier
from dsie_torch.settings import TrainerSettings
from dsie_torch.training.trainer import Trainer

_SETTINGS = TrainerSettings(epochs=6, batch_size=512)
_MAX_MENTIONS = 200_000


def _fitted(spans: Candidates, classes: np.ndarray) -> Classifier:
    """A perceptron for which each span is a bag with one fact."""
    labels = [NA, *spans.mentions.type_names]
    keys, rows = number_features(Featurizer(TYPE_TEMPLATES).keys(spans), 1)
    facts = np.eye(len(labels), dtype=bool)[classes + 1]
    scorer = SparseLinear(len(keys), len(labels))
    bags = Bags(np.arange(len(classes) + 1), facts, features=rows)
    Trainer(scorer, bags, HardConstraints()(torch.from_numpy(facts)), _SETTINGS).fit()
    weight = scorer.weight.detach().numpy()
    used = weight.any(axis=1)
    return Classifier(labels, TYPE_TEMPLATES, keys[used], weight[used])


def fit_typer(candidates: Candidates) -> Classifier | None:
    """From the types of the candidates' arguments; None if they have none."""
    mentions, arguments = candidates.mentions, candidates.arguments.ravel()
    used, places = np.unique(arguments, return_index=True)
    typed = np.flatnonzero(mentions.type[used] >= 0)
    if len(typed) == 0:
        return None
    typed = typed[number_rows(mentions.start[used[typed]], mentions.end[used[typed]])[1]]
    typed = typed[:: -(-len(typed) // _MAX_MENTIONS)]
    windows = candidates.windows[places[typed] // candidates.arity]
    spans = Candidates(candidates.text, mentions, used[typed, None], windows)
    return _fitted(spans, mentions.type[used[typed]])


def fit_types(corpus: Corpus) -> Classifier | None:
    return fit_typer(
        Candidates.in_sentences(corpus, np.arange(len(corpus.mentions.start))[:, None])
    )
