"""The network that scores an instance from the encoder's states."""

import numpy as np
import torch
from torch import nn

from dsie_torch.data.passages import Passages
from dsie_torch.nn.classifier import Classifier

_HIDDEN = 128
_GAPS = np.array([0, 1, 2, 3, 4, 5, 7, 10, 15, 20, 30])
_LAYOUTS = 2 * (len(_GAPS) + 1)


def layouts_of(passages: Passages) -> torch.Tensor:
    """[instances] a number for the order of the two mentions and the distance between them."""
    starts, ends = passages.spans.transpose(2, 0, 1)
    gaps = np.searchsorted(_GAPS, starts.max(axis=1) - ends.min(axis=1), "right")
    return torch.from_numpy(2 * gaps + (starts[:, 0] > starts[:, 1]))


class SpanNetwork(nn.Module):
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

    def adjust_like(self, classifier: Classifier) -> None:
        """Add its bias to the trained one, and take its rivalry between relations."""
        self.shift(torch.as_tensor(classifier.bias)[1:])
        self.rivalry.fill_(classifier.rivalry)

    def forward(self, states: torch.Tensor, layouts: torch.Tensor) -> torch.Tensor:
        """[instances, 3, width] and [instances] give [instances, labels]."""
        inputs = ((states.to(self.mean) - self.mean) / self.spread).flatten(1)
        hidden = self.hidden(nn.functional.dropout(inputs, 0.4, self.training)) * self._gain
        hidden = nn.functional.gelu(hidden + self.layout(layouts.to(inputs.device)))
        leads = self.output(nn.functional.dropout(hidden, 0.1, self.training))
        leads = leads.lerp(leads.amax(dim=1, keepdim=True), -self.rivalry)
        return nn.functional.pad(leads, (1, 0))
