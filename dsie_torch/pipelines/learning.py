"""Learn from documents and a table: a reader of mentions, and a model of their relations."""

import copy
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from dsie_torch.data.bags import Bags
from dsie_torch.encoding.encoder import TextEncoder
from dsie_torch.encoding.learning import LAYER_SHARE
from dsie_torch.errors import require
from dsie_torch.io.corpus import NA
from dsie_torch.nn import Model
from dsie_torch.nn.model import usable_device
from dsie_torch.pipelines.prepared import Prepared
from dsie_torch.pipelines.recipe import DNMAR_AUTO, Recipe
from dsie_torch.pipelines.training import train
from dsie_torch.reading.learning import (
    chosen_pairs,
    fastest_finder,
    finder_for,
    learn_network,
    network_bags,
)
from dsie_torch.reading.lists import learn_joiners
from dsie_torch.reading.pairs import by_entities, labelled, sentence_pairs
from dsie_torch.reading.pretrained import TokenStates, default_encoder
from dsie_torch.reading.reader import Linked, Reader
from dsie_torch.reading.study import Study
from dsie_torch.reading.tokens import Windows, in_batches
from dsie_torch.settings import DataSettings, NetworkSettings
from dsie_torch.training.supervised import fit_typer

_MOST_IN_A_BAG, _SMALL_CORPUS = 50, 1_000  # candidates; below that, a feature seen once is kept
_UNSTATED, _MOST_LIFT = 0.1, 3.0  # of the facts whose names meet, a share; log-odds
_STANDARDISING = 4_000  # tokens


@dataclass(frozen=True)
class LearnSettings:
    features: str | None = None  # of a sparse scorer; None lets the model say
    held_out: float = 0.1  # the share of the table's pairs that is hidden to estimate quality

    def __post_init__(self) -> None:
        DataSettings(features=self.features)
        require(0 <= self.held_out < 1, f"held_out must be from 0 to below 1, not {self.held_out}")


class Learned(NamedTuple):
    model: Model
    reader: Reader
    metrics: dict[str, Any]
    narrow: bool = False  # whether it needs a `TrackRecord`


def network_of(recipe: Recipe) -> NetworkSettings | None:
    """The network learns as `dnmar_auto` does. The other models keep the sparse scorer."""
    if isinstance(recipe.scorer, NetworkSettings):
        require(
            recipe.model.name == "dnmar_auto",
            f"scorer=network needs model=dnmar_auto, not {recipe.model.name}",
        )
        return recipe.scorer
    if recipe.model.name == "dnmar_auto" and (recipe.scorer is None or recipe.encoder):
        return NetworkSettings()
    return None


def _states(study: Study, recipe: Recipe) -> TokenStates | None:
    if not (settings := recipe.encoder):
        return None
    encoder = TextEncoder(
        settings.encoder or default_encoder(study.language), settings.layers, LAYER_SHARE
    )
    text = study.shard.text
    ranges = np.random.default_rng(0).permutation(text.windows[study.windows[:, None] + [0, 1]])
    sample = Windows(text, in_batches(ranges, _STANDARDISING)[0])
    return TokenStates(encoder).to(usable_device(recipe.trainer.device or "cpu")).start_from(sample)


def sentence_data(study: Study, linked: Linked, data: DataSettings, features: str) -> Prepared:
    """For scorers that read a sentence at a time. A bag is a pair of entities in the whole text."""
    table = study.taught
    pairs = by_entities(linked, chosen_pairs(study, linked, sentence_pairs(linked)), _MOST_IN_A_BAG)
    bags = replace(labelled(linked, pairs, table), groups=None)
    require(
        bags.facts.any(),
        "nothing to learn from: the two names of a fact are never near each other in one sentence",
    )
    if len(pairs.candidates) < _SMALL_CORPUS:
        data = replace(data, min_count=1)
    bare = Prepared([NA, *table.labels], bags, fit_typer(pairs.candidates), data.summary())
    return bare.featurized(data.features or features, pairs.candidates)


def _lift(model: Model, bags: Bags) -> float:
    """Log-odds that bring most of the table's own facts to 0.5. Varied text leaves them lower."""
    scores, offsets = model.scores(bags), torch.from_numpy(bags.offsets)
    best = torch.segment_reduce(scores - scores[:, :1], "max", offsets=offsets)
    return float(np.clip(-np.quantile(best.numpy()[bags.facts], _UNSTATED), 0, _MOST_LIFT))


def _network_metrics(
    model: Model, bags: Bags, reports: list[Any], recipe: Recipe, settings: NetworkSettings
) -> dict[str, Any]:
    scorer = recipe.encoder.summary() if recipe.encoder else {"scorer": "network"}
    return {
        "status": "ok",
        "settings": {"model": recipe.model.name, "seed": recipe.seed, **scorer, **asdict(settings)},
        "train": {
            "seconds_per_epoch": float(np.median([report.seconds for report in reports])),
            "epochs": len(reports),
            "bags": len(bags),
            "facts": int(bags.facts.sum()),
            "estimated": model.missing.estimates(bags),
            "missing_in_kb": reports[-1].missing_in_kb,
        },
    }


def learn(
    study: Study,
    recipe: Recipe = DNMAR_AUTO,
    how: LearnSettings = LearnSettings(),
    finder: nn.Module | None = None,
    linker: nn.Module | None = None,
    progress: bool = False,
) -> Learned:
    network, seed, device = network_of(recipe), recipe.seed, recipe.trainer.device
    states = _states(study, recipe) if network else None
    if finder is None and not study.shard.marked.all():
        job = seed, device, progress
        finder = finder_for(study, states, *job) if network else fastest_finder(study, *job)
    reader = Reader(study.taught, finder, linker, study.trust)
    linked = reader(study.shard, network is not None)
    reader = reader.replacing(table=study.table, joiners=learn_joiners(linked, study.taught))
    if network is None:
        data = sentence_data(
            study, linked, DataSettings(features=how.features), recipe.features("relations")
        )
        model, metrics, _ = train(data, recipe)
        if model.multilabel and not recipe.custom:
            # In a large text, many of the table's pairs meet by chance and rightly score low.
            model.shift[1:] += _lift(model, data.bags) / (2 if study.large else 1)
        return Learned(
            model,
            reader,
            {
                key: metrics[key]
                for key in ("status", "problem", "settings", "train")
                if key in metrics
            },
        )
    if states and recipe.encoder and recipe.encoder.fine_tune:
        tuned = TokenStates(copy.deepcopy(states.encoder), recipe.encoder.fine_tune_rate)
        tuned.mean, tuned.spread, states = states.mean, states.spread, tuned
        network = replace(network, networks=1)
    pairs, bags = network_bags(study, linked)
    model, reports, narrow = learn_network(
        study, linked, pairs, bags, states, network, seed, device, progress
    )
    return Learned(model, reader, _network_metrics(model, bags, reports, recipe, network), narrow)
