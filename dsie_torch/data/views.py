"""The ways in which a feature can see a word.

- word: lower case, without accents
- suffix: the last three letters of that
- shape: the kinds of its characters, each run once
- pattern: the word, unless it is capitalised or a number
- outline: as pattern, keeping only short words, which in most languages are the function words
"""

import numpy as np

from dsie_torch.keys import code_points, span_keys
from dsie_torch.text.text import Text
from dsie_torch.text.words import without_accents

_QUOTES = dict.fromkeys(["``", "''", "\u201c", "\u201d", "\u201e", "\u00ab", "\u00bb"], '"')
_SAME = {"\u2019s": "'s", "\u2019": "'", "\u2018": "'", "`": "'", "\u2014": "--", **_QUOTES}


class _Kinds(dict[int, str]):
    """A table for `str.translate` that fills itself."""

    def __missing__(self, code: int) -> str:
        letter = chr(code)
        kind = "X" if letter.isupper() else "x" if letter.isalpha() else letter
        return self.setdefault(code, "0" if letter.isdigit() else kind)


_KINDS = _Kinds()


VIEWS = ("word", "suffix", "shape", "pattern", "outline")
FIRST_COLLAPSED = 2  # from this view on, a run of equal tokens counts as one
_STAND_INS = "X0x"
_SHORT = 3
_CHUNK = 20_000  # words, each of which takes ten times its keys' memory to spell


def _lines(codes: np.ndarray, origin: int) -> np.ndarray:
    ends = np.flatnonzero(codes == ord("\n"))
    return np.stack([np.append(0, ends + 1)[:-1], ends]) + origin


def _spans(tokens: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Code points, and the [views, (start, end), tokens] that spell each view of each token.

    All tokens go through each step as one text, ten times faster than one by one.
    """
    text = "\n".join([*map(_SAME.get, tokens, tokens, strict=True), ""])
    words = code_points(without_accents(text).lower())
    kinds = code_points(text.translate(_KINDS))
    shapes = kinds[np.diff(kinds, prepend=0) != 0]
    capital, number, long = (np.array([[at], [at + 1]]) for at in range(len(_STAND_INS)))
    word, shape = _lines(words, len(_STAND_INS)), _lines(shapes, len(_STAND_INS) + len(words))
    codes = np.concatenate([code_points(_STAND_INS), words, shapes])
    first = codes[shape[0]]
    suffix = np.stack([np.maximum(word[0], word[1] - _SHORT), word[1]])
    pattern = np.where(first == ord("X"), capital, np.where(first == ord("0"), number, word))
    outline = np.where(pattern[1] - pattern[0] <= _SHORT, pattern, long)
    return codes, np.stack([word, suffix, shape, pattern, outline])


def spell(tokens: list[str]) -> dict[str, list[str]]:
    """
    >>> seen = spell(["McCain", "1,200", "caf\u00e9s"])
    >>> seen["suffix"], seen["shape"], seen["outline"]
    (['ain', '200', 'fes'], ['XxXx', '0,0', 'x'], ['X', '0', 'x'])
    """
    codes, spans = _spans(tokens)
    return {
        view: ["".join(map(chr, codes[start:end])) for start, end in edges.T]
        for view, edges in zip(VIEWS, spans, strict=True)
    }


def _keys_of(words: list[str]) -> np.ndarray:
    keys = np.empty((len(words), len(VIEWS)), np.int64)
    for first in range(0, len(words), _CHUNK):
        codes, spans = _spans(words[first : first + _CHUNK])
        for view, (starts, ends) in enumerate(spans):
            keys[first : first + _CHUNK, view] = span_keys(codes, starts, ends)
    return keys


def view_keys(text: Text) -> np.ndarray:
    """[words, views] keys"""
    return text.per_word(_keys_of)
