"""`dsie extract`"""

import json
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf
from torch import nn

from dsie_torch.cli.config import in_sweep, register_scorer, run_folder, run_settings, settings
from dsie_torch.cli.summary import print_notes, print_rows
from dsie_torch.cli.train import recipe_of
from dsie_torch.errors import require
from dsie_torch.facts.history import FOLDER
from dsie_torch.facts.missing_names import hints
from dsie_torch.io.outputs import METRICS, output_folder
from dsie_torch.nn import register
from dsie_torch.pipelines.checkpoint import ADVICE, ANOTHER_RUN, Checkpoint, run_id
from dsie_torch.pipelines.extract import extract, extract_types
from dsie_torch.pipelines.extraction import Extraction, results
from dsie_torch.pipelines.extractor import Extractor, ReadSettings, refuse
from dsie_torch.pipelines.learning import LearnSettings, network_of
from dsie_torch.pipelines.recipe import CustomSettings
from dsie_torch.settings import TrainerSettings
from dsie_torch.table import COLUMNS
from dsie_torch.training.ranks import under_torchrun
from dsie_torch.training.serving import shared_passes

_SHOWN = 5
_READING = "min_score", "language", "spacy", "skim", "workers", "cluster"
# Keys, or groups of them, that only training reads; and those that typing does not.
_TRAINING = (
    "model",
    "side_info",
    "inference",
    "trainer",
    "data",
    "held_out",
    "relations",
    "scorer.settings",
)
_RELATIONS = "held_out", "lists", "relations", "finder", "linker"
_FILES = "facts", "aliases", "lists", "model_dir", "verdicts", "relations"
# Keys that say where and when a run goes, and not what it finds.
_PLACES = "out", "overwrite", "resume", "workers", "cluster"
_ANY_RUN = "trainer.device", "trainer.checkpoint_seconds"


@dataclass(frozen=True)
class _Keys:
    resume: bool


def _typed() -> list[str]:
    return [item.partition("=")[0].lstrip("+~") for item in HydraConfig.get().overrides.task]


def _refuse_typed(groups: tuple[str, ...], reason: str) -> None:
    for key in _typed():
        if key not in _ANY_RUN and any(f"{key}.".startswith(f"{group}.") for group in groups):
            refuse(key, reason)


def _own_parts(config: DictConfig) -> dict[str, CustomSettings]:
    """The user's finder and linker, whose classes a saved model can then name."""
    parts = {}
    for key in ("finder", "linker"):
        require(
            config[key].target or not config[key].settings, f"{key}.settings needs {key}.target"
        )
        if config[key].target:
            parts[key] = settings(CustomSettings, config[key], key)
            kind = parts[key].imported(key)
            require(issubclass(kind, nn.Module), f"{key}.target must be a torch.nn.Module")
            register(kind)
    return parts


def _applied(config: DictConfig, *sources: Any, **reading: Any) -> Extraction:
    _refuse_typed(_TRAINING, "model_dir=")
    register_scorer(config)
    parts, saved = _own_parts(config), Extractor.load(config.model_dir, config.trainer.device)
    task = "types" if saved.arity == 1 else "relations"
    wrong = "task" in _typed() and config.data.task != task
    require(not wrong, f"the model finds {task}: leave out task={config.data.task}")
    new: dict[str, Any] = {
        key: part(key=key)
        for key, part in parts.items()
        if part.settings or type(getattr(saved.reader, key)) is not part.imported(key)
    }
    require(not (config.spacy and "finder" in parts), "give spacy= or finder.target=, not both")
    return Extractor(saved.model, saved.reader, **new).extract(*sources, **reading)


def _learned(config: DictConfig, *sources: Any, **reading: Any) -> Extraction:
    recipe, features = recipe_of(config), config.data.features
    if config.data.task == "types":
        _refuse_typed(_RELATIONS, "task=types")
        return extract_types(*sources[:3], recipe=recipe, features=features, **reading)
    learning = settings(LearnSettings, {"held_out": config.held_out, "features": features}, "")
    recipe = recipe.for_network(_typed()) if network_of(recipe) else recipe
    parts: dict[str, Any] = {key: part(key=key) for key, part in _own_parts(config).items()}
    return extract(
        *sources, recipe=recipe, learning=learning, relations=config.relations, **parts | reading
    )


