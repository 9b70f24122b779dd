"""`dsie tag`"""

import sys
from collections import Counter
from dataclasses import asdict, fields
from typing import Any

from omegaconf import DictConfig

from dsie_torch.cli.config import run_folder, run_settings, settings
from dsie_torch.cpi.tagger import TagSettings
from dsie_torch.errors import require
from dsie_torch.io.conll import read_conll
from dsie_torch.io.documents import document_files
from dsie_torch.io.files import fingerprint, write_json
from dsie_torch.io.outputs import METRICS, OutputFolder, output_folder
from dsie_torch.io.tables import write_table
from dsie_torch.pipelines.tag import Tagger, tagger_folder
from dsie_torch.shards import Workers


def run(config: DictConfig) -> float | None:
    training = config.model_dir is None
    require(
        config.train or (config.docs and config.lists) if training else config.train is None,
        "give either train=FILE or docs=PATH lists=FILE, to train a tagger, or model_dir=DIR, to "
        "use a saved one",
    )
    require(training or config.docs or config.test, "model_dir= needs docs=PATH or test=FILE")
    require(training or not config.lists, "lists= is for training: a saved tagger has its own")
    values = {field.name: config[field.name] for field in fields(TagSettings)}
    options = asdict(settings(TagSettings, values, ""))
    where = settings(Workers, {"workers": config.workers, "cluster": config.cluster}, "")
    overwrite = run_settings(config).overwrite
    names = [METRICS, *["model"] * training, *["mentions.csv"] * bool(config.docs)]
    saved = None if training else tagger_folder(config.model_dir)
    inputs = config.train, config.test, config.lists, config.docs, saved
    with output_folder(run_folder(config), "tag", names, overwrite, inputs) as out:
        return _tag(config, options, where, out)


def _tag(
    config: DictConfig, options: dict[str, Any], where: Workers, out: OutputFolder
) -> float | None:
    training = config.model_dir is None
    # A bad test file or path should fail now, not after training.
    test = config.test and read_conll(config.test)
    documents = document_files(config.docs) if config.docs else []
    inputs = filter(None, (config.train, config.test, config.lists, *documents))
    metrics: dict[str, Any] = {"status": "ok", "inputs": {str(f): fingerprint(f) for f in inputs}}

    skipped: Counter[str] = Counter()
    if training:
        raw = None if config.train else config.docs
        tagger = Tagger.fit(config.train, config.lists, docs=raw, **options)
        metrics["settings"] = options
        skipped.update(tagger.about["list_rows_skipped"])
    else:
        tagger = Tagger.load(config.model_dir)
    metrics["train"] = tagger.about
    if test:
        metrics["test"] = tagger.evaluate(test)
        print(
            "F1 {f1:.4f}, precision {precision:.4f}, recall {recall:.4f}".format(**metrics["test"])
        )
    mentions = tagger.tag(config.docs, skipped, **asdict(where)) if documents else None
    with out.results() as draft:
        if training:
            tagger.save(draft / "model")
        if mentions is not None:
            write_table(mentions, draft / "mentions.csv")
            print(f"{len(mentions):,} mentions in {out.path / 'mentions.csv'}")
        write_json(draft / "metrics.json", metrics | {"skipped": dict(skipped)})
    for reason, count in skipped.items():
        print(f"note: {reason} ({count})", file=sys.stderr)
    print(f"wrote {out}")
    return metrics["test"]["f1"] if test else None
