"""Learn entity types from the mentions that have one, and predict them for the rest."""

import numpy as np
import torch

from dsie_torch.data.bags import Bags, number_rows
from dsie_torch.data.featurize import Featurizer
from dsie_torch.data.rows import KeyChunks, number_features
from dsie_torch.data.templates import TYPE_TEMPLATES, Template
from dsie_torch.io.corpus import NA, Corpus
from dsie_torch.nn import HardConstraints, SparseLinear
from dsie_torch.nn.classifier import Classifier
from dsie_torch.training.trainer import Trainer, TrainerSettings

_SETTINGS = TrainerSettings(epochs=6, batch_size=512)
_MAX_MENTIONS = 200_000


def _keys(templates: list[Template], corpus: Corpus, mentions: np.ndarray) -> KeyChunks:
    untyped = np.full(len(corpus.mentions.type), -1)
    return Featurizer(templates, corpus, [], untyped).keys(mentions, mentions)


def fit_types(corpus: Corpus) -> Classifier | None:
    """A supervised perceptron: each typed mention is a bag with one fact. None if none is typed."""
    mentions = corpus.mentions
    typed = np.flatnonzero(mentions.type >= 0)
    if len(typed) == 0:
        return None
    typed = typed[number_rows(mentions.start[typed], mentions.end[typed])[1]]
    typed = typed[:: -(-len(typed) // _MAX_MENTIONS)]
    labels = [NA, *corpus.types]
    keys, rows = number_features(_keys(TYPE_TEMPLATES, corpus, typed), min_count=1)
    facts = np.eye(len(labels), dtype=bool)[mentions.type[typed] + 1]
    scorer = SparseLinear(len(keys), len(labels))
    bags = Bags(rows, np.arange(len(typed) + 1), facts)
    Trainer(scorer, bags, HardConstraints()(torch.from_numpy(facts)), _SETTINGS).fit()
    return Classifier(labels, TYPE_TEMPLATES, keys, scorer.weight.detach().numpy()).pruned()


def complete_types(corpus: Corpus, typer: Classifier | None) -> tuple[list[str], np.ndarray]:
    """Type names, and each mention's: its own if the typer knows that one, else the predicted."""
    if typer is None or typer.templates is None:
        return [], np.full(len(corpus.mentions.type), -1)
    names = typer.labels[1:]
    known = {name: number for number, name in enumerate(names)}
    types = np.array([*(known.get(name, -1) for name in corpus.types), -1])[corpus.mentions.type]
    if len(missing := np.flatnonzero(types < 0)):
        scores = typer.scores(_keys(typer.templates, corpus, missing))
        types[missing] = scores[:, 1:].numpy().argmax(axis=1)
    return names, types
