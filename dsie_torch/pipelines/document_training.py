"""Train on aligned documents, and estimate the result with no labels."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch

from dsie_torch.data.bags import Grouping, group_by_pair, hidden_pairs
from dsie_torch.data.side_info import facts_per_entity
from dsie_torch.data.templates import FEATURE_SETS
from dsie_torch.errors import require
from dsie_torch.io.corpus import Corpus
from dsie_torch.keys import KeyTable
from dsie_torch.nn.classifier import Classifier
from dsie_torch.pipelines.document_scoring import log_odds, odds_scale
from dsie_torch.pipelines.model import RelationModel
from dsie_torch.pipelines.prepared import bag_up
from dsie_torch.pipelines.recipe import DNMAR_STAR, Recipe
from dsie_torch.pipelines.training import Run, train
from dsie_torch.ragged import take_rows
from dsie_torch.settings import DataSettings

_FEWEST_HIDDEN = 5  # pairs, below which an estimate says nothing
_SMALL_CORPUS = 1_000  # instances, below which even a feature seen once is kept
_CREDULITY, _SLACK = 1.5, 100
_BLEND_SHIFT = 1.0  # the mean of two cautious learners is too cautious


@dataclass(frozen=True)
class LearnSettings:
    features: str | None = None  # None lets the model say
    perceptrons: int = 4  # DNMAR* models whose mean gives a second opinion
    held_out: float = 0.2  # the share of the table's pairs that is hidden to estimate quality

    def __post_init__(self) -> None:
        require(
            self.features in (None, *FEATURE_SETS),
            f"data.features must be one of {[*FEATURE_SETS]}",
        )
        require(0 <= self.perceptrons <= 100, f"perceptrons={self.perceptrons}: give 0 to 100")
        require(0 <= self.held_out < 1, f"held_out must be from 0 to below 1, not {self.held_out}")


def _blended(main: RelationModel, others: list[RelationModel]) -> RelationModel:
    """One sparse model whose log-odds are half `main`'s and half the mean of the others'."""
    table, everyone = KeyTable(), [main, *others]
    scorers: list[Any] = [one.scorer.cpu() for one in everyone]
    rows = [table.add(scorer.keys) for scorer in scorers]
    weight = torch.zeros(len(table), len(main.labels))
    bias = torch.full((len(main.labels),), _BLEND_SHIFT)
    for one, scorer, at in zip(everyone, scorers, rows, strict=True):
        share = odds_scale(one) / (2 if one is main else 2 * len(others))
        own = scorer.linear.weight.detach()
        weight[at] += share * (own - own[:, :1])
        bias += share * (one.shift.cpu() + (0 if scorer.bias is None else scorer.bias))
    # The smaller feature set is the start of the larger, so their keys agree.
    scorer = scorers[0].with_weight(table.keys, weight, bias)
    blend = RelationModel(scorer, labels=main.labels, arity=2).eval()
    blend.rivalry.copy_(main.rivalry)
    return blend


def _fit(
    corpus: Corpus, bags: Grouping, typer: Classifier | None, recipe: Recipe, how: LearnSettings
) -> Run:
    counts = facts_per_entity(bags.pairs, bags.facts.sum(axis=1), len(corpus.entities))
    inputs = corpus, bags, counts, typer
    settings = DataSettings(min_count=1 + (len(corpus) > _SMALL_CORPUS))
    features = how.features or recipe.features("relations")
    run = train(bag_up(*inputs, replace(settings, features=features)), recipe)
    if not how.perceptrons:
        return run
    data = bag_up(*inputs, settings)
    seeds = range(recipe.seed + 1, recipe.seed + 1 + how.perceptrons)
    runs = [train(data, replace(DNMAR_STAR, seed=seed)) for seed in seeds]
    # Where its fixed alphas do not suit the table, a perceptron believes far too much missing.
    seen = run.metrics["train"]
    most = _SLACK + max(_CREDULITY * seen["missing_in_kb"], seen["facts"])
    sound = [
        one.model
        for one in runs
        if one.metrics["status"] == "ok" and one.metrics["train"]["missing_in_kb"] <= most
    ]
    run.metrics["train"]["perceptrons_kept"] = len(sound)
    return run._replace(model=_blended(run.model, sound)) if sound else run


def _stated(model: RelationModel, corpus: Corpus, bags: Grouping, chosen: np.ndarray) -> np.ndarray:
    """bool [chosen bags, relations]"""
    positions, offsets = take_rows(bags.offsets, chosen)
    at = bags.instances[positions]
    odds = log_odds(model, replace(corpus, heads=corpus.heads[at], tails=corpus.tails[at]))
    return np.maximum.reduceat(odds, offsets[:-1]) > 0


def _held_out(
    corpus: Corpus, bags: Grouping, typer: Classifier | None, recipe: Recipe, how: LearnSettings
) -> dict[str, Any] | None:
    hidden = hidden_pairs(bags.pairs, bags.facts, how.held_out, recipe.seed)
    facts, rest = bags.facts[hidden, 1:], bags.facts & ~hidden[:, None]
    if facts.any(axis=1).sum() < _FEWEST_HIDDEN or not rest.any():
        return None
    quick = replace(how, perceptrons=min(how.perceptrons, 1))
    model = _fit(corpus, replace(bags, facts=rest), typer, recipe, quick).model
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
    corpus: Corpus, typer: Classifier | None, recipe: Recipe, how: LearnSettings
) -> tuple[RelationModel, dict[str, Any]]:
    """The estimate comes from a second model, which never sees some of the table's pairs."""
    bags = group_by_pair(corpus)
    how = how if recipe.scorer is None else replace(how, perceptrons=0)  # only sparse models blend
    model, metrics, _ = _fit(corpus, bags, typer, recipe, how)
    kept = {key: metrics[key] for key in ("status", "problem", "train") if key in metrics}
    return model, kept | {
        "settings": metrics["settings"]
        | asdict(how)
        | {"features": metrics["settings"]["data"]["features"]},
        "held_out": _held_out(corpus, bags, typer, recipe, how),
    }
