"""A trained extractor: a relation model, and what reads documents for it."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from dsie_torch.extraction.evidence import corpus_of
from dsie_torch.extraction.mentions import MentionFinder
from dsie_torch.extraction.name_types import NameTypes
from dsie_torch.extraction.passages import Spool
from dsie_torch.extraction.pooling import Statements, pooled
from dsie_torch.extraction.reading import Reader
from dsie_torch.extraction.statements import Scorer
from dsie_torch.io.corpus import Corpus
from dsie_torch.io.documents import Document
from dsie_torch.io.files import StrPath, atomic
from dsie_torch.io.store import load_record, save_record
from dsie_torch.pipelines.model import RelationModel

_PERCEPTRON_SCALE = 4.0  # a lead of this much over NA counts as one unit of log-odds


def log_odds(model: RelationModel, corpus: Corpus) -> np.ndarray:
    """[instances, relations] Above 0 where the sentence states the relation."""
    scores = model.relations.scores(model.features(corpus).keys(np.arange(len(corpus))))
    leads = scores[:, 1:] - scores[:, :1]
    if not model.relations.multilabel:
        leads *= (leads == leads.amax(dim=1, keepdim=True)) / _PERCEPTRON_SCALE
    return leads.numpy()
