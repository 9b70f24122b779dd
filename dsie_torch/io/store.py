"""Save a tree of dataclasses, with arrays at its leaves, as JSON plus safetensors."""

import dataclasses
import json
import types
import typing
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from safetensors.numpy import load_file, save_file

from dsie_torch.io.files import write_json

Record = TypeVar("Record")


def _to_json(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, np.ndarray):
        arrays[name] = np.ascontiguousarray(value)
        return name
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {
            key: _to_json(item, f"{name}.{key}".lstrip("."), arrays) for key, item in value.items()
        }
    if isinstance(value, list | tuple) and value and dataclasses.is_dataclass(value[0]):
        return [_to_json(item, f"{name}.{place}", arrays) for place, item in enumerate(value)]
    return value


def _from_json(kind: Any, value: Any, arrays: dict[str, np.ndarray]) -> Any:
    origin, parameters = typing.get_origin(kind), typing.get_args(kind)
    if value is None:
        return None
    if origin is types.UnionType:  # only `X | None`
        return _from_json(parameters[0], value, arrays)
    if kind is np.ndarray:
        return arrays[value]
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        return kind(**{key: _from_json(hints[key], item, arrays) for key, item in value.items()})
    if origin is dict:
        return {key: _from_json(parameters[1], item, arrays) for key, item in value.items()}
    if origin in (list, tuple) and parameters[0] is not str:
        return origin(_from_json(parameters[0], item, arrays) for item in value)
    return value


def save_record(record: Any, folder: Path, stem: str) -> None:
    arrays: dict[str, np.ndarray] = {}
    write_json(folder / f"{stem}.json", _to_json(record, "", arrays))
    save_file(arrays, folder / f"{stem}.safetensors")


def load_record(kind: type[Record], folder: Path, stem: str) -> Record:
    tree = json.loads((folder / f"{stem}.json").read_bytes())
    return _from_json(kind, tree, load_file(folder / f"{stem}.safetensors"))
