"""`dsie train scorer=network`: the network of `extract` learns from the sparse scorer's verdict."""

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from dsie_torch.data.bags import Bags, Batch
from dsie_torch.data.candidates import Candidates, Mentions
from dsie_torch.encoding.learning import posterior
from dsie_torch.nn import Model, Scorer
from dsie_torch.reading.lexicon import Lexicon
from dsie_torch.reading.network import PairNetwork, TwoNetworks
from dsie_torch.reading.tokens import TokenNetwork, trainer_for
from dsie_torch.settings import NetworkSettings, TrainerSettings
from dsie_torch.training import seeded

_SHARE = 0.5  # the network's, of the final log-odds
_MARGIN = 30  # tokens that are read on each side of a pair
_EPOCHS, _FEWEST_STEPS, _RATE = 5, 400, 3e-3
_RAREST, _ALWAYS = 0.12, 0.2  # of the idle rows, those in an epoch; the chance of one that all see
_LEXICON = 4_000_000  # tokens


def _ranges(candidates: Candidates) -> np.ndarray:
    spans, (first, last) = candidates.spans, candidates.windows.T
    opens, closes = spans[:, :, 0].min(axis=1) - _MARGIN, spans[:, :, 1].max(axis=1) + _MARGIN
    return np.stack([np.maximum(first, opens), np.minimum(last, closes)], 1)


def alone(candidates: Candidates) -> Candidates:
    """Each in a window of its own with no other mention, since a file may mark all or only two."""
    ranges, size = _ranges(candidates), 2 * len(candidates)
    text, order = candidates.text.excerpts(ranges), np.argsort(candidates.spans[:, :, 0], axis=1)
    edges = text.document_offsets
    spans = np.take_along_axis(candidates.spans, order[:, :, None], 1)
    start, end = (spans + (edges[:-1] - ranges[:, 0])[:, None, None]).reshape(size, 2).T
    end = np.maximum(end, start + 1)  # a name that its sentence lacks stands at the first word
    mentions = Mentions(start, end, np.arange(size), np.full(size, -1), [], [])
    arguments = np.arange(0, size, 2)[:, None] + order
    return Candidates(text, mentions, arguments, np.stack([edges[:-1], edges[1:]], 1))


class SentenceNetwork(Scorer):
    """The two err in different places, so their mean beats either."""

    rows_a_call = 1_000

    def __init__(self, sparse: Model, network: Model, share: float) -> None:
        super().__init__()
        self.sparse, self.network, self.share = sparse, network, share

    def forward(self, candidates: Candidates) -> torch.Tensor:
        return self.sparse(candidates).lerp(self.network(alone(candidates)), self.share)

    def contributions(self, candidate: Candidates) -> dict[str, np.ndarray]:
        parts = self.sparse.contributions(candidate)
        return {name: (1 - self.share) * part for name, part in parts.items()}


class _Pupil(Model):
    targets: torch.Tensor  # [rows, relations]

    def table_loss(self, scores: torch.Tensor, batch: Batch) -> torch.Tensor:
        assert batch.bags.weights is not None
        weights = torch.from_numpy(batch.bags.weights[batch.chosen]).to(scores)[:, None]
        wanted = self.targets[batch.rows].to(scores)
        return binary_cross_entropy_with_logits(scores[:, 1:], wanted, weights, reduction="sum")


def _drawn(
    candidates: Candidates, targets: torch.Tensor, settings: NetworkSettings, seed: int
) -> tuple[Bags, np.ndarray]:
    """A bag for each row that an epoch draws, over all the epochs; and those rows."""
    seen = (targets.amax(1).numpy() / _ALWAYS).clip(_RAREST, 1)
    share = min(1, settings.tokens / (seen @ np.diff(_ranges(candidates))[:, 0]))
    rng, epochs = np.random.default_rng([seed, 3]), settings.epochs or _EPOCHS
    rows = np.concatenate(
        [np.flatnonzero(rng.random(len(seen)) < share * seen) for _ in range(epochs)]
    )
    rows = np.append(rows, seen.argmax())  # never none
    distinct, places = np.unique(rows, return_inverse=True)
    each, own = np.arange(len(rows) + 1), alone(candidates.take(distinct)).take(places)
    facts = nn.functional.pad(targets[rows] > 0.5, (1, 0)).numpy()
    return Bags(each, facts, own, groups=each[:-1], weights=1 / seen[rows]), rows


def with_network(
    model: Model,
    bags: Bags,
    bonus: torch.Tensor,
    scores: torch.Tensor,
    settings: NetworkSettings,
    seed: int,
    device: torch.device,
    progress: bool,
) -> Model:
    """`model` gave the rows of `bags` these `scores`. The table's `bonus` corrects them."""
    candidates, targets = bags.readable(), posterior(scores, bags.offsets, bonus.cpu())
    text = candidates.text.excerpts(np.array([[0, min(len(candidates.text.tokens), _LEXICON)]]))
    lexicon, networks = Lexicon.of(text, [text]), []
    for own in range(2 * seed, 2 * seed + (settings.networks or 1)):
        with seeded(own):
            tokens = TokenNetwork(lexicon, settings.width)
            network = PairNetwork(tokens, len(model.labels), np.empty(0, np.int64), 1.0)
        network.first.bias.data[:] = ((targets.sum(0) + 0.5) / len(targets)).log()
        drawn, rows = _drawn(candidates, targets, settings, own)
        pupil = _Pupil(network, labels=model.labels)
        pupil.targets, title = targets[rows], "the network" if progress else None
        training = TrainerSettings(1, device=str(device), learning_rate=_RATE)
        outputs: list[nn.Module] = [network.first, network.second]
        trainer_for(pupil, outputs, drawn, training, own, (_FEWEST_STEPS, np.inf), title).fit()
        networks.append(network)
    taught = Model(TwoNetworks(*networks) if networks[1:] else network, labels=model.labels)
    taught.shift.copy_(model.shift)
    taught.rivalry.copy_(model.rivalry)
    both = SentenceNetwork(model, taught, _SHARE)
    return Model(both, labels=model.labels, arity=2).to(device).eval()
