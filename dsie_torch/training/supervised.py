"""A classifier for spans whose labels are known."""

import numpy as np
import torch

from dsie_torch.data.bags import Bags
from dsie_torch.data.featurize import Featurizer
from dsie_torch.data.rows import KeyChunks, number_features
from dsie_torch.data.templates import Template
from dsie_torch.io.corpus import NA, Corpus
from dsie_torch.nn import HardConstraints, SparseLinear
from dsie_torch.nn.classifier import Classifier
from dsie_torch.training.trainer import Trainer, TrainerSettings

_SETTINGS = TrainerSettings(epochs=6, batch_size=512)


def span_features(templates: list[Template], corpus: Corpus, mentions: np.ndarray) -> KeyChunks:
    untyped = np.full(len(corpus.mentions.type), -1)
    return Featurizer(templates, corpus, [], untyped).keys(mentions, mentions)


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
    bags = Bags(rows, np.arange(len(classes) + 1), facts)
    Trainer(scorer, bags, HardConstraints()(torch.from_numpy(facts)), _SETTINGS).fit()
    return Classifier(labels, templates, keys, scorer.weight.detach().numpy()).pruned()


def classify(classifier: Classifier, corpus: Corpus, mentions: np.ndarray) -> np.ndarray:
    """Each mention's class, as an index into `classifier.labels[1:]`."""
    assert classifier.templates is not None
    scores = classifier.scores(span_features(classifier.templates, corpus, mentions))
    return scores[:, 1:].numpy().argmax(axis=1)
