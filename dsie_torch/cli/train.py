"""`dsie train`"""

from omegaconf import DictConfig, OmegaConf

from dsie_torch.cli.config import in_sweep, run_settings, settings
from dsie_torch.cli.job import start_job
from dsie_torch.cli.summary import print_metrics
from dsie_torch.data.side_info import SideInfo
from dsie_torch.encoding.settings import EncoderSettings
from dsie_torch.inference import Search
from dsie_torch.pipelines.preparation import prepare
from dsie_torch.pipelines.prepared import DataSettings
from dsie_torch.pipelines.recipe import DNMAR, RECIPES, Recipe
from dsie_torch.pipelines.runs import follow
from dsie_torch.pipelines.training import train
from dsie_torch.training import TrainerSettings


def recipe_of(config: DictConfig) -> Recipe:
    known = RECIPES.get(config.model.name, DNMAR)  # a user's own model file sets two alphas
    return Recipe(
        settings(type(known.model), config.model, "model"),
        settings(SideInfo, config.side_info, "side_info"),
        settings(Search, config.inference, "inference"),
        settings(TrainerSettings, config.trainer, "trainer"),
        run_settings(config).seed,
        settings(EncoderSettings, config.scorer, "scorer") if config.scorer else None,
    )


def data_of(config: DictConfig) -> DataSettings:
    keys = {key: value for key, value in config.data.items() if key != "base_url"}
    return settings(DataSettings, keys, "data")


def run(config: DictConfig) -> float | None:
    """Returns the dev AP, for sweepers that optimise."""
    recipe, data = recipe_of(config), data_of(config)
    with start_job(config, recipe.trainer.device) as job:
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
