"""Read a model of format version 1 as if version 2 had saved it."""

from pathlib import Path
from typing import Any

import numpy as np

from dsie_torch.io.store import load_tree, to_json
from dsie_torch.keys import string_keys
from dsie_torch.table import Table
from dsie_torch.text.naming import PLAIN

_CLASSIFIER = "labels", "templates", "keys", "weight"


def _records(tree: Any) -> Any:
    """A classifier of spans had fields that only the relations' classifier used."""
    if not isinstance(tree, dict):
        return tree
    return {key: _records(tree[key]) for key in (_CLASSIFIER if "rivalry" in tree else tree)}


def _component(
    name: str, state: dict[str, str] | None = None, /, **settings: Any
) -> dict[str, Any]:
    return {"class": f"dsie_torch.{name}", "settings": settings, "state": state or {}}


def _reader(tree: Any, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    old, tagger = tree["table"], tree["tagger"] or {"classifier": None, "links": []}
    facts, entity_of = arrays[old["facts"]], arrays[old["entity_of"]]
    columns = facts[:, ::2], facts[:, 1], np.ones(len(facts), np.float32)
    table = Table(old["relations"], old["spellings"], entity_of, *columns, PLAIN).merged()
    finder = _component("Format1Finder", **{key: {"value": own} for key, own in tagger.items()})
    forms = {key: {"array": name} for key, name in tree["short_forms"].items()}
    return _component(
        "Reader",
        table={"value": to_json(table, "upgraded", arrays)},
        finder=_component("SpacyFinder", name=tree["spacy"]) if tree["spacy"] else finder,
        linker=_component("Format1Linker", **forms, types={"value": tree["types"]}),
    )


def _typing(tree: Any, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    old, everyday = tree["dictionary"], tree["capitals"]["everyday_names"]
    scores, entity_of = arrays[old["scores"]], arrays[old["entity_of"]]
    entities, kinds = np.nonzero(scores)
    columns = entities[:, None], kinds, scores[entities, kinds]
    table = Table(old["types"], old["names"], entity_of, *columns, PLAIN).merged()
    arrays[everyday] = table.keys[np.isin(string_keys(old["plain"]), arrays[everyday])]
    return tree | {"dictionary": to_json(table, "upgraded", arrays)}


def upgraded(folder: Path, stem: str) -> tuple[Any, dict[str, np.ndarray]]:
    tree, arrays = load_tree(folder, stem)
    if stem == "reader":
        return _reader(_records(tree), arrays), arrays
    old, typing = tree["relations"], tree["typing"]
    features, labels = arrays[old["weight"]].shape
    arrays |= {"0": np.array(0.0), "1": np.array(1.0), "rivalry": np.array(old["rivalry"])}
    arrays |= {"shift": np.zeros(labels), "ones": np.ones(1)}

    def model(scorer: dict[str, Any], rivalry: str) -> dict[str, Any]:
        state = {"slope": "1", "shift": "shift", "rivalry": rivalry}
        kind = {"multilabel": old["multilabel"], "arity": 1 if typing else 2}
        missing = _component("HardConstraints", {"relation_weights": "ones"})
        return _component(
            "Model", state, scorer=scorer, missing=missing, labels=old["labels"], **kind
        )

    scorer = _component(
        "SparseScorer",
        {"bias": old["bias"]} if old["bias"] else {},
        linear=_component(
            "SparseLinear", {"weight": old["weight"]}, features=features, labels=labels
        ),
        keys={"array": old["keys"]},
        templates=old["templates"],
        typer={"value": _records(tree["types"])},
        bias=old["bias"] and {"tensor": old["bias"]},
    )
    if typing:
        scorer = _component("TypeScorer", scorer=scorer, typing={"value": _typing(typing, arrays)})
    whole = model(scorer, "rivalry")
    if tree["has_encoder"]:
        network, more = load_tree(folder, "network")
        weights, width = network.pop("weights"), more["weights.mean"].shape[1]
        encoder = {"class": "dsie_torch.TextEncoder", "folder": "encoder"}
        own = _component("SpanNetwork", weights, width=width, labels=labels)
        mixed = _component("EncoderScorer", sparse=whole, encoder=encoder, network=own, **network)
        whole, arrays = model(mixed, "0"), arrays | more
    return whole, arrays
