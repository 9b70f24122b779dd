"""The second half of a run with `scorer=encoder`: from the sparse model and its bonus onwards."""

import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from dsie_torch.cache_folder import cache_folder
from dsie_torch.encoding.encoder import TextEncoder
from dsie_torch.encoding.learning import Lesson, fine_tune, first_rows, fit_network
from dsie_torch.encoding.network import layouts_of
from dsie_torch.encoding.scorer import EncoderScorer, network_scores
from dsie_torch.encoding.settings import EncoderSettings
from dsie_torch.encoding.states import FrozenReader
from dsie_torch.entity_typing.knowledge import share_shift
from dsie_torch.errors import require
from dsie_torch.evaluation.protocols import Result
from dsie_torch.pipelines.model import RelationModel
from dsie_torch.pipelines.prepared import Prepared
from dsie_torch.pipelines.recipe import AutoSettings, Recipe
from dsie_torch.pipelines.scoring import score_split
from dsie_torch.training.likelihood import LikelihoodTrainer

_LAYER_SHARE = 2 / 3  # the last layers serve the task that the encoder was pretrained on
_PAIR_SENTENCES, _NAME_SENTENCES = 200, 1


class Encoded(NamedTuple):
    model: RelationModel
    results: dict[str, Result]
    predicted: np.ndarray  # a label for each training sentence
    report: dict[str, Any]


def _spread(scores: torch.Tensor) -> float:
    return float(scores.std(dim=1).mean()) or 1.0


def _matching(scores: torch.Tensor, like: torch.Tensor, cells: int) -> tuple[float, float]:
    """The slope and the shift that spread the `cells` highest `scores` as those of `like` are."""
    ours, theirs = (
        each[:, 1:].flatten().topk(min(cells, each[:, 1:].numel())).values
        for each in (scores, like)
    )
    slope = float((theirs.std(correction=0) + 1e-3) / (ours.std(correction=0) + 1e-3))
    return slope, float(theirs.mean() - slope * ours.mean())


class EncoderStage:
    """Opens the encoder at once, so that a wrong name stops a run before it has trained."""

    def __init__(self, data: Prepared, recipe: Recipe, settings: EncoderSettings) -> None:
        require(
            data.passages is not None,
            "scorer=encoder needs the places of the mentions, which MultiR protobuf lacks",
        )
        self._data, self._recipe, self._settings = data, recipe, settings
        self._encoder = TextEncoder(settings.encoder, settings.layers, _LAYER_SHARE)

    def fit(self, model: RelationModel, trainer: object, progress: bool = False) -> Encoded:
        """`trainer` has trained the sparse `model`, and may have estimated the bonus on the way."""
        data, recipe, settings, encoder = self._data, self._recipe, self._settings, self._encoder
        assert data.passages is not None
        most = settings.sentences_per_bag or (_NAME_SENTENCES if data.typing else _PAIR_SENTENCES)
        if isinstance(trainer, LikelihoodTrainer):
            bags, bonus, search = trainer.bags, trainer.bonus, None
        else:
            bags, bonus, search = data.bags, recipe.bonus(data), recipe.inference
        rows, offsets = first_rows(data.bags.offsets, most)
        if len(bags) != len(data.bags):  # Mintz makes a bag of each sentence
            offsets, bonus = np.arange(len(rows) + 1), bonus[rows]
        lesson = Lesson(data.passages.take(rows), offsets, bonus, search, bool(data.typing))
        cache = cache_folder() / "states" if settings.keep_states else None
        began, device = time.perf_counter(), recipe.trainer.device
        reader = FrozenReader(encoder.to(device), cache, progress)
        states = reader.read(lesson.passages)
        encoded, rng = time.perf_counter(), np.random.default_rng([recipe.seed, 0, 2])
        sparse, share = model.relations.row_scores(data.bags.features), settings.sparse_share
        layouts = layouts_of(lesson.passages)
        with torch.random.fork_rng():
            torch.manual_seed(rng.integers(2**62))
            network = fit_network(lesson, states, settings.epochs, device, rng)
            if share and model.relations.multilabel:
                # Alone, it learns which names the table likes. The two together judge better
                # which sentences state a fact, so a second network learns from their verdict.
                own = network_scores(network, states, layouts)
                lesson = lesson.taught_by(own.lerp(sparse[rows], share))
                network = fit_network(lesson, states, settings.epochs, device, rng)
            if settings.fine_tune:
                epochs, rate = settings.fine_tune_epochs, settings.fine_tune_rate
                fine_tune(lesson, encoder, network, epochs, rate, rng, progress)
                reader = FrozenReader(encoder, progress=progress)
                states = reader.read(lesson.passages)
        if isinstance(recipe.model, AutoSettings) and not data.typing:
            plain = replace(model.relations, bias=np.zeros(len(data.labels), np.float32))
            network.adjust_like(recipe.model.adjusted(plain, data.bags.facts))
        own = network_scores(network, states, layouts)
        if data.typing and share:  # the prior already knows how common each type is
            network.shift(-own[:, 1:].mean(dim=0))
        report = {
            "layers": encoder.model.config.num_hidden_layers,
            "sentences": len(rows),
            "encoding_seconds": encoded - began,
            "learning_seconds": time.perf_counter() - encoded,
        }
        # A perceptron's scores have no unit of their own; the others are log-odds already.
        scale = _spread(own) / _spread(sparse[rows]) if search and not data.typing else 1.0
        mixed, slope, shift = own.lerp(scale * sparse[rows], share), 1.0, 0.0
        if model.relations.multilabel:
            # Weight decay leaves the network too unsure, and the sparse scorer is calibrated.
            slope, shift = _matching(mixed, sparse[rows], 2 * int(data.bags.facts.sum()))
            network.shift(torch.tensor(shift / slope / (1 - share)))
        weights = slope * (1 - share), slope * share * scale
        model = replace(model, encoder=EncoderScorer(encoder, network, *weights))
        if data.tuning is not None and model.typing and model.typing.names:
            dev = data.splits["dev"]
            scores = model.relations.row_scores(dev.rows)
            scores = model.completed(scores, dev.names, dev.passages, reader)
            network.shift(share_shift(scores[:, 1:], data.tuning) / (1 - share))
        results = {name: score_split(model, split, reader) for name, split in data.splits.items()}
        mixed[:, 1:] += shift / slope
        sparse[rows] = mixed
        return Encoded(model, results, sparse.argmax(dim=1).numpy(), report)
