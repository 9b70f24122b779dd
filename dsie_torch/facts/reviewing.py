"""Verdicts at work: which the model learns from, and what they make of the list of facts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dsie_torch.facts.rescoring import FEWEST, rescored, with_clues
from dsie_torch.facts.statements import Judge
from dsie_torch.io.corpus import NA
from dsie_torch.io.given_facts import GivenFacts
from dsie_torch.io.verdicts import Verdict
from dsie_torch.keys import string_keys
from dsie_torch.table import COLUMNS, label_key
from dsie_torch.text.naming import name_key

_SPARED, _MOST_SPARED = 0.5, 200  # the share and the number of verdicts that only calibrate


def _key(names: Sequence[str], label: str) -> tuple[str, ...]:
    return *map(name_key, names), label_key(label)


def latest(verdicts: Iterable[Verdict], notes: dict[str, int]) -> list[Verdict]:
    """One for each fact. A later verdict overrules an earlier one."""
    found: dict[tuple[str, ...], Verdict] = {}
    for one in verdicts:
        old = found.pop(key := _key(one.names, one.label), one)
        found[key] = replace(old, right=one.right)
        if old.right != one.right:
            notes["overruled by a later verdict"] = notes.get("overruled by a later verdict", 0) + 1
    return [*found.values()]


def for_training(verdicts: list[Verdict], spare: bool, seed: int) -> list[Verdict]:
    """With `taught` set. Scores can be calibrated only on facts that the model has not learned."""
    pairs = [f"{seed} {sorted(map(name_key, one.names))}" for one in verdicts]
    draws = string_keys(pairs).view(np.uint64) % 1000 / 1000
    right = sum(one.right for one in verdicts)
    enough = _SPARED * min(right, len(verdicts) - right) >= 2 * FEWEST
    share = min(_SPARED, _MOST_SPARED / len(verdicts)) if spare and enough else 0
    return [
        replace(one, taught=bool(draw >= share)) for one, draw in zip(verdicts, draws, strict=True)
    ]


def taught_facts(given: GivenFacts, verdicts: list[Verdict]) -> GivenFacts:
    """With the right facts that are taught, and with no other that was judged."""
    if not verdicts:
        return given
    wrong = {_key(one.names, one.label) for one in verdicts if not one.right}
    rows = given.rows.frame.reindex(columns=[*COLUMNS[2], "verdict"], fill_value="")
    spared = {_key(one.names, one.label) for one in verdicts if not one.taught}
    keys = pd.Series(
        [_key(row[::2], row[1]) for row in rows[[*COLUMNS[2]]].to_numpy()], dtype=object
    )
    left = keys.isin(wrong) | (keys.isin(spared) & (rows["verdict"] != ""))
    rows, had = rows[~left | left.all()], set(keys)
    more = [
        (one.names[0], one.label, one.names[1])
        for one in verdicts
        if one.right and one.taught and _key(one.names, one.label) not in had
    ]
    frame = pd.concat([rows[[*COLUMNS[2]]], pd.DataFrame(more, columns=COLUMNS[2], dtype=str)])
    skipped = Counter(given.rows.skipped) + Counter({"judged wrong": int(keys.isin(wrong).sum())})
    frame = frame.reset_index(drop=True)
    return replace(given, rows=replace(given.rows, frame=frame, skipped=dict(skipped)))


def unknown_labels(verdicts: list[Verdict], labels: list[str]) -> dict[str, int]:
    known = {*map(label_key, (NA, *labels))}
    others = pd.Series([one.label for one in verdicts if label_key(one.label) not in known])
    return {
        f"verdict on {name}, which the model lacks": n for name, n in others.value_counts().items()
    }


def reviewed(rows: pd.DataFrame, judge: Judge, learn: bool) -> tuple[pd.DataFrame, list[Verdict]]:
    """Without the wrong facts, and with scores that follow the verdicts. Those may gain clues."""
    verdicts, table = judge.reader.verdicts or [], judge.reader.table
    judged = np.append(judge.judged, -1)[rows["row"]]
    verdicts = with_clues(verdicts, rows, judged, table) if learn else verdicts
    score = np.where(judged < 0, rescored(rows, verdicts, table), 1)
    rows = rows.assign(score=score, verdict=np.where(judged < 0, "", "right"))
    for column in rows.columns[rows.columns.str.endswith("_entity")]:  # as the reader knows them
        rows[column] = rows[column].where(rows[column] < len(table.spellings), -1)
    rows = rows[~np.append(judge.wrong, False)[rows["row"]]]
    return rows.sort_values(["score", "fact"], ascending=False, ignore_index=True), verdicts
