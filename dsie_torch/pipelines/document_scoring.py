"""Score every pair of names in documents with a relation model."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from dsie_torch.extraction.mentions import MentionFinder
from dsie_torch.extraction.passages import Spool
from dsie_torch.extraction.pooling import Statements, pooled
from dsie_torch.extraction.reading import Reader
from dsie_torch.extraction.statements import Scorer
from dsie_torch.io.corpus import Corpus
from dsie_torch.io.documents import Document
from dsie_torch.pipelines.model import RelationModel
from dsie_torch.shards import Workers, map_shards

_PERCEPTRON_SCALE = 4.0  # a lead of this much over NA counts as one unit of log-odds


def odds_scale(model: RelationModel) -> float:
    return 1.0 if model.multilabel else 1 / _PERCEPTRON_SCALE


def log_odds(model: RelationModel, corpus: Corpus) -> np.ndarray:
    """[instances, relations] Above 0 where the sentence states the relation."""
    scores = model.scores(corpus)
    leads = scores[:, 1:] - scores[:, :1]
    if not model.multilabel:
        leads *= (leads == leads.amax(dim=1, keepdim=True)) * odds_scale(model)
    return leads.numpy()


def _read_and_score(
    context: tuple[MentionFinder, Scorer], documents: list[Document]
) -> tuple[Statements, np.ndarray]:
    finder, scorer = context
    return scorer.statements(finder.read(documents))


def score_spool(model: RelationModel, reader: Reader, parts: Spool, where: Workers) -> Statements:
    scorer = Scorer(reader, partial(log_odds, model))
    return pooled(map_shards(Scorer.statements, scorer, parts, where))


def score_stream(
    model: RelationModel, reader: Reader, shards: Iterable[list[Document]], where: Workers
) -> Statements:
    context = reader.finder(), Scorer(reader, partial(log_odds, model))
    return pooled(map_shards(_read_and_score, context, shards, where))
