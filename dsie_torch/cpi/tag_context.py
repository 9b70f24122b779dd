"""Features from a word's other occurrences nearby: `Holt` is a person if `Mira Holt` was."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from dsie_torch.cpi.membership import Listed
from dsie_torch.io.conll import Sentence

_PASSAGE = 100  # sentences: a file with no document breaks is not one document
_MOST_CLUES = 40  # for one word
_ZEROS = str.maketrans("123456789", "0" * 9)


def fold(word: str) -> str:
    return word.lower().translate(_ZEROS)


def passages(sentences: Sequence[Sentence]) -> Iterator[list[Sentence]]:
    for _, group in groupby(sentences, key=lambda sentence: sentence.document):
        document = list(group)
        for first in range(0, len(document), _PASSAGE):
            yield document[first : first + _PASSAGE]


def _case(word: str) -> str:
    return "lower" if not word[0].isupper() else "upper" if word[1:2].isupper() else "title"


def _clues(words: Sequence[str], listed: Sequence[Listed], at: int) -> Iterator[str]:
    """What one occurrence tells of its word."""
    if at:
        yield f"seen={_case(words[at])}"
    if not words[at][0].isupper():
        return
    if listed and listed[at].match[0] in "BIE":
        yield f"part of={listed[at].match}"
    near = [other for other in (at - 1, at + 1) if 0 <= other < len(words)]
    named = [other for other in near if words[other][0].isupper()]
    for other in named if listed else ():
        yield f"beside{other - at:+}={listed[other].main}{len(named)}"
    for other in near if not words[at].isupper() else ():
        yield f"near{other - at:+}={fold(words[other])}"


def add_context(
    passage: Sequence[Sentence], listed: Sequence[Sequence[Listed]], items: list[list[list[str]]]
) -> None:
    """Give each capitalised token the clues from all occurrences of its word in the passage."""
    pooled: defaultdict[str, dict[str, None]] = defaultdict(dict)
    named = {word.lower() for one in passage for word in one.words if word[0].isupper()}
    for sentence, known in zip(passage, listed, strict=True):
        for at, word in enumerate(sentence.words):
            if (key := word.lower()) in named and len(pooled[key]) < _MOST_CLUES:
                pooled[key].update(dict.fromkeys(_clues(sentence.words, known, at)))
    for sentence, own in zip(passage, items, strict=True):
        for word, item in zip(sentence.words, own, strict=True):
            if word[0].isupper():
                clues = pooled[word.lower()]
                item += clues
                item += [clue + _case(word) for clue in clues if clue.startswith("seen=")]
