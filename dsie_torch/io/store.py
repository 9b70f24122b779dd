"""Save a tree of dataclasses, with arrays at its leaves, as JSON plus safetensors."""

import dataclasses
import json
import os
import re
import shutil
import types
import typing
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load, load_file, save, save_file

from dsie_torch.io.files import write_json


def to_json(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, np.ndarray):
        name = next((other for other, held in arrays.items() if held is value), name)  # saved once
        arrays[name] = np.ascontiguousarray(value)
        return name
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {
            key: to_json(item, f"{name}.{key}".lstrip("."), arrays) for key, item in value.items()
        }
    if isinstance(value, list | tuple) and value and dataclasses.is_dataclass(value[0]):
        return [to_json(item, f"{name}.{place}", arrays) for place, item in enumerate(value)]
    return value


def from_json(kind: Any, value: Any, arrays: dict[str, np.ndarray]) -> Any:
    origin, parameters = typing.get_origin(kind), typing.get_args(kind)
    if value is None:
        return None
    if origin in (types.UnionType, typing.Union):  # `X | None`, or a plain value or a record
        records = filter(dataclasses.is_dataclass, parameters if isinstance(value, dict) else ())
        return from_json(next(records, parameters[0]), value, arrays)
    if kind is np.ndarray:
        return arrays[value]
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        return kind(**{key: from_json(hints[key], item, arrays) for key, item in value.items()})
    if origin is dict and parameters:
        return {key: from_json(parameters[1], item, arrays) for key, item in value.items()}
    if origin in (list, tuple) and parameters and (origin, *parameters) != (list, str):
        return origin(from_json(parameters[0], item, arrays) for item in value)
    return value


def save_arrays(arrays: dict[str, np.ndarray], file: Path) -> None:
    try:
        save_file(arrays, file)
    except SafetensorError as error:
        if code := re.search(r"os error (\d+)", str(error)):  # such as a full disk
            raise OSError(int(code[1]), os.strerror(int(code[1])), str(file)) from error
        raise


def _dtype(name: str) -> str:
    return "?" if name == "BOOL" else f"<{name[0].lower()}{int(name[1:]) // 8}"


def _map_arrays(file: Path) -> dict[str, np.ndarray]:
    """The library would copy each array. Writing to these changes memory, never the file."""
    with safe_open(file, "numpy"), file.open("rb") as stream:  # the first checks the layout
        header = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
        data = np.asarray(np.memmap(file, np.uint8, "c"))[stream.tell() :]
    return {
        name: data[slice(*entry["data_offsets"])]
        .view(_dtype(entry["dtype"]))
        .reshape(entry["shape"])
        for name, entry in header.items()
    }


def save_tree(tree: Any, arrays: dict[str, np.ndarray], folder: Path, stem: str) -> None:
    write_json(folder / f"{stem}.json", tree)
    save_arrays(arrays, folder / f"{stem}.safetensors")
    # The library's files are for their owner alone, whatever the umask.
    shutil.copymode(folder / f"{stem}.json", folder / f"{stem}.safetensors")


def load_tree(folder: Path, stem: str, mapped: bool = False) -> tuple[Any, dict[str, np.ndarray]]:
    """`mapped` arrays are read from disk as they are used, and shared between processes."""
    tree = json.loads((folder / f"{stem}.json").read_bytes())
    return tree, (_map_arrays if mapped else load_file)(folder / f"{stem}.safetensors")


def save_record(record: Any, folder: Path, stem: str) -> None:
    arrays: dict[str, np.ndarray] = {}
    save_tree(to_json(record, "", arrays), arrays, folder, stem)


def load_record[Record](
    kind: type[Record], folder: Path, stem: str, mapped: bool = False
) -> Record:
    return from_json(kind, *load_tree(folder, stem, mapped))


def packed(record: Any) -> bytes:
    """In one piece, which a process can keep and pass on without reading it."""
    arrays: dict[str, np.ndarray] = {}
    tree = json.dumps(to_json(record, "", arrays)).encode()
    return save(arrays | {"": np.frombuffer(tree, np.uint8)})


def unpacked[Record](kind: type[Record], data: bytes) -> Record:
    arrays = load(data)
    return from_json(kind, json.loads(arrays[""].tobytes()), arrays)
