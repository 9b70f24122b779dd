"""The default scorer of `extract`: it reads a window once, and scores all its pairs of entities."""

from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn.functional import logsigmoid, pad

from dsie_torch.data.candidates import Candidates
from dsie_torch.keys import KeyTable, first_positions, row_keys, span_keys
from dsie_torch.nn import Scorer
from dsie_torch.nn.precision import Dense
from dsie_torch.ragged import offsets_of, row_of_each, take_rows
from dsie_torch.reading.lexicon import forms_of
from dsie_torch.reading.tokens import TokenNetwork, Windows, dropped

_GAPS = np.array([-1, 0, 1, 2, 3, 4, 5, 6, 8, 11, 15, 20, 30, 50, 90, 160])
_PLACES = 36, 10, 24, 8, 8, 25, 5, 4  # the values that each of `Layout.places` takes
_TAGS = 4, 5, 4  # and each of `Layout.tags`
_LONGEST_WORDING = 10
_FORGETTING, _NAME_FORGETTING = 0.15, 0.6
_BETWEEN, _LINKS, _SECOND = 32, 16, 64  # widths
# Unlisted pairs count for little in learning, so a network is too sure of names that lie far apart.
_DISTANCE, _USUAL_GAP = 0.5, 4  # log-odds lost for each e-fold; tokens
_DENIED = 0.05  # of the sentences that resemble a statement, the share taken to be none
VARIED = 0.25  # the novelty from which a new wording counts in full


def trust_in_new(novelty: float) -> float:
    """A text that never varies its wording gives no reason to trust a new one: `never founded`."""
    return min(novelty / (novelty + _DENIED) * (1 + _DENIED / VARIED), 1)


def _doublings(counts: np.ndarray) -> np.ndarray:
    return np.log2(counts + 1).astype(np.int64).clip(max=4)


def _numbered(columns: list[np.ndarray], sizes: tuple[int, ...]) -> np.ndarray:
    return np.stack(columns, 1) + offsets_of(np.array(sizes))[:-1]


