"""Close pairs once more, cut out of their windows.

A network that always sees a whole window learns its topic, and not the words that state the fact.
"""

from dataclasses import replace

import numpy as np

from dsie_torch.data.bags import Bags
from dsie_torch.reading.pairs import either_way

_CLOSE, _MARGIN = 10, 3  # the most tokens between the names, and on each side of them
_UNLISTED = 3  # crops of unrelated pairs, for each of a related one
_ENOUGH = 5_000  # related ones, beyond which crops would double the time for little


def with_crops(
    bags: Bags, seen: np.ndarray, rng: np.random.Generator
) -> tuple[Bags, np.ndarray, np.ndarray]:
    """The bags and then the crops; the chance that an epoch sees each; and the bag each is from.

    Each bag is followed by its reverse. Its weight makes up for the chance that it is `seen`.
    """
    assert bags.pairs is not None and bags.groups is not None and bags.known is not None
    assert bags.weights is not None
    candidates = bags.readable()
    closest, text = candidates.take(bags.offsets[:-1:2]), candidates.text
    start, end = closest.spans[:, :, 0].min(axis=1), closest.spans[:, :, 1].max(axis=1)
    sentence = text.sentence_of(start)
    close = (sentence == text.sentence_of(end - 1)) & (np.diff(closest.gaps)[:, 0] <= _CLOSE)
    related = either_way(bags.facts)[::2]
    if (close & related).sum() > _ENOUGH:
        return bags, seen, np.arange(len(bags))
    wanted = seen[::2] * close * ~related
    share = min(1, _UNLISTED * (close & related).sum() / max(wanted.sum(), 1))
    at = np.flatnonzero(rng.random(len(close)) < np.where(related, close, share * wanted))
    before, after = rng.integers(0, _MARGIN + 1, (2, len(at)))
    opens = np.maximum(start[at] - before, text.sentence_offsets[sentence[at]])
    closes = np.minimum(end[at] + after, text.sentence_offsets[sentence[at] + 1])
    own: np.ndarray = np.stack([2 * at, 2 * at + 1], 1).ravel()
    new = np.arange(len(own))
    sources = np.append(np.arange(len(bags)), own)
    weights = bags.weights[own] / np.where(related[at], 1, share).repeat(2)
    every = Bags(
        np.append(bags.offsets, bags.offsets[-1] + 1 + new),
        bags.facts[sources],
        replace(
            candidates,
            arguments=np.vstack([candidates.arguments, candidates.arguments[bags.offsets[own]]]),
            windows=np.vstack([candidates.windows, np.stack([opens, closes], 1).repeat(2, 0)]),
        ),
        # As other entities, or a crop and its window would each excuse the other.
        np.vstack([bags.pairs, bags.pairs[own] + bags.pairs.max() + 1]),
        groups=np.append(bags.groups, bags.groups.max() + 1 + new // 2),
        known=bags.known[sources],
        weights=np.append(bags.weights, weights).astype(np.float32),
    )
    return every, np.append(seen, np.ones(len(new))), sources
