"""Write the fixtures of a new format version: `python -m tests.model_folders.make`.

Those of a released version are never written again. They stand for the models that users keep.
"""

import csv
import json
import os
import shutil
import tempfile
from pathlib import Path
from unittest.mock import patch

from dsie_torch.cli.main import main
from dsie_torch.data.example import write_example, write_labelled
from dsie_torch.data.generated import write_instances
from dsie_torch.io.model_folder import FORMAT_VERSION
from tests.encoder.tiny import save_tiny_encoder

INPUTS = {
    "likelihood": "pairs.jsonl",
    "perceptron": "pairs.jsonl",
    "encoder": "pairs.jsonl",
    "types": "mentions.jsonl",
    "extractor": "news.txt",
    "tagger": "news.txt",
}
ON_DOCUMENTS = {
    "extractor": ("extract", "facts.csv", "{head} {relation} {tail}"),
    "tagger": ("tag", "mentions.csv", "{document} {start} {type} {entity}"),
}


@patch.dict(os.environ, DSIE_FLOAT32="1")  # bfloat16 differs between processors
def scores_of(version, kind, scratch):
    """What the command line makes of a fixture and its input, as {what: score}."""
    model, source, out = f"model_dir={version / kind}", version / INPUTS[kind], scratch / kind
    if kind in ON_DOCUMENTS:
        command, file, name = ON_DOCUMENTS[kind]
        main([command, model, f"docs={source}", f"out={out}"])
        with (out / file).open(encoding="utf-8-sig") as stream:
            return {name.format(**row): float(row["score"]) for row in csv.DictReader(stream)}
    main(["predict", model, f"input={source}", f"output={out}"])
    rows = [json.loads(line)["scores"] for line in out.read_text().splitlines()]
    return {f"{at} {label}": row[label] for at, row in enumerate(rows) for label in row}


def make(version, scratch):
    version.mkdir()
    write_labelled(scratch)
    files = write_instances(scratch, pairs=300)
    write_example(scratch, pairs=400)
    rows = [json.loads(line) for line in Path(files["test"]).read_text().splitlines()[::9]]
    mentions = [{"text": row["text"], "h": row[role]} for row in rows[2:7] for role in "ht"]
    for name, lines in (("pairs.jsonl", rows), ("mentions.jsonl", mentions)):
        (version / name).write_text("".join(json.dumps(line) + "\n" for line in lines))
    documents = (scratch / "docs/news.txt").read_text().split("\n\n")
    (version / "news.txt").write_text("\n\n".join(documents[:6]) + "\n")
    tiny = save_tiny_encoder(scratch / "tiny", files["train"], hidden_size=8)
    pairs = "train", f"data.train={files['train']}", "data.min_count=5"
    encoder = "scorer=encoder", f"scorer.encoder={tiny}", "scorer.keep_states=false"
    docs = f"docs={scratch}/docs"
    tagging = "tag", f"train={scratch}/train.conll", "train_tokens=300"
    commands = {
        "likelihood": (*pairs, "model=dnmar_auto"),
        "perceptron": (*pairs, "model=dnmar_star"),
        "encoder": (*pairs, "model=dnmar_auto", *encoder),
        "types": ("train", "task=types", f"data.{docs}", f"data.facts={scratch}/types.csv"),
        "extractor": (
            "extract",
            docs,
            f"facts={scratch}/facts.csv",
            "scorer=network",
            "scorer.width=16",
        ),
        "tagger": (*tagging, f"lists={scratch}/seeds.csv"),
    }
    for kind, command in commands.items():
        main([*command, f"out={scratch}/runs/{kind}"])
        shutil.copytree(scratch / "runs" / kind / "model", version / kind)
    expected = {kind: scores_of(version, kind, scratch) for kind in INPUTS}
    (version / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        make(Path(__file__).parent / f"v{FORMAT_VERSION}", Path(folder))
