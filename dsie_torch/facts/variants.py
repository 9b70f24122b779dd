"""Which names from different documents may be one entity's: `Holt` and `Mira J. Holt`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations, pairwise, permutations

import pandas as pd
from nicknames import NickNamer
from rapidfuzz import fuzz

from dsie_torch.text.forms import SHORT, initials, other_forms
from dsie_torch.text.naming import Naming, name_key

_WORD = re.compile(r"[^\s,.]+")
_MOST_WORDS, _MOST_ALIKE = 6, 50
_LIKENESS = 80  # of 100
_ROOT, _MIDDLE = 5, 4  # letters; at most, of a small word that a full name adds, such as `bint`


def _parts(words: list[str]) -> Iterator[str]:
    """A name's first words, its last ones, and both ends with or without the initials between."""
    for size in range(1, len(words)):
        yield from (" ".join(words[:size]), " ".join(words[size:]))
    yield f"{words[0][0]} {words[-1]}"
    if len(words) > 2:
        letters = " ".join(word[0] for word in words[1:-1])
        yield from (f"{words[0]} {words[-1]}", f"{words[0]} {letters} {words[-1]}")
        yield f"{words[0][0]} {letters} {words[-1]}"


def _shortened(name: str) -> Iterator[tuple[str, bool]]:
    """Each form, and whether it is only a part of the name, and so may name something else."""
    for whole in (name, *(form for form, kind in other_forms(name) if kind == SHORT)):
        yield whole, False
        words = _WORD.findall(whole)
        if 1 < len(words) <= _MOST_WORDS:
            yield from ((part, True) for part in _parts(words))
            for letters in initials(" ".join(words[1:])) if words[0].islower() else ():
                yield f"{words[0]} {letters}", False  # the rest by its initials


def differ_in_capitals(short: str, long: str) -> bool:
    """Whether the words that only one of two names has are capitalised, or inside a full name."""
    own = set(_WORD.findall(short)) ^ set(_WORD.findall(long))
    if short.istitle() and short == outer_words(long):
        own = {word for word in own if len(word) > _MIDDLE}
    return short[0].isupper() and all(word[0].isupper() or word == "&" for word in own)


def outer_words(name: str) -> str:
    """Its first and last word, if it has two."""
    words = _WORD.findall(name)
    return f"{words[0]} {words[-1]}" if len(words) > 1 else ""


def _same_stem(one: str, other: str) -> bool:
    shared = max(4, len(one) - 2, len(other) - 2)
    return one == other or (min(len(one), len(other)) >= shared and one[:shared] == other[:shared])


def _same_word(one: str, other: str) -> bool:
    return (
        one.isalpha() and not one.isupper() and fuzz.ratio(one.lower(), other.lower()) >= _LIKENESS
    )


def _inflected(names: Sequence[str], naming: Naming) -> Iterator[tuple[int, int]]:
    """A stemmer cuts the forms of a foreign name unevenly, and writers spell it by ear."""
    words = [_WORD.findall(name) if name[0].isupper() else [] for name in names]
    distinct = [*{word for own in words for word in own}]
    stem = dict(zip(distinct, naming.spelt(distinct), strict=True))
    groups: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for at, own in enumerate(words):
        if own:
            groups[tuple(name_key(word)[:3] for word in own)].append(at)
    for opening, group in groups.items():
        for one, other in combinations(group[:_MOST_ALIKE], 2):
            if all(
                _same_stem(stem[first], stem[second])
                or (len(opening) > 1 and _same_word(first, second))
                or (len(opening) > 1 and _same_word(stem[first], stem[second]))
                for first, second in zip(words[one], words[other], strict=True)
            ):
                yield from ((one, other), (other, one))


def _reordered(names: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Where words inflect, `Belgian police` and `police of Belgium` have the same roots."""
    groups: dict[tuple[str, ...], list[tuple[int, list[str]]]] = defaultdict(list)
    for at, name in enumerate(names):
        roots = [name_key(word)[:_ROOT] if word.isalpha() else word for word in _WORD.findall(name)]
        groups[*sorted(roots)].append((at, roots))
    for group in groups.values():
        for (one, order), (other, another) in permutations(group[:_MOST_ALIKE], 2):
            if order != another and not (names[one].istitle() and names[other].istitle()):
                yield one, other


_nicknames = cache(NickNamer)


def _is_familiar(pet: str, given: str) -> bool:
    if given.startswith(pet):
        return len(given) > len(pet) + 1 > 3
    # The list is generous, and has `bill` for `robert`. So the two must also sound alike.
    alike = pet[0] == given[0] or not {*pairwise(pet)}.isdisjoint(pairwise(given))
    return alike and given in _nicknames().canonicals_of(pet)


def _familiar(names: Sequence[str]) -> Iterator[tuple[int, int]]:
    """`Ken Holt` for `Kenneth J. Holt`, and `Bob Holt` for `Robert Holt`."""
    groups: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for at, name in enumerate(names):
        words = [word for word in _WORD.findall(name) if len(word) > 1]
        if len(words) == 2 and words[0].istitle() and words[1][0].isupper():
            groups[words[1]].append((at, words[0].lower()))
    for group in groups.values():
        for (short, pet), (long, given) in permutations(group[:_MOST_ALIKE], 2):
            if _is_familiar(pet, given):
                yield short, long


def variants(names: Sequence[str], naming: Naming, others: pd.Series | None = None) -> pd.DataFrame:
    """The places of a `short` and a `long` name, and whether one is a `part` of the other.

    `others` has the keys of more spellings, by the place of their name.

    >>> variants(["Holt", "General Motors", "Mira Holt", "GM"], Naming()).to_numpy().tolist()
    [[0, 2, True], [3, 1, False]]
    """
    forms = [(at, *form) for at, name in enumerate(names) for form in _shortened(name)]
    longs = pd.DataFrame([form[::2] for form in forms], columns=["long", "part"])
    longs["key"] = naming.of_names([form[1] for form in forms])
    shorts = pd.DataFrame({"key": naming.of_names(names)}).reset_index(names="short")
    if others is not None:
        shorts = pd.concat([shorts, others.rename("key").rename_axis("short").reset_index()])
    rows = shorts.merge(longs)[["short", "long", "part"]].to_numpy().tolist()
    acronyms = {name_key(name): at for at, name in enumerate(names) if name.isupper()}
    for at, name in enumerate(names if acronyms else ()):
        wholes = (form for form, part in _shortened(name) if not part)
        letters = {own for whole in wholes for own in initials(whole)} & acronyms.keys()
        rows += [(acronyms[own], at, False) for own in sorted(letters)]
    rows += [(*pair, False) for pair in _familiar(names)]
    if naming.stemmer:
        rows += [(*pair, False) for pair in (*_inflected(names, naming), *_reordered(names))]
    pairs = pd.DataFrame(rows, columns=["short", "long", "part"])
    pairs = pairs.astype({"short": int, "long": int, "part": bool}).query("short != long")
    return pairs.groupby(["short", "long"], as_index=False)["part"].all()
