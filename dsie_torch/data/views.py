"""The ways in which a feature can see a word."""

from collections.abc import Callable
from itertools import groupby
from weakref import WeakKeyDictionary

import numpy as np

from dsie_torch.keys import string_keys
from dsie_torch.text.folding import without_accents
from dsie_torch.text.tokens import Vocabulary
from dsie_torch.text.words import WordProperty

_QUOTES = dict.fromkeys(["``", "''", "\u201c", "\u201d", "\u201e", "\u00ab", "\u00bb"], '"')
_SAME = {"\u2019s": "'s", "\u2019": "'", "\u2018": "'", "`": "'", "\u2014": "--", **_QUOTES}


class _Kinds(dict[int, str]):
    """A table for `str.translate` that fills itself."""

    def __missing__(self, code: int) -> str:
        letter = chr(code)
        kind = "X" if letter.isupper() else "x" if letter.isalpha() else letter
        return self.setdefault(code, "0" if letter.isdigit() else kind)


_KINDS = _Kinds()


def word(token: str) -> str:
    return _SAME.get(token) or without_accents(token).lower()


def shape(token: str) -> str:
    """
    >>> shape("McCain"), shape("1,200")
    ('XxXx', '0,0')
    """
    return "".join(kind for kind, _ in groupby(_SAME.get(token, token).translate(_KINDS)))


def pattern(token: str) -> str:
    """The word itself, unless it is capitalised or a number."""
    return "X" if token[0].isupper() else "0" if token[0].isdigit() else word(token)


def outline(token: str) -> str:
    """As `pattern`, keeping only short words, which in most languages are the function words."""
    seen = pattern(token)
    return seen if len(seen) <= 3 else "x"


def suffix(token: str) -> str:
    return word(token)[-3:]


VIEWS: dict[str, Callable[[str], str]] = {
    view.__name__: view for view in (word, suffix, shape, pattern, outline)
}
FIRST_COLLAPSED = 2  # from this view on, a run of equal tokens counts as one

_known: WeakKeyDictionary[Vocabulary, WordProperty] = WeakKeyDictionary()


def _keys_of(words: list[str]) -> np.ndarray:
    keys = string_keys([view(token) for token in words for view in VIEWS.values()])
    return keys.reshape(-1, len(VIEWS))


def view_keys(vocabulary: Vocabulary) -> np.ndarray:
    """[words, views] keys. Only the words that are new since the last call cost time."""
    if vocabulary not in _known:
        _known[vocabulary] = WordProperty(vocabulary.words, _keys_of)
    return _known[vocabulary].values
