"""Give every name a type: collect a profile of each frequent one, induce types, learn a tagger."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.sparse as sparse

from dsie_torch.data.rows import number_features
from dsie_torch.data.templates import TYPE_TEMPLATES, Template
from dsie_torch.extraction.excerpts import Excerpts
from dsie_torch.extraction.linking import Linked
from dsie_torch.extraction.table import FactTable
from dsie_torch.extraction.type_induction import Profiles, induce_types, weighted
from dsie_torch.io.corpus import Corpus
from dsie_torch.keys import KeyTable
from dsie_torch.nn.classifier import Classifier
from dsie_torch.ragged import row_of_each
from dsie_torch.text.tokens import Vocabulary
from dsie_torch.training.supervised import classify, fit_classifier, span_features

_USES_A_NAME, _USES_A_SHARD, _EXAMPLES_A_NAME = 40, 5, 4
_FEWEST_USES, _FEWEST_NAMES = 3, 2_000  # rarer names get a profile only if there are too few
_CONTEXT = [
    Template("context", "none", parts)
    for parts in (
        *([f"pattern head.start-{size} head.start"] for size in (1, 2)),
        *([f"pattern head.end head.end+{size}"] for size in (1, 2, 3)),
        ["word head.start-1 head.start"],
        ["pattern head.start-1 head.start", "pattern head.end head.end+1"],
    )
]
_SPELLING = [
    Template("spelling", "none", [part])
    for part in (
        "shape head.start head.end",
        "word head.start head.start+1",
        "word head.end-1 head.end",
        "suffix head.end-1 head.end",
    )
]


@dataclass(frozen=True)
class NameTypes:
    """Frequent names have a settled type; `tagger` guesses the others' from their sentence."""

    tagger: Classifier
    keys: np.ndarray
    types: np.ndarray  # [keys] in `names`

    @cached_property
    def _table(self) -> KeyTable:
        return KeyTable(self.keys)

    @property
    def names(self) -> list[str]:
        return self.tagger.labels[1:]

    def of(self, batch: Linked, corpus: Corpus, mentions: np.ndarray) -> np.ndarray:
        """[all mentions] The types of `mentions`, and -1 for the rest."""
        names = self.names
        given = [names.index(name) if name in names else -1 for name in batch.part.type_names]
        full = np.unique(batch.names.full[mentions])
        types = np.array([*given, -1])[batch.part.types]
        full = full[types[full] < 0]
        types[full] = np.append(self.types, -1)[self._table.find(batch.names.keys[full])]
        full = full[types[full] < 0]
        types[full] = classify(self.tagger, corpus, full)
        return types[batch.names.full]


def _rank_within(groups: np.ndarray) -> np.ndarray:
    return pd.Series(groups).groupby(groups).cumcount().to_numpy()


def _profiles(
    templates: list[Template], corpus: Corpus, mentions: np.ndarray, names: np.ndarray
) -> sparse.csr_array:
    keys, rows = number_features(span_features(templates, corpus, mentions), min_count=3)
    cells = names[row_of_each(rows.offsets)], rows.ids
    shape = names.max() + 1, len(keys) + 1
    return weighted(sparse.csr_array((np.ones(len(rows.ids), np.float32), cells), shape))


def _uses(batches: Iterable[Linked]) -> tuple[Corpus, np.ndarray, np.ndarray, pd.Series]:
    """Some uses of every name: a corpus of them, their names' numbers and keys, and given types."""
    vocabulary, excerpts, numbers = Vocabulary(), Excerpts(), KeyTable()
    owners, given, uses = list[np.ndarray](), [], np.zeros(0, np.int64)
    for part, linked in batches:
        at = np.flatnonzero(linked.full == np.arange(len(linked.full)))
        names = numbers.add(linked.keys[at])
        uses = np.pad(uses, (0, len(numbers) - len(uses)))
        # A few from each shard, so that a frequent name is seen all over the corpus.
        most = _USES_A_SHARD if owners else _USES_A_NAME // 2
        kept = (_rank_within(names) < most) & (uses[names] < _USES_A_NAME)
        excerpts.add(part.corpus(vocabulary), at[kept])
        owners.append(names[kept])
        given.append(np.array([*part.type_names, None], object)[part.types[at[kept]]])
        np.add.at(uses, names[kept], 1)
    kinds = pd.Series(np.concatenate(given), dtype=object)
    return excerpts.corpus(), np.concatenate(owners), numbers.keys, kinds


def _induced(
    corpus: Corpus, mentions: np.ndarray, names: np.ndarray, entities: np.ndarray, table: FactTable
) -> np.ndarray:
    contexts, spelling = (_profiles(of, corpus, mentions, names) for of in (_CONTEXT, _SPELLING))
    uses, lengths = np.bincount(names), (corpus.mentions.end - corpus.mentions.start)[mentions]
    lone = np.bincount(names, lengths) == uses
    in_table = table.roles()[entities], table.has_facts(entities)
    return induce_types(Profiles(contexts, spelling, uses, lone, *in_table))


def _labels(types: np.ndarray, entities: np.ndarray, table: FactTable) -> list[str]:
    """Each type is called after its member with the most roles, so that features can be read."""
    roles, labels = table.roles()[entities].sum(axis=1), []
    for kind in range(types.max() + 1):
        best = np.argmax(roles * (types == kind))
        known = types[best] == kind and roles[best] > 1
        labels.append(f"like {table.spellings[entities[best]]}" if known else f"type {kind + 1}")
    return labels


def fit_name_types(batches: Iterable[Linked], table: FactTable) -> NameTypes | None:
    """The types that came with the mentions, if most have one; else induced ones, if any."""
    corpus, names, keys, given = _uses(batches)
    if len(names) == 0:
        return None
    if given.notna().mean() > 0.5:
        classes, kinds = pd.factorize(given, sort=True)
        mentions, labels, types = np.arange(len(names)), kinds.tolist(), np.full(len(keys), -1)
    else:
        uses = np.bincount(names)
        frequent = uses >= min(_FEWEST_USES, np.sort(uses)[-_FEWEST_NAMES:][0])
        mentions = np.flatnonzero(frequent[names])
        names, keys = (np.cumsum(frequent) - 1)[names[mentions]], keys[frequent]
        entities = table.find(keys)
        types = _induced(corpus, mentions, names, entities, table)
        classes, labels = types[names], _labels(types, entities, table)
    if len(labels) < 2:
        return None
    taught = (classes >= 0) & (_rank_within(names) < _EXAMPLES_A_NAME)
    features = span_features(TYPE_TEMPLATES, corpus, mentions[taught])
    tagger = fit_classifier(TYPE_TEMPLATES, features, labels, classes[taught], 2)
    return NameTypes(tagger, keys[types >= 0], types[types >= 0])
