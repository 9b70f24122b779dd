"""`dsie train`"""

from dataclasses import replace
from typing import Any

from omegaconf import DictConfig, OmegaConf

from dsie_torch.cli.config import in_sweep, run_settings, settings
from dsie_torch.cli.job import start_job
from dsie_torch.cli.summary import print_metrics
from dsie_torch.data.side_info import SideInfo
from dsie_torch.encoding.settings import EncoderSettings
from dsie_torch.errors import require
from dsie_torch.nn.model import usable_device
from dsie_torch.pipelines.preparation import prepare
from dsie_torch.pipelines.recipe import DNMAR, RECIPES, CustomSettings, Recipe
from dsie_torch.pipelines.training import follow, train
from dsie_torch.settings import DataSettings, NetworkSettings, Search, TrainerSettings, changed


def scorer_of(node: DictConfig) -> Any:
    for key, kind in (
        ("target", CustomSettings),
        ("encoder", EncoderSettings),
        ("width", NetworkSettings),
    ):
        if key in node.keys():  # noqa: SIM118 - `in` passes over a key that has no value yet
            return settings(kind, node, "scorer")
    return node.get("name")


def recipe_of(config: DictConfig) -> Recipe:
    known = RECIPES.get(config.model.name, DNMAR)  # a user's own model file sets two alphas
    recipe = Recipe(
        settings(type(known.model), config.model, "model"),
        settings(SideInfo, config.side_info, "side_info"),
        settings(Search, config.inference, "inference"),
        settings(TrainerSettings, config.trainer, "trainer"),
        run_settings(config).seed,
        scorer_of(config.scorer),
    )
    if isinstance(recipe.scorer, CustomSettings):
        recipe.scorer.imported()  # a wrong name stops the run before any work
    return recipe.for_task(config.data.task)


def data_of(config: DictConfig) -> DataSettings:
    keys = {key: value for key, value in config.data.items() if key != "base_url"}
    data = settings(DataSettings, keys, "data")
    recipe, sparse = recipe_of(config), {"features", "min_count"} & {*changed(data)}
    require(
        not (recipe.custom and sparse),
        f"data.{min(sparse, default='')} has no effect with a scorer of your own: leave it out",
    )
    return replace(data, features=data.features or recipe.features(data.task))


def run(config: DictConfig) -> float | None:
    """Returns the dev AP, for sweepers that optimise."""
    recipe, data = recipe_of(config), data_of(config)
    with start_job(config, device := recipe.trainer.device or "cpu") as job:
        usable_device(device)  # only now has each rank chosen its GPU
        prepared = prepare(data, recipe.seed, job.cache)
        if not job.ranks.first:
            follow(prepared, recipe, job.ranks)
            return None
        metrics = train(
            prepared,
            recipe,
            job.folder,
            overwrite=job.overwrite,
            resume=job.resume,
            progress=not in_sweep(),
            ranks=job.ranks,
            config=OmegaConf.to_yaml(config),
        ).metrics
    if not in_sweep():
        print_metrics(metrics, job.folder)
    return metrics.get("dev", {}).get("ap")