class Layout:
    """Where the mentions and candidates of a batch lie. The text's mentions must be in order."""

    def __init__(self, candidates: Candidates) -> None:
        (ranges, window), every = candidates.distinct_windows(), candidates.mentions
        self.windows = windows = Windows(candidates.text, ranges)
        bounds = np.searchsorted(every.start, ranges)
        self.mentions, offsets = take_rows(bounds.ravel(), 2 * np.arange(len(ranges)))
        self.window = owner = row_of_each(offsets)
        self.start = every.start[self.mentions] + windows.shift[owner]
        self.end = np.minimum(every.end[self.mentions], ranges[owner, 1]) + windows.shift[owner]
        self.entity = KeyTable().add(row_keys(owner, every.entity[self.mentions])).astype(np.int64)
        self.firsts = first_positions(self.entity)
        self.rank = self.entity - self.entity[offsets[owner]]  # of its entity, in its window
        self.count = np.bincount(self.entity)[self.entity]
        self.head, self.tail = (
            candidates.arguments + (offsets[:-1] - bounds[:, 0])[window, None]
        ).T
        self.bag = (
            KeyTable()
            .add(row_keys(self.entity[self.head], self.entity[self.tail]))
            .astype(np.int64)
        )
        self.gap_start = np.minimum(self.end[self.head], self.end[self.tail])
        self.gap_end = np.maximum(self.start[self.head], self.start[self.tail])
        first, last = (
            candidates.text.sentence_of(windows.positions[at])
            for at in (self.gap_start - 1, self.gap_end)
        )
        self.apart, self.forward = (last - first).clip(0, 4), self.head < self.tail
        at, offsets = take_rows(
            np.stack([self.start, self.end], 1).ravel(), 2 * np.arange(len(self.start))
        )
        self.words = at, row_of_each(offsets)  # the tokens of the mentions, and whose each is

    def tags(self) -> np.ndarray:
        """[tokens, 3] its place in a name; how often its entity comes, and how early."""
        (at, owner), tags = self.words, np.zeros((3, len(self.windows.positions)), np.int64)
        tags[:, at] = (
            np.ones(len(at)),
            _doublings(self.count[owner]),
            1 + self.rank[owner].clip(max=2),
        )
        tags[0, self.end - 1] = 2
        tags[0, self.start] = 3
        return _numbered([*tags], _TAGS)

    def places(self) -> np.ndarray:
        head, tail, far = self.head, self.tail, self.apart > 0
        opening = self.firsts[self.entity] == np.arange(len(self.entity))
        columns = [
            2 * np.searchsorted(_GAPS, self.gap_end - self.gap_start, "right") + self.forward,
            2 * self.apart + self.forward,
            2 * (np.abs(head - tail).clip(1, 6) - 1) + self.forward + 12 * far,
            2 * self.rank[head].clip(max=3) + far,
            2 * self.rank[tail].clip(max=3) + far,
            5 * _doublings(self.count[head]) + _doublings(self.count[tail]),
            np.bincount(self.bag, ~far).astype(np.int64).clip(max=4)[self.bag],
            2 * opening[head] + opening[tail],
        ]
        return _numbered(columns, _PLACES)

    def wordings(self, places_in_names: np.ndarray) -> np.ndarray:
        """[candidates, kinds] keys of the words between and beside the two, any name being alike.

        The first is of all the words between, or 0 where they are too many.
        """
        text, named = self.windows.text, places_in_names > 0
        words = np.where(named, 1, forms_of(text)[text.tokens[self.windows.positions]])
        read = ~named | (places_in_names == 3)
        before = np.append(0, read.cumsum())
        low, high = self.gap_start, np.maximum(self.gap_start, self.gap_end)
        near = (before[high] - before[low] <= _LONGEST_WORDING) & (self.apart == 0)
        whole = span_keys(words[read], before[low], before[np.where(near, high, low)]) * near
        opens, closes = (
            np.minimum(self.start[self.head], self.start[self.tail]),
            np.maximum(self.end[self.head], self.end[self.tail]),
        )
        inside = np.append(words * (self.windows.behind > 0), [0, 0])
        outside = np.append(words * (self.windows.ahead > 0), 0)
        after, last = inside[low], outside[high - 1]
        kinds = [
            (whole, 0), (whole, outside[opens - 1]), (whole, inside[closes]), (after, 0), (last, 0),
            (after, inside[low + 1]), (last, outside[high - 2]), (after, last),
        ]  # fmt: skip
        context = 2 * (self.apart > 0) + self.forward
        keys = np.stack(
            [
                row_keys(one, other + 0 * one, 4 * kind + context)
                for kind, (one, other) in enumerate(kinds)
            ],
            1,
        )
        keys[~near, :3] = 0
        return keys


class Reading(NamedTuple):
    scores: torch.Tensor
    mentions: np.ndarray
    states: torch.Tensor  # [mentions, width]


