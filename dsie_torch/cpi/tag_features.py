"""The tagger's features: spelling, neighbours, a file's extra columns, lists and context."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby, islice

from dsie_torch.cpi.membership import Listed, Membership
from dsie_torch.io.conll import Sentence

_REPEATS = re.compile(r"(.)\1+")
_PAD = ["<s>", "<s>"]
_PASSAGE = 100  # sentences: a file with no document breaks is not one document
_MOST_CLUES = 40  # for one word
_ZEROS = str.maketrans("123456789", "0" * 9)


def shape_of(word: str) -> str:
    kinds = (
        "X" if c.isupper() else "x" if c.isalpha() else "0" if c.isdigit() else c for c in word
    )
    return _REPEATS.sub(r"\1\1", "".join(kinds))


@lru_cache(maxsize=200_000)
def _spelling(word: str) -> tuple[str, str, list[str]]:
    """The word in lower case, its shape, and its own features."""
    lower, shape = _fold(word), shape_of(word)
    features = ["bias", f"word={word}"]
    for size in range(1, min(len(lower), 4) + 1):
        features += [f"prefix={lower[:size]}", f"suffix={lower[-size:]}"]
    return lower, shape, features


def _window(name: str, values: Sequence[str], reach: int, items: list[list[str]]) -> None:
    """Give each token the values within `reach` of it, and the two adjacent pairs."""
    padded = [*_PAD, *values, *_PAD]
    for step in range(-reach, reach + 1):
        prefix = f"{name}{step:+}="
        for item, value in zip(items, padded[2 + step :], strict=False):
            item.append(prefix + value)
    for item, before, value, after in zip(items, padded[1:], values, padded[3:], strict=False):
        item += (f"{name}<{before} {value}", f"{name}>{value} {after}")


def _sentence_features(sentence: Sentence, listed: Sequence[Listed]) -> list[list[str]]:
    lowers, shapes, own = zip(*map(_spelling, sentence.words), strict=True)
    items = [list(features) for features in own]
    _window("lower", lowers, 2, items)
    _window("shape", shapes, 2, items)
    for number, column in enumerate(sentence.columns):
        _window(f"column{number}", column, 1, items)
    if listed:
        # In a list's features, case tells `Bill` from `bill`, and an all-capitals line neither.
        cases = [shape[:2] for shape in shapes]
        matched, mains, others = zip(*listed, strict=True)
        for name, values in (("match", matched), ("main", mains)):
            _window(name, [a + b for a, b in zip(values, cases, strict=True)], 1, items)
        for item, features, case in zip(items, others, cases, strict=True):
            item += features
            item += [feature + case for feature in features]
    return items


def _fold(word: str) -> str:
    return word.lower().translate(_ZEROS)


def _passages(sentences: Sequence[Sentence]) -> Iterator[list[Sentence]]:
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
        yield f"near{other - at:+}={_fold(words[other])}"


def _add_context(
    passage: Sequence[Sentence], listed: Sequence[Sequence[Listed]], items: list[list[list[str]]]
) -> None:
    """Give each capitalised token the clues from all occurrences of its word in the passage.

    `Holt` is a person if `Mira Holt` was.
    """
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


def token_features(
    sentences: Sequence[Sentence], lists: Membership | None
) -> Iterator[list[list[str]]]:
    """For each sentence, each token's features."""
    words = [sentence.words for sentence in sentences]
    remaining = iter(lists.features(words) if lists else [[] for _ in words])
    for passage in _passages(sentences):
        listed = list(islice(remaining, len(passage)))
        items = list(map(_sentence_features, passage, listed, strict=True))
        _add_context(passage, listed, items)
        yield from items
