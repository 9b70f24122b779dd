"""Documents and a dictionary in, ranked names with their types out."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dsie_torch.entity_typing.dictionary import Dictionary, read_dictionary
from dsie_torch.entity_typing.mentions import CasualFinder, corpus_of, mention_rows, sampled
from dsie_torch.entity_typing.pooling import COLUMNS, MAX_WORDINGS, ranked_types
from dsie_torch.errors import require
from dsie_torch.extraction.table import TableSource
from dsie_torch.io.documents import Document, DocumentSource
from dsie_torch.io.files import StrPath, write_json
from dsie_torch.io.outputs import output_folder
from dsie_torch.io.report import write_report
from dsie_torch.io.tables import write_table
from dsie_torch.pipelines.documents import ReadSettings, shards_of
from dsie_torch.pipelines.extract_format_1 import describe_inputs, results
from dsie_torch.pipelines.model import RelationModel
from dsie_torch.pipelines.prepared import DataSettings
from dsie_torch.pipelines.recipe import MINTZ_STAR, Recipe
from dsie_torch.pipelines.training import train
from dsie_torch.pipelines.type_preparation import bag_names, studied
from dsie_torch.shards import map_shards

_CHUNK = 100_000
_SHOWN = 250  # in the report: for each type the best new rows, and the best known ones
_MOST_SHOWN = 5_000


@dataclass(frozen=True)
class TypeExtraction:
    evidence: pd.DataFrame  # `facts`, with the dictionary's entity behind each row
    unstated: pd.DataFrame  # the dictionary's rows that the text does not bear out
    metrics: dict[str, Any]
    model: RelationModel

    @property
    def facts(self) -> pd.DataFrame:
        """A row for each name and each type that the text gives it, best first."""
        return self.evidence[COLUMNS]

    def save(self, out: StrPath, format: str = "csv", overwrite: bool = False) -> None:
        names = results(format)
        shown = self.facts.groupby(["type", "in_kb"]).head(_SHOWN)[:_MOST_SHOWN].to_dict("records")
        for row in shown:  # cut here: a script would count characters past U+FFFF twice
            text, start, end = row.pop("sentence"), row["start"], row["end"]
            row["pieces"] = [text[:start], text[start:end], text[end:]]
        inputs = [source["path"] for source in self.metrics["inputs"].values()]
        with (
            output_folder(out, "extract", names, overwrite, inputs) as folder,
            folder.results() as draft,
        ):
            write_table(self.facts, draft / names[0])
            write_table(self.unstated, draft / names[1])
            write_report(draft / "report.html", "types.html", metrics=self.metrics, facts=shown)
            self.model.save(draft / "model")
            write_json(draft / "metrics.json", self.metrics)


def _unstated(dictionary: Dictionary, facts: pd.DataFrame) -> pd.DataFrame:
    known, left = facts[facts["in_kb"]], dictionary.scores > 0
    left[known["listed"], pd.Index(dictionary.types).get_indexer(known["type"])] = False
    entities, kinds = np.nonzero(left)
    columns = {
        "entity": np.array(dictionary.names, object)[entities],
        "type": np.array(dictionary.types, object)[kinds],
        "status": np.where(np.isin(entities, facts["listed"]), "not meant", "name not found"),
    }
    return pd.DataFrame(columns).sort_values("status", ascending=False, kind="stable")


def _extraction(
    model: RelationModel, dictionary: Dictionary, shards: Iterable[pd.DataFrame]
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Any]]:
    rows, types = sampled(shards, MAX_WORDINGS), model.labels[1:]
    scores = [np.empty((0, len(types)))] + [
        model.log_probabilities(corpus_of(rows[start : start + _CHUNK], dictionary))[:, 1:]
        for start in range(0, len(rows), _CHUNK)
    ]
    facts = ranked_types(rows, np.exp(np.concatenate(scores)), types, dictionary)
    unstated = _unstated(dictionary, facts)
    counts = {
        "known": facts["type"][facts["in_kb"]].value_counts(),
        "new": facts["type"][~facts["in_kb"]].value_counts(),
        "not_meant": unstated["type"][unstated["status"] == "not meant"].value_counts(),
        "name_not_found": unstated["type"][unstated["status"] != "not meant"].value_counts(),
    }
    metrics = {
        "corpus": {"names": rows["key"].nunique(), "mentions_read": len(rows)},
        "facts": {name: int(count.sum()) for name, count in counts.items()},
        "types": {
            kind: {name: int(count.get(kind, 0)) for name, count in counts.items()}
            for kind in types
        },
    }
    return facts, unstated, metrics


def _read(context: tuple[CasualFinder, Dictionary], documents: list[Document]) -> pd.DataFrame:
    finder, dictionary = context
    return mention_rows(dictionary, finder.read(documents))


def apply_types(
    model: RelationModel,
    docs: DocumentSource,
    facts: TableSource | None = None,
    aliases: TableSource | None = None,
    **reading: Any,
) -> TypeExtraction:
    """Stream new documents. `facts` replaces the dictionary for finding names and for `in_kb`."""
    require(model.typing, "the model finds relations, not types: leave out task=types")
    require(facts is not None or aliases is None, "aliases= needs facts=")
    assert model.typing is not None
    settings, skipped = ReadSettings(**reading), Counter[str]()
    own: tuple[Dictionary, dict[str, dict[str, int]]] = model.typing.dictionary, {}
    dictionary, notes = own if facts is None else read_dictionary(facts, aliases)
    context = CasualFinder(dictionary, model.typing.capitals), dictionary
    shards = map_shards(_read, context, shards_of(docs, skipped, settings), settings.where)
    found, unstated, metrics = _extraction(model, dictionary, shards)
    inputs = describe_inputs({"docs": skipped, **notes}, docs=docs, facts=facts, aliases=aliases)
    return TypeExtraction(found, unstated, {"status": "ok", **metrics, "inputs": inputs}, model)


def extract_types(
    docs: DocumentSource,
    facts: TableSource,
    aliases: TableSource | None = None,
    *,
    recipe: Recipe = MINTZ_STAR,
    features: str | None = None,
    **reading: Any,
) -> TypeExtraction:
    """Learn from the dictionary `facts` how `docs` use each type, and type all their names."""
    settings, skipped = ReadSettings(**reading), Counter[str]()
    dictionary, notes = read_dictionary(facts, aliases)
    data = DataSettings(task="types", features=features or recipe.features("types"))
    with studied(docs, dictionary, settings, skipped) as study:
        model, training, _ = train(bag_names(study, settings.where, data)[0], recipe)
        shards = map_shards(mention_rows, dictionary, study.parts, settings.where)
        found, unstated, metrics = _extraction(model, dictionary, shards)
    inputs = describe_inputs({"docs": skipped, **notes}, docs=docs, facts=facts, aliases=aliases)
    return TypeExtraction(found, unstated, training | metrics | {"inputs": inputs}, model)
