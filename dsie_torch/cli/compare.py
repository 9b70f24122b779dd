"""`dsie compare`"""

from dataclasses import dataclass
from typing import Any

from omegaconf import DictConfig, ListConfig

from dsie_torch.cli.config import run_folder, run_settings, settings
from dsie_torch.cli.summary import print_rows
from dsie_torch.pipelines.compare import compare


@dataclass(frozen=True)
class _Options:
    split: str | None
    resamples: int


def _cells(system: dict[str, Any]) -> tuple[str, ...]:
    runs = f"{system['runs']}" + f" ({system['collapsed']} collapsed)" * bool(system["collapsed"])
    score = "{ap:.3f}" if system["sd"] is None else "{ap:.3f} +- {sd:.3f}"
    tests = "{difference:+.3f} ({low:+.3f} to {high:+.3f})", "{p_bootstrap:.2g}", "{p_t_test:.2g}"
    cells = [cell.format(**system) if "difference" in system else "" for cell in tests]
    return system["system"], runs, score.format(**system), *cells


def run(config: DictConfig) -> None:
    runs = config.runs if isinstance(config.runs, ListConfig) else [config.runs]
    options = settings(_Options, {"split": config.split, "resamples": config.resamples}, "")
    folder, general = run_folder(config), run_settings(config)
    found = compare([str(path) for path in runs if path], folder, **vars(options), **vars(general))
    header = "system", "runs", "AP", "against the first (95%)", "p, bootstrap", "p, t-test"
    print(found.title)
    print_rows([header, *map(_cells, found.systems)])
    print(f"output: {folder}")
