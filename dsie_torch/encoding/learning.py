"""The second half of a run with `scorer=encoder`, from the sparse model and its bonus onwards."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from dsie_torch.cache_folder import cache_folder
from dsie_torch.data.bags import Bags, Batch
from dsie_torch.encoding.encoder import TextEncoder
from dsie_torch.encoding.scorer import EncoderScorer, SpanNetwork, layouts_of
from dsie_torch.encoding.settings import EncoderSettings
from dsie_torch.encoding.states import FrozenReader, States
from dsie_torch.nn import MarginalLoss, Model, PerceptronLoss, Scorer, SolvedLoss
from dsie_torch.nn.missing_data import FixedBonus
from dsie_torch.ragged import offsets_of, row_of_each
from dsie_torch.training import Trainer, TrainerSettings, seeded, warm_up_and_decay

_ENCODER = "distilbert/distilbert-base-uncased"
LAYER_SHARE = 2 / 3  # the last layers serve the task that the encoder was pretrained on
_PAIR_SENTENCES, _NAME_SENTENCES = 200, 1
_RATE = 2e-3
_FORGETTING = 8.0  # rate * decay * steps, so that the decay suits data of any size
_BATCH, _FEWEST_STEPS = 128, 100  # bags; steps an epoch
_TUNING_BATCH, _TUNING_SENTENCES = 16, 16  # bags; sentences of a bag
_EMPTY_PER_FULL = 2  # bags without a fact that an epoch draws, for each bag with one
_SAMPLE = 5_000


def _first_rows(offsets: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows that remain if a bag keeps at most its `most` first, and their offsets."""
    places = np.arange(offsets[-1]) - offsets[row_of_each(offsets)]
    return np.flatnonzero(places < most), offsets_of(np.minimum(np.diff(offsets), most))


def posterior(scores: torch.Tensor, offsets: np.ndarray, bonus: torch.Tensor) -> torch.Tensor:
    """[rows, relations] each sentence's chance of stating each, given `scores` and the table."""
    leads = (scores - scores[:, :1]).requires_grad_()
    loss = MarginalLoss()(leads, torch.from_numpy(offsets), bonus)
    # The gradient is the prior less the posterior.
    return (leads.detach().sigmoid() - torch.autograd.grad(loss, leads)[0])[:, 1:].clamp(0, 1)


class _Learning(Scorer):
    """The network, over stored `states` or over an encoder that learns too."""

    def __init__(self, network: SpanNetwork, source: States | TextEncoder, closed: bool) -> None:
        super().__init__()
        self.network, self.source, self.closed = network, source, closed

    def of_batch(self, batch: Batch) -> torch.Tensor:
        if isinstance(self.source, States):
            states = self.source.of(batch.rows)
        else:
            pieces = self.source.pieces(batch.candidates)
            states = self.source(pieces)[pieces.slots]
        scores = self.network(states, layouts_of(batch.candidates))
        return nn.functional.pad(scores[:, 1:], (1, 0), value=-1e4) if self.closed else scores


