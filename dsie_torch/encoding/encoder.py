"""A pretrained encoder that reads each sentence once, and gives a vector for each span of it."""

import hashlib
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from dsie_torch.data.bags import number_rows
from dsie_torch.data.candidates import Candidates
from dsie_torch.io.files import StrPath
from dsie_torch.nn import Component
from dsie_torch.nn.eight_bits import at_full_speed
from dsie_torch.ragged import offsets_of, row_of_each, take_rows

_WINDOW = 256  # word pieces; a longer sentence is read in several windows
_BATCH = 1024  # word pieces, with padding


class Pieces(NamedTuple):
    """Some instances as the encoder sees them."""

    ids: np.ndarray  # window after window
    offsets: np.ndarray  # [windows + 1]
    inner: np.ndarray  # the places in `ids` that are text, and no marker of the encoder's
    spans: np.ndarray  # [distinct spans, (start, end)] in `inner`
    slots: np.ndarray  # [instances, (head, tail, context)] in `spans`


def _word_spans(candidates: Candidates) -> np.ndarray:
    """[n, 3, 2] from the window's start. The context lies between two mentions, or around one."""
    spans, windows = candidates.spans[:, [0, -1]], candidates.windows
    single = (spans[:, 0] == spans[:, 1]).all(axis=1, keepdims=True)
    context = np.where(single, windows, candidates.gaps)
    return np.concatenate([spans, context[:, None]], axis=1) - windows[:, :1, None]


class TextEncoder(Component):
    """Opens `name`, on the Hugging Face Hub or a folder, with `layers` or that `share` of all."""

    def __init__(self, name: StrPath, layers: int | None = None, share: float = 1.0) -> None:
        from dsie_torch.encoding.pretrained import open_pretrained  # an optional extra

        super().__init__()
        self.tokenizer, self.model = open_pretrained(name, layers, share)
        self.tokenizer.truncation_side = "right"
        self.width: int = self.model.config.hidden_size
        # RoBERTa keeps two positions for itself.
        positions = getattr(self.model.config, "max_position_embeddings", 0) - 2
        self._window = min(_WINDOW, self.tokenizer.model_max_length, positions % 2**31)
        self.eval()

    def pieces(self, candidates: Candidates) -> Pieces:
        text, (sentences, sentence) = candidates.text, candidates.distinct_windows()
        words = [
            [text.words[at] for at in text.tokens[a:b].tolist()] for a, b in sentences.tolist()
        ]
        firsts = offsets_of(np.array([len(each) for each in words]))
        # Tokens joined by spaces, so that raw and tokenised text look alike.
        windows = self.tokenizer(
            [" ".join(each) for each in words],
            truncation=True,
            max_length=self._window,
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
            return_special_tokens_mask=True,
        )
        offsets = offsets_of(np.array([len(ids) for ids in windows["input_ids"]]))
        inner = np.flatnonzero(np.concatenate(windows["special_tokens_mask"]) == 0)
        owner = np.array(windows["overflow_to_sample_mapping"])[row_of_each(offsets)[inner]]
        ends = np.array([end for window in windows["offset_mapping"] for _, end in window])
        letters = offsets_of(np.array([len(word) + 1 for each in words for word in each], int))
        last_letters = letters[firsts[owner]] + np.maximum(ends[inner] - 1, 0)
        wanted = letters[_word_spans(candidates) + firsts[sentence, None, None]].reshape(-1, 2)
        spans = np.searchsorted(np.maximum.accumulate(last_letters), wanted)
        slots, distinct = number_rows(*spans.T)
        ids = np.concatenate(windows["input_ids"]).astype(np.int64)
        return Pieces(ids, offsets, inner, spans[distinct], slots.reshape(-1, 3))

    def _states(self, pieces: Pieces) -> torch.Tensor:
        """[pieces, width] Windows of like length share a batch, which spares the padding."""
        device, lengths = self.model.device, np.diff(pieces.offsets)
        order, parts, places = np.argsort(-lengths, kind="stable"), [], []
        while len(order) and (longest := lengths[order[0]]):
            batch, order = np.split(order, [_BATCH // longest])
            mask = np.arange(longest) < lengths[batch, None]
            places.append((pieces.offsets[batch, None] + np.arange(longest))[mask])
            ids = np.full(mask.shape, self.tokenizer.pad_token_id or 0)
            ids[mask] = pieces.ids[places[-1]]
            inputs, real = (torch.as_tensor(part, device=device) for part in (ids, mask))
            with at_full_speed(self.model):
                states = self.model(input_ids=inputs, attention_mask=real.long())[0]
            parts.append(states[real].float())
        return torch.cat(parts)[np.argsort(np.concatenate(places))]

    def forward(self, pieces: Pieces) -> torch.Tensor:
        """[spans, width] the mean state of each span's pieces; zeros for an empty span."""
        inside, offsets = take_rows(pieces.spans.ravel(), 2 * np.arange(len(pieces.spans)))
        states = self._states(pieces)
        ids, bounds = (
            torch.as_tensor(part, device=states.device) for part in (pieces.inner[inside], offsets)
        )
        return nn.functional.embedding_bag(ids, states, bounds, include_last_offset=True)

    def fingerprint(self) -> str:
        """Of the weights and the architecture, wherever they came from."""
        from dsie_torch.encoding.pretrained import UNUSED

        digest = hashlib.sha256(self.model.config.to_json_string().encode())
        for name, weight in self.model.state_dict().items():
            if not name.startswith(UNUSED):
                digest.update(weight.cpu().contiguous().numpy())
        return digest.hexdigest()

    def save_folder(self, folder: Path) -> None:
        from dsie_torch.encoding.pretrained import quiet

        with quiet():
            self.model.save_pretrained(folder)
            self.tokenizer.save_pretrained(folder)
        for file in folder.glob("*.safetensors"):  # written for their owner alone
            shutil.copymode(folder / "config.json", file)
