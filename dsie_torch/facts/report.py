"""The page in which an extraction is read and reviewed."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from dsie_torch.data.candidates import Candidates, Mentions
from dsie_torch.facts.clues import in_words, lessons, records, table_counts, wording
from dsie_torch.facts.statements import ROLES
from dsie_torch.io.files import StrPath
from dsie_torch.io.report import write_report
from dsie_torch.nn import Model
from dsie_torch.reading.reader import Reader
from dsie_torch.table import COLUMNS, Table
from dsie_torch.text.text import Text

_MOST, _BEST_OF_A_KIND, _UNSTATED = 200_000, 50, 1_000
_EXPLAINED, _FEATURES = 2_000, 4
_CHARACTERS = 20_000_000  # of further passages and their surroundings, beyond which a page is slow


def _candidates(shown: pd.DataFrame, roles: tuple[str, ...]) -> Candidates:
    def cells(suffix: str) -> np.ndarray:
        return shown[[role + suffix for role in roles]].to_numpy().ravel()

    text, (types, names) = Text.of(shown["sentence"].tolist()), pd.factorize(cells("_type"))
    source, each = text.characters, np.arange(len(types))
    origins = source.document_starts.repeat(len(roles))
    starts = np.searchsorted(source.ends, origins + cells("_start"), "right")
    ends = np.searchsorted(source.starts, origins + cells("_end"))
    mentions = Mentions(starts, ends, each, types, names.tolist(), cells("").tolist())
    windows = np.array([*pairwise(text.document_offsets)])
    return Candidates(text, mentions, each.reshape(-1, len(roles)), windows)


def _features(shown: pd.DataFrame, model: Model, arity: int) -> Iterator[list[tuple[str, float]]]:
    """Only a sparse scorer has any."""
    candidates = _candidates(shown, ROLES[arity])
    for number, label in enumerate(shown[COLUMNS[arity][1]]):
        leads: dict[str, Any] = Counter()
        for name, lead in model.explain(candidates, number, label):
            leads[in_words(name)] += lead
        strongest = sorted(leads, key=lambda name: -abs(leads[name]))[:_FEATURES]
        yield [(name, round(leads[name], 2)) for name in strongest]


def _passage(row: dict[str, Any], roles: tuple[str, ...], whole: bool) -> list[Any]:
    spans = [row[f"{role}_{edge}"] for role in roles for edge in ("start", "end")]
    around = [row["before"], row["after"], row["cells"]] if whole else []
    return [row["sentence"], spans, row["source"], row["context"], *around]


def _rows(
    shown: pd.DataFrame, passages: pd.DataFrame, model: Model, table: Table
) -> Iterator[list[Any]]:
    """Lists, in the order that the page's script names. Keys would double its size."""
    roles, label, room = ROLES[table.arity], COLUMNS[table.arity][1], _CHARACTERS
    more, places = dict(table_counts(shown, table)), defaultdict(list)
    rows = records(shown.assign(**more, lesson=lessons(shown, table.arity)))
    passages = passages.drop_duplicates(["fact", "wording"])
    for at, fact in enumerate(passages["fact"].tolist()):
        places[fact].append(at)
    cells = {name: column.to_numpy(object) for name, column in passages.items()}
    features = [*_features(shown[:_EXPLAINED], model, table.arity)]
    for number, row in enumerate(rows):
        own, whole = places[row["fact"]], room > 0
        others = ({name: cells[name][at] for name in cells} for at in own[1:] if whole)
        evidence = [_passage(one, roles, whole) for one in (row, *others)]
        room -= whole and len(str(evidence)) - len(row["sentence"])
        yield [
            [row[role] for role in roles],
            [row[f"{role}_name"] for role in roles] if any(row[f"{r}_id"] for r in roles) else 0,
            row[label],
            round(row["score"], 3),
            round(row["lesson"], 4),
            int(row["in_kb"]),
            int(row.get("in_previous", 0)),
            [row["first_seen"], row["last_seen"]] if row.get("last_seen") else 0,
            [[row[f"{r}_facts"], row[f"{r}_role"], round(row[f"{r}_sure"], 2)] for r in roles],
            wording(row),
            features[number] if number < len(features) else [],
            len(own),
            evidence,
        ]


def write_facts_report(
    path: StrPath,
    evidence: pd.DataFrame,
    passages: pd.DataFrame,
    unstated: pd.DataFrame,
    metrics: dict[str, Any],
    model: Model,
    reader: Reader,
) -> None:
    table, columns = reader.table, COLUMNS[reader.table.arity]
    # What a page cannot give to all facts goes first to the best of each kind.
    late = evidence.groupby([columns[1], "in_kb"]).cumcount() >= _BEST_OF_A_KIND
    shown = evidence.iloc[np.argsort(late, kind="stable")[:_MOST]].reset_index(drop=True)
    names = [f"{one}_name" if f"{one}_name" in unstated else one for one in columns]
    write_report(
        path,
        "extract.html",
        metrics=metrics,
        columns=columns,
        facts=list(_rows(shown, passages, model, table)) if len(shown) else [],
        earlier=[[one.names, one.label, one.right] for one in reader.verdicts or ()],
        # All local files may share one store in a browser.
        store=hashlib.sha256(evidence["fact"].to_numpy(np.int64).tobytes()).hexdigest()[:16],
        dated="last_seen" in evidence,
        continued="in_previous" in evidence,
        unstated=unstated[[*names, "status"]][:_UNSTATED].to_numpy().tolist(),
        unstated_count=len(unstated),
    )
