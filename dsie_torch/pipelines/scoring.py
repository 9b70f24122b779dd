"""Apply a saved model to a file of instances."""

from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from xopen import xopen

from dsie_torch.data.candidates import names_of
from dsie_torch.errors import require
from dsie_torch.evaluation.protocols import answers_of
from dsie_torch.io.corpus import Corpus
from dsie_torch.io.files import StrPath, fingerprint, open_bytes, write_json
from dsie_torch.io.instances import read_instances
from dsie_torch.io.outputs import METRICS, output_file, output_folder, score_files
from dsie_torch.io.scope import reads_files
from dsie_torch.nn import Model
from dsie_torch.nn.classifier import log_probabilities

_CHUNK = 50_000


def predictions(model: Model, corpus: Corpus, explain: int = 0) -> Iterator[dict[str, Any]]:
    """A row for each instance, in input order. `explain` features go with each relation found."""
    features, pairs, labels = model.features(corpus), corpus.pairs, model.labels
    whole = model.scores(features)
    for start in range(0, len(corpus), _CHUNK):
        instances = np.arange(start, min(start + _CHUNK, len(corpus)))
        scores = np.exp(log_probabilities(whole[instances], model.multilabel))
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


def _holds_predictions(file: Path) -> bool:
    try:
        with open_bytes(file) as stream:
            return {"sentence", "scores"} <= orjson.loads(stream.readline(1 << 24)).keys()
    except ValueError, AttributeError:
        return False


@reads_files
def predict(
    model: Model,
    source: StrPath,
    output: StrPath,
    explain: int = 0,
    *,
    overwrite: bool = False,
    encoding: str | None = None,
) -> Corpus:
    """Write `predictions` as JSON lines, and return the corpus that was read."""
    require(explain >= 0, f"explain must be 0 or more, not {explain}")
    with output_file(output, _holds_predictions, overwrite, [source]) as draft:
        corpus = read_instances(source)
        with xopen(draft, "wb", threads=0) as stream:
            for row in predictions(model, corpus, explain):
                stream.write(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE))
    return corpus


@reads_files
def evaluate(
    model: Model,
    test: StrPath,
    out: StrPath | None = None,
    *,
    overwrite: bool = False,
    encoding: str | None = None,
) -> dict[str, Any]:
    """The metrics on a test file. With `out`, they and the plots are written there."""
    names = METRICS, *score_files("test")
    with (
        nullcontext() if out is None else output_folder(out, "evaluate", names, overwrite, [test])
    ) as folder:
        corpus = read_instances(test)
        scores = model.log_probabilities(corpus)
        listed = model.typing.listed(names_of(corpus)) if model.typing else None
        result = answers_of(corpus, model.labels, listed).evaluate(scores)
        about = {"path": str(test), "fingerprint": fingerprint(test), "notes": corpus.notes}
        metrics = {"status": "ok", "test": result.summary(), "inputs": {"test": about}}
        if folder:
            from dsie_torch.evaluation.plots import plot_result  # matplotlib is slow to import

            with folder.results() as drafts:
                plot_result(drafts, "test", result)
                write_json(drafts / METRICS, metrics)
    return metrics
