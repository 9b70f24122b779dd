"""Precision-recall and reliability plots, and the heat map of a sweep."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dsie_torch.evaluation.curves import Curve
from dsie_torch.evaluation.protocols import Result
from dsie_torch.io.files import StrPath, atomic

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CURVES_PER_PLOT = 10  # as many as there are colours
_DASHES = ("-", "--", ":", "-.")


@contextmanager
def plot(path: StrPath, width: float = 6.4, height: float = 4.8) -> Iterator[Axes]:
    """Axes that are saved to `path` afterwards. A `$` in a user's label stays a `$`."""
    import matplotlib.figure  # slow to import, and many runs draw nothing

    with matplotlib.rc_context({"text.parse_math": False}):
        figure = matplotlib.figure.Figure(figsize=(width, height))
        yield figure.subplots()
        with atomic(path) as draft:
            figure.savefig(draft, dpi=110, bbox_inches="tight")


def _steps(runs: Sequence[Curve]) -> tuple[np.ndarray, np.ndarray]:
    """Recall levels from 0 to 1, and each run's precision at them."""
    recall = np.unique(np.concatenate([[0], *(run.thinned(1000).recall for run in runs)]))
    return recall, np.stack([run.precision[np.searchsorted(run.recall, recall)] for run in runs])


def plot_systems(path: StrPath, title: str, systems: Mapping[str, Sequence[Curve]]) -> None:
    """A line for the mean of each system's runs, and a band from their lowest to their highest."""
    with plot(path) as axes:
        lines, names = [], []
        for number, (name, runs) in enumerate(systems.items()):
            recall, precision = _steps(runs)
            dashes = _DASHES[number // _CURVES_PER_PLOT % len(_DASHES)]
            lines += axes.step(recall, precision.mean(axis=0), dashes, where="pre")
            scores = [run.average_precision for run in runs]
            spread = f" ± {np.std(scores, ddof=1):.3f}, {len(runs)} runs" if runs[1:] else ""
            names.append(f"{name} (AP {np.mean(scores):.3f}{spread})")
            if spread:
                band = precision.min(axis=0), precision.max(axis=0)
                axes.fill_between(recall, *band, step="pre", fc=lines[-1].get_color(), alpha=0.2)
        axes.legend(lines, names, loc="upper center", bbox_to_anchor=(0.5, -0.12), frameon=False)
        axes.set(title=title, xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
        axes.grid(alpha=0.3)


def plot_curves(path: StrPath, title: str, curves: Mapping[str, Curve]) -> None:
    plot_systems(path, title, {name: [curve] for name, curve in curves.items()})


def draw_reliability(axes: Axes, title: str, systems: Mapping[str, dict[str, Any]]) -> None:
    """The share of true items against their score, by `calibration`, with one standard error."""
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
    lines, names = [], []
    for name, result in systems.items():
        items, score, true = (
            np.array([one[key] for one in result["bins"]]) for key in ("items", "score", "true")
        )
        spread = np.sqrt(true * (1 - true) / items)
        lines.append(axes.errorbar(score, true, spread, marker="o", markersize=4, capsize=2))
        names.append(f"{name} (calibration error {result['error']:.3f})")
    axes.legend(lines, names, loc="upper center", bbox_to_anchor=(0.5, -0.12), frameon=False)
    axes.set(title=title, xlabel="score", ylabel="share true", xlim=(0, 1), ylim=(0, 1.02))
    axes.grid(alpha=0.3)


def plot_result(folder: Path, split: str, result: Result, note: str = "") -> None:
    """The plots of one split, and the ranking from which `dsie compare` draws its own."""
    result.ranking.save(folder / f"ranking_{split}.npz")
    title = f"{split}, {result.protocol} protocol{note}"
    kind = "type" if result.protocol == "typing" else "relation"
    plot_curves(folder / f"pr_{split}.png", title, {f"all {kind}s": result.overall})
    with plot(folder / f"reliability_{split}.png") as axes:
        draw_reliability(axes, title, {"all labels": result.more["calibration"]})
    curves = [(f"{name}, {c.positives} true", c) for name, c in result.by_relation.items()]
    title += f": the commonest {kind}s" if len(curves) > _CURVES_PER_PLOT else ""
    plot_curves(folder / f"pr_{split}_by_{kind}.png", title, dict(curves[:_CURVES_PER_PLOT]))


def plot_heat_map(
    path: StrPath, title: str, names: tuple[str, str], cells: Mapping[tuple[float, float], float]
) -> None:
    """`cells` maps (row, column) to a score; NaN marks a collapsed run."""
    rows, columns = (sorted({cell[side] for cell in cells}) for side in (0, 1))
    grid = np.array([[cells.get((row, column), np.nan) for column in columns] for row in rows])
    with plot(path) as axes:
        axes.imshow(grid, cmap="YlGn", origin="lower", aspect="auto")
        for (row, column), value in cells.items():
            text = "collapsed" if np.isnan(value) else f"{value:.3f}"
            box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8}
            axes.text(
                columns.index(column), rows.index(row), text, ha="center", va="center", bbox=box
            )
        axes.set_yticks(range(len(rows)), [f"{row:g}" for row in rows])
        axes.set_xticks(range(len(columns)), [f"{column:g}" for column in columns])
        axes.set(title=title, ylabel=names[0], xlabel=names[1])
