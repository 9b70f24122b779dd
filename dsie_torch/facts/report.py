"""The report of an extraction. It holds the best facts; the tables beside it hold them all."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from dsie_torch.data.candidates import Candidates, Mentions
from dsie_torch.facts.statements import ROLES
from dsie_torch.io.files import StrPath
from dsie_torch.io.report import write_report
from dsie_torch.nn import Model
from dsie_torch.text.text import Text

_BEST, _BEST_OF_A_KIND, _MOST = 1_500, 50, 5_000
_FEATURES, _UNSTATED = 4, 1_000


def _candidates(shown: pd.DataFrame) -> Candidates:
    text, roles = Text.of(shown["sentence"].tolist()), ROLES[2]
    source = text.characters
    starts, ends = (
        (
            shown[[f"{role}_{edge}" for role in roles]].to_numpy() + source.document_starts[:, None]
        ).ravel()
        for edge in ("start", "end")
    )
    types, names = pd.factorize(shown[[f"{role}_type" for role in roles]].to_numpy().ravel())
    each, spans = (
        np.arange(len(starts)),
        (np.searchsorted(source.ends, starts, "right"), np.searchsorted(source.starts, ends)),
    )
    mentions = Mentions(
        *spans, each, types, names.tolist(), shown[[*roles]].to_numpy().ravel().tolist()
    )
    return Candidates(
        text, mentions, each.reshape(-1, 2), np.array([*pairwise(text.document_offsets)])
    )


def _pieces(row: dict[str, Any]) -> list[tuple[str, str]]:
    """The passage as (text, role), cut here: a script would count some characters twice."""
    spans = sorted(
        (row[f"{role}_end"] - row[f"{role}_start"], row[f"{role}_start"], role) for role in ROLES[2]
    )
    edges = sorted(
        {0, len(row["sentence"]), *(at for size, start, _ in spans for at in (start, start + size))}
    )
    return [
        (
            row["sentence"][a:b],
            next((role for size, start, role in spans if start <= a < start + size), ""),
        )
        for a, b in pairwise(edges)
    ]


def _rows(evidence: pd.DataFrame, model: Model) -> Iterator[dict[str, Any]]:
    rank = evidence.groupby(["relation", "in_kb"]).cumcount()
    shown = evidence[(evidence.index < _BEST) | (rank < _BEST_OF_A_KIND)][:_MOST]
    if shown.empty:
        return
    candidates, kept = (
        _candidates(shown),
        ("head", "relation", "tail", "in_kb", "document", "wordings", "context"),
    )
    for number, row in enumerate(shown.to_dict("records")):
        strongest = model.explain(candidates, number, row["relation"])[:_FEATURES]
        pieces, roles = zip(*_pieces(row), strict=True)
        yield {key: row[key] for key in kept} | {
            "score": round(row["score"], 4),
            "pieces": pieces,
            "roles": roles,
            "features": [[name, round(weight, 2)] for name, weight in strongest],
        }


def write_facts_report(
    path: StrPath,
    evidence: pd.DataFrame,
    unstated: pd.DataFrame,
    metrics: dict[str, Any],
    model: Model,
) -> None:
    write_report(
        path,
        "extract.html",
        metrics=metrics,
        facts=list(_rows(evidence, model)),
        unstated=unstated[:_UNSTATED].to_numpy().tolist(),
        unstated_count=len(unstated),
    )
