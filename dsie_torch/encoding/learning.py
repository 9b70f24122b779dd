"""Train the network on bags and their bonus: over frozen states, and then with the encoder."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from dsie_torch.data.passages import Passages
from dsie_torch.encoding.encoder import TextEncoder
from dsie_torch.encoding.network import SpanNetwork, layouts_of
from dsie_torch.encoding.states import States
from dsie_torch.inference import Search, solve
from dsie_torch.nn import MarginalLoss
from dsie_torch.ragged import offsets_of, row_of_each, take_rows

_RATE = 2e-3
_FORGETTING = 8.0  # rate * decay * steps, so that the decay suits data of any size
_BATCH, _FEWEST_STEPS = 128, 100  # bags; steps an epoch
_TUNING_BATCH, _TUNING_SENTENCES = 16, 16  # bags; sentences of a bag
_EMPTY_PER_FULL = 2  # bags without a fact that an epoch draws, for each bag with one
_SAMPLE = 5_000

Scorer = Callable[[np.ndarray], torch.Tensor]  # from a lesson's rows to [rows, labels]


def first_rows(offsets: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows that remain if a bag keeps at most its `most` first, and their offsets."""
    places = np.arange(offsets[-1]) - offsets[row_of_each(offsets)]
    return np.flatnonzero(places < most), offsets_of(np.minimum(np.diff(offsets), most))


@dataclass(frozen=True)
class Lesson:
    """What the network learns from."""

    passages: Passages  # bag after bag
    offsets: np.ndarray
    bonus: torch.Tensor  # [bags, labels]
    search: Search | None  # None sums the labels out instead of searching for the best
    closed: bool = False  # NA is no label, as in typing
    targets: torch.Tensor | None = None  # [sentences, relations] in place of the bonus

    def taught_by(self, scores: torch.Tensor) -> "Lesson":
        """With each sentence's chance of stating each relation, given `scores` and the table."""
        leads = (scores - scores[:, :1]).requires_grad_()
        loss = MarginalLoss()(leads, torch.from_numpy(self.offsets), self.bonus)
        # The gradient is the prior less the posterior.
        posterior = leads.detach().sigmoid() - torch.autograd.grad(loss, leads)[0]
        return replace(self, targets=posterior[:, 1:].clamp(0, 1))

    def capped(self, most: int) -> "Lesson":
        rows, offsets = first_rows(self.offsets, most)
        targets = None if self.targets is None else self.targets[rows]
        return replace(self, passages=self.passages.take(rows), offsets=offsets, targets=targets)

    def loss(self, scores_of: Scorer, bags: np.ndarray) -> torch.Tensor:
        rows, offsets = take_rows(self.offsets, bags)
        scores = scores_of(rows)
        if self.targets is not None:
            return nn.functional.binary_cross_entropy_with_logits(
                scores[:, 1:], self.targets[rows].to(scores), reduction="sum"
            )
        bounds, bonus = torch.from_numpy(offsets).to(scores.device), self.bonus[bags].to(scores)
        if self.search is None:
            return MarginalLoss()(scores, bounds, bonus)
        if self.closed:
            scores = nn.functional.pad(scores[:, 1:], (1, 0), value=-1e4)
        # The perceptron's own loss is least where a network gives every label one score.
        targets = solve(scores.detach(), bounds, bonus, self.search).labels
        return nn.functional.cross_entropy(scores, targets, reduction="sum")


def _descend(
    lesson: Lesson,
    scores_of: Scorer,
    groups: list[tuple[list[nn.Parameter], float, float]],
    epochs: int,
    batch: int,
    rng: np.random.Generator,
    progress: str | None = None,
) -> None:
    """AdamW on `groups` of (parameters, rate, forgetting), with a short warm-up and a decay."""
    full = (lesson.bonus > 0).any(dim=1).numpy()
    listed, empty = np.flatnonzero(full), np.flatnonzero(~full)
    drawn = min(len(empty), max(_EMPTY_PER_FULL * len(listed), batch))
    steps = max(-(-(len(listed) + drawn) // batch), min(len(listed) + drawn, _FEWEST_STEPS))
    total = steps * epochs
    optimizer = torch.optim.AdamW(
        {"params": weights, "lr": rate, "weight_decay": forgetting / rate / total}
        for weights, rate, forgetting in groups
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min(0.05 + 20 * step / total, 1 - step / total)
    )
    orders = (
        rng.permutation(np.r_[listed, rng.choice(empty, drawn, replace=False)])
        for _ in range(epochs)
    )
    batches = (bags for order in orders for bags in np.array_split(order, steps))
    for bags in tqdm(batches, progress, total, disable=not progress):
        optimizer.zero_grad()
        # Each bag without a fact stands for those that were not drawn.
        parts = (bags[full[bags]], 1.0), (bags[~full[bags]], len(empty) / max(drawn, 1))
        for part, weight in parts:
            if len(part):
                (lesson.loss(scores_of, part) * weight / len(bags)).backward()
        optimizer.step()
        schedule.step()


def fit_network(
    lesson: Lesson, states: States, epochs: int, device: str, rng: np.random.Generator
) -> SpanNetwork:
    layouts, rows = layouts_of(lesson.passages), len(lesson.passages)
    network = SpanNetwork(states.vectors.shape[1], lesson.bonus.shape[1]).to(device)
    base_rates = ((lesson.bonus > 0).sum(dim=0) + 0.5) / rows
    network.start_from(states.of(rng.permutation(rows)[:_SAMPLE]), base_rates.log())
    matrices, biases = ([p for p in network.parameters() if p.dim() == axes] for axes in (2, 1))

    def scores_of(rows: np.ndarray) -> torch.Tensor:
        return network(states.of(rows), layouts[rows])

    groups = [(matrices, _RATE, _FORGETTING), (biases, _RATE, 0.0)]
    _descend(lesson, scores_of, groups, epochs, _BATCH, rng)
    return network.eval()


def fine_tune(
    lesson: Lesson,
    encoder: TextEncoder,
    network: SpanNetwork,
    epochs: int,
    rate: float,
    rng: np.random.Generator,
    progress: bool = False,
) -> None:
    """Change both in place. The network must be trained, or its noise would spoil the encoder."""
    lesson = lesson.capped(_TUNING_SENTENCES)

    def scores_of(rows: np.ndarray) -> torch.Tensor:
        passages = lesson.passages.take(rows)
        pieces = encoder.pieces(passages)
        return network(encoder(pieces)[pieces.slots], layouts_of(passages))

    # Most words occur in no step, and the optimiser would spend most of its time on them.
    encoder.model.get_input_embeddings().requires_grad_(False)
    tuned = [weight for weight in encoder.train().parameters() if weight.requires_grad]
    groups = [(tuned, rate, 0.0), (list(network.train().parameters()), _RATE / 10, 0.0)]
    title = "fine-tuning" if progress else None
    _descend(lesson, scores_of, groups, epochs, _TUNING_BATCH, rng, title)
    encoder.eval().zero_grad()
    network.eval()
