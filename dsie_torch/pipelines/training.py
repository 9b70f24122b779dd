"""Train a model on prepared data, score it, and write the run's folder."""

import copy
import math
import statistics
import zlib
from contextlib import ExitStack, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from dsie_torch.data.bags import Bags, sentence_bags
from dsie_torch.encoding.learning import EncoderStage
from dsie_torch.errors import require
from dsie_torch.evaluation.protocols import Result
from dsie_torch.io.cache import digest_of
from dsie_torch.io.files import StrPath, write_json
from dsie_torch.nn import (
    EstimatedCoverage,
    HardConstraints,
    MarginalLoss,
    MissingData,
    MissingDataModel,
    Model,
    PerceptronLoss,
    SolvedLoss,
    SparseScorer,
)
from dsie_torch.nn.missing_data import FixedBonus
from dsie_torch.nn.model import usable_device
from dsie_torch.pipelines.prepared import Prepared, Split
from dsie_torch.pipelines.recipe import (
    DEFAULTS,
    AutoSettings,
    CustomSettings,
    FeedbackSettings,
    LikelihoodSettings,
    MintzSettings,
    ModelSettings,
    Recipe,
)
from dsie_torch.progress import progress_bar
from dsie_torch.training import EpochReport, Trainer, seeded
from dsie_torch.training.collapse import diagnose
from dsie_torch.training.feedback import filled_facts
from dsie_torch.training.ranks import ALONE, Ranks
from dsie_torch.training.run_folder import RunFolder, epochs_of, open_run


class Run(NamedTuple):
    model: Model
    metrics: dict[str, Any]
    results: dict[str, Result]  # dev and test, where given


def _scorer(data: Prepared, recipe: Recipe, bags: Bags) -> torch.nn.Module:
    if not recipe.custom:
        dropout = recipe.model.dropout if isinstance(recipe.model, LikelihoodSettings) else None
        return SparseScorer.for_bags(bags, data.templates, data.typer, dropout)
    if isinstance(recipe.scorer, torch.nn.Module):
        return copy.deepcopy(recipe.scorer)  # a recipe serves any number of runs
    require(callable(recipe.scorer), "a recipe's scorer is a module, or a class that makes one")
    assert callable(recipe.scorer)
    with seeded(recipe.seed):
        scorer = recipe.scorer(len(data.labels))
    require(isinstance(scorer, torch.nn.Module), f"{type(scorer).__name__} is no torch.nn.Module")
    return scorer


def learner(data: Prepared, recipe: Recipe) -> tuple[Model, Bags]:
    """The recipe's untrained model, and the bags that it learns from."""
    bags, settings, side = data.bags, recipe.model, recipe.side_info
    if side.alignment and data.meant is not None:
        bags = replace(bags, facts=data.meant)
    # Most sentences of a pair state nothing, but every mention has a type.
    if isinstance(settings, MintzSettings) or (recipe.multilabel and data.typing):
        bags = sentence_bags(bags)
    missing: MissingDataModel = HardConstraints()
    if isinstance(settings, AutoSettings):
        missing = EstimatedCoverage(side.popularity and not data.typing, side.alignment)
    elif isinstance(settings, ModelSettings):
        weights = torch.from_numpy(side.relation_weights(data.labels, bags.facts))
        missing = MissingData(*settings.alphas(data.task), weights, side.gamma * side.popularity)
    elif isinstance(settings, FeedbackSettings):
        facts = filled_facts(bags, settings.added_facts, recipe.seed)
        missing = FixedBonus(missing(torch.from_numpy(facts)))
    solved = SolvedLoss if recipe.custom else PerceptronLoss
    loss = MarginalLoss() if recipe.multilabel else solved(recipe.inference)
    return Model(_scorer(data, recipe, bags), missing, loss, labels=data.labels), bags


def make_trainer(data: Prepared, recipe: Recipe, ranks: Ranks = ALONE) -> Trainer:
    settings = recipe.trainer
    if isinstance(recipe.model, LikelihoodSettings) and not recipe.custom:
        device = None if recipe.encoder or recipe.network else settings.device  # only they need it
        settings = replace(settings, learning_rate=recipe.model.learning_rate, device=device)
    return Trainer(*learner(data, recipe), settings=settings, seed=recipe.seed, ranks=ranks)


