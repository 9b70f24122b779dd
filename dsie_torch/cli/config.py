"""From Hydra's config to the library's plain settings."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from dsie_torch.cli.arguments import literal
from dsie_torch.errors import InputError, require


def settings[Settings](
    schema: type[Settings], node: DictConfig | dict[str, Any], prefix: str
) -> Settings:
    """Build the dataclass `schema` from `node`, checking the type of each value."""
    typed = OmegaConf.structured(schema)
    OmegaConf.set_readonly(typed, False)
    try:
        # Reading a value resolves it, and the merge must not do so again.
        values = {str(key): node[str(key)] for key in node}  # `items` would hide a missing one
        values = {key: literal(item) if type(item) is str else item for key, item in values.items()}
        return cast(Settings, OmegaConf.to_object(OmegaConf.merge(typed, values)))
    except MissingMandatoryValue:
        raise
    except OmegaConfBaseException as error:
        key = f"{prefix}.{error.key}".lstrip(".")
        raise InputError(f"{key}: {str(error).splitlines()[0]}") from error


@dataclass(frozen=True)
class RunSettings:
    overwrite: bool
    seed: int


def run_settings(config: DictConfig) -> RunSettings:
    return settings(RunSettings, {"overwrite": config.overwrite, "seed": config.seed}, "")


def register_scorer(config: DictConfig) -> None:
    """Make the class of `scorer=custom` known, as a saved model of the user's own needs."""
    from dsie_torch.nn import register  # not every command needs torch
    from dsie_torch.pipelines.recipe import CustomSettings

    if "settings" in config.scorer:
        register(CustomSettings(str(config.scorer.target)).imported())
    else:
        require(not config.scorer, "a saved model brings its scorer: leave scorer= out")


def in_sweep() -> bool:
    return HydraConfig.get().mode == RunMode.MULTIRUN


def run_folder(config: DictConfig) -> Path:
    """`out`, or in a multirun this job's own folder under it."""
    return Path(HydraConfig.get().runtime.output_dir if in_sweep() else str(config.out))
