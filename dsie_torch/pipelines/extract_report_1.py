"""The report of an extraction. It holds the best facts; the tables beside it hold them all."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import pandas as pd

from dsie_torch.extraction.coverage import FEWEST_EXAMPLES
from dsie_torch.extraction.evidence import corpus_of
from dsie_torch.io.files import StrPath
from dsie_torch.io.report import write_report
from dsie_torch.pipelines.model import RelationModel

_BEST, _BEST_OF_A_KIND, _MOST = 1_500, 50, 5_000
_FEATURES, _UNSTATED = 4, 1_000


def _rows(evidence: pd.DataFrame, model: RelationModel) -> Iterator[dict[str, Any]]:
    rank = evidence.groupby(["relation", "in_kb"]).cumcount()
    shown = evidence[(evidence.index < _BEST) | (rank < _BEST_OF_A_KIND)][:_MOST]
    if shown.empty:
        return
    features = model.features(corpus_of(shown))
    for number, row in enumerate(shown.to_dict("records")):
        # Cut here: a script would count characters past U+FFFF twice.
        spans = sorted(
            (row[f"{role}_start"], row[f"{role}_end"], role) for role in ("head", "tail")
        )
        edges = [0, *spans[0][:2], *spans[1][:2], None]
        strongest = model.explain(features, number, row["relation"])[:_FEATURES]
        yield {
            **{
                key: row[key]
                for key in ("head", "relation", "tail", "in_kb", "document", "wordings")
            },
            "score": round(row["score"], 4),
            "pieces": [row["sentence"][start:end] for start, end in pairwise(edges)],
            "head_first": spans[0][2] == "head",
            "features": [[name, round(weight, 2)] for name, weight in strongest],
        }


def write_extract_report(
    path: StrPath,
    evidence: pd.DataFrame,
    unstated: pd.DataFrame,
    metrics: dict[str, Any],
    model: RelationModel,
) -> None:
    write_report(
        path,
        "extract.html",
        metrics=metrics,
        facts=list(_rows(evidence, model)),
        unstated=unstated[:_UNSTATED].to_numpy().tolist(),
        unstated_count=len(unstated),
        fewest=FEWEST_EXAMPLES,
    )
