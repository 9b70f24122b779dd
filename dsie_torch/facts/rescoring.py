"""A small logistic model, fitted on verdicts, that corrects the scores of all facts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit, logit

from dsie_torch.facts.clues import WORD, between, records, table_counts, wording
from dsie_torch.facts.statements import ROLES
from dsie_torch.io.verdicts import Verdict
from dsie_torch.table import COLUMNS, Table

Clues = dict[str, float]
FEWEST = 5  # verdicts of each kind. One who only rejects says nothing of how many are right
_LOWEST = 0.03  # as for any score, so that the lowest `min_score` lists all
# A clue's size is how far it may be expected to move the log-odds. A relation's own words matter
# most: the model has seen the rest, and a few hundred verdicts would only add noise to it.
_WORDS, _SLIGHT, _SLOPE = 0.8, 0.25, 0.2
_ENOUGH = 100  # verdicts. Fewer fix the level of the scores, but would spoil their order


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
            yield f"{side} {_shape(word)}", _WORDS / 2  # a capital there shows a cut name
            yield f"{label} {role} {side} {word.lower()}", 0.7 * _WORDS
        yield from ((f"{label} {role} has {word}", _WORDS * len(words) ** -0.5) for word in words)
        yield f"name {row[role]}", _SLIGHT
        yield f"shape {_shape(words[0])}{_shape(words[-1])}", 1.5 * _SLIGHT
    if len(roles) == 2:
        words = WORD.findall(between(row))
        yield from ((f"{own}gap", _SLIGHT * (np.log1p(len(words)) - 1.5)) for own in ("", label))
        yield "names between", _SLIGHT * np.log1p(sum(word[0].isupper() for word in words))
        yield f"{label} forward", _WORDS * (row["head_start"] < row["tail_start"])
        yield f"{label} {wording(row)}", _SLIGHT
        yield from (
            (f"{label} between {word.lower()}", _WORDS * len(words) ** -0.5) for word in words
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


def _weights(examples: Sequence[Clues], right: np.ndarray) -> Clues:
    """Of the corrections to each example's `odds`."""
    names, cells = pd.factorize(np.array([name for one in examples for name in one], object))[::-1]
    values = [value for one in examples for value in one.values()]
    matrix = csr_array((values, cells, np.cumsum([0, *map(len, examples)])))
    odds = np.array([one["odds"] for one in examples])
    spread = np.where(names == "odds", _SLOPE, 1.0) * min(len(examples) / _ENOUGH, 1)
    precision = np.where(names == "bias", 1.0, spread) ** -2

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        leads = odds + matrix @ weights
        value = (np.logaddexp(0, leads) - right * leads).sum() + precision @ weights**2 / 2
        return value, matrix.T @ (expit(leads) - right) + precision * weights

    best = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B").x
    return dict(zip(names.tolist(), best.tolist(), strict=True))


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
