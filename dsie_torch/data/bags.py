"""Group instances by entity pair, and mark the facts that the knowledge base holds for each."""

from dataclasses import dataclass

import numpy as np

from dsie_torch.data.rows import SparseRows
from dsie_torch.io.corpus import NA, Corpus
from dsie_torch.keys import KeyTable, first_positions, span_keys
from dsie_torch.ragged import offsets_of, row_of_each


@dataclass(frozen=True)
class Bags:
    """What a trainer needs. Bag b is rows `offsets[b]:offsets[b + 1]` of `features`."""

    features: SparseRows
    offsets: np.ndarray  # [bags + 1]
    facts: np.ndarray  # bool [bags, labels]; column 0 is NA and never set
    pairs: np.ndarray | None = None  # [bags, (head entity, tail entity)], where they are known

    def __len__(self) -> int:
        return len(self.facts)


def sentence_bags(bags: Bags) -> Bags:
    """Each sentence as a bag of its own, with all the facts of its pair (Mintz et al. 2009)."""
    bag = row_of_each(bags.offsets)
    pairs = np.stack([bag, bag], 1) if bags.pairs is None else bags.pairs[bag]
    return Bags(bags.features, np.arange(len(bag) + 1), bags.facts[bag], pairs)


@dataclass(frozen=True)
class Grouping:
    labels: list[str]
    instances: np.ndarray  # bag after bag
    offsets: np.ndarray
    pairs: np.ndarray  # [bags, (head entity, tail entity)]
    facts: np.ndarray


def number_rows(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct rows by first appearance. Returns each row's number, and the firsts."""
    starts = np.arange(len(columns[0])) * len(columns)
    values = np.stack(columns, 1, dtype=np.int64).ravel()
    numbers = KeyTable().add(span_keys(values, starts, starts + len(columns)))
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
