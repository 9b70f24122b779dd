"""`dsie extract`"""

from dataclasses import asdict

from omegaconf import DictConfig

from dsie_torch.cli.config import register_scorer, run_folder, run_settings, settings
from dsie_torch.cli.extract_types import run_types
from dsie_torch.cli.summary import print_notes, print_rows
from dsie_torch.cli.train import recipe_of
from dsie_torch.errors import require
from dsie_torch.io.outputs import output_folder
from dsie_torch.pipelines.extract import Extraction, Extractor, ReadSettings, extract, results
from dsie_torch.pipelines.learning import LearnSettings

_SHOWN = 5


def _print_summary(result: Extraction, out: object) -> None:
    metrics = result.metrics
    for source in metrics["inputs"].values():
        print_notes(source["path"], source["notes"])
    best = result.facts[~result.facts["in_kb"]].drop_duplicates("relation")[:_SHOWN]
    print_rows(
        [(row.head, row.relation, row.tail, f"{row.score:.3f}") for row in best.itertuples()]
    )
    print("{new:,} new facts and {known:,} known ones".format(**metrics["facts"]))
    if held_out := metrics.get("held_out"):
        print("{came_back:,} of {hidden:,} hidden facts came back".format(**held_out))
    for name, reason in metrics.get("not_learned", {}).items():
        print(f"not learned: {name}: {reason}")
    if metrics["status"] != "ok":
        print(f"{metrics['status']}: {metrics['problem']}")
    print(f"open {out}")


def run(config: DictConfig) -> None:
    docs, tables = config.docs, (config.facts, config.aliases, config.lists)
    require(
        config.facts or config.model_dir, "give facts=FILE to learn from, or model_dir=DIR to apply"
    )
    given = {
        name: config[name] for name in ("min_score", "language", "spacy", "workers", "cluster")
    }
    reading = asdict(settings(ReadSettings, given | {"progress": True}, ""))
    overwrite = run_settings(config).overwrite
    names, inputs = results(config.format), (docs, *tables, config.model_dir)
    with output_folder(run_folder(config), "extract", names, overwrite, inputs) as out:
        if config.model_dir:
            register_scorer(config)
        saved = Extractor.load(config.model_dir) if config.model_dir else None
        if config.data.task == "types" or (saved and saved.model.typing):
            run_types(config, saved.model if saved else None, out, **reading)
            return
        if saved:
            result = saved.extract(docs, *tables, **reading)
        else:
            given = {name: config[name] for name in ("held_out",)}
            learning = settings(LearnSettings, given | {"features": config.data.features}, "")
            result = extract(docs, *tables, recipe=recipe_of(config), learning=learning, **reading)
        result.save(out, config.format)
    _print_summary(result, out.path / "report.html")
