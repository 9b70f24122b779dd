"""When the text has few of a table's names: which side lacks them, and what it writes instead."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

import numpy as np
from rapidfuzz import fuzz, process

from dsie_torch.facts.statements import ROLES
from dsie_torch.reading.matching import match
from dsie_torch.table import Table
from dsie_torch.text.naming import PLAIN, is_word, name_key, readable
from dsie_torch.text.text import Text

_FEW = 0.5  # of a side's names, the share that the text has
_TRIED, _SHOWN = 20, 3  # names of a side
_LIKENESS = 70  # of 100
_MOST_WORDS, _MOST_PLACES = 3, 20  # that resemble a name's word; and of each, in one shard


def named_in(table: Table, texts: Iterable[Text]) -> np.ndarray:
    return np.unique(np.concatenate([match(text, table).entity for text in texts]))


def _phrases(names: Text, text: Text) -> Iterator[tuple[int, str]]:
    """By the name's number: those of about its length, around words like one of its own."""
    word, keys = is_word(text), [each.per_word(PLAIN.forms).tolist() for each in (names, text)]
    likeness = process.cdist(*keys, scorer=fuzz.ratio, score_cutoff=_LIKENESS)
    positions = np.flatnonzero(is_word(names))
    for position, number in zip(positions, names.document_of(positions), strict=True):
        own = likeness[names.tokens[position]]
        first, limit = names.document_offsets[number : number + 2]
        alike = np.flatnonzero(own)
        for found in alike[np.argsort(-own[alike], kind="stable")[:_MOST_WORDS]].tolist():
            for at in np.flatnonzero(text.tokens == found)[:_MOST_PLACES].tolist():
                starts = range(max(at - (position - first) - 1, 0), at + 1)
                ends = range(at + 1, min(at + limit - position + 1, len(word)) + 1)
                for start, end in product(starts[:3], ends[-3:]):
                    if word[start] and word[end - 1]:
                        yield number, readable(text.spell(start, end))


def nearest(names: list[str], texts: Iterable[Text]) -> dict[str, str]:
    """The likest phrase for each name that has one, the likest first.

    >>> nearest(["Mira Hollt", "Oslo"], [Text.of(["So Mira Holt won."])])
    {'Mira Hollt': 'Mira Holt'}
    """
    if not names:
        return {}
    phrases, sought = {name: Counter[str]() for name in names}, Text.of(names)
    for text in texts:
        for number, phrase in _phrases(sought, text):
            phrases[names[number]][phrase] += 1
    best = [
        max(
            (fuzz.ratio(name_key(name), name_key(one)), uses, one, name)
            for one, uses in own.items()
        )
        for name, own in phrases.items()
        if own
    ]
    return {name: one for like, _, one, name in sorted(best, reverse=True) if like >= _LIKENESS}


def name_counts(table: Table, named: np.ndarray, sample: Iterable[Text]) -> dict[str, Any]:
    """For each side, how many of its entities are `named`; and if few are, some that are not."""
    sides: dict[str, dict[str, Any]] = {}
    for role, column in zip(ROLES[table.arity], table.arguments.T, strict=True):
        entities, facts = np.unique(column, return_counts=True)
        missing = entities[np.argsort(-facts, kind="stable")]
        missing = missing[~np.isin(missing, named)]
        sides[role] = {"in_table": len(entities), "found": len(entities) - len(missing)}
        if sides[role]["found"] < _FEW * len(entities):
            sides[role]["missing"] = table.described(missing[:_TRIED])["name"].tolist()
    near = nearest([name for side in sides.values() for name in side.get("missing", ())], sample)
    for side in sides.values():
        if "missing" in side:
            side["nearest"] = {name: one for name, one in near.items() if name in side["missing"]}
    return sides


def hints(sides: dict[str, Any]) -> list[str]:
    """Lines for the terminal, from `name_counts`."""
    lines = []
    for role, side in sides.items():
        if "missing" in side:
            counts = "only {found:,} of the table's {in_table:,}".format(**side)
            lacking = ", ".join(map(repr, side["missing"][:_SHOWN]))
            lines.append(f"few names: the text has {counts} {role} names; it lacks {lacking}")
            near = [*side["nearest"].items()][:_SHOWN]
            lines += [f"  the nearest spelling to {name!r} is {one!r}" for name, one in near]
    return lines and [*lines, "  aliases= takes a table of other spellings, or of the ids' names"]
