"""Classifiers for spans whose labels are known, such as the mentions that have a type."""

import numpy as np
import torch

from dsie_torch.data.bags import Bags, number_rows
from dsie_torch.data.candidates import Candidates
from dsie_torch.data.featurize import Featurizer
from dsie_torch.data.rows import KeyChunks, number_features
from dsie_torch.data.templates import TYPE_TEMPLATES, Template
from dsie_torch.io.corpus import NA, Corpus
from dsie_torch.nn import HardConstraints, SparseLinear
from dsie_torch.nn.classifier import Classifier
from dsie_torch.settings import TrainerSettings
from dsie_torch.training.trainer import Trainer

_SETTINGS = TrainerSettings(epochs=6, batch_size=512)
_MAX_MENTIONS = 200_000


def span_features(templates: list[Template], corpus: Corpus, mentions: np.ndarray) -> KeyChunks:
    return Featurizer(templates).keys(Candidates.in_sentences(corpus, mentions[:, None]))


def fit_classifier(
    templates: list[Template],
    features: KeyChunks,
    names: list[str],
    classes: np.ndarray,
    min_count: int = 1,
) -> Classifier:
    """A perceptron for which each span is a bag with one fact. `classes` index `names`."""
    labels = [NA, *names]
    keys, rows = number_features(features, min_count)
    facts = np.eye(len(labels), dtype=bool)[classes + 1]
    scorer = SparseLinear(len(keys), len(labels))
    bags = Bags(np.arange(len(classes) + 1), facts, features=rows)
    Trainer(scorer, bags, HardConstraints()(torch.from_numpy(facts)), _SETTINGS).fit()
    weight = scorer.weight.detach().numpy()
    used = weight.any(axis=1)
    return Classifier(labels, templates, keys[used], weight[used])


def classify(classifier: Classifier, corpus: Corpus, mentions: np.ndarray) -> np.ndarray:
    return classifier.classes(Candidates.in_sentences(corpus, mentions[:, None]))


def fit_types(corpus: Corpus) -> Classifier | None:
    """None if no mention is typed."""
    mentions = corpus.mentions
    typed = np.flatnonzero(mentions.type >= 0)
    if len(typed) == 0:
        return None
    typed = typed[number_rows(mentions.start[typed], mentions.end[typed])[1]]
    typed = typed[:: -(-len(typed) // _MAX_MENTIONS)]
    features = span_features(TYPE_TEMPLATES, corpus, typed)
    return fit_classifier(TYPE_TEMPLATES, features, corpus.types, mentions.type[typed])