def _completed(data: Prepared, recipe: Recipe, trained: Model) -> Model:
    """What predicts: the trained scorer, with the names' prior or `dnmar_auto`'s corrections."""
    scorer = trained.scorer.pruned() if type(trained.scorer) is SparseScorer else trained.scorer
    if data.typing:
        from dsie_torch.entity_typing.knowledge import TypeScorer  # it imports the reader

        scores = trained.scores(data.bags)
        typing = data.typing.fitted(scores, recipe.side_info.uses_prior, recipe.multilabel)
        scorer = TypeScorer(scorer, typing)
    # A fixed bonus holds a row for each bag, and is of no use without them.
    missing = None if isinstance(trained.missing, FixedBonus) else trained.missing
    multilabel, arity = recipe.multilabel and not data.typing, 1 if data.typing else 2
    model = Model(
        scorer, missing, trained.loss, labels=data.labels, multilabel=multilabel, arity=arity
    )
    if multilabel and isinstance(recipe.model, AutoSettings):
        model.shift.copy_(torch.from_numpy(recipe.model.boost(data.bags.facts)))
        model.rivalry.fill_(recipe.model.rivalry)
    return model.to(trained.device).eval()


def _scored(model: Model, split: Split) -> Result:
    return split.answers.evaluate(model.log_probabilities(split.candidates))


def _metrics(
    data: Prepared,
    recipe: Recipe,
    reports: list[EpochReport],
    predicted: np.ndarray,
    results: dict[str, Result],
    estimates: dict[str, float],
) -> dict[str, Any]:
    has_alphas = isinstance(recipe.model, ModelSettings)
    coverage = 0 if data.typing else estimates.get("coverage", 1)  # every mention has a type
    collapse = diagnose(predicted, data.bags, coverage, has_alphas, reports[-1].missing_in_kb)
    if data.typing and recipe.multilabel:  # with many types, each may rightly be under 0.5
        collapse = None
    last = asdict(reports[-1])
    train = {
        "seconds_per_epoch": statistics.median(report.seconds for report in reports),
        "sentences": int(data.bags.offsets[-1]),
        "bags": len(data.bags),
        "facts": int(data.bags.facts.sum()),
        "features": len(data.keys),
        "share_labelled": float((predicted > 0).mean()),
        **{name: last[name] for name in ("mistakes", "missing_in_text", "missing_in_kb")},
        **({"estimated": estimates} if estimates else {}),
    }
    if has_alphas:
        train["relation_groups"] = recipe.side_info.relation_groups(data.labels, data.bags.facts)
    if recipe.inference.method == "exact" and not recipe.multilabel:
        train["bags_past_node_budget"] = sum(report.unproven for report in reports)
    return {
        "status": "collapsed" if collapse else "ok",
        **({"problem": collapse} if collapse else {}),
        "generated_data": data.generated,
        "settings": {
            key: "inf" if value == math.inf else value for key, value in recipe.summary().items()
        }
        | {"data": data.settings | {"features": data.features}},
        "train": train,
        **{
            name: results[name].summary() | {"overlap": split.overlap}
            for name, split in data.splits.items()
        },
        "inputs": data.inputs,
    }


def _write(run: Run, folder: Path) -> None:
    from dsie_torch.evaluation.plots import plot_result  # matplotlib is slow to import

    run.model.save(folder / "model")
    for name, result in run.results.items():
        plot_result(folder, name, result, ", generated data" * run.metrics["generated_data"])
    write_json(folder / "metrics.json", run.metrics)


def _fit(
    data: Prepared, recipe: Recipe, folder: RunFolder | None, progress: bool, ranks: Ranks
) -> Run:
    device = usable_device(recipe.trainer.device or "cpu")
    stage = recipe.encoder and EncoderStage(
        data.bags, recipe.encoder, recipe.seed, device, progress
    )
    trainer, board = make_trainer(data, recipe, ranks), None
    left = epochs_of(trainer, folder, recipe.trainer.checkpoint_seconds, ranks)
    reports, epochs = trainer.reports, recipe.trainer.epochs
    with ExitStack() as stack:
        if folder:
            from dsie_torch.training.board import Board  # TensorBoard is slow to import

            board = stack.enter_context(Board(folder.path))
        for report in progress_bar(
            left, "training", progress, total=epochs, unit="epoch", initial=len(reports)
        ):
            if board:
                board.add_epoch(report, int(data.bags.offsets[-1]))
            if board and "dev" in data.splits and report.epoch < epochs:
                with trainer.preview() as trained:
                    result = _scored(_completed(data, recipe, trained), data.splits["dev"])
                board.add_result("dev", result, report.epoch)
        trainer.fit()
        trained, bags = trainer.model, trainer.bags
        del trainer
        model, estimates = _completed(data, recipe, trained), trained.missing.estimates(bags)
        scores = model.corrected(trained.scores(data.bags).to(model.device)).cpu()
        if stage:
            model = stage.fit(model, trained, bags, scores)
            if data.tuning is not None and model.typing.names:
                from dsie_torch.entity_typing.knowledge import share_shift

                dev = model.scores(data.splits["dev"].candidates)
                stage.shift(share_shift(dev[:, 1:], data.tuning))
        if recipe.network:
            from dsie_torch.reading.sentence_network import with_network

            bonus = trained.missing.bonus(bags, np.arange(len(bags)))
            job = recipe.network, recipe.seed, device, progress
            model = with_network(model, bags, bonus, scores, *job)
        results = {name: _scored(model, split) for name, split in data.splits.items()}
        metrics = _metrics(data, recipe, reports, scores.numpy().argmax(axis=1), results, estimates)
        if stage:
            metrics["train"]["encoder"] = stage.finish()
        if board:
            for name, result in results.items():
                board.add_result(name, result, epochs)
            board.add_settings(recipe.summary() | {"status": metrics["status"]}, list(results))
    return Run(model, metrics, results)


