"""Tokens with character offsets, in any script.

A token is a run of letters and digits, or one other character. These stay whole: `1,200.5`,
`U.S.`, `AT&T`, `O'Neil`, `don't`, `#tag`, `@name`, and a repeated mark such as `--`. A final `'s`,
hyphens, and the apostrophes of `l'Italie` and `Ankara'da` stand alone. Where spaces do not show
where a name ends, a token is a Chinese character, a syllable, or a run of katakana. Inline markup
counts as space. No rule reads letter case, so a name splits the same way in any case.
"""

import re
import unicodedata
from typing import NamedTuple

import numpy as np

from dsie_torch.jit import inline_kernel, kernel
from dsie_torch.keys import KeyTable, code_points, first_positions, span_keys, string_keys

_UNSEEN, _SPACE, _MARK, _SINGLE, _LEADING, _TRAILING, _KATAKANA, _LETTER, _DIGIT = range(9)
_DOT, _COMMA, _COLON, _AMPERSAND, _HASH, _AT, _QUOTE, _CURLY_QUOTE, _S = map(ord, ".,:&#@'\u2019s")
_D, _E, _L, _M, _R, _T, _V = map(ord, "delmrtv")
_LOWER_CASE_BIT, _PAST_LATIN = 32, 0x250
_UNSPACED = "CJK", "IDEOGRAPHIC", "HIRAGANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR"
# By their Unicode names: letters that are written before their consonant, and after it.
_BEFORE = re.compile(r"(THAI .* SARA|LAO VOWEL SIGN) (E|AE|EI|O|AY|AI.*)$")
_AFTER = re.compile(r"SARA|VOWEL SIGN|LAKKHANGYAO|JUNGSEONG|JONGSEONG|HIRAGANA LETTER SMALL")
_TAGS = "a|b|i|u|em|strong|sub|sup|span|mark|small|code|font|abbr|italic|bold|sc|wbr"
MARKUP = re.compile(
    rf"</?(?:{_TAGS})(?: [\w-]+=[^<>\n]{{0,500}})?/?>|\]\((?:https?:|[/#])[^\s()]{{0,500}}\)", re.I
)
# Filled as characters turn up: classifying all of Unicode would add 0.3 s to every start.
_CLASSES = np.zeros(0x110000, np.uint8)


class Tokens(NamedTuple):
    ids: np.ndarray  # [tokens] index into `Vocabulary.words`
    starts: np.ndarray  # [tokens] character offsets
    ends: np.ndarray  # [tokens] end excluded


def _classify(character: str) -> int:
    category = unicodedata.category(character)
    if character.isspace() or category == "Cc" or character in "\u200b\ufeff":
        return _SPACE
    name = unicodedata.name(character, "") if category[0] in "LM" else ""
    if "KATAKANA" in name:
        return _TRAILING if "VOICED" in name else _KATAKANA
    if name.startswith(_UNSPACED):
        if _BEFORE.match(name):
            return _LEADING
        return _TRAILING if category[0] == "M" or _AFTER.search(name) else _SINGLE
    if category[0] in "LM" or category == "Cf" or character == "_":
        return _LETTER
    return _DIGIT if category == "Nd" else _MARK


def _classes_of(codes: np.ndarray) -> np.ndarray:
    classes = _CLASSES.take(codes)
    if classes.all():
        return classes
    for code in np.flatnonzero(np.bincount(codes[classes == _UNSEEN])):
        _CLASSES[code] = _classify(chr(code))
    return _CLASSES.take(codes)


@inline_kernel
def _is_clitic(codes: np.ndarray, classes: np.ndarray, at: int, limit: int) -> bool:
    return (
        (codes[at] == _QUOTE or codes[at] == _CURLY_QUOTE)
        and at + 1 < limit
        and codes[at + 1] | _LOWER_CASE_BIT == _S
        and (at + 2 == limit or classes[at + 2] < _LETTER)
    )


@inline_kernel
def _is_contraction(codes: np.ndarray, classes: np.ndarray, at: int, limit: int) -> bool:
    """Whether the word ends, from `at`, as `don't` and `we've` do."""
    one = codes[at] | _LOWER_CASE_BIT
    if at + 1 == limit or classes[at + 1] < _LETTER:
        return one in (_T, _D, _M)
    two = codes[at + 1] | _LOWER_CASE_BIT
    ends = at + 2 == limit or classes[at + 2] < _LETTER
    return ends and ((one in (_R, _V) and two == _E) or (one == _L and two == _L))


