"""A trained encoder scorer, and its part of a model's folder."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from dsie_torch.data.passages import Passages
from dsie_torch.encoding.encoder import TextEncoder
from dsie_torch.encoding.network import SpanNetwork, layouts_of
from dsie_torch.encoding.states import FrozenReader, States
from dsie_torch.io.store import load_record, save_record

_ROWS = 4096


@dataclass(frozen=True)
class _Saved:
    weights: dict[str, np.ndarray]
    own_weight: float
    sparse_weight: float


@torch.no_grad()
def network_scores(network: SpanNetwork, states: States, layouts: torch.Tensor) -> torch.Tensor:
    parts = (slice(start, start + _ROWS) for start in range(0, len(layouts), _ROWS))
    return torch.cat([network(states.of(rows), layouts[rows]).cpu() for rows in parts])


@dataclass(frozen=True)
class EncoderScorer:
    encoder: TextEncoder
    network: SpanNetwork
    own_weight: float
    sparse_weight: float

    def mixed(
        self, sparse: torch.Tensor, passages: Passages, reader: FrozenReader | None = None
    ) -> torch.Tensor:
        """[instances, labels] the network's scores, added to the `sparse` scorer's."""
        scores, layouts = sparse * self.sparse_weight, layouts_of(passages)
        for instances, states in (reader or FrozenReader(self.encoder)).chunks(passages):
            own = network_scores(self.network, states, layouts[instances])
            scores[instances] += self.own_weight * own
        return scores

    def save(self, folder: Path) -> None:
        self.encoder.save(folder / "encoder")
        weights = {name: value.cpu().numpy() for name, value in self.network.state_dict().items()}
        save_record(_Saved(weights, self.own_weight, self.sparse_weight), folder, "network")

    @classmethod
    def load(cls, folder: Path, labels: int, device: str) -> "EncoderScorer":
        saved, encoder = load_record(_Saved, folder, "network"), TextEncoder(folder / "encoder")
        with torch.device("meta"):  # spares drawing weights from the caller's random numbers
            network = SpanNetwork(encoder.width, labels).eval()
        weights = {name: torch.from_numpy(value) for name, value in saved.weights.items()}
        network.load_state_dict(weights, assign=True)
        return cls(encoder.to(device), network.to(device), saved.own_weight, saved.sparse_weight)
