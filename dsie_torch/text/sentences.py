"""Sentence boundaries over tokens.

A line break always ends a sentence. So does a full stop before a space, unless the word before it
looks like an abbreviation or cased text goes on in lower case. Only the document itself is read.
"""

# ruff: noqa: SIM905

import re

import numpy as np

from dsie_torch.jit import kernel
from dsie_torch.keys import code_points
from dsie_torch.text.memory import remembered
from dsie_torch.text.tokens import Tokens

(
    _STOP,
    _DOT,
    _TIGHT,
    _CLOSER,
    _UPPER,
    _LOWER,
    _NUMBER,
    _OPENER,
    _TITLE,
    _SHORT,
    _DOTTED,
    _LABEL,
    _NOTE,
) = (1 << bit for bit in range(13))
# The lists only refine the rules of shape, which hold in any language. Titles lead into a name.
_TITLES = frozenset(
    """adm atty capt cmdr col dr dra fr gen gov hon hr ing lt maj messrs mlle mme mr mrs ms mt prof
    pres rep reps rev sen sens sgt sra srta st ste supt v vs""".split()
)
_ABBREVIATIONS = frozenset(
    """al approx apr ariz assn aug ave bros ca calif cie co colo conn corp cos dec dept esq etc feb
    fla inc jan kan mich minn neb nev nov oct okla sep sept tenn univ usw va wis wyo""".split()
)
_LABELS = frozenset("art fig no nos nr vol".split())  # abbreviations only before a number
# Capitalised, these start a sentence even after an abbreviation.
_OPENERS = frozenset(
    """After Although And As At But Das Der Die For He Her His However If Il In It Its Meanwhile
    On She Some That The Their There These They This Those We When While""".split()
)
_NO_VOWEL = re.compile(r"[b-df-hj-np-tv-xzB-DF-HJ-NP-TV-XZ][b-df-hj-np-tv-xz]{1,3}")
_FOOTNOTE = re.compile(r"\d{1,3}(,\d{1,3})*|[][,*†‡\u2013¹²³⁰⁴-⁹-]+")
_WITH_SPACE, _WITHOUT_SPACE = "!?\u061f\u06d4\u0589\u1362", "。\uff01\uff1f\uff61\u0964\u0965។။"
_CLOSERS = "\"')]}\u2019\u201d\u201c\u00bb\u00ab\u300d\u300f\uff09"


def _flags(word: str) -> int:
    first = word[0]
    if not first.isalpha():
        return (
            (_STOP | _DOT) * (word == ".")
            | _STOP * (first in _WITH_SPACE)
            | (_STOP | _TIGHT) * (first in _WITHOUT_SPACE)
            | _CLOSER * (not word.strip(_CLOSERS))
            | _NUMBER * first.isdigit()
            | _NOTE * bool(_FOOTNOTE.fullmatch(word))
        )
    flags = _UPPER if first.isupper() else _LOWER if first.islower() else 0
    if word[-1] == ".":
        return flags | _DOTTED
    if len(word) > 9:
        return flags
    lower = word.lower()
    initial = len(word) == 1 and flags != 0
    return (
        flags
        | _OPENER * (word in _OPENERS)
        | _TITLE * (lower in _TITLES)
        | _LABEL * (lower in _LABELS)
        | _SHORT * bool(initial or lower in _ABBREVIATIONS or _NO_VOWEL.fullmatch(word))
    )


def is_abbreviation(word: str) -> bool:
    """Whether a full stop after the word is likely to belong to it."""
    return bool(_flags(word) & (_TITLE | _SHORT))


@kernel
def _boundaries(
    flags: np.ndarray, starts: np.ndarray, ends: np.ndarray, lines: np.ndarray
) -> np.ndarray:
    offsets = np.zeros(len(flags) + 1, np.int64)
    count = 1
    for line in range(len(lines) - 1):
        first, limit = lines[line], lines[line + 1]
        cased = False
        at = first
        while at < limit:
            mark = flags[at]
            cased |= mark & _UPPER != 0
            before = flags[at - 1] if at > first and ends[at - 1] == starts[at] else 0
            at += 1
            if not mark & (_STOP | _DOTTED):
                continue
            while at < limit and flags[at] & (_CLOSER | _STOP) and starts[at] == ends[at - 1]:
                at += 1
            # A footnote mark stays with its sentence: `won.[3] She`, `won.12 She`.
            noted = at
            while noted < limit and flags[noted] & _NOTE and starts[noted] == ends[noted - 1]:
                noted += 1
            plain = mark & _STOP and not mark & _TIGHT and not before & (_SHORT | _TITLE | _LABEL)
            spaced = noted < limit and flags[noted] & _UPPER and starts[noted] > ends[noted - 1]
            if plain and before and spaced:
                at = noted
            if at == limit or (starts[at] == ends[at - 1] and not mark & _TIGHT):
                continue
            after = flags[at]
            if mark & _DOT and (before & _TITLE or (before & _LABEL and after & _NUMBER)):
                continue
            if mark & _DOTTED or (mark & _DOT and before & _SHORT):
                quoted = after & _CLOSER and at + 1 < limit and starts[at + 1] == ends[at]
                if not (flags[at + 1] if quoted else after) & _OPENER:
                    continue
            if cased and after & _LOWER and not mark & _TIGHT:
                continue
            offsets[count] = at
            count += 1
            cased = False
        if limit > first:
            offsets[count] = limit
            count += 1
    return offsets[:count].copy()


def _flags_of(words: list[str]) -> np.ndarray:
    return np.fromiter(map(_flags, words), np.int16, len(words))


def sentence_offsets(text: str, tokens: Tokens, words: list[str]) -> np.ndarray:
    """[sentences + 1] in tokens. No sentence is empty."""
    codes = code_points(text)
    breaks = np.flatnonzero((codes == ord("\n")) | (codes == ord("\r")))
    lines = np.concatenate([[0], np.searchsorted(tokens.starts, breaks), [len(tokens.ids)]])
    flags = remembered(_flags_of, words).take(tokens.ids)
    return _boundaries(flags, tokens.starts, tokens.ends, lines)