def scorer_classes(recipe: Recipe) -> list[Any]:
    own = recipe.scorer.imported() if isinstance(recipe.scorer, CustomSettings) else recipe.scorer
    return [own if isinstance(own, type) else type(own)]


def check_scorer(recipe: Recipe, task: str) -> None:
    require(
        recipe.scorer == "sparse" or not isinstance(recipe.scorer, str),
        "the scorer must be sparse, the network, an encoder or your own",
    )
    require(
        not recipe.network or (recipe.model.name, task) == ("dnmar_auto", "relations"),
        "scorer=network needs model=dnmar_auto and task=relations",
    )
    if recipe.encoder:
        recipe.encoder.refuse_teachers()


def _suited(data: Prepared, recipe: Recipe | None) -> tuple[Prepared, Recipe]:
    """The task settles some of a recipe, and the recipe some of the data."""
    recipe = (recipe or DEFAULTS[data.task]).for_task(data.task)
    recipe = replace(recipe, scorer=None) if recipe.scorer == "sparse" else recipe
    check_scorer(recipe, data.task)
    require(
        recipe.scorer is None or data.bags.candidates,
        "this scorer needs the places of the mentions, which MultiR protobuf lacks",
    )
    return data if recipe.custom else data.preferring(recipe.features(data.task)), recipe


def run_id(data: Prepared, recipe: Recipe) -> str:
    """The same wherever the files lie, and for any number of ranks."""
    bags = data.bags
    assert bags.features is not None
    arrays = bags.features.ids, bags.features.offsets, bags.offsets, bags.facts, bags.popularity
    sums = [zlib.crc32(np.ascontiguousarray(array).data) for array in arrays]
    prints = {role: about.get("fingerprint") for role, about in data.inputs.items()}
    return digest_of([repr(recipe), data.labels, sums, prints, data.settings["tune_shares"]])


def follow(data: Prepared, recipe: Recipe, ranks: Ranks) -> None:
    """What the other ranks call while the first calls `train`."""
    if not ranks.from_first(b""):  # the first says so if the run has already ended
        for _ in epochs_of(make_trainer(*_suited(data, recipe), ranks), None, 0, ranks):
            pass


def train(
    data: Prepared,
    recipe: Recipe | None = None,
    out: StrPath | None = None,
    *,
    overwrite: bool = False,
    resume: bool = False,
    progress: bool = False,
    ranks: Ranks = ALONE,
    config: str | None = None,
) -> Run:
    """With `out`, also write the model, metrics, plots, TensorBoard events and `config` there.

    `resume` goes on from the checkpoint in `out`; a run that has ended comes back as it was saved,
    without `results`. Of several `ranks`, the first calls this and the others call `follow`.
    """
    data, recipe = _suited(data, recipe)
    name = "" if out is None else run_id(data, recipe)
    with nullcontext() if out is None else open_run(out, name, overwrite, resume) as folder:
        ranks.from_first(b"ended" if folder and folder.finished else b"")
        if folder and folder.finished:
            return Run(
                Model.load(folder.path / "model", classes=scorer_classes(recipe)),
                folder.finished,
                {},
            )
        run = _fit(data, recipe, folder, progress, ranks)
        if folder:
            run.metrics["run_id"] = name
            with folder.results() as drafts:
                _write(run, drafts)
                if config:
                    (drafts / "config.yaml").write_text(config, encoding="utf-8")
    return run
