"""Properties of words, worked out once for each distinct word."""

import re
import unicodedata
from collections.abc import Callable

import numpy as np

_ACCENTS = re.compile("[\u0300-\u036f]")


class WordProperty:
    """An array with a value for each of `words`, a list that may grow.

    >>> words = ["a"]
    >>> lengths = WordProperty(words, lambda new: np.array([len(word) for word in new]))
    >>> words.append("bcd")
    >>> lengths.values.tolist()
    [1, 3]
    """

    def __init__(self, words: list[str], compute: Callable[[list[str]], np.ndarray]) -> None:
        self._words, self._compute = words, compute
        self._values = compute(words[:])

    @property
    def values(self) -> np.ndarray:
        if len(self._values) < len(self._words):
            new = self._compute(self._words[len(self._values) :])
            self._values = np.concatenate([self._values, new])
        return self._values


def normal_form(word: str, ignore_case: bool = False) -> str:
    """One spelling for what looks the same: in accents, apostrophes and soft hyphens."""
    if not word.isascii():
        word = unicodedata.normalize("NFC", word).replace("\u2019", "'").replace("\xad", "")
    return word.casefold() if ignore_case else word


def without_accents(text: str) -> str:
    """
    >>> without_accents("Cancún")
    'Cancun'
    """
    return text if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
