"""`dsie extract task=types`"""

from typing import Any

from omegaconf import DictConfig

from dsie_torch.cli.summary import print_notes, print_rows
from dsie_torch.cli.train import recipe_of
from dsie_torch.errors import require
from dsie_torch.io.outputs import OutputFolder
from dsie_torch.pipelines.extract_types import apply_types, extract_types
from dsie_torch.pipelines.model import RelationModel

_SHOWN = 10


def run_types(
    config: DictConfig, model: RelationModel | None, out: OutputFolder, **reading: Any
) -> None:
    require(not config.lists, "for types, give the lists as the dictionary: facts=entities.csv")
    require(not config.spacy, "spacy= is for relations only")
    sources = config.docs, config.facts, config.aliases
    if model:
        result = apply_types(model, *sources, **reading)
    else:
        result = extract_types(
            *sources, recipe=recipe_of(config), features=config.data.features, **reading
        )
    result.save(out, config.format)
    for source in result.metrics["inputs"].values():
        print_notes(source["path"], source["notes"])
    best = result.facts[~result.facts["in_kb"]].drop_duplicates("type")[:_SHOWN]
    print_rows([(row.entity, row.type, f"{row.score:.3f}") for row in best.itertuples()])
    print("{new:,} new types of names and {known:,} known ones".format(**result.metrics["facts"]))
    if result.metrics["status"] != "ok":
        print("{status}: {problem}".format(**result.metrics))
    print(f"open {out.path / 'report.html'}")
