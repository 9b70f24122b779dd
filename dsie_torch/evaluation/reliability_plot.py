"""The reliability plot: the share of true items against their score."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes


def draw_reliability(axes: Axes, title: str, systems: Mapping[str, dict[str, Any]]) -> None:
    """`systems` holds results of `calibration`. A bar is one standard error each way."""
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
