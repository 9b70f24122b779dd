"""The user's seeds, where the corpus has them, and whether a ranking finds them again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from dsie_torch.cpi.corpus import Spans, TextIndex
from dsie_torch.cpi.growth import ExpandSettings
from dsie_torch.errors import require
from dsie_torch.keys import KeyTable, first_positions
from dsie_torch.text.names import NameMatcher
from dsie_torch.text.naming import PLAIN

UNUSED = -1
MOST_CLASSES = 100
_DOCUMENTS_A_CALL = 1_000


def bare(name: str) -> str:
    """Without a last full stop that is a token of its own, as the corpus's names have none.

    >>> bare("Acme Inc."), bare("U.S.")
    ('Acme Inc', 'U.S.')
    """
    dotted = name[-3:-2] == "." and name[-2:-1].isalpha()
    return name if dotted else name.rstrip(". ") or name


@dataclass(frozen=True)
class Seeds:
    """Distinct seeds. One that was given in several classes is evidence for none of them."""

    classes: list[str]
    names: list[str]
    keys: np.ndarray  # [seeds]
    labels: np.ndarray  # [seeds] index into `classes`, or UNUSED
    wrong: list[np.ndarray]  # [classes] the keys of names that are known not to be in each

    @classmethod
    def of(cls, classes: Sequence[str], names: Sequence[str]) -> Seeds:
        numbers = {name: number for number, name in enumerate(dict.fromkeys(classes))}
        require(
            len(numbers) <= MOST_CLASSES,
            f"the seeds have {len(numbers):,} classes, and at most {MOST_CLASSES} can be grown "
            "at once: are the class and entity columns swapped?",
        )
        keys, given = PLAIN.of_names(names), np.array([numbers[name] for name in classes])
        ids = KeyTable().add(keys)
        first = first_positions(ids)
        labels = given[first]
        labels[ids[given != labels[ids]]] = UNUSED
        return cls(
            list(numbers),
            [names[at] for at in first],
            keys[first],
            labels,
            [keys[:0]] * len(numbers),
        )

    def take(self, chosen: np.ndarray) -> Seeds:
        names = [self.names[at] for at in np.flatnonzero(chosen)]
        return replace(self, names=names, keys=self.keys[chosen], labels=self.labels[chosen])


def find_seeds(
    corpus: TextIndex, names: Sequence[str], stride: int = 1
) -> tuple[Spans, np.ndarray, np.ndarray]:
    """Each occurrence in any letter case, its index in `names`, and whether it is capitalised.

    With a `stride`, only one block of documents in that many is searched.
    """
    matcher = NameMatcher([bare(name) for name in names], corpus.words)
    edges = [*corpus.document_offsets[:-1:_DOCUMENTS_A_CALL], len(corpus.tokens)]
    blocks = list(pairwise(edges))[::stride]
    parts = [np.add(matcher.find(corpus.tokens[a:b]), [[a], [a], [0]]) for a, b in blocks]
    starts, ends, found = np.concatenate(parts, axis=1)
    words, ids = np.unique(corpus.tokens[np.stack([starts, ends - 1])], return_inverse=True)
    capital = np.array([corpus.words[word] != corpus.words[word].lower() for word in words], bool)
    return (starts, ends), found, np.logical_or(*capital[ids.reshape(2, -1)])


def estimate_quality(
    grow: Callable[[Seeds], list[np.ndarray]],
    seeds: Seeds,
    in_corpus: np.ndarray,
    settings: ExpandSettings,
) -> list[dict[str, float | None]]:
    """For each class, recall of its hidden seeds and their share of all hidden seeds it lists.

    Only seeds can be checked, so this precision sees wrong classes but not broken names.
    """
    random = np.random.default_rng(settings.seed)
    hidden = np.zeros(len(seeds.names), bool)
    for label in range(len(seeds.classes)):
        own = np.flatnonzero((seeds.labels == label) & in_corpus)
        hidden[random.permutation(own)[: int(len(own) * settings.held_out)]] = True
    lists = grow(seeds.take(~hidden)) if hidden.any() else [np.empty(0)] * len(seeds.classes)
    estimates = []
    for label, keys in enumerate(lists):
        own, listed = seeds.labels[hidden] == label, np.isin(seeds.keys[hidden], keys)
        estimates.append(
            {
                "held_out": int(own.sum()),
                "recall": float(listed[own].mean()) if own.any() else None,
                "precision": float(own[listed].mean()) if listed.any() and not own.all() else None,
            }
        )
    return estimates
