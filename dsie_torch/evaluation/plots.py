"""Precision-recall plots and the heat map of a sweep."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dsie_torch.evaluation.curves import Curve
from dsie_torch.evaluation.protocols import Result
from dsie_torch.io.files import StrPath, atomic

_CURVES_PER_PLOT = 10


@contextmanager
def plot(path: StrPath, width: float = 6.4, height: float = 4.8) -> Iterator[Axes]:
    """Axes that are saved to `path` afterwards. A `$` in a user's label stays a `$`."""
    with matplotlib.rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(width, height))
        yield figure.subplots()
        with atomic(path) as draft:
            figure.savefig(draft, dpi=110, bbox_inches="tight")


def plot_curves(path: StrPath, title: str, curves: Mapping[str, Curve]) -> None:
    with plot(path) as axes:
        lines = []
        for curve in curves.values():
            thin = curve.thinned(1000)
            recall, precision = np.r_[0, thin.recall], np.r_[thin.precision[:1], thin.precision]
            lines += axes.step(recall, precision, where="pre")
        names = [f"{name} (AP {curve.average_precision:.3f})" for name, curve in curves.items()]
        axes.legend(lines, names, loc="upper center", bbox_to_anchor=(0.5, -0.12), frameon=False)
        axes.set(title=title, xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
        axes.grid(alpha=0.3)


def plot_result(folder: Path, split: str, result: Result, note: str = "") -> None:
    title = f"{split}, {result.protocol} protocol{note}"
    plot_curves(folder / f"pr_{split}.png", title, {"all relations": result.overall})
    curves = [(f"{name}, {c.positives} true", c) for name, c in result.by_relation.items()]
    title += ": the commonest relations" if len(curves) > _CURVES_PER_PLOT else ""
    plot_curves(folder / f"pr_{split}_by_relation.png", title, dict(curves[:_CURVES_PER_PLOT]))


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