@inline_kernel
def _joins(codes: np.ndarray, classes: np.ndarray, start: int, at: int, limit: int) -> bool:
    """Whether the mark at `at` is inside the word that began at `start`."""
    if at + 1 >= limit or classes[at + 1] < _LETTER:
        return False
    code = codes[at]
    if code in (_DOT, _COMMA, _COLON):
        return classes[at - 1] == _DIGIT and classes[at + 1] == _DIGIT
    if code in (_QUOTE, _CURLY_QUOTE):
        if _is_clitic(codes, classes, at, limit):
            return False
        if at == start + 1:
            return codes[start] | _LOWER_CASE_BIT not in (_L, _D)
        # In other scripts it is a letter.
        return codes[at - 1] >= _PAST_LATIN or _is_contraction(codes, classes, at + 1, limit)
    return code == _AMPERSAND


@inline_kernel
def _token_end(codes: np.ndarray, classes: np.ndarray, start: int, limit: int) -> int:
    end = start
    while end + 1 < limit and classes[end] == _LETTER and codes[end + 1] == _DOT:
        end += 2
    if end - start >= 4:
        return end
    end = start + 1
    tagged = codes[start] == _HASH or codes[start] == _AT
    if classes[start] >= _LETTER or (tagged and end < limit and classes[end] == _LETTER):
        while end < limit and (
            classes[end] >= _LETTER or _joins(codes, classes, start, end, limit)
        ):
            end += 1
    elif _is_clitic(codes, classes, start, limit):
        end += 1
    elif classes[start] == _MARK:
        while end < limit and codes[end] == codes[start] and classes[end] == _MARK:
            end += 1
    else:
        while end < limit and (
            classes[end] == _TRAILING
            or (classes[end] == _SINGLE and classes[end - 1] == _LEADING)
            or (classes[end] == _KATAKANA and classes[start] == _KATAKANA)
        ):
            end += 1
    return end


@kernel
def _split(
    codes: np.ndarray, classes: np.ndarray, breaks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    starts = np.empty(len(codes), np.int64)
    ends = np.empty(len(codes), np.int64)
    count = position = 0
    for limit in breaks:
        while position < limit:
            if classes[position] == _SPACE:
                position += 1
                continue
            starts[count] = position
            position = _token_end(codes, classes, position, limit)
            ends[count] = position
            count += 1
    return starts[:count].copy(), ends[:count].copy()


class Vocabulary:
    """Tokenises text and numbers the distinct tokens, letter case kept.

    >>> vocabulary = Vocabulary()
    >>> [vocabulary.words[word] for word in vocabulary.tokenize("The U.S.-led AT&T's").ids]
    ['The', 'U.S.', '-', 'led', 'AT&T', "'s"]
    """

    def __init__(self) -> None:
        self.words: list[str] = []
        self._table = KeyTable()

    def adopt(self, words: list[str], ids: np.ndarray) -> np.ndarray:
        """Another vocabulary's tokens, numbered as if they had been tokenised here."""
        numbers = self._table.add(string_keys(words))
        self.words.extend(words[at] for at in first_positions(numbers, len(self.words)).tolist())
        return numbers[ids]

    def tokenize(self, text: str, breaks: np.ndarray | None = None) -> Tokens:
        """No token crosses an offset in `breaks`. Feed some megabytes a call for speed."""
        codes = code_points(text)
        limits = np.array([len(text)]) if breaks is None else np.append(np.sort(breaks), len(text))
        classes = _classes_of(codes)
        for markup in MARKUP.finditer(text) if "<" in text or "](" in text else ():
            classes[markup.start() + (markup[0][0] == "]") : markup.end()] = _SPACE
        starts, ends = _split(codes, classes, limits.clip(max=len(text)))
        ids = self._table.add(span_keys(codes, starts, ends))
        new = first_positions(ids, len(self.words))
        spans = zip(starts[new].tolist(), ends[new].tolist(), strict=True)
        self.words.extend(text[start:end] for start, end in spans)
        return Tokens(ids, starts, ends)
