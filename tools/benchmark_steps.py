"""The parts of `benchmark.py` that load the library. Each runs alone and prints one JSON line."""

import json
import resource
import statistics
import sys
import tempfile
import time
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from export_multir import export

import dsie_torch
from dsie_torch import DNMAR, DNMAR_STAR, DataSettings, RelationModel
from dsie_torch.inference import Search, solve
from dsie_torch.io.store import load_record, save_record
from dsie_torch.nn import SparseScorer
from dsie_torch.pipelines.prepared import Prepared
from dsie_torch.pipelines.recipe import RECIPES
from dsie_torch.pipelines.training import make_trainer
from dsie_torch.training.ranks import join_ranks


def timed(function, *arguments):
    began = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - began, result


def median_seconds(function, *arguments, repeats=7):
    return statistics.median(timed(function, *arguments)[0] for _ in range(repeats))


def warm_up():
    """Load the kernels, and return the peak MB so far: what the runtime takes with no data."""
    make_trainer(dsie_torch.prepare(DataSettings()), DNMAR_STAR).fit()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def read(_, train):
    warm_up()
    seconds, corpus = timed(dsie_torch.read_instances, train)
    return {"seconds": seconds, "instances_a_second": len(corpus) / seconds}


def prepare(folder, train):
    """Reading, featurising and fitting the entity typer. A repeated instance counts once."""
    runtime = warm_up()
    seconds, data = timed(dsie_torch.prepare, DataSettings(train))
    save_record(data, folder, "prepared")
    return {
        "sentences": len(data.bags.features),
        "bags": len(data.bags),
        "labels": len(data.labels),
        "features": len(data.keys),
        "non_zeros": len(data.bags.features.ids),
        "seconds": seconds,
        "instances_a_second": len(data.bags.features) / seconds,
        "runtime_mb": runtime,
    }


def protobuf(folder):
    export(load_record(Prepared, folder, "prepared"), folder / "train.pb.gz")
    return {}


def epoch(folder, device):
    runtime = warm_up()
    data = load_record(Prepared, folder, "prepared", mapped=True)
    recipe = replace(DNMAR_STAR, trainer=replace(DNMAR_STAR.trainer, device=device))
    trainer = make_trainer(data, recipe)
    seconds, model = [report.seconds for report in trainer.fit()], trainer.model.cpu()
    del trainer
    bare = median_seconds(model.scores, data.bags, repeats=5)
    RelationModel(model.scorer.pruned(), loss=model.loss, labels=data.labels).save(folder / "model")
    np.save(folder / "kept.npy", model.scorer.linear.weight.any(dim=1).numpy())
    median = statistics.median(seconds)
    return {
        "seconds": median,
        "mean_seconds": statistics.fmean(seconds),
        "embedding_bag_seconds": bare,
        "times_embedding_bag": median / bare,
        "runtime_mb": runtime,
    }


def ranks(folder, model, batch_size):
    """Under torchrun, or alone. The first rank answers."""
    torch.set_num_threads(1)
    data = load_record(Prepared, folder, "prepared", mapped=True)
    settings = replace(RECIPES[model].trainer, batch_size=int(batch_size))
    with join_ranks() as joined:
        trainer = make_trainer(data, replace(RECIPES[model], trainer=settings), joined)
        seconds = statistics.median(report.seconds for report in trainer.epochs())
    if not joined.first:
        sys.exit()
    weight = trainer.final_weights()["scorer.linear.weight"]
    return {"seconds": seconds, "checksum": zlib.crc32(weight.numpy())}


def solvers(folder):
    """Milliseconds for the largest bag's first sentences, and for as many of unrelated pairs."""
    data = load_record(Prepared, folder, "prepared")
    model = RelationModel(SparseScorer.for_bags(data.bags), labels=data.labels)
    trained = RelationModel.load(folder / "model").scorer.linear.weight
    model.scorer.linear.weight.data[np.load(folder / "kept.npy")] = trained.data
    scores, bonus = model.scores(data.bags), DNMAR_STAR.bonus(data)
    offsets, figures = torch.from_numpy(data.bags.offsets), {}
    for method in ("local_search", "exact", "astar"):
        repeats = 1 if method == "astar" else 3
        try:
            search = Search(method, max_memory_mb=64)
            seconds = median_seconds(solve, scores, offsets, bonus, search, repeats=repeats)
            figures[f"all_bags_ms_{method}"] = 1000 * seconds
        except dsie_torch.InputError:
            figures[f"all_bags_ms_{method}"] = "past 64 MB"
    torch.set_num_threads(1)
    largest = int(offsets.diff().argmax())
    pools = {
        "largest_bag": scores[offsets[largest] : offsets[largest + 1]],
        "pooled": scores[np.random.default_rng(0).integers(len(scores), size=5000)],
    }
    for name, pool in pools.items():
        for size in sorted({min(size, len(pool)) for size in (625, 1250, 2500, 5000)}):
            problem = pool[:size], torch.tensor([0, size]), bonus[[largest]]
            exact = solve(*problem, "exact")
            state = "screened" if not exact.searched else "proven" if exact.proven else "unproven"
            figures[f"{name}_{size}"] = state
            for method in ("local_search", "exact"):
                seconds = median_seconds(solve, *problem, method)
                figures[f"{name}_{size}_ms_{method}"] = 1000 * seconds
    return figures


def predict(folder, train):
    warm_up()
    model, output = RelationModel.load(folder / "model"), folder / "predictions.jsonl"
    seconds, corpus = timed(dsie_torch.predict, model, train, output)
    output.unlink()
    return {"seconds": seconds, "instances_a_second": len(corpus) / seconds}


def job(folder, train):
    """What one job of a sweep has to do. Start-up is the imports and loading the kernels."""
    torch.set_num_threads(1)
    start_up = time.process_time()
    with tempfile.TemporaryDirectory(dir=folder) as out:

        def both(settings):
            preparation, data = timed(dsie_torch.prepare, settings)
            training, _ = timed(lambda: dsie_torch.train(data, DNMAR, out, overwrite=True))
            return preparation, training

        first, second = (both(DataSettings(train)) for _ in range(2))
    return {
        "preparation_seconds": second[0],
        "training_seconds": second[1],
        "start_up_seconds": start_up + sum(first) - sum(second),
    }


if __name__ == "__main__":
    steps = {
        step.__name__: step
        for step in (read, prepare, protobuf, epoch, ranks, solvers, predict, job)
    }
    name, folder, *rest = sys.argv[1:]
    print(json.dumps(steps[name](Path(folder), *rest)))
