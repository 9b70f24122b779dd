"""A pretrained encoder's state for every token, which the finder and the scorer share."""

from collections import OrderedDict
from weakref import WeakKeyDictionary

import numpy as np
import torch

from dsie_torch.data.candidates import Candidates, Mentions
from dsie_torch.encoding.encoder import TextEncoder
from dsie_torch.keys import span_keys, string_keys
from dsie_torch.nn import Component
from dsie_torch.ragged import offsets_of, row_of_each
from dsie_torch.reading.tokens import Windows, in_batches
from dsie_torch.text.text import Text

_MOST_BYTES, _TOKENS_A_CALL = 3 << 30, 8_000
_DEFAULTS = {"en": "google-bert/bert-base-cased"}
_MULTILINGUAL = "google-bert/bert-base-multilingual-cased"
# Not in the encoder, or the states would be sent to every worker.
_remembered: WeakKeyDictionary[TextEncoder, OrderedDict[int, torch.Tensor]] = WeakKeyDictionary()


def default_encoder(language: str) -> str:
    return _DEFAULTS.get(language, _MULTILINGUAL)


class TokenStates(Component):
    """Frozen, it reads a window once and remembers it. With a `rate` it is fine-tuned instead."""

    mean: torch.Tensor
    spread: torch.Tensor

    def __init__(self, encoder: TextEncoder, rate: float | None = None) -> None:
        super().__init__()
        self.encoder, self.width, self.own_rate = encoder, encoder.width, rate
        encoder.requires_grad_(rate is not None)
        # Most words occur in no step, and the optimiser would spend most of its time on them.
        encoder.model.get_input_embeddings().requires_grad_(False)
        self.register_buffer("mean", torch.zeros(self.width))
        self.register_buffer("spread", torch.ones(self.width))

    def train(self, mode: bool = True) -> TokenStates:
        return super().train(mode and self.own_rate is not None)

    @property
    def _memory(self) -> OrderedDict[int, torch.Tensor]:
        return _remembered.setdefault(self.encoder, OrderedDict())

    def _encoded(self, text: Text, ranges: np.ndarray) -> torch.Tensor:
        windows = Windows(text, ranges)
        at, each = windows.positions, np.arange(len(windows.positions))
        tokens = Mentions(at, at + 1, each, each, [], [])
        pieces = self.encoder.pieces(
            Candidates(text, tokens, each[:, None], ranges[row_of_each(windows.offsets)])
        )
        return self.encoder(pieces)[pieces.slots[:, 0]]

    @torch.no_grad()
    def _recalled(self, text: Text, ranges: np.ndarray) -> torch.Tensor:
        whole, memory = Windows(text, ranges), self._memory
        words = text.per_word(string_keys)[text.tokens[whole.positions]]
        keys = span_keys(words, whole.offsets[:-1], whole.offsets[1:]).tolist()
        if new := [at for at, key in enumerate(keys) if key not in memory]:
            parts = [
                self._encoded(text, part).half().cpu()
                for part in in_batches(ranges[new], _TOKENS_A_CALL)
            ]
            states = torch.cat(parts).split(np.diff(ranges[new])[:, 0].tolist())
            memory.update({keys[at]: own.clone() for at, own in zip(new, states, strict=True)})
            vars(memory)["size"] = vars(memory).get("size", 0) + sum(own.nbytes for own in states)
        found = torch.cat([memory[key] for key in keys])
        while vars(memory)["size"] > _MOST_BYTES:
            vars(memory)["size"] -= memory.popitem()[1].nbytes  # the oldest are needed again
        return found.to(self.mean)

    def forward(self, windows: Windows) -> torch.Tensor:
        """[tokens, width]"""
        text = windows.text
        numbers, own = np.unique(text.window_of(windows.positions), return_inverse=True)
        ranges = text.windows[numbers[:, None] + [0, 1]]
        if self.training:
            self._memory.clear()
        states = (self._encoded if self.training else self._recalled)(text, ranges)
        shift = offsets_of(np.diff(ranges)[:, 0])[:-1] - ranges[:, 0]
        return (states[windows.positions + shift[own]] - self.mean) / self.spread

    def start_from(self, sample: Windows) -> TokenStates:
        """Standardise like `sample`, since a few dimensions dwarf the rest."""
        states = self.eval()(sample)
        self.mean, self.spread = states.mean(0), states.std(0, correction=0) + 0.01
        return self