class PairNetwork(Scorer):
    """Scores each pair from its names and the words between, and then from the pairs around it.

    Args:
        wordings: keys of `Layout.wordings` that several of the table's pairs have.
        novelty: of the passages in which its pairs stand close, those with a wording of their own.
    """

    rows_a_call, reads_documents = 4_000, True

    def __init__(
        self, tokens: TokenNetwork, labels: int, wordings: np.ndarray, novelty: float
    ) -> None:
        super().__init__()
        self.tokens, self._wordings, width = tokens, KeyTable(wordings), tokens.width
        self.trust_in_new = trust_in_new(novelty)
        self.tags = nn.EmbeddingBag(sum(_TAGS), width, mode="sum")
        self.places = nn.EmbeddingBag(sum(_PLACES) + len(wordings) + 1, width, mode="sum")
        self.mention, self.entity = Dense(3 * width, width), Dense(width, width)
        self.sides, self.cues = Dense(width, 4 * width), Dense(width, _BETWEEN)
        self.between, self.first = Dense(2 * _BETWEEN, width), Dense(2 * width, labels - 1)
        self.links = Dense(2 * width, 6 * _LINKS + _SECOND)
        self.around, self.second = Dense(6 * _LINKS, _SECOND), Dense(_SECOND, labels - 1)
        with torch.no_grad():
            for layer, scale in (
                (self.tags, 0.3),
                (self.places, 0.05),
                (self.first, 0.3),
                (self.second, 0.1),
            ):
                layer.weight *= scale

    def _mentions(self, states: torch.Tensor, layout: Layout) -> torch.Tensor:
        start, end, words, owner = map(
            self.tokens.tensor, (layout.start, layout.end, *layout.words)
        )
        mean = _sums(_rows(states, words), owner, len(start)) / (end - start)[:, None]
        parts = _rows(states, start), _rows(states, end - 1), mean.to(states.dtype)
        return self.mention(torch.cat(parts, 1)).relu()

    def _cues(self, states: torch.Tensor, layout: Layout) -> torch.Tensor:
        """Whether any word between the two has each cue, apart for the two orders."""
        sums = pad(self.cues(states).relu().cumsum(0, dtype=torch.float32), (0, 0, 1, 0))
        tensor = self.tokens.tensor
        low, high = tensor(layout.gap_start), tensor(np.maximum(layout.gap_start, layout.gap_end))
        cues, forward = (
            (_rows(sums, high) - _rows(sums, low)).clamp(min=0),
            tensor(layout.forward)[:, None],
        )
        cues = (cues / (1 + cues)).to(states.dtype)
        return self.between(torch.cat([cues * forward, cues * ~forward], 1))

    def _revised(self, hidden: torch.Tensor, odds: torch.Tensor, layout: Layout) -> torch.Tensor:
        """[bags, relations] What the window's other pairs add: chains, rivals and the reverse."""
        bag, firsts = self.tokens.tensor(layout.bag), first_positions(layout.bag)
        weight = odds.detach().clamp(-20, 20).exp().sum(1, keepdim=True)
        total = _sums(weight, bag, len(firsts))
        pooled = _sums(hidden * (weight / total[bag]).to(hidden.dtype), bag, len(firsts))
        links, own = self.links(pooled).split([6 * _LINKS, _SECOND], 1)
        links = links.float().tanh() * (total / (1 + total)).sqrt()
        head, tail = layout.head[firsts], layout.tail[firsts]
        by_window = np.argsort(layout.window[head], kind="stable")
        sizes, parts, places = np.bincount(layout.window[layout.firsts]), [], []
        # Windows with about as many entities share a tensor, which spares the padding.
        size_class = np.ceil(3 * np.log2(sizes.clip(4)))[layout.window[head]]
        for kind in np.unique(size_class):
            at = by_window[size_class[by_window] == kind]
            windows, window = np.unique(layout.window[head[at]], return_inverse=True)
            size = sizes[windows].max()
            cells = self.tokens.tensor(
                (window * size + layout.rank[head[at]]) * size + layout.rank[tail[at]]
            )
            grid = _sums(_rows(links, self.tokens.tensor(at)), cells, len(windows) * size * size)
            parts.append(_rows(_neighbourhood(grid.view(len(windows), size, size, -1)), cells))
            places.append(at)
        around = _rows(torch.cat(parts), self.tokens.tensor(np.argsort(np.concatenate(places))))
        return self.second((self.around(3 * nn.functional.softsign(around)) + own).relu())

    def read(self, layout: Layout) -> Reading:
        tags, tensor = layout.tags(), self.tokens.tensor
        forgetting = tensor(
            np.where(tags[:, :1] > 0, _NAME_FORGETTING, _FORGETTING).astype(np.float32)
        )
        states = self.tokens(layout.windows, forgetting, self.tags(tensor(tags)))
        mentions, entity = self._mentions(states, layout), tensor(layout.entity)
        means = _sums(mentions / tensor(layout.count)[:, None], entity, len(layout.firsts))
        names = dropped(mentions + _rows(self.entity(means), entity), 0.1 * self.training)
        heads, tails = self.sides(names).chunk(2, 1)
        (head, head_factor), (tail, tail_factor) = (
            _rows(side, tensor(at)).chunk(2, 1)
            for side, at in ((heads, layout.head), (tails, layout.tail))
        )
        keys = layout.wordings(tags[:, 0])
        known = self._wordings.find(keys.ravel()).reshape(keys.shape) + 1
        ids = tensor(np.hstack([layout.places(), sum(_PLACES) + known]))
        seen = torch.ones(ids.shape, device=ids.device)
        seen[:, len(_PLACES) :] = dropped(seen[:, len(_PLACES) :], 0.5 * self.training)
        places = self.places(ids, per_sample_weights=seen).to(head.dtype)
        hidden = head + tail + places + self._cues(states, layout)
        hidden = torch.cat([hidden.relu(), head_factor * tail_factor], 1)
        odds = self.first(hidden).float()
        odds = odds + _rows(self._revised(hidden, odds, layout), tensor(layout.bag))
        if not self.training:
            gaps = (layout.gap_end - layout.gap_start).clip(0) / _USUAL_GAP
            odds -= _DISTANCE * tensor(np.log((1 + gaps) / 2).astype(np.float32))[:, None]
            new = tensor(known[:, 0] == 0)
            chance = logsigmoid(odds[new]) + float(
                np.log(np.clip(self.trust_in_new, 1e-6, 1 - 1e-6))
            )
            odds[new] = chance - torch.log(-chance.expm1())
        return Reading(pad(odds, (1, 0)), layout.mentions, mentions)

    def forward(self, candidates: Candidates) -> torch.Tensor:
        return self.read(Layout(candidates)).scores


