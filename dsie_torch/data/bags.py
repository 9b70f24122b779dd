"""Bags of candidates that share their entities, the table's facts for each, and batches of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from dsie_torch.data.candidates import Candidates
from dsie_torch.data.rows import SparseRows
from dsie_torch.errors import InputError
from dsie_torch.io.corpus import NA, Corpus
from dsie_torch.keys import KeyTable, first_positions, row_keys
from dsie_torch.ragged import offsets_of, row_of_each, take_rows

_PER_BAG = "facts", "pairs", "groups", "popularity", "known", "weights"


@dataclass(frozen=True)
class Bags:
    """What a trainer needs. Bag b is rows `offsets[b]:offsets[b + 1]` of `candidates`."""

    offsets: np.ndarray  # [bags + 1]
    facts: np.ndarray  # bool [bags, labels]; column 0 is NA and never set
    candidates: Candidates | None = None
    pairs: np.ndarray | None = None  # [bags, (head entity, tail entity)]
    groups: np.ndarray | None = None  # [bags] from 0; a group's bags are never parted
    popularity: np.ndarray | None = None  # [bags] the facts of the pair's less popular entity
    known: np.ndarray | None = None  # [bags] how many of its entities have other facts in the table
    weights: np.ndarray | None = None  # [bags] in the loss, for those that stand for others
    features: SparseRows | None = None  # of the candidates, worked out once for a sparse scorer
    keys: np.ndarray | None = None  # [features]

    def __len__(self) -> int:
        return len(self.facts)

    def readable(self) -> Candidates:
        if self.candidates is None:
            raise InputError("this scorer reads text, and the bags hold only features")
        return self.candidates

    @cached_property
    def units(self) -> np.ndarray:
        """[bags] what is held out together: a group, or else a pair and its reverse."""
        return unordered_pairs(self) if self.groups is None else self.groups

    def plan(self, order: np.ndarray, size: int) -> list[np.ndarray]:
        """Cut `order` into batches of `size` bags or, if there are groups, of `size` groups."""
        if self.groups is None:
            return np.split(order, np.arange(size, len(order), size))
        groups = self.groups[order]
        # By the draw of one fixed bag: by its earliest, a large group would tend to come first.
        by_bag = np.argsort(order)
        _, firsts, own = np.unique(groups[by_bag], return_index=True, return_inverse=True)
        rank = np.argsort(np.argsort(by_bag[firsts]))[own]
        joined = np.argsort(rank, kind="stable")
        return np.split(order[by_bag][joined], np.flatnonzero(np.diff(rank[joined] // size)) + 1)

    def batches(
        self, size: int, seed: int | None = None, device: torch.device | str = "cpu"
    ) -> Iterator[Batch]:
        """One pass over the bags, shuffled if there is a `seed`."""
        order = np.arange(len(self))
        order = order if seed is None else np.random.default_rng(seed).permutation(order)
        return (self.batch(chosen, device) for chosen in self.plan(order, size))

    def batch(self, chosen: np.ndarray, device: torch.device | str = "cpu") -> Batch:
        rows, offsets = take_rows(self.offsets, chosen)
        return Batch(self, chosen, rows, torch.as_tensor(offsets, device=device))


@dataclass(frozen=True)
class Batch:
    """Some of `bags`. Its tensors are on the device of `offsets`."""

    bags: Bags
    chosen: np.ndarray  # [batch's bags] in `bags`
    rows: np.ndarray  # [batch's candidates] in those of `bags`
    offsets: torch.Tensor  # [batch's bags + 1] in `rows`
    seed: int = 0  # for a solver's restarts
    hard: bool = False  # the table is taken to lack nothing

    @cached_property
    def candidates(self) -> Candidates:
        return self.bags.readable().take(self.rows).to(self.offsets.device)

    @property
    def facts(self) -> torch.Tensor:
        return torch.as_tensor(self.bags.facts[self.chosen], device=self.offsets.device)


def sentence_bags(bags: Bags) -> Bags:
    """Each sentence as a bag of its own, with all the facts of its pair (Mintz et al. 2009)."""
    bag = row_of_each(bags.offsets)
    spread = {name: own[bag] for name in _PER_BAG if (own := getattr(bags, name)) is not None}
    spread.setdefault("pairs", np.stack([bag, bag], 1))
    return replace(bags, offsets=np.arange(len(bag) + 1), **spread)


def unordered_pairs(bags: Bags) -> np.ndarray:
    """[bags] a number that a pair shares with its reverse."""
    if bags.pairs is None:
        return np.arange(len(bags))
    return number_rows(np.minimum(*bags.pairs.T), np.maximum(*bags.pairs.T))[0]


@dataclass(frozen=True)
class Grouping:
    labels: list[str]
    instances: np.ndarray  # bag after bag
    offsets: np.ndarray
    pairs: np.ndarray  # [bags, (head entity, tail entity)]
    facts: np.ndarray


def number_rows(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct rows by first appearance. Returns each row's number, and the firsts."""
    numbers = KeyTable().add(row_keys(*columns))
    return numbers, first_positions(numbers)


def group_by_pair(corpus: Corpus) -> Grouping:
    """An instance that repeats, as it does once for each of its labels, counts once."""
    pairs, mentions = corpus.pairs, corpus.mentions
    bag, firsts = number_rows(*pairs.T)
    distinct = np.arange(len(corpus))
    if corpus.given is None:
        _, distinct = number_rows(bag, mentions.start[corpus.heads], mentions.start[corpus.tails])
    labels = [NA, *sorted(corpus.relations)]
    columns = np.array([labels.index(name) for name in corpus.relations], np.int64)
    facts = np.zeros((len(firsts), len(labels)), bool)
    facts[bag[corpus.labels[:, 0]], columns[corpus.labels[:, 1]]] = True
    return Grouping(
        labels=labels,
        instances=distinct[np.argsort(bag[distinct], kind="stable")],
        offsets=offsets_of(np.bincount(bag[distinct])),
        pairs=pairs[firsts],
        facts=facts,
    )


def hidden_pairs(pairs: np.ndarray, facts: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Mark `share` of the unordered pairs that have a fact, so that no inverse gives one away."""
    unordered, _ = number_rows(pairs.min(axis=1), pairs.max(axis=1))
    candidates = np.unique(unordered[facts.any(axis=1)])
    chosen = np.random.default_rng(seed).permutation(candidates)[: round(share * len(candidates))]
    return np.isin(unordered, chosen)
