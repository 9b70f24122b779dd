"""Find the facts and names that a table lacks, from text.

Names are imported on first use, so that `dsie_torch.cpi` never loads torch.
"""

import importlib
from typing import Any

_HOMES = {
    "InputError": "errors",
    "extract": "pipelines.extract",
    "Extractor": "pipelines.extractor",
    "LearnSettings": "pipelines.learning",
    "extract_types": "pipelines.extract",
    "apply_types": "pipelines.extract",
    "read_instances": "io.instances",
    "DataSettings": "settings",
    "prepare": "pipelines.preparation",
    "Recipe": "pipelines.recipe",
    "MULTIR": "pipelines.recipe",
    "DNMAR": "pipelines.recipe",
    "DNMAR_STAR": "pipelines.recipe",
    "DNMAR_AUTO": "pipelines.recipe",
    "XU13": "pipelines.recipe",
    "MINTZ": "pipelines.recipe",
    "MINTZ_STAR": "pipelines.recipe",
    "EncoderSettings": "encoding.settings",
    "train": "pipelines.training",
    "RelationModel": "nn",
    "Model": "nn",
    "Trainer": "training",
    "NetworkSettings": "settings",
    "TrainerSettings": "settings",
    "predict": "pipelines.scoring",
    "evaluate": "pipelines.scoring",
    "score": "pipelines.score",
    "compare": "pipelines.compare",
    "expand": "pipelines.expand",
    "find_with_patterns": "pipelines.expand",
    "Tagger": "pipelines.tag",
}
_SUBPACKAGES = ("cpi", "inference", "nn", "reading", "training")

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, *_SUBPACKAGES]
