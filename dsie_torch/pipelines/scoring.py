"""Apply a saved model to a file of instances."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from xopen import xopen

from dsie_torch.entity_typing.knowledge import names_of
from dsie_torch.errors import require
from dsie_torch.evaluation.protocols import answers_of
from dsie_torch.io.corpus import Corpus
from dsie_torch.io.files import (
    StrPath,
    atomic,
    existing_file,
    fingerprint,
    output_folder,
    write_json,
)
from dsie_torch.io.instances import read_instances
from dsie_torch.pipelines.model import RelationModel

_CHUNK = 50_000


def predictions(model: RelationModel, corpus: Corpus, explain: int = 0) -> Iterator[dict[str, Any]]:
    """A row for each instance, in input order. `explain` features go with each relation found."""
    features, pairs, labels = model.features(corpus), corpus.pairs, model.labels
    typed = np.exp(model.log_probabilities(corpus)) if model.typing else None
    for start in range(0, len(corpus), _CHUNK):
        instances = np.arange(start, min(start + _CHUNK, len(corpus)))
        if typed is None:
            scores = np.exp(model.relations.log_probabilities(features.keys(instances)))
        else:
            scores = typed[instances]
        sentences = corpus.mentions.sentence[corpus.heads[instances]]
        columns = (
            part.tolist() for part in (instances, pairs[instances], sentences, scores.argmax(1))
        )
        for instance, (head, tail), sentence, best, row in zip(*columns, scores, strict=True):
            name, label = corpus.entities[head], labels[best]
            prediction = {
                **(
                    {"entity": name, "type": label}
                    if model.typing
                    else {"head": name, "tail": corpus.entities[tail], "relation": label}
                ),
                "sentence": corpus.sentences[sentence],
                "scores": dict(zip(labels, row.tolist(), strict=True)),
            }
            if explain and best:
                prediction["features"] = model.explain(features, instance, labels[best])[:explain]
            yield prediction


def predict(model: RelationModel, source: StrPath, output: StrPath, explain: int = 0) -> Corpus:
    """Write `predictions` as JSON lines, and return the corpus that was read."""
    require(explain >= 0, f"explain must be 0 or more, not {explain}")
    target = Path(output).expanduser()
    require(not target.is_dir(), f"output={output} is a folder, but a file name is needed")
    require(target.resolve() != existing_file(source).resolve(), "output would overwrite the input")
    corpus = read_instances(source)
    with atomic(target) as draft, xopen(draft, "wb", threads=0) as stream:
        for row in predictions(model, corpus, explain):
            stream.write(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE))
    return corpus


def evaluate(
    model: RelationModel, test: StrPath, out: StrPath | None = None, *, overwrite: bool = False
) -> dict[str, Any]:
    """The metrics on a test file. With `out`, they and the plots are written there."""
    folder = None if out is None else output_folder(out, ("metrics.json",), overwrite)
    corpus = read_instances(test)
    scores = model.log_probabilities(corpus)
    listed = model.typing.listed(names_of(corpus)) if model.typing else None
    result = answers_of(corpus, model.labels, listed).evaluate(scores)
    inputs = {"test": {"path": str(test), "fingerprint": fingerprint(test), "notes": corpus.notes}}
    metrics = {"status": "ok", "test": result.summary(), "inputs": inputs}
    if folder:
        from dsie_torch.evaluation.plots import plot_result  # matplotlib is slow to import

        plot_result(folder, "test", result)
        write_json(folder / "metrics.json", metrics)
    return metrics
