"""The network that scores a candidate from the encoder's states, and the trained scorer."""

import sys

import numpy as np
import torch
from torch import nn

from dsie_torch.data.candidates import Candidates
from dsie_torch.encoding.encoder import TextEncoder
from dsie_torch.encoding.states import FrozenReader, States
from dsie_torch.nn import Component, Model, Scorer
from dsie_torch.nn.model import rivalled

_HIDDEN = 128
_GAPS = np.array([0, 1, 2, 3, 4, 5, 7, 10, 15, 20, 30])
_LAYOUTS = 2 * (len(_GAPS) + 1)
_ROWS = 4096


def layouts_of(candidates: Candidates) -> torch.Tensor:
    """[instances] a number for the order of the two mentions and the distance between them."""
    starts, ends = candidates.spans.transpose(2, 0, 1)
    gaps = np.searchsorted(_GAPS, starts.max(axis=1) - ends.min(axis=1), "right")
    return torch.from_numpy(2 * gaps + (starts[:, 0] > starts[:, -1]))


class SpanNetwork(Component):
    """One hidden layer over the head, the tail and their context. Scores are leads over NA."""

    mean: torch.Tensor
    spread: torch.Tensor
    rivalry: torch.Tensor

    def __init__(self, width: int, labels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(3, width))
        self.register_buffer("spread", torch.ones(3, width))
        self.register_buffer("rivalry", torch.zeros(1))
        self._gain = (192 / width) ** 0.5  # so that one learning rate suits any width
        self.hidden = nn.Linear(3 * width, _HIDDEN)
        self.layout = nn.Embedding(_LAYOUTS, _HIDDEN)
        self.output = nn.Linear(_HIDDEN, labels - 1)

    @torch.no_grad()
    def start_from(self, sample: torch.Tensor, log_odds: torch.Tensor) -> None:
        """Standardise like `sample`, since a few dimensions dwarf the rest; predict `log_odds`."""
        self.mean.copy_(sample.float().mean(dim=0))
        self.spread.copy_(sample.float().std(dim=0, correction=0) + 0.01)
        self.layout.weight.mul_(0.1)
        self.output.weight.mul_(0.1)
        self.output.bias.copy_(log_odds[1:])

    def shift(self, leads: torch.Tensor) -> None:
        """Add `leads` [labels - 1] to every instance's scores."""
        self.output.bias.data += leads.to(self.mean)

    def forward(self, states: torch.Tensor, layouts: torch.Tensor) -> torch.Tensor:
        """[instances, 3, width] and [instances] give [instances, labels]."""
        inputs = ((states.to(self.mean) - self.mean) / self.spread).flatten(1)
        hidden = self.hidden(nn.functional.dropout(inputs, 0.4, self.training)) * self._gain
        hidden = nn.functional.gelu(hidden + self.layout(layouts.to(inputs.device)))
        leads = self.output(nn.functional.dropout(hidden, 0.1, self.training))
        return nn.functional.pad(rivalled(leads, self.rivalry), (1, 0))

    @torch.no_grad()
    def scores(self, states: States, layouts: torch.Tensor) -> torch.Tensor:
        """For any number of instances, on the CPU."""
        parts = (slice(start, start + _ROWS) for start in range(0, len(layouts), _ROWS))
        return torch.cat([self(states.of(rows), layouts[rows]).cpu() for rows in parts])


class EncoderScorer(Scorer):
    """The trained network's scores, added to those of the `sparse` model."""

    rows_a_call = sys.maxsize  # other chunks would round the states otherwise

    def __init__(
        self,
        sparse: Model,
        encoder: TextEncoder,
        network: SpanNetwork,
        own_weight: float,
        sparse_weight: float,
    ) -> None:
        super().__init__()
        self.sparse, self.encoder, self.network = sparse, encoder, network
        self.own_weight, self.sparse_weight = own_weight, sparse_weight
        self.reader: FrozenReader | None = None  # a run's, which keeps the states

    def forward(self, candidates: Candidates) -> torch.Tensor:
        sparse, layouts = self.sparse(candidates), layouts_of(candidates)
        scores = sparse * self.sparse_weight
        for rows, states in (self.reader or FrozenReader(self.encoder)).chunks(candidates):
            scores[rows] += self.own_weight * self.network.scores(states, layouts[rows]).to(scores)
        if self.sparse.typing:
            scores[:, 0] = sparse[:, 0]  # NA stays ruled out
        return scores

    def contributions(self, candidate: Candidates) -> dict[str, np.ndarray]:
        parts = self.sparse.contributions(candidate) if self.sparse_weight else {}
        return {name: self.sparse_weight * part for name, part in parts.items()}
