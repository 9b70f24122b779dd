"""Where a few names fill the text, a network would learn those by heart, and no others.

Training then swaps their words for words that the text uses alike: `Seattle` for `Redmond`.
"""

import numpy as np
import torch

from dsie_torch.keys import row_keys
from dsie_torch.ragged import row_of_each, take_rows
from dsie_torch.reading.lexicon import STATISTICS, Lexicon, shapes_of
from dsie_torch.text.text import Text

_VARIED = 0.25  # distinct names for each occurrence, from which nothing is swapped
_MOST_SWAPPED = 0.9
_ALIKE, _RARE = 24, 8  # stand-ins for a word: its nearest, and rare words of its shape
_COMMON, _FLATTENING = 12, 0.7  # of the nearest, those that give way to words of common names
_OWN = 0.1  # of a word's uses, those in names, below which it is grammar: `of`
_SHARED = 0.1  # of the names, the share from which a word is part of their form: `Inc`


def names_among(entities: np.ndarray) -> int:
    return len(np.unique(entities[entities >= 0]))


def swapped_share(entities: np.ndarray) -> float:
    """For [mentions] that are entities of the table, or -1."""
    variety = names_among(entities) / max(int((entities >= 0).sum()), 1)
    return max(_MOST_SWAPPED * (1 - variety / _VARIED), 0)


class Swaps:
    """Names that the table lacks are swapped too, lest they be learned as having no facts.

    The names of a `narrow` table have too few neighbours: `Redmond` has small towns, and `Toronto`
    would be learned as no firm's seat. So words of any common name stand in for them too.
    """

    def __init__(
        self, text: Text, lexicon: Lexicon, spans: np.ndarray, entities: np.ndarray, narrow: bool
    ) -> None:
        self.share, names = swapped_share(entities), names_among(entities)
        at, offsets = take_rows(spans.ravel(), 2 * np.arange(len(spans)))
        words, size = text.tokens[at], len(text.words)
        uses = np.bincount(text.tokens, minlength=size)
        cells = np.unique([words, entities[row_of_each(offsets)]], axis=1)
        owners = np.bincount(cells[0, cells[1] >= 0], minlength=size)
        in_names = np.bincount(words, minlength=size)
        own = (in_names > _OWN * uses) & (owners <= max(3, _SHARED * names))
        self._swapped = np.zeros(len(text.tokens), bool)
        self._swapped[at] = own[words]
        self._others = np.arange(size, dtype=np.int32)[:, None].repeat(_ALIKE + _RARE, 1)
        vectors = torch.from_numpy(lexicon.vectors_of(text, np.arange(size))[:, :-STATISTICS])
        shapes, rng = shapes_of(text), np.random.default_rng(0)
        for shape in np.unique(shapes[own]):
            peers = np.flatnonzero(shapes == shape)
            rare = peers[uses[peers] <= max(2, int(uses[peers].min()))]
            for part in np.array_split(peers[own[peers]], 1 + own[peers].sum() // 1000):
                nearest = (vectors[part] @ vectors[peers].T).topk(min(_ALIKE, len(peers))).indices
                self._others[part, : nearest.shape[1]] = peers[nearest.numpy()]
                self._others[part, _ALIKE:] = rng.choice(rare, (len(part), _RARE))
                if narrow:
                    shares = (in_names * own)[peers] ** _FLATTENING
                    common = rng.choice(peers, (len(part), _COMMON), p=shares / shares.sum())
                    self._others[part, _ALIKE - _COMMON : _ALIKE] = common

    def __call__(
        self, tokens: np.ndarray, positions: np.ndarray, windows: np.ndarray
    ) -> np.ndarray:
        """Within one window, a word always gets the same stand-in."""
        salt = torch.randint(2**62, (windows[-1] + 1,)).numpy()[windows]
        draws = row_keys(tokens, salt).view(np.uint64) / 2.0**64
        at = np.flatnonzero(self._swapped[positions] & (draws < self.share))
        tokens = tokens.copy()
        tokens[at] = self._others[
            tokens[at], (draws[at] / self.share * (_ALIKE + _RARE)).astype(int)
        ]
        return tokens


def swaps_for(
    text: Text, lexicon: Lexicon, spans: np.ndarray, entities: np.ndarray, narrow: bool = False
) -> Swaps | None:
    """`spans` [n, 2] are the names in `text`, and `entities` the table's that they are, or -1."""
    return Swaps(text, lexicon, spans, entities, narrow) if swapped_share(entities) > 0 else None