class _Lesson(Model):
    targets: torch.Tensor | None = None  # [rows, relations] in place of the table

    def table_loss(self, scores: torch.Tensor, batch: Batch) -> torch.Tensor:
        if self.targets is None or batch.bags.weights is None:
            return super().table_loss(scores, batch)
        weights = np.repeat(
            batch.bags.weights[batch.chosen], np.diff(batch.bags.offsets)[batch.chosen]
        )
        return nn.functional.binary_cross_entropy_with_logits(
            scores[:, 1:],
            self.targets[batch.rows].to(scores),
            torch.from_numpy(weights).to(scores)[:, None],
            reduction="sum",
        )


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

    def __init__(
        self, bags: Bags, settings: EncoderSettings, seed: int, device: torch.device, progress: bool
    ) -> None:
        self._all, self._settings, self._device, self._progress = bags, settings, device, progress
        self._encoder = TextEncoder(settings.encoder or _ENCODER, settings.layers, LAYER_SHARE).to(
            device
        )
        self._rng = np.random.default_rng([seed, 0, 2])
        self._targets: torch.Tensor | None = None

    def _descend(
        self,
        network: SpanNetwork,
        source: States | TextEncoder,
        groups: list[tuple[list[nn.Parameter], float, float]],
    ) -> None:
        """AdamW on `groups` of (parameters, rate, forgetting)."""
        tuning, settings, bags = source is self._encoder, self._settings, self._bags
        epochs, size = (
            (settings.fine_tune_epochs, _TUNING_BATCH) if tuning else (settings.epochs, _BATCH)
        )
        rows, offsets = _first_rows(bags.offsets, _TUNING_SENTENCES if tuning else bags.offsets[-1])
        full = bags.facts.any(axis=1)
        listed, empty = np.flatnonzero(full), np.flatnonzero(~full)
        drawn = min(len(empty), max(_EMPTY_PER_FULL * len(listed), size))
        steps = max(-(-(len(listed) + drawn) // size), min(len(listed) + drawn, _FEWEST_STEPS))
        # Each bag without a fact stands for those that were not drawn.
        weights = np.where(full, 1, len(empty) / max(drawn, 1)) * steps / (len(listed) + drawn)
        bags = replace(
            bags, offsets=offsets, candidates=bags.readable().take(rows), weights=weights
        )

        def sampler(rng: np.random.Generator) -> list[np.ndarray]:
            chosen = np.r_[listed, rng.choice(empty, drawn, replace=False)]
            return np.array_split(rng.permutation(chosen), steps)

        solved = isinstance(self._loss, PerceptronLoss)
        scorer = _Learning(network, source, closed=solved and bags.readable().arity == 1)
        lesson = _Lesson(scorer, FixedBonus(self._bonus), self._loss, labels=self._labels)
        lesson.targets = None if self._targets is None else self._targets[rows]
        optimizer = torch.optim.AdamW(
            {"params": own, "lr": rate, "weight_decay": forgetting / rate / steps / epochs}
            for own, rate, forgetting in groups
        )
        Trainer(
            lesson,
            bags,
            settings=TrainerSettings(epochs, warmup_epochs=0),
            optimizer=optimizer,
            scheduler=warm_up_and_decay,
            sampler=sampler,
            progress="fine-tuning" if tuning and self._progress else None,
            seed=int(self._rng.integers(2**62)),
        ).fit()

    def _network(self, states: States) -> SpanNetwork:
        rows, facts = len(states.slots), torch.from_numpy(self._bags.facts)
        with seeded(int(self._rng.integers(2**62))):
            network = SpanNetwork(self._encoder.width, facts.shape[1]).to(self._device)
        base_rates = (facts.sum(dim=0) + 0.5) / rows
        network.start_from(states.of(self._rng.permutation(rows)[:_SAMPLE]), base_rates.log())
        matrices, biases = ([p for p in network.parameters() if p.dim() == axes] for axes in (2, 1))
        self._descend(network, states, [(matrices, _RATE, _FORGETTING), (biases, _RATE, 0.0)])
        return network

    def _fine_tune(self, network: SpanNetwork) -> None:
        """The network must be trained, or its noise would spoil the encoder."""
        # Most words occur in no step, and the optimiser would spend most of its time on them.
        self._encoder.model.get_input_embeddings().requires_grad_(False)
        tuned = [weight for weight in self._encoder.parameters() if weight.requires_grad]
        rate = self._settings.fine_tune_rate
        self._descend(
            network, self._encoder, [(tuned, rate, 0.0), ([*network.parameters()], _RATE / 10, 0.0)]
        )

    def fit(self, model: Model, trained: Model, bags: Bags, sparse: torch.Tensor) -> Model:
        """`trained` has learned from `bags`, and `model` is what predicts with its scorer.

        `sparse` holds its scores of the training rows, and gets the new model's in their place.
        """
        settings, typing, share = self._settings, model.arity == 1, self._settings.sparse_share
        most = settings.sentences_per_bag or (_NAME_SENTENCES if typing else _PAIR_SENTENCES)
        (rows, offsets), chosen = _first_rows(self._all.offsets, most), np.arange(len(bags))
        if len(bags) != len(self._all):  # Mintz makes a bag of each sentence
            offsets, chosen = np.arange(len(rows) + 1), rows
        self._bonus, self._labels = trained.missing.bonus(bags, chosen).cpu(), model.labels
        solved = isinstance(trained.loss, PerceptronLoss)
        self._loss = (
            SolvedLoss(trained.loss.search)
            if isinstance(trained.loss, PerceptronLoss)
            else trained.loss
        )
        candidates = bags.readable().take(rows)
        self._bags = Bags(offsets, (self._bonus > 0).numpy(), candidates)
        began = time.perf_counter()
        cache = cache_folder() / "states" if settings.keep_states else None
        reader = FrozenReader(self._encoder, cache, self._progress)
        states, layouts = reader.read(candidates), layouts_of(candidates)
        encoded = time.perf_counter()
        network = self._network(states)
        if share and model.multilabel:
            # Alone, it learns which names the table likes. The two together judge better
            # which sentences state a fact, so a second network learns from their verdict.
            both = network.scores(states, layouts).lerp(sparse[rows], share)
            self._targets = posterior(both, offsets, self._bonus)
            network = self._network(states)
        if settings.fine_tune:
            self._fine_tune(network)
            reader = FrozenReader(self._encoder, progress=self._progress)
            states = reader.read(candidates)
        network.shift(model.shift[1:])
        network.rivalry.copy_(model.rivalry)
        own = network.scores(states, layouts)
        if typing and share:  # the prior already knows how common each type is
            network.shift(-own[:, 1:].mean(dim=0))
        self._report = {
            "layers": self._encoder.model.config.num_hidden_layers,
            "sentences": len(rows),
            "encoding_seconds": encoded - began,
            "learning_seconds": time.perf_counter() - encoded,
        }
        # A perceptron's scores have no unit of their own; the others are log-odds already.
        scale = _spread(own) / _spread(sparse[rows]) if solved and not typing else 1.0
        mixed, slope, shift = own.lerp(scale * sparse[rows], share), 1.0, 0.0
        if model.multilabel:
            # Weight decay leaves the network too unsure, and the sparse scorer is calibrated.
            slope, shift = _matching(mixed, sparse[rows], 2 * int(self._all.facts.sum()))
            network.shift(torch.tensor(shift / slope / (1 - share)))
        mixed[:, 1:] += shift / slope
        sparse[rows] = mixed
        weights = slope * (1 - share), slope * share * scale
        self._scorer = EncoderScorer(model, self._encoder, network, *weights)
        self._scorer.reader = reader
        whole = Model(
            self._scorer, labels=model.labels, multilabel=model.multilabel, arity=model.arity
        )
        return whole.to(self._device).eval()

    def shift(self, leads: torch.Tensor) -> None:
        """Add `leads` [labels - 1] to the fitted model's scores."""
        self._scorer.network.shift(leads / self._scorer.own_weight)

    def finish(self) -> dict[str, Any]:
        """Keep no more states, since later text may be private, and say what was done."""
        self._scorer.reader = None
        return self._report
