"""`dsie expand`"""

import sys
from dataclasses import asdict, fields

from omegaconf import DictConfig

from dsie_torch.cli.config import run_folder, run_settings, settings
from dsie_torch.cpi.growth import ExpandSettings
from dsie_torch.errors import require
from dsie_torch.io.outputs import output_folder
from dsie_torch.pipelines.expand import RESULTS, expand, find_with_patterns
from dsie_torch.shards import Workers


def run(config: DictConfig) -> None:
    docs = config.docs
    require(
        (config.seeds is None) != (config.patterns is None),
        "give either seeds=FILE, to grow lists, or patterns=FILE, to apply saved patterns",
    )
    require(config.verdicts is None or config.seeds is not None, "verdicts= needs seeds=")
    values = {field.name: config[field.name] for field in fields(ExpandSettings)}
    options = asdict(settings(ExpandSettings, values, ""))
    options |= asdict(settings(Workers, {"workers": config.workers, "cluster": config.cluster}, ""))
    overwrite = run_settings(config).overwrite
    job = find_with_patterns if config.seeds is None else expand
    given = config.patterns if config.seeds is None else config.seeds
    options |= {} if config.verdicts is None else {"verdicts": config.verdicts}
    inputs = docs, given, config.stop_words, config.verdicts
    with output_folder(run_folder(config), "expand", RESULTS, overwrite, inputs) as folder:
        result = job(docs, given, stop_words=config.stop_words, cache=config.cache, **options)
        out = result.save(folder)
    for note in result.metrics["notes"]:
        print(f"note: {note}", file=sys.stderr)
    new = result.entities[~result.entities["is_seed"]]
    for label, counts in result.metrics["classes"].items():
        best = ", ".join(new.loc[new["class"] == label, "entity"][:3])
        print(f"{label}: {counts['new_names']:,} new names{f' ({best})' if best else ''}")
    print(f"wrote {out / 'entities.csv'}, patterns.csv and report.html")
