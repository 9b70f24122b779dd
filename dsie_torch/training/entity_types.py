"""Learn entity types from the mentions that have one, and predict them for the rest."""

import numpy as np

from dsie_torch.data.bags import number_rows
from dsie_torch.data.templates import TYPE_TEMPLATES
from dsie_torch.io.corpus import Corpus
from dsie_torch.nn.classifier import Classifier
from dsie_torch.training.supervised import classify, fit_classifier, span_features

_MAX_MENTIONS = 200_000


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


def complete_types(corpus: Corpus, typer: Classifier | None) -> tuple[list[str], np.ndarray]:
    """Type names, and each mention's: its own if the typer knows that one, else the predicted."""
    if typer is None or typer.templates is None:
        return [], np.full(len(corpus.mentions.type), -1)
    names = typer.labels[1:]
    known = {name: number for number, name in enumerate(names)}
    types = np.array([*(known.get(name, -1) for name in corpus.types), -1])[corpus.mentions.type]
    if len(missing := np.flatnonzero(types < 0)):
        types[missing] = classify(typer, corpus, missing)
    return names, types
