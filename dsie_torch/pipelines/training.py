"""Train a model on prepared data, score it, and write the run's folder."""

import math
import statistics
from contextlib import ExitStack, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from tqdm import tqdm

from dsie_torch.evaluation.protocols import Result
from dsie_torch.io.files import StrPath, write_json
from dsie_torch.nn.classifier import Classifier
from dsie_torch.pipelines.model import RelationModel
from dsie_torch.pipelines.prepared import Prepared
from dsie_torch.pipelines.recipe import DNMAR_STAR, AutoSettings, ModelSettings, Recipe
from dsie_torch.pipelines.runs import run_id
from dsie_torch.pipelines.scoring import score_split
from dsie_torch.pipelines.with_encoder import EncoderStage
from dsie_torch.training import EpochReport
from dsie_torch.training.collapse import diagnose
from dsie_torch.training.likelihood import LikelihoodTrainer
from dsie_torch.training.ranks import ALONE, Ranks
from dsie_torch.training.run_folder import RunFolder, epochs_of, open_run


class Run(NamedTuple):
    model: RelationModel
    metrics: dict[str, Any]
    results: dict[str, Result]  # dev and test, where given


def _model(data: Prepared, recipe: Recipe, weights: dict[str, torch.Tensor]) -> RelationModel:
    arrays = {name: weight.cpu().numpy() for name, weight in weights.items()}
    weight, bias = arrays["weight"], arrays.get("bias")
    multilabel = recipe.multilabel and not data.typing  # a mention has one type
    classifier = Classifier(data.labels, data.templates, data.keys, weight, bias, multilabel)
    if multilabel and isinstance(recipe.model, AutoSettings):
        classifier = recipe.model.adjusted(classifier, data.bags.facts)
    typing = data.typing and data.typing.fitted(
        classifier.row_scores(data.bags.features), recipe.side_info.uses_prior, recipe.multilabel
    )
    return RelationModel(classifier, data.typer, typing)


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
    collapse = diagnose(predicted, data.bags, coverage, has_alphas)
    if data.typing and recipe.multilabel:  # with many types, each may rightly be under 0.5
        collapse = None
    last = asdict(reports[-1])
    train = {
        "seconds_per_epoch": statistics.median(report.seconds for report in reports),
        "sentences": len(data.bags.features),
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
        },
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
    stage = recipe.scorer and EncoderStage(data, recipe, recipe.scorer)
    trainer, board = recipe.make_trainer(data, ranks), None
    reports, left = (
        trainer.reports,
        epochs_of(trainer, folder, recipe.trainer.checkpoint_seconds, ranks),
    )
    epochs = recipe.trainer.epochs
    with ExitStack() as stack:
        if folder:
            from dsie_torch.training.board import Board  # TensorBoard is slow to import

            board = stack.enter_context(Board(folder.path))
        for report in tqdm(
            left, "training", epochs, unit="epoch", initial=len(reports), disable=not progress
        ):
            if board:
                board.add_epoch(report, len(data.bags.features))
            if board and "dev" in data.splits and report.epoch < epochs:
                model = _model(data, recipe, trainer.final_weights())
                board.add_result("dev", score_split(model, data.splits["dev"]), report.epoch)
        model = _model(data, recipe, trainer.final_weights())
        estimates = trainer.estimates() if isinstance(trainer, LikelihoodTrainer) else {}
        if stage:
            model, results, predicted, encoding = stage.fit(model, trainer, progress)
        else:
            del trainer
            results = {name: score_split(model, split) for name, split in data.splits.items()}
            predicted = model.relations.row_scores(data.bags.features).numpy().argmax(axis=1)
        metrics = _metrics(data, recipe, reports, predicted, results, estimates)
        if stage:
            metrics["train"]["encoder"] = encoding
        if board:
            for name, result in results.items():
                board.add_result(name, result, epochs)
            board.add_settings(recipe.summary() | {"status": metrics["status"]}, list(results))
    return Run(replace(model, relations=model.relations.pruned()), metrics, results)


def train(
    data: Prepared,
    recipe: Recipe = DNMAR_STAR,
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
    name = "" if out is None else run_id(data, recipe)
    with nullcontext() if out is None else open_run(out, name, overwrite, resume) as folder:
        ranks.from_first(b"ended" if folder and folder.finished else b"")
        if folder and folder.finished:
            return Run(RelationModel.load(folder.path / "model"), folder.finished, {})
        run = _fit(data, recipe, folder, progress, ranks)
        if folder:
            run.metrics["run_id"] = name
            with folder.results() as drafts:
                _write(run, drafts)
                if config:
                    (drafts / "config.yaml").write_text(config, encoding="utf-8")
    return run
