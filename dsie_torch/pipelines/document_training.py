"""Train on aligned documents, and estimate the result with no labels."""

from dataclasses import replace
from typing import Any

import numpy as np

from dsie_torch.data.bags import Grouping, group_by_pair, hidden_pairs
from dsie_torch.data.side_info import facts_per_entity
from dsie_torch.io.corpus import Corpus
from dsie_torch.nn.classifier import Classifier
from dsie_torch.pipelines.document_scoring import log_odds
from dsie_torch.pipelines.model import RelationModel
from dsie_torch.pipelines.preparation import bag_up
from dsie_torch.pipelines.recipe import Recipe
from dsie_torch.pipelines.training import Run, train
from dsie_torch.ragged import take_rows

_FEWEST_HIDDEN = 5  # pairs, below which an estimate says nothing
_SMALL_CORPUS = 1_000  # instances, below which even a feature seen once is kept


def _fit(corpus: Corpus, bags: Grouping, typer: Classifier | None, recipe: Recipe) -> Run:
    counts = facts_per_entity(bags.pairs, bags.facts.sum(axis=1), len(corpus.entities))
    return train(bag_up(corpus, bags, counts, typer, 1 + (len(corpus) > _SMALL_CORPUS)), recipe)


def _stated(model: RelationModel, corpus: Corpus, bags: Grouping, chosen: np.ndarray) -> np.ndarray:
    """bool [chosen bags, relations]"""
    positions, offsets = take_rows(bags.offsets, chosen)
    at = bags.instances[positions]
    odds = log_odds(model, replace(corpus, heads=corpus.heads[at], tails=corpus.tails[at]))
    return np.maximum.reduceat(odds, offsets[:-1]) > 0


def _held_out(
    corpus: Corpus, bags: Grouping, typer: Classifier | None, recipe: Recipe, share: float
) -> dict[str, Any] | None:
    hidden = hidden_pairs(bags.pairs, bags.facts, share, recipe.seed)
    facts, rest = bags.facts[hidden, 1:], bags.facts & ~hidden[:, None]
    if facts.any(axis=1).sum() < _FEWEST_HIDDEN or not rest.any():
        return None
    model = _fit(corpus, replace(bags, facts=rest), typer, recipe).model
    stated = _stated(model, corpus, bags, np.flatnonzero(hidden))
    back = facts & stated
    return {
        "hidden": int(facts.sum()),
        "came_back": int(back.sum()),
        "recall": float(back.sum() / facts.sum()),
        "precision": float(back.sum() / stated.sum()) if stated.any() else None,
        "relations": {
            name: {"hidden": int(count), "came_back": int(found)}
            for name, count, found in zip(bags.labels[1:], facts.sum(0), back.sum(0), strict=True)
        },
    }


def train_aligned(
    corpus: Corpus, typer: Classifier | None, recipe: Recipe, held_out: float
) -> tuple[RelationModel, dict[str, Any]]:
    """The estimate comes from a second model, which never sees `held_out` of the table's pairs."""
    bags = group_by_pair(corpus)
    run = _fit(corpus, bags, typer, recipe)
    kept = {
        key: run.metrics[key]
        for key in ("status", "problem", "settings", "train")
        if key in run.metrics
    }
    return run.model, kept | {"held_out": _held_out(corpus, bags, typer, recipe, held_out)}
