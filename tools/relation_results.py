"""Print the relation tables of docs/results.md, and draw their plots: NYT, GIDS and Twitter."""

import argparse
import csv
import os
import tempfile
import time
from functools import lru_cache
from itertools import product
from pathlib import Path

import numpy as np
from hydra import compose, initialize_config_dir
from jinja2 import StrictUndefined, Template
from joblib import Memory
from timing import dsie

from dsie_torch import prepare, train
from dsie_torch.cli.arguments import quote_paths
from dsie_torch.cli.main import config_folder
from dsie_torch.cli.train import data_of, recipe_of
from dsie_torch.evaluation.curves import precision_recall
from dsie_torch.evaluation.plots import draw_reliability, plot, plot_curves

SEEDS, HIDDEN = range(3), (0, 0.25, 0.5, 0.75)
MODELS = ("mintz", "multir", "xu13", "dnmar", "dnmar_star", "dnmar_auto")
IN_PAPER = MODELS[1:-1]
FILES = {
    "nyt": {"train": "nyt/train.jsonl", "dev": "nyt/dev.jsonl", "test": "nyt/sentential.txt"},
    "gids": {"train": "gids/train.tsv", "test": "gids/test.tsv"},
    "twitter": {
        "docs": "twitter/tweets.txt.zst",
        "facts": "twitter/types.csv",
        "test": "twitter/test.conll",
    },
}
RELATION_DATA = ("nyt", "gids")
RELATION_SWEEP = [
    {"model": model, "model.alpha_MIT": text, "model.alpha_MID": table, "data.features": features}
    for features, (model, text), table in product(
        ("context", "full"),
        (("dnmar", 100), ("dnmar", 10_000), ("dnmar_star", 1_000)),
        (0.5, 1, 2, 5, 20),
    )
]
TYPING_SWEEP = [
    {"model": "dnmar_star", "model.alpha_MIT": text, "model.alpha_MID": table}
    for text, table in product((1, 10, 100, 1_000), (1, 5, 100))
]
prepared = lru_cache(maxsize=6)(prepare)


def load(overrides):
    with initialize_config_dir(str(config_folder()), version_base="1.3"):
        config = compose("train", overrides)
    data, recipe = data_of(config), recipe_of(config)
    return prepared(data, recipe.seed if data.hide_facts else 0), recipe


def run_once(overrides):
    """The metrics and the test curve of `dsie train` with these overrides."""
    run = train(*load(overrides))
    return run.metrics, run.results["test"].overall


def time_models(files):
    """Seconds for the command, for `train()` and for an epoch: medians of 3 alternating runs."""
    seconds = {"dnmar_star": [], "dnmar_auto": []}
    for _, model in product(range(4), seconds):
        with tempfile.TemporaryDirectory() as out:
            command = dsie("train", f"model={model}", f"out={out}", *files).seconds
        data, recipe = load([f"model={model}", files[0]])
        began = time.perf_counter()
        epoch = train(data, recipe).metrics["train"]["seconds_per_epoch"]
        seconds[model].append((command, time.perf_counter() - began, epoch))
    return {model: np.median(runs[1:], axis=0) for model, runs in seconds.items()}  # 0 compiles