class TwoNetworks(Scorer):
    """The mean of two that learned from other seeds, and so err in other places."""

    rows_a_call, reads_documents = PairNetwork.rows_a_call, True

    def __init__(self, first: PairNetwork, second: PairNetwork) -> None:
        super().__init__()
        self.first, self.second, self.trust_in_new = first, second, first.trust_in_new

    def forward(self, candidates: Candidates) -> torch.Tensor:
        layout = Layout(candidates)
        return (self.first.read(layout).scores + self.second.read(layout).scores) / 2


def _rows(values: torch.Tensor, at: torch.Tensor) -> torch.Tensor:
    return values.index_select(0, at)  # plain indexing has a far slower gradient


def _sums(values: torch.Tensor, groups: torch.Tensor, size: int) -> torch.Tensor:
    return values.new_zeros(size, values.shape[1]).index_add(0, groups, values)


def _neighbourhood(grid: torch.Tensor) -> torch.Tensor:
    """From [windows, heads, tails, channels] to [cells, channels]."""
    a, b, c, d, e, reverse = grid.permute(0, 3, 1, 2).contiguous().chunk(6, 1)
    (b_head, b_tail), (d_head, d_tail), (e_head, e_tail) = (each.chunk(2, 1) for each in (b, d, e))
    parts = [
        a @ c,  # from the head to another entity, and from there to the tail
        b_head @ d_head.mT,  # from both to another
        b_tail.mT @ d_tail,  # from another to both
        a.sum(3, True) - a,  # the head's other tails
        b.sum(2, True) - b,  # the tail's other heads
        e_head.sum(2, True).mT.expand_as(e_head),  # the head as a tail
        e_tail.sum(3, True).mT.expand_as(e_tail),  # the tail as a head
        reverse.mT,
    ]
    return torch.cat(parts, 1).permute(0, 2, 3, 1).flatten(0, 2)
