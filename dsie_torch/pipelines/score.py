"""Score a run's new facts against facts that people labelled."""

from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dsie_torch.errors import InputError, require
from dsie_torch.evaluation.calibration import calibration
from dsie_torch.evaluation.curves import precision_recall
from dsie_torch.io.files import StrPath
from dsie_torch.io.records import MissingColumns, as_text, read_records, source_name
from dsie_torch.io.scope import reading_files, reads_files
from dsie_torch.io.tables import ranked_file, read_table
from dsie_torch.table import COLUMNS, TableSource
from dsie_torch.text.naming import name_key

Spelling = tuple[str, str, str]  # the keys of a head, a relation and a tail
_LIKELY = 0.5


def _spellings(heads: Iterable[str], relation: str, tails: Iterable[str]) -> Iterator[Spelling]:
    return product(map(name_key, heads), [" ".join(relation.split())], map(name_key, tails))


def _of_rows(rows: pd.DataFrame) -> list[Spelling]:
    triples = rows[[*COLUMNS[2]]].to_numpy()
    return [next(_spellings([head], relation, [tail])) for head, relation, tail in triples]


def _of_fact(fact: Any) -> set[Spelling]:
    """Empty if it is malformed."""
    cells: list[Any] = [
        fact.get(column) if isinstance(fact, dict) else None for column in COLUMNS[2]
    ]
    heads, relations, tails = (cell if isinstance(cell, list) else [cell] for cell in cells)
    names = all(isinstance(one, str) and one.strip() for one in (*heads, *relations, *tails))
    return {*_spellings(heads, relations[0], tails)} if names and len(relations) == 1 else set()


def _read_labelled(source: TableSource) -> tuple[list[set[Spelling]], set[str]]:
    """Each fact's spellings, and the documents' ids."""
    try:
        records = list(read_records(source, ["facts"], ["id"]))
    except MissingColumns:
        return [{one} for one in _of_rows(read_table(source, COLUMNS[2]).frame)], set()
    facts: list[set[Spelling]] = []
    for line, (own, _) in records:
        spelt = [*map(_of_fact, own)] if isinstance(own, list) else [set()]
        if not all(spelt):
            problem = '"facts" must be a list, each with a head, a relation and a tail'
            raise InputError.at(source_name(source), line, problem)
        facts += spelt
    return facts, {as_text(name) for _, (_, name) in records} - {""}


def _numbered(facts: list[set[Spelling]]) -> dict[Spelling, int]:
    """Facts that share a spelling are one."""
    parent, first = list(range(len(facts))), dict[Spelling, int]()

    def root(fact: int) -> int:
        while parent[fact] != fact:
            fact = parent[fact]
        return fact

    for number, spellings in enumerate(facts):
        for spelling in spellings:
            parent[root(number)] = root(first.setdefault(spelling, number))
    return {spelling: root(number) for spelling, number in first.items()}


@reading_files("utf-8")
def _read_run(run: StrPath) -> tuple[pd.DataFrame, set[Spelling]]:
    """Its rows, best first, and its table: the rows that are `in_kb`, and the unstated ones."""
    folder = Path(run).expanduser()
    if not (ranked := ranked_file(folder)):
        raise InputError(f"{run} is not a folder that dsie extract wrote: it has no facts.csv")
    rows = read_table(ranked, (*COLUMNS[2], "score", "in_kb"), ["document"]).frame
    rows["score"] = pd.to_numeric(rows["score"], errors="coerce").astype(float)
    require(rows["score"].between(0, 1).all(), f"{run} has a score that is not from 0 to 1")
    unstated = read_table(ranked.with_stem("unstated"), COLUMNS[2]).frame
    table = {*_of_rows(rows[rows["in_kb"].str.lower() == "true"]), *_of_rows(unstated)}
    return rows.sort_values("score", ascending=False, kind="stable"), table


def _figures(rows: pd.DataFrame, total: int) -> dict[str, Any]:
    scores, right = rows["score"].to_numpy(), rows["right"].to_numpy()
    curve, likely = precision_recall(scores, right), scores >= _LIKELY

    def at(cut: float) -> dict[str, float]:
        hits, taken = int(right[scores >= cut].sum()), int((scores >= cut).sum())
        shares = {"precision": hits / max(taken, 1), "recall": hits / max(total, 1)}
        return shares | {"f1": 2 * hits / max(taken + total, 1)}

    cut = _LIKELY
    if curve.positives:
        cut = float(scores[curve.taken[np.argmax(curve.hits / (curve.taken + total))] - 1])
    # The nudge keeps a score of 0.7 in its own range, through the logarithm and back.
    logs = np.log(scores[likely] + 1e-12)
    return at(_LIKELY) | {
        "best": {"cut": cut, **at(cut)},
        "ap": curve.average_precision * curve.positives / max(total, 1),
        "calibration_error": calibration(logs, right[likely])["error"] if likely.any() else 0.0,
        "rows": len(rows),
        "new_facts": total,
    }


@reads_files
def score(run: StrPath, labelled: TableSource, *, encoding: str | None = None) -> dict[str, Any]:
    """Figures for the facts that the run's table lacks, with the same for each of `relations`.

    A second row for one fact is wrong, since a reader would have to remove it.
    """
    (rows, table), (facts, documents) = _read_run(run), _read_labelled(labelled)
    if documents and len(rows):
        rows = rows[rows["document"].isin(documents)]
        require(len(rows), f"no fact of {run} comes from a document of {source_name(labelled)}")
    numbers, spelt = _numbered(facts), _of_rows(rows)
    known = {numbers[spelling] for spelling in table & numbers.keys()}
    new = pd.Series({n: spelling[1] for spelling, n in numbers.items() if n not in known})
    require(len(new), f"{source_name(labelled)} holds no fact that the run's table lacks")
    rows = rows.assign(fact=[numbers.get(spelling, -1) for spelling in spelt])
    rows = rows[~rows["fact"].isin(known) & np.array([one not in table for one in spelt], bool)]
    rows = rows.assign(right=(rows["fact"] >= 0) & ~rows["fact"].duplicated())
    relations = {
        name: _figures(rows[rows["relation"] == name], int((new == name).sum()))
        for name in sorted({*new, *rows["relation"]})
    }
    return _figures(rows, len(new)) | {"relations": relations}
