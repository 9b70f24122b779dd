"""The tagger's features: spelling, neighbours, a file's extra columns, lists and context."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

from dsie_torch.cpi.membership import Listed, Membership
from dsie_torch.cpi.tag_context import add_context, fold, passages
from dsie_torch.io.conll import Sentence

_REPEATS = re.compile(r"(.)\1+")
_PAD = ["<s>", "<s>"]


@lru_cache(maxsize=200_000)
def _spelling(word: str) -> tuple[str, str, list[str]]:
    """The word in lower case, its shape, and its own features."""
    lower = fold(word)
    kinds = (
        "X" if c.isupper() else "x" if c.isalpha() else "0" if c.isdigit() else c for c in word
    )
    shape = _REPEATS.sub(r"\1\1", "".join(kinds))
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


def token_features(
    sentences: Sequence[Sentence], lists: Membership | None
) -> Iterator[list[list[str]]]:
    """For each sentence, each token's features."""
    words = [sentence.words for sentence in sentences]
    remaining = iter(lists.features(words) if lists else [[] for _ in words])
    for passage in passages(sentences):
        listed = list(islice(remaining, len(passage)))
        items = list(map(_sentence_features, passage, listed))
        add_context(passage, listed, items)
        yield from items
