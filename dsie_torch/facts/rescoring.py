"""A small logistic model, fitted on verdicts, that corrects the scores of all facts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import expit, logit

from dsie_torch.facts.clues import WORD, between, records, table_counts, wording
from dsie_torch.facts.statements import ROLES
from dsie_torch.io.verdicts import Verdict
from dsie_torch.numerics import fit_sparse_logistic
from dsie_torch.table import COLUMNS, Table

Clues = dict[str, float]
FEWEST = 5  # verdicts of each kind. One who only rejects says nothing of how many are right
_LOWEST = 0.03  # as for any score, so that the lowest `min_score` lists all
# A clue's size is how far it may be expected to move the log-odds. A relation's own words matter
# most: the model has seen the rest, and a few hundred verdicts would only add noise to it.
_BETWEEN, _INSIDE, _AROUND, _SLIGHT, _SLOPE = 2.0, 1.3, 0.8, 0.25, 0.2
_ENOUGH = 200  # verdicts. Fewer fix the level of the scores, but would spoil their order
# The judged facts are no fair sample of the others. So a clue gets only a share of its say, unless
# the verdicts bear it out by so many standard errors.
_HEEDED, _PLAIN = 0.4, 4


def _shape(word: str) -> str:
    return "X" if word[:1].isupper() else "x" if word[:1].isalpha() else word[:1]


def _of_text(
    row: dict[str, Any], label: str, roles: tuple[str, ...]
) -> Iterator[tuple[str, float]]:
    for role in roles:
        start, end, text = row[f"{role}_start"], row[f"{role}_end"], row["sentence"]
        words = WORD.findall(text[start:end]) or [""]
        sides = (
            WORD.findall(text[max(start - 30, 0) : start])[-1:],
            WORD.findall(text[end : end + 30])[:1],
        )
        for side, word in zip(("before", "after"), map("".join, sides), strict=True):
            yield f"{side} {_shape(word)}", _AROUND / 2  # a capital there shows a cut name
            yield f"{label} {role} {side} {word.lower()}", 0.7 * _AROUND
        yield from ((f"{label} {role} has {word}", _INSIDE * len(words) ** -0.5) for word in words)
        yield f"name {row[role]}", _SLIGHT
        yield f"shape {_shape(words[0])}{_shape(words[-1])}", 1.5 * _SLIGHT
    if len(roles) == 2:
        words = WORD.findall(between(row))
        yield from ((f"{own}gap", _SLIGHT * (np.log1p(len(words)) - 1.5)) for own in ("", label))
        yield "names between", _SLIGHT * np.log1p(sum(word[0].isupper() for word in words))
        yield f"{label} forward", _AROUND * (row["head_start"] < row["tail_start"])
        yield f"{label} {wording(row)}", _SLIGHT
        yield from (
            (f"{label} between {word.lower()}", _BETWEEN * len(words) ** -0.5) for word in words
        )


def _clues(rows: pd.DataFrame, table: Table) -> Iterator[Clues]:
    roles, kind = ROLES[table.arity], COLUMNS[table.arity][1]
    odds = pd.Series(logit(rows["untempered"].clip(1e-4, 1 - 1e-4)), rows.index)
    numbers = {"odds": odds, "bias": 3.0}
    for name, counts in table_counts(rows, table):
        numbers[name] = _SLIGHT / 2 * np.log1p(counts).clip(max=1.5)
    numbers |= {f"{role} sure": _SLIGHT * (2 * rows[f"{role}_sure"] - 1) for role in roles}
    for row, own in zip(records(rows), records(pd.DataFrame(numbers)), strict=True):
        yield own | {f"is {row[kind]}": 1.0, **dict(_of_text(row, row[kind], roles))}


def _borne_out(matrix: csr_array, chances: np.ndarray, right: np.ndarray) -> np.ndarray:
    """bool [clues] By a score test, with one more example's worth of doubt."""
    variances = chances * (1 - chances)
    means = matrix.T @ variances / variances.sum()
    noise = matrix.power(2).T @ variances - means**2 * variances.sum()
    noise += abs(matrix).max(axis=0).toarray() ** 2 / 4
    surprise = right - chances
    return (matrix.T @ surprise - means * surprise.sum()) ** 2 > _PLAIN**2 * noise


def _weights(examples: Sequence[Clues], right: np.ndarray) -> Clues:
    """Of the corrections to each example's `odds`."""
    names, cells = pd.factorize(np.array([name for one in examples for name in one], object))[::-1]
    values = [value for one in examples for value in one.values()]
    matrix = csr_array((values, cells, np.cumsum([0, *map(len, examples)])))
    odds, trust = np.array([one["odds"] for one in examples]), min(len(examples) / _ENOUGH, 1)
    level = (names == "bias") + (names == "odds") * _SLOPE * trust
    chances = expit(odds + matrix @ fit_sparse_logistic(matrix, right, odds, level))
    sure = np.where(level > 0, level, _borne_out(matrix, chances, right))
    spreads = sure, np.where(sure, sure, trust)
    few, every = (fit_sparse_logistic(matrix, right, odds, one) for one in spreads)
    return dict(zip(names.tolist(), (few + _HEEDED * (every - few)).tolist(), strict=True))


def calibrating(verdicts: Iterable[Verdict]) -> list[Verdict]:
    usable = [one for one in verdicts if one.clues]
    right = sum(one.right for one in usable)
    return usable if min(right, len(usable) - right) >= FEWEST else []


def with_clues(
    verdicts: list[Verdict], rows: pd.DataFrame, judged: np.ndarray, table: Table
) -> list[Verdict]:
    """`judged` is each row's verdict, or -1. The reader's `table` gives its own facts away."""
    verdicts, unseen = list(verdicts), ~rows["row"].between(0, len(table) - 1)
    for at, clues in zip(np.where(unseen, judged, -1).tolist(), _clues(rows, table), strict=True):
        if at >= 0 and not (verdicts[at].taught or verdicts[at].clues):
            verdicts[at] = replace(verdicts[at], clues={name: float(clues[name]) for name in clues})
    return verdicts


def rescored(rows: pd.DataFrame, verdicts: list[Verdict], table: Table) -> pd.Series:
    if not (usable := calibrating(verdicts)):
        return rows["score"]
    weights = _weights([one.clues or {} for one in usable], np.array([one.right for one in usable]))
    odds = [
        clues["odds"] + sum(weights.get(name, 0) * value for name, value in clues.items())
        for clues in _clues(rows, table)
    ]
    return pd.Series(_LOWEST + (1 - _LOWEST) * expit(odds), rows.index, float).round(6)
