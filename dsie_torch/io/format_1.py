"""Read a model of format version 1 as if version 2 had saved it."""

from pathlib import Path
from typing import Any

import numpy as np

from dsie_torch.io.store import load_tree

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


def upgraded(folder: Path, stem: str) -> tuple[Any, dict[str, np.ndarray]]:
    tree, arrays = load_tree(folder, stem)
    if stem != "model":
        return _records(tree), arrays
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
        scorer = _component("TypeScorer", scorer=scorer, typing={"value": typing})
    whole = model(scorer, "rivalry")
    if tree["has_encoder"]:
        network, more = load_tree(folder, "network")
        weights, width = network.pop("weights"), more["weights.mean"].shape[1]
        encoder = {"class": "dsie_torch.TextEncoder", "folder": "encoder"}
        own = _component("SpanNetwork", weights, width=width, labels=labels)
        mixed = _component("EncoderScorer", sparse=whole, encoder=encoder, network=own, **network)
        whole, arrays = model(mixed, "0"), arrays | more
    return whole, arrays
