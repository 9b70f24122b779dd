"""Compare finished runs on one test set: a table, a plot and paired tests."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from dsie_torch.errors import require
from dsie_torch.evaluation.bootstrap import bootstrap, bootstrap_p
from dsie_torch.evaluation.significance import Ranking, t_test
from dsie_torch.io.files import StrPath
from dsie_torch.io.outputs import OutputFolder, output_folder
from dsie_torch.pipelines.finished import FinishedRun, by_system, read_runs

RESULTS = ("comparison.csv", "pairs.csv", "comparison.png")
MAX_RESAMPLES = 1_000_000


class Comparison(NamedTuple):
    title: str  # the split and its protocol
    systems: list[dict[str, Any]]  # each but the first with its tests against the first
    pairs: list[dict[str, Any]]


def _rankings(runs: list[FinishedRun], split: str) -> list[Ranking]:
    rankings, first = [], runs[0]
    for run in runs:
        require(split in run.metrics, f"{run.folder} has no {split} scores: it had no data.{split}")
        file = run.folder / f"ranking_{split}.npz"
        require(file.is_file(), f"{run.folder} lacks {file.name}, which train and evaluate write")
        ours, theirs = (each.metrics["inputs"][split] for each in (run, first))
        require(
            ours["fingerprint"] == theirs["fingerprint"],
            f"{run.folder} and {first.folder} were scored on different data ({ours['path']} and "
            f"{theirs['path']}): run dsie evaluate on one file for both",
        )
        rankings.append(Ranking.load(file))
        require(
            len({(len(each.sizes), each.truth.sum()) for each in (rankings[0], rankings[-1])}) == 1,
            f"{run.folder} and {first.folder} rank different items of {ours['path']}",
        )
    return rankings


def _system(name: str, runs: list[FinishedRun], rankings: list[Ranking]) -> dict[str, Any]:
    scores = [ranking.curve.average_precision for ranking in rankings]
    return {
        "system": name,
        "runs": len(runs),
        "ap": float(np.mean(scores)),
        "sd": float(np.std(scores, ddof=1)) if len(runs) > 1 else None,
        "best_f1": float(np.mean([ranking.curve.best_f1 for ranking in rankings])),
        "collapsed": sum(run.metrics["status"] != "ok" for run in runs),
        "folders": "; ".join(str(run.folder) for run in runs),
    }


def compare(
    runs: Sequence[StrPath],
    out: StrPath | None = None,
    *,
    split: str | None = None,
    resamples: int = 2000,
    seed: int = 0,
    overwrite: bool = False,
) -> Comparison:
    """`runs` are folders of runs or sweeps, or patterns. `split` is test if any has it, or dev."""
    require(len(runs), "runs is empty: give the folders as runs=[A,B]")
    require(split in (None, "dev", "test"), f"split must be dev or test, not {split!r}")
    require(100 <= resamples <= MAX_RESAMPLES, f"resamples must be from 100 to {MAX_RESAMPLES:,}")
    require(seed >= 0, f"seed must be 0 or more, not {seed}")
    if out is None:
        return _compare(read_runs(runs), None, split, resamples, seed)
    with output_folder(out, "compare", RESULTS, overwrite) as folder:
        return _compare(read_runs(runs), folder, split, resamples, seed)


def _compare(
    found: list[FinishedRun],
    folder: OutputFolder | None,
    split: str | None,
    resamples: int,
    seed: int,
) -> Comparison:
    split = split or ("test" if any("test" in run.metrics for run in found) else "dev")
    ranking_of = dict(zip((run.folder for run in found), _rankings(found, split), strict=True))
    groups = by_system(found)
    rankings = [[ranking_of[run.folder] for run in group] for group in groups.values()]
    systems = list(map(_system, groups, groups.values(), rankings, strict=True))
    samples, pairs = bootstrap(rankings, resamples, seed), []
    for base, other in combinations(range(len(systems)), 2):
        gaps = samples[other] - samples[base]
        low, high = np.quantile(gaps, [0.025, 0.975]).tolist()
        tests = {
            "difference": systems[other]["ap"] - systems[base]["ap"],
            "low": low,
            "high": high,
            "p_bootstrap": bootstrap_p(gaps),
            "p_t_test": t_test(rankings[other], rankings[base]),
        }
        names = {"system": systems[other]["system"], "against": systems[base]["system"]}
        pairs.append(names | tests)
        if base == 0:
            systems[other] |= tests
    title = f"{split}, {found[0].metrics[split]['protocol']} protocol"
    title += ", generated data" * any(run.metrics.get("generated_data") for run in found)
    if folder:
        import pandas as pd  # these three are slow to import

        from dsie_torch.evaluation.plots import plot_systems
        from dsie_torch.io.tables import write_table

        curves = ([ranking.curve for ranking in group] for group in rankings)
        with folder.results() as drafts:
            plot_systems(drafts / "comparison.png", title, dict(zip(groups, curves, strict=True)))
            write_table(pd.DataFrame(pairs), drafts / "pairs.csv")
            write_table(pd.DataFrame(systems), drafts / "comparison.csv")
    return Comparison(title, systems, pairs)
