"""`dsie train`"""

from omegaconf import DictConfig, OmegaConf

from dsie_torch.cli.config import in_sweep, run_folder, run_settings, settings
from dsie_torch.cli.summary import print_metrics
from dsie_torch.cli.sweep import SHARED_CACHE
from dsie_torch.data.side_info import SideInfo
from dsie_torch.inference import Search
from dsie_torch.io.files import output_folder
from dsie_torch.pipelines.preparation import DataSettings, prepare
from dsie_torch.pipelines.recipe import DNMAR, RECIPES, Recipe
from dsie_torch.pipelines.training import RESULTS, train
from dsie_torch.training import TrainerSettings


def recipe_of(config: DictConfig) -> Recipe:
    known = RECIPES.get(config.model.name, DNMAR)  # a user's own model file sets two alphas
    return Recipe(
        settings(type(known.model), config.model, "model"),
        settings(SideInfo, config.side_info, "side_info"),
        settings(Search, config.inference, "inference"),
        settings(TrainerSettings, config.trainer, "trainer"),
        run_settings(config).seed,
    )


def run(config: DictConfig) -> float | None:
    """Returns the dev AP, for sweepers that optimise."""
    recipe, overwrite = recipe_of(config), run_settings(config).overwrite
    files = {key: value for key, value in config.data.items() if key != "base_url"}
    data = settings(DataSettings, files, "data")
    folder = output_folder(run_folder(config), RESULTS, overwrite)
    cache = config.cache or (folder.parent / SHARED_CACHE if in_sweep() else None)
    prepared = prepare(data, recipe.seed, cache)
    metrics = train(prepared, recipe, folder, overwrite=overwrite, progress=not in_sweep()).metrics
    (folder / "config.yaml").write_text(OmegaConf.to_yaml(config), encoding="utf-8")
    if not in_sweep():
        print_metrics(metrics, folder)
    return metrics.get("dev", {}).get("ap")
