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
from dsie_torch.table import COLUMNS
from dsie_torch.text.text import Text

_BEST, _BEST_OF_A_KIND, _MOST = 1_500, 50, 5_000
_FEATURES, _UNSTATED = 4, 1_000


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


def _pieces(row: dict[str, Any], roles: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """The passage as (text, role), cut here: a script would count some characters twice."""
    spans = {role: range(row[f"{role}_start"], row[f"{role}_end"]) for role in roles}
    edges = {at for span in spans.values() for at in (span.start, span.stop)}
    for start, end in pairwise(sorted({0, len(row["sentence"]), *edges})):
        holders = [role for role in roles if start in spans[role]]
        yield row["sentence"][start:end], min(holders, key=lambda r: len(spans[r]), default="")


def _rows(evidence: pd.DataFrame, model: Model, arity: int) -> Iterator[dict[str, Any]]:
    label = COLUMNS[arity][1]
    rank = evidence.groupby([label, "in_kb"]).cumcount()
    shown = evidence[(evidence.index < _BEST) | (rank < _BEST_OF_A_KIND)][:_MOST]
    if shown.empty:
        return
    candidates = _candidates(shown, ROLES[arity])
    kept = *COLUMNS[arity], "in_kb", "wordings", "context"
    for number, row in enumerate(shown.to_dict("records")):
        strongest = model.explain(candidates, number, row[label])[:_FEATURES]
        pieces, roles = zip(*_pieces(row, ROLES[arity]), strict=True)
        yield {key: row.get(f"{key}_name", row[key]) for key in kept} | {
            "document": row["source"],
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
    arity: int,
) -> None:
    shown = [f"{one}_name" if f"{one}_name" in unstated else one for one in COLUMNS[arity]]
    write_report(
        path,
        "extract.html",
        metrics=metrics,
        columns=COLUMNS[arity],
        facts=list(_rows(evidence, model, arity)),
        unstated=unstated[[*shown, "status"]][:_UNSTATED].to_numpy().tolist(),
        unstated_count=len(unstated),
    )
