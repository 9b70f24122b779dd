"""A small network that gives each token of some windows a state, and how such networks learn."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

from dsie_torch.data.bags import Bags
from dsie_torch.nn import Component, Model
from dsie_torch.nn.precision import Dense, fast_dtype, in_fast_dtype, usual_size
from dsie_torch.ragged import offsets_of, row_of_each, take_rows
from dsie_torch.reading.lexicon import PAIRS, PARTS, STATISTICS, WORD, Lexicon
from dsie_torch.reading.swaps import Swaps
from dsie_torch.settings import TrainerSettings
from dsie_torch.text.text import Text
from dsie_torch.training import Trainer
from dsie_torch.training.muon import Muon

_STEPS = 1, 2, 4  # between the tokens that each layer joins
_DROPOUT, _DECAY = 0.25, 0.05
# Embeddings are scaled down, and so learn slowly: at full speed they learn the table by heart.
_EMBEDDING_SCALE = 0.2
_STRETCH = 64  # tokens that the LSTM reads in a row
_STRETCHES, _LEARNED_STRETCHES = 120, 40  # rows that it reads at once, and learns from at once
_BATCH, _SMALLEST_BATCH, _STEPS_AN_EPOCH = 1_500, 400, 80  # tokens
_MOST_EPOCHS, _BRIEF = 80, 160  # for a text of a few pages; unless they make fewer steps than this

Draw = Callable[[np.random.Generator], np.ndarray]  # bool [bags] those that an epoch sees


class Windows:
    """Token ranges of a text, laid end to end."""

    def __init__(self, text: Text, ranges: np.ndarray) -> None:
        self.text, self.ranges = text, ranges
        self.positions, self.offsets = take_rows(ranges.ravel(), 2 * np.arange(len(ranges)))
        self.shift = self.offsets[:-1] - ranges[:, 0]  # [windows] from the text's tokens to these
        owner, places = row_of_each(self.offsets), np.arange(len(self.positions))
        self.behind, self.ahead = places - self.offsets[owner], self.offsets[owner + 1] - places - 1


@lru_cache(16)
def _masks(share: float, size: int, device: torch.device, dtype: torch.dtype) -> torch.Tensor:
    draws = torch.rand(size, generator=torch.Generator().manual_seed(0))
    return ((draws >= share) / (1 - share)).to(device, dtype)


def dropped(values: torch.Tensor, share: float) -> torch.Tensor:
    """Dropout by a random stretch of one long mask. Fresh masks cost a CPU a tenth of a step."""
    if not share:
        return values
    size = values.numel()
    masks = _masks(share, 2 << max(size.bit_length(), 19), values.device, values.dtype)
    start = int(torch.randint(len(masks) - size, ()))
    return values * masks[start : start + size].view_as(values)


@lru_cache(4)
def _table(lexicon: Lexicon, device: torch.device) -> torch.Tensor:
    return torch.from_numpy(lexicon.padded).to(device, fast_dtype(device))


def _filled(rows: np.ndarray, dtype: torch.dtype) -> np.ndarray:
    """With spare rows, at least one, so that `Dense` need not copy what they select."""
    return np.pad(rows, ((0, usual_size(len(rows) + 1, dtype) - len(rows)), (0, 0)))


def _normed(norm: nn.Module, states: torch.Tensor) -> torch.Tensor:
    weight, bias = (part.to(states.dtype) for part in norm.parameters())
    return nn.functional.layer_norm(states, states.shape[1:], weight, bias)


class TokenNetwork(Component):
    """Embeddings, dilated convolutions and an LSTM. An `encoder` adds pretrained states."""

    def __init__(self, lexicon: Lexicon, width: int, encoder: Any = None) -> None:
        super().__init__()
        self.lexicon, self.width, self.encoder = lexicon, width, encoder
        self.swaps: Swaps | None = None  # while it learns
        self.dropout = _DROPOUT
        self.features = nn.EmbeddingBag(len(lexicon.features) + 1, width, mode="sum")
        nn.init.normal_(self.features.weight, std=0.1 / _EMBEDDING_SCALE)
        self.vectors = Dense(lexicon.vectors.shape[1], width)
        self.pairs = Dense(2 * lexicon.vectors.shape[1], width, bias=False)
        self.pretrained = encoder and Dense(encoder.width, width)
        self.entry = Dense(width, width)
        self.layers = nn.ModuleList(Dense(3 * width, width) for _ in _STEPS)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(len(_STEPS) + 1))
        self.memory = nn.ModuleList(nn.LSTM(width, width // 2, batch_first=True) for _ in range(2))

    def _remembered(self, states: torch.Tensor, windows: Windows) -> torch.Tensor:
        """An LSTM over short stretches, which unlike whole windows make a wide batch."""
        lengths = windows.behind + windows.ahead + 1
        place = windows.behind % -(-lengths // -(-lengths // _STRETCH))
        stretch = (place == 0).cumsum() - 1
        sizes, read = np.bincount(stretch), []
        # Those of about one size share a block, which spares most of the padding.
        at_once = _LEARNED_STRETCHES if self.training else _STRETCHES
        count = max(1, len(sizes) // at_once) if states.is_cpu else 1
        origins, shapes, areas = np.zeros_like(sizes), [], list[int]()
        for block in np.array_split(np.argsort(sizes, kind="stable"), count):
            rows = usual_size(4 * len(block), states.dtype) // 4
            shapes.append((rows, steps := usual_size(int(sizes[block[-1]]), states.dtype), -1))
            origins[block] = sum(areas) + steps * np.arange(len(block))
            areas.append(rows * steps)
        # Padding comes last in both directions, so that no state depends on the rest of its batch.
        for lstm, own in zip(self.memory, (place, sizes[stretch] - 1 - place), strict=True):
            cells = self.tensor(origins[stretch] + own)
            padded = states.new_zeros(sum(areas), self.width).index_copy_(0, cells, states)
            with in_fast_dtype(states.device):
                blocks = map(torch.Tensor.view, padded.split(areas), shapes, strict=True)
                outputs = [lstm(block)[0].flatten(0, 1) for block in blocks]
            read.append(torch.cat(outputs).index_select(0, cells))
        return torch.cat(read, 1).to(states.dtype)

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, device=self.entry.weight.device)

    def embedded(self, windows: Windows, forgetting: Any) -> torch.Tensor:
        text, tokens = windows.text, windows.text.tokens[windows.positions]
        if self.training and self.swaps:
            tokens = self.swaps(tokens, windows.positions, row_of_each(windows.offsets))
        first, size = windows.behind == 0, len(tokens)
        ids = self.tensor(self.lexicon.ids_of(text, tokens, windows.positions, first))
        table, kept = _table(self.lexicon, ids.device), (ids > 0).float()
        rows = self.tensor(_filled(self.lexicon.rows_of(text, tokens, first), table.dtype))
        vectors = table.index_select(0, rows[:, 0])
        pairs = table.index_select(0, rows[:, 1:].flatten()).view(len(rows), -1)
        if self.training:
            draws = torch.rand(size, 1, device=ids.device) / forgetting
            word = draws >= 1
            kept[:, WORD] *= word
            kept[:, PARTS] *= draws >= 0.75
            kept[:, PAIRS] *= word & torch.cat([word.roll(1), word.roll(-1)], 1)
            vectors[:size, :-STATISTICS] *= draws >= 0.5
            pairs[:size] *= draws >= 0.5
            vectors[:size] *= draws >= 0.2  # as for a word that the text never had
        states = self.features(ids, per_sample_weights=_EMBEDDING_SCALE * kept).to(table.dtype)
        states = states + (self.vectors(vectors) + self.pairs(pairs))[:size]
        if self.encoder and self.pretrained:
            states = states + self.pretrained(
                dropped(self.encoder(windows), self.dropout * self.training)
            )
        return states

    def forward(self, windows: Windows, forgetting: Any, more: Any = None) -> torch.Tensor:
        """[tokens, width]

        `forgetting` is the chance that a training step does not see which word a token is, so that
        the network learns from contexts and does not recall the table. `more` joins the embeddings.
        """
        states, share = self.embedded(windows, forgetting), self.dropout * self.training
        states, own = states if more is None else states + more.to(states), np.arange(len(states))
        spare = usual_size(len(own) + 1, states.dtype) - 1  # stands for all beyond a window
        states = nn.functional.pad(states, (0, 0, 0, spare + 1 - len(own)))
        states = self.entry(dropped(_normed(self.norms[-1], states), share))
        for step, layer, norm in zip(_STEPS, self.layers, self.norms, strict=False):
            before = np.where(windows.behind >= step, own - step, spare)
            after = np.where(windows.ahead >= step, own + step, spare)
            normed = _normed(norm, states)
            near = _filled(np.stack([before, own, after], 1), states.dtype)
            normed[spare] = 0
            joined = normed.index_select(0, self.tensor(near.ravel())).view(len(near), -1)
            states = states + dropped(layer(joined).relu_(), share)
        states = states[: len(own)]
        normed = dropped(nn.functional.layer_norm(states, [self.width]), share)
        states = states.add(self._remembered(normed, windows), alpha=2)
        return dropped(nn.functional.layer_norm(states, [self.width]) / 2, share)


def _schedule(optimizer: Optimizer, steps: int) -> LambdaLR:
    return LambdaLR(optimizer, lambda step: min((step + 1) / 30, 1, 2 * (1 - step / steps)))


def _sampler(bags: Bags, drawn: Draw | None) -> Callable[[np.random.Generator], list[np.ndarray]]:
    """Batches of whole windows, with about as many tokens in each."""
    assert bags.groups is not None
    order, offsets = np.argsort(bags.groups, kind="stable"), offsets_of(np.bincount(bags.groups))
    lengths = np.diff(bags.readable().windows[bags.offsets[order[offsets[:-1]]]])[:, 0]
    size = np.clip(lengths.sum() // _STEPS_AN_EPOCH, _SMALLEST_BATCH, _BATCH)

    def batches(rng: np.random.Generator) -> list[np.ndarray]:
        groups = rng.permutation(len(lengths))
        cuts = np.flatnonzero(np.diff(lengths[groups].cumsum() // size)) + 1
        places, ends = take_rows(offsets, groups)
        plan, kept = np.split(order[places], ends[cuts]), drawn and drawn(rng)
        return plan if kept is None else [own for one in plan if len(own := one[kept[one]])]

    return batches


def _optimizers(model: Model, outputs: list[nn.Module], rate: float) -> list[Optimizer]:
    """Muon for the hidden layers, and AdamW for the rest. An encoder has a rate of its own."""
    left = {id(weight): weight for weight in model.parameters() if weight.requires_grad}

    def taken(weights: Iterable[torch.Tensor]) -> list[torch.Tensor]:
        return [left.pop(id(weight)) for weight in weights if id(weight) in left]

    groups = [
        {"params": taken(part.parameters()), "lr": own}
        for part in model.modules()
        if (own := getattr(part, "own_rate", None))
    ]
    layers = (part for part in model.modules() if isinstance(part, nn.Linear | nn.LSTM))
    hidden = taken(
        w for one in layers if one not in outputs for w in one.parameters() if w.ndim > 1
    )
    groups.append({"params": [*left.values()]})
    adam = torch.optim.AdamW(groups, rate, (0.9, 0.98), weight_decay=_DECAY, fused=True)
    return [adam, Muon(hidden, rate, _DECAY)]


def trainer_for(
    model: Model,
    outputs: list[nn.Module],
    bags: Bags,
    settings: TrainerSettings,
    seed: int,
    steps: tuple[float, float],
    title: str | None,
    drawn: Draw | None = None,
) -> Trainer:
    """With more or fewer epochs than `settings` has, to keep within about so many `steps`."""
    sampler = _sampler(bags, drawn)
    fewest, most, brief = np.divide([*steps, _BRIEF], len(sampler(np.random.default_rng(0))))
    fewest = min(fewest, max(_MOST_EPOCHS, brief))
    epochs = int(max(np.ceil(fewest), min(settings.epochs, np.round(most))))
    for part in model.modules():
        if isinstance(part, TokenNetwork):  # in fewer epochs it learns less by heart
            part.dropout = _DROPOUT * min(epochs / settings.epochs, 1)
    model.to(settings.device or "cpu")
    assert settings.learning_rate is not None
    return Trainer(
        model,
        bags,
        settings=replace(settings, epochs=epochs),
        optimizer=_optimizers(model, outputs, settings.learning_rate),
        scheduler=_schedule,
        sampler=sampler,
        progress=title,
        seed=seed,
    )


def in_batches(ranges: np.ndarray, tokens: int) -> list[np.ndarray]:
    """[n, 2] ranges, in runs of about that many tokens."""
    return np.split(ranges, np.flatnonzero(np.diff(np.diff(ranges)[:, 0].cumsum() // tokens)) + 1)
