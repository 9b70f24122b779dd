"""Hydra's config groups, made from the settings' dataclasses so that each default has one source.

A config whose `hydra.searchpath` names this package imports it, and so can select from them.
"""

from dataclasses import asdict
from typing import Any

from hydra.core.config_store import ConfigStore

from dsie_torch.data.side_info import SideInfo
from dsie_torch.encoding.settings import EncoderSettings
from dsie_torch.pipelines.recipe import DEFAULTS, RECIPES, CustomSettings
from dsie_torch.settings import (
    METHODS,
    DataSettings,
    NetworkSettings,
    Search,
    TrainerSettings,
    changed,
)

_SIDE_INFO = {
    "none": SideInfo(),
    "popularity": SideInfo(popularity=True),
    "alignment": SideInfo(alignment=True),
    "both": SideInfo(popularity=True, alignment=True),
}


def _add(group: str, name: str, node: dict[str, Any], package: str | None = None) -> None:
    ConfigStore.instance().store(name, node, group, package)


def _add_all() -> None:
    _add("data", "default", asdict(DataSettings()))
    _add("trainer", "default", asdict(TrainerSettings()))
    _add("scorer", "default", {})
    _add("scorer", "sparse", {"name": "sparse"})
    _add("scorer", "network", asdict(NetworkSettings()))
    _add("scorer", "encoder", asdict(EncoderSettings()))
    _add("scorer", "custom", asdict(CustomSettings("???")))
    for name, side_info in _SIDE_INFO.items():
        _add("side_info", name, asdict(side_info))
    for method, keys in METHODS.items():
        _add("inference", method, {key: getattr(Search(method), key) for key in ("method", *keys)})
    for task, recipe in DEFAULTS.items():
        # A command's own config selects the model for relations.
        own = [{"override /model": recipe.model.name}] if task == "types" else []
        _add("task", task, {"defaults": ["_self_", *own], "data": {"task": task}}, "_global_")
    for name, recipe in RECIPES.items():
        side = next(key for key, each in _SIDE_INFO.items() if each == recipe.side_info)
        node = {
            "defaults": ["_self_", {"override /side_info": side}],
            "model": asdict(recipe.for_task("relations").model),
            "trainer": {key: getattr(recipe.trainer, key) for key in changed(recipe.trainer)},
        }
        _add("model", name, node, "_global_")
        _add(
            "task/by_model",
            f"types_{name}",
            {"model": asdict(recipe.for_task("types").model)},
            "_global_",
        )


_add_all()
