"""Sum up the finished jobs of a sweep. The choice among them reads dev scores only."""

import json
import math
import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from dsie_torch.evaluation import plots
from dsie_torch.io.files import StrPath
from dsie_torch.io.outputs import output_folder
from dsie_torch.pipelines.finished import flattened

RESULTS = "sweep.csv", "sweep.png"
_ALPHAS = "alpha_MIT", "alpha_MID"


class Sweep(NamedTuple):
    rows: list[dict[str, Any]]
    best: dict[str, Any] | None  # None without dev data, or if every job collapsed


def _row(job: Path) -> dict[str, Any]:
    metrics = json.loads((job / "metrics.json").read_bytes())
    scores = {f"{name}_ap": metrics[name]["ap"] for name in ("dev", "test") if name in metrics}
    state = {key: metrics[key] for key in ("generated_data", "status")}
    return {"job": job.name, **flattened(metrics["settings"]), **state, **scores}


def _write_table(folder: Path, rows: list[dict[str, Any]]) -> None:
    import pandas as pd  # slow to import, and every job imports this module

    from dsie_torch.io.tables import write_table

    write_table(pd.DataFrame(rows), folder / "sweep.csv")


def _plot(folder: Path, rows: list[dict[str, Any]]) -> None:
    split = "dev" if "dev_ap" in rows[0] else "test"
    scores, rows = defaultdict(list), [row for row in rows if {*_ALPHAS} <= row.keys()]
    for row in rows:
        score = row.get(f"{split}_ap", math.nan) if row["status"] == "ok" else math.nan
        scores[float(row["alpha_MIT"]), float(row["alpha_MID"])].append(score)
    if len(scores) > 1 and f"{split}_ap" in rows[0]:
        cells = {cell: statistics.fmean(values) for cell, values in scores.items()}
        title = f"{split} AP" + " (mean over the other swept keys)" * (len(rows) > len(cells))
        plots.plot_heat_map(folder / "sweep.png", title, _ALPHAS, cells)


def summarize(out: StrPath, overrides: dict[str, str]) -> Sweep:
    """Write `sweep.csv` and `sweep.png`. `overrides` says, by job folder, what each job varied."""
    folder = Path(out)
    rows = [
        _row(folder / job) | {"overrides": varied}
        for job, varied in overrides.items()
        if (folder / job / "metrics.json").exists()
    ]
    if not rows:
        return Sweep([], None)
    eligible = [row for row in rows if row["status"] == "ok" and "dev_ap" in row]
    best = max(eligible, key=lambda row: row["dev_ap"], default=None)
    with output_folder(out, "sweep", RESULTS, overwrite=True) as held, held.results() as drafts:
        _write_table(drafts, [row | {"best": row is best} for row in rows])
        _plot(drafts, rows)
    return Sweep(rows, best)
