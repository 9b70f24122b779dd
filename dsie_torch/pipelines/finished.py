"""Read finished runs back from their folders, and group those that differ only in their seed."""

import glob
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from dsie_torch.errors import InputError, require
from dsie_torch.io.files import StrPath

# None of these makes another system. Files count by their fingerprints instead of their paths.
_IGNORED = {"seed", "out", "overwrite", "cache", "resume", "data.dev", "data.test"}
_SIZES = "sentences", "bags", "facts", "features"


class FinishedRun(NamedTuple):
    folder: Path
    metrics: dict[str, Any]
    settings: dict[str, Any]  # flat; empty where the run only evaluated

    @property
    def seed(self) -> int | None:
        return self.metrics.get("settings", {}).get("seed")


def flattened(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        name = f"{prefix}{key}"
        flat |= flattened(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat


def _read(folder: Path) -> FinishedRun:
    try:
        metrics = json.loads((folder / "metrics.json").read_bytes())
        settings = flattened(metrics.get("settings", {}))
        if settings and (folder / "config.yaml").is_file():
            config = flattened(yaml.safe_load((folder / "config.yaml").read_bytes()))
            data = {key: value for key, value in settings.items() if key.startswith("data.")}
            settings = {"model": settings["model"], **config, **data}
        elif settings and not any(key.startswith("data.") for key in settings):
            # With no record of the data settings, what they gave must tell runs apart.
            settings |= {f"train.{size}": metrics["train"][size] for size in _SIZES}
        for role, facts in metrics["inputs"].items() if settings else ():
            settings[f"data.{role}"] = facts["fingerprint"][:15]
    except (ValueError, LookupError, TypeError, AttributeError, yaml.YAMLError) as error:
        raise InputError(f"{folder} is damaged, or no run of train or evaluate") from error
    return FinishedRun(folder, metrics, {k: v for k, v in settings.items() if k not in _IGNORED})


def _folders(path: StrPath) -> list[Path]:
    """A run's folder, a sweep's, or a pattern for several of either."""
    typed = Path(path).expanduser()
    matches = [typed] if typed.exists() else [*map(Path, glob.glob(str(typed)))]  # noqa: PTH207
    require(matches, f"{path}: no such folder")
    files = [
        file
        for match in matches
        for file in [*match.glob("metrics.json")] or match.glob("[!.]*/metrics.json")
    ]
    require(files, f"{path} holds no finished run: there is no metrics.json in it")
    return sorted((file.parent for file in files), key=lambda at: (at.parent, at.name.zfill(20)))


def read_runs(paths: Iterable[StrPath]) -> list[FinishedRun]:
    """In the order given. A run that is named twice counts once."""
    folders: dict[Path, Path] = {}
    for path in paths:
        for folder in _folders(path):
            folders.setdefault(folder.resolve(), folder)
    return [_read(folder) for folder in folders.values()]


def _name(run: FinishedRun, firsts: list[FinishedRun]) -> str:
    """The model, and the settings that tell the run from others of that model."""
    if not run.settings:
        return str(run.folder)
    model = run.settings["model"]
    rivals = [other for other in firsts if other.settings.get("model") == model]
    varied = [
        f"{key}={value}"
        for key, value in run.settings.items()
        if any(other.settings.get(key, value) != value for other in rivals)
    ]
    return " ".join([model, *varied])


def by_system(runs: list[FinishedRun]) -> dict[str, list[FinishedRun]]:
    """Runs with equal settings are one system, unless they repeat a seed."""
    groups: list[list[FinishedRun]] = []
    for run in runs:
        for group in groups:
            if run.settings == group[0].settings and all(run.seed != mate.seed for mate in group):
                group.append(run)
                break
        else:
            groups.append([run])
    firsts = [group[0] for group in groups]
    names = [_name(run, firsts) for run in firsts]
    return {
        name if names.count(name) == 1 else f"{name} ({group[0].folder})": group
        for name, group in zip(names, groups, strict=True)
    }