class Experiments:
    def __init__(self, root, cache):
        memory = Memory(cache, verbose=0)
        self.root, self._run, self._time = root, memory.cache(run_once), memory.cache(time_models)

    def files(self, data):
        return [f"data.{role}={self.root / path}" for role, path in FILES[data].items()]

    def run(self, data, settings, hidden=0, seed=0):
        task = "types" if data == "twitter" else "relations"
        settings = settings | {"task": task, "data.hide_facts": hidden, "seed": seed}
        files = [quote_paths(item, False) for item in self.files(data)]
        return self._run([*files, *(f"{key}={value}" for key, value in settings.items())])

    def seconds(self):
        return self._time(self.files("nyt"))

    def metrics(self, data, settings, hidden=0):
        return [self.run(data, settings, hidden, seed)[0] for seed in SEEDS]

    def scores(self, data, settings, hidden=0, split="test"):
        return [run[split]["ap"] for run in self.metrics(data, settings, hidden)]

    def cell(self, data, settings, hidden=0, split="test"):
        scores = self.scores(data, settings, hidden, split)
        collapsed = sum(run["status"] != "ok" for run in self.metrics(data, settings, hidden))
        note = f" ({collapsed} collapsed)" if collapsed else ""
        return f"{np.mean(scores):.3f} ± {np.std(scores, ddof=1):.3f}{note}"

    def best_of_sweep(self, data, hidden):
        """Chosen on the test set itself, which no user could do."""
        sweep = TYPING_SWEEP if data == "twitter" else RELATION_SWEEP
        return max(sweep, key=lambda settings: self.run(data, settings, hidden)[0]["test"]["ap"])

    def coverage(self, data, hidden):
        runs = self.metrics(data, {"model": "dnmar_auto"}, hidden)
        return np.mean([run["train"]["estimated"]["coverage"] for run in runs])

    def calibration(self, data, model, hidden, split):
        """Both errors, and the mean score and true share of the items scored 0.8 or more."""
        runs = [run[split]["calibration"] for run in self.metrics(data, {"model": model}, hidden)]
        top = [one for run in runs for one in run["bins"] if one["score"] >= 0.8]
        sizes = [one["items"] for one in top]
        return [
            *(np.mean([run[key] for run in runs]) for key in ("error", "error_from_0.1")),
            *(np.average([one[key] for one in top], weights=sizes) for key in ("score", "true")),
        ]

    def paper_curve(self, model):
        with (self.root / "paper-curves" / f"{model}.tsv").open() as stream:
            truth = [row["correct"] == "true" for row in csv.DictReader(stream, delimiter="\t")]
        return precision_recall(-np.arange(len(truth)), np.array(truth))


def draw(experiments, folder):
    curves = {model: experiments.run("nyt", {"model": model})[1] for model in MODELS}
    curves |= {f"{model}, paper": experiments.paper_curve(model) for model in IN_PAPER}
    plot_curves(folder / "sentential.png", "NYT, sentential protocol (seed 0)", curves)
    for data in RELATION_DATA:
        with plot(folder / f"hidden_{data}.png", 5, 4) as axes:
            for model in MODELS:
                scores = [experiments.scores(data, {"model": model}, share) for share in HIDDEN]
                axes.plot(HIDDEN, np.mean(scores, axis=1), marker="o", label=model)
            axes.set(title=data.upper(), xlabel="share of facts hidden", ylabel="AP", xticks=HIDDEN)
            axes.legend(frameon=False)
        runs = {
            f"{model}, {share:.0%} hidden": experiments.run(data, {"model": model}, share)[0]
            for model, share in (("dnmar_auto", 0), ("dnmar_auto", 0.5), ("dnmar_star", 0))
        }
        with plot(folder / f"reliability_{data}.png", 5, 4) as axes:
            systems = {name: run["test"]["calibration"] for name, run in runs.items()}
            draw_reliability(axes, f"{data.upper()}, test set (seed 0)", systems)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("DSIE_DATA"))
    parser.add_argument("--out", type=Path, default=Path("runs/results"))
    parser.add_argument("--cache", help="a folder of finished runs; empty it when the code changes")
    options = parser.parse_args()
    if options.data is None:
        parser.error("give --data, or set DSIE_DATA")
    experiments = Experiments(options.data, options.cache)
    for data, share, model in product(
        RELATION_DATA, HIDDEN, MODELS
    ):  # in this order, data is reused
        experiments.metrics(data, {"model": model}, share)
    source = Path(__file__).with_name("relation_tables.md.jinja").read_text(encoding="utf-8")
    template = Template(source, trim_blocks=True, undefined=StrictUndefined)
    tables = template.render(ex=experiments, models=MODELS, in_paper=IN_PAPER, shares=HIDDEN)
    draw(experiments, options.out / "images")
    print(tables)


if __name__ == "__main__":
    main()