def _print_best(result: Extraction) -> None:
    columns = COLUMNS[result.extractor.arity]
    best = result.facts.query("not in_kb").drop_duplicates(columns[1])[:_SHOWN]
    columns = tuple(f"{one}_name" if f"{one}_name" in best else one for one in columns)
    print_rows([(*row, f"{score:.3f}") for *row, score in best[[*columns, "score"]].to_numpy()])


def _print_summary(metrics: dict[str, Any], out: Path, result: Extraction | None = None) -> None:
    for source in metrics["inputs"].values():
        print_notes(source["path"], source["notes"])
    if result:
        _print_best(result)
    print("{new:,} new facts and {known:,} known ones".format(**metrics["facts"]))
    if "new_since_previous" in metrics["facts"]:
        print(
            "{new_since_previous:,} of the new ones were not in the previous run".format(
                **metrics["facts"]
            )
        )
    if verdicts := metrics.get("verdicts"):
        print(
            "verdicts: {right:,} right, {wrong:,} wrong; {calibrating:,} calibrate".format(
                **verdicts
            )
        )
    if held_out := metrics.get("held_out"):
        print("{came_back:,} of {hidden:,} hidden facts came back".format(**held_out))
    for name, reason in metrics.get("not_learned", {}).items():
        print(f"not learned: {name}: {reason}")
    for line in hints(metrics.get("names", {})):
        print(line)
    if metrics["status"] != "ok":
        print(f"{metrics['status']}: {metrics['problem']}")
    print(f"open {out / 'report.html'}")


def _run_id(config: DictConfig) -> str:
    keys: Any = OmegaConf.to_container(config)
    keys |= dict.fromkeys(("docs", "previous", *_FILES, *_PLACES))
    keys["trainer"] |= {key.removeprefix("trainer."): None for key in _ANY_RUN}
    files = [config[key] and Path(str(config[key])) for key in _FILES]
    previous = config.previous and Path(str(config.previous)) / FOLDER
    # The network takes the epochs that are typed, even if they are the default.
    return run_id(config.docs, keys, "trainer.epochs" in _typed(), previous, *files)


def _finished(out: Path, checkpoint: Checkpoint, overwrite: bool) -> dict[str, Any] | None:
    """The metrics of this very run, if it has ended. Other results must be its to replace."""
    if not (out / METRICS).exists():
        return None
    metrics = json.loads((out / METRICS).read_bytes())
    if metrics.get("run_id") == checkpoint.run_id:
        return metrics
    require(overwrite or checkpoint.exists, f"{out} {ANOTHER_RUN}: {ADVICE}")
    return None


def _run(config: DictConfig, trainer: TrainerSettings) -> None:
    sources = config.docs, config.facts, config.aliases, config.lists
    require(
        config.facts or config.model_dir, "give facts=FILE to learn from, or model_dir=DIR to apply"
    )
    given = {name: config[name] for name in _READING} | {"progress": True}
    reading, overwrite = asdict(settings(ReadSettings, given, "")), run_settings(config).overwrite
    reading |= {key: config[key] for key in ("verdicts", "previous")}
    names = results(config.format)
    inputs = *sources, config.model_dir, config.verdicts, config.relations
    resume, result = settings(_Keys, {"resume": config.resume}, "").resume, None
    with output_folder(run_folder(config), "extract", names, overwrite or resume, inputs) as out:
        identify = partial(_run_id, config)
        held = Checkpoint(out.path, identify, trainer.checkpoint_seconds, resume, overwrite)
        if resume and (metrics := _finished(out.path, held, overwrite)):
            held.start(ADVICE)
        else:
            job = _applied if config.model_dir else _learned
            result = job(config, *sources, checkpoint=held, **reading)
            metrics = result.metrics
            metrics["run_id"] = held.run_id
            result.save(out, config.format)
        held.remove()
    _print_summary(metrics, out.path, result)


def run(config: DictConfig) -> None:
    trainer = settings(TrainerSettings, config.trainer, "trainer")
    if under_torchrun():
        require(not in_sweep(), "a sweep (-m) cannot run under torchrun")
        for key in ("workers", "cluster"):
            refuse(key, config[key] and "torchrun")
    with shared_passes(trainer.device) as first:
        if first:
            _run(config, trainer)
