"""Fit the name model to the dictionary, with no labelled text.

A dictionary lists `Chicago` as a place, a band, a film and a person. A logistic model reads how a
name is spelt and used, and is fitted so that its guess is *one of* the listed types. Names with
few types then settle those with many.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import softmax

from dsie_torch.data.candidates import Candidates
from dsie_torch.data.featurize import Featurizer
from dsie_torch.data.rows import number_features
from dsie_torch.data.templates import Template
from dsie_torch.entity_typing.features import CONTEXT_TEMPLATES, TOPIC_TEMPLATES
from dsie_torch.entity_typing.name_model import (
    PLACES,
    NameModel,
    listing_evidence,
    plain_names,
    spelling,
)
from dsie_torch.entity_typing.softmax import fit_softmax
from dsie_torch.entity_typing.word_vectors import WordVectors
from dsie_torch.keys import KeyTable, first_positions, string_keys
from dsie_torch.numerics import tf_idf
from dsie_torch.table import Table

_DECAY = 2.0
_EVERYDAY = 0.01  # what a name that is mostly an everyday word teaches, against another
_MOST_NAMES = 200_000  # that are learnt from
_MOST_WEIGHTS = 10_000_000  # of one kind, so that many types cost features and not memory
_TRAINING_DOUBT, _LEAST_DOUBT = 0.1, 0.02


def _matrix(names: Sequence[str], table: KeyTable) -> sparse.csr_array:
    rows, keys, values = spelling(names)
    columns = table.find(keys)
    cells = rows[columns >= 0], columns[columns >= 0]
    return sparse.csr_array((values[columns >= 0], cells), (len(names), len(table)), np.float32)


def _profiles(uses: Candidates, templates: list[Template]) -> sparse.csr_array:
    """[names, features] of the words around their mentions."""
    (keys, rows), mentions = number_features(Featurizer(templates).keys(uses), 3), uses.mentions
    cells = np.repeat(mentions.entity, np.diff(rows.offsets)).astype(np.int32), rows.ids
    shape = len(mentions.entity_names), len(keys)
    return tf_idf(sparse.csr_array((np.ones(len(rows.ids), np.float32), cells), shape), 3)


def _commonest(counts: np.ndarray, least: int, most: int) -> np.ndarray:
    return np.sort(np.argsort(-counts, kind="stable")[: min(most, (counts >= least).sum())])


def fit_name_model(
    dictionary: Table, uses: Candidates, words: WordVectors, everyday: np.ndarray
) -> NameModel:
    """`uses` has a candidate for each of its mentions. `everyday` holds keys of names."""
    seen, mentions = uses.mentions.entity_names, np.bincount(uses.mentions.entity)
    own_names = np.unique(dictionary.entity_of)
    places = np.full(len(dictionary.spellings) + 1, -1)
    places[dictionary.find_names(seen)] = np.arange(len(seen))
    found = places[own_names]
    scores, senses = dictionary.certainties(own_names), dictionary.popularity[own_names]
    # Names that are often used, surely listed and have one type teach the most.
    importance = np.log2(2 + mentions[found] * (found >= 0)) / 2 / senses.clip(1) ** 2
    importance *= scores.max(axis=1) * _EVERYDAY ** np.isin(dictionary.keys[own_names], everyday)
    best = np.sort(np.argsort(-importance, kind="stable")[:_MOST_NAMES])
    names, listed = plain_names([dictionary.spellings[at] for at in own_names[best]]), scores[best]
    found, importance = found[best], importance[best].astype(np.float32)
    contexts = sparse.hstack(
        [_profiles(uses, of) for of in (CONTEXT_TEMPLATES, TOPIC_TEMPLATES)], "csr"
    )
    used = sparse.diags_array(found >= 0, dtype=np.float32) @ contexts[found]
    most = _MOST_WEIGHTS // len(dictionary.labels)
    columns = _commonest(np.bincount(used.indices, minlength=used.shape[1]), 1, most)
    contexts, used = contexts[:, columns], used[:, columns]

    # A feature of one name alone would only copy the dictionary.
    distinct, counts = np.unique(spelling(names)[1], return_counts=True)
    own = KeyTable(distinct[_commonest(counts, 2, most)])
    placed = [string_keys([place + word for word in words.words]) for place in PLACES]
    embedded = np.hstack([_matrix(names, KeyTable(keys)) @ words.vectors for keys in placed])

    # Nearly every short name is somebody's, so a rare type's listing says more.
    listing = ((listed > 0).sum(axis=0).clip(1) / len(listed)) ** -0.5
    # The more names a dictionary gives several types, the less a listing settles.
    doubt = float(np.clip(2 * (senses[senses > 0] > 1).mean(), _LEAST_DOUBT, 1))
    evidence = listing_evidence(listed, listing, min(doubt, _TRAINING_DOUBT))
    blocks = [_matrix(names, own), embedded, used]
    weights = fit_softmax(blocks, evidence, importance, _DECAY)

    table = KeyTable(own.keys)
    rows = [table.add(keys) for keys in placed]
    weight = np.pad(weights[0], ((0, len(table) - len(own)), (0, 0)))
    for ids, part in zip(rows, np.split(weights[1], len(PLACES)), strict=True):
        weight[ids] += words.vectors @ part
    meant = softmax(sum(b @ w for b, w in zip(blocks, weights, strict=True)) + evidence, 1)
    # A dictionary's size for a type says little of how often the type is talked of.
    bias = -0.5 * np.log(np.average(meant, 0, importance))
    seen_keys = KeyTable()
    usage = contexts[first_positions(seen_keys.add(string_keys(plain_names(seen))))] @ weights[2]
    return NameModel(table.keys, weight, seen_keys.keys, usage, bias, listing, doubt)
