"""Save any module as its class's name, its constructor's arguments and its state.

Nothing is pickled, and nothing that a file names is imported: a class is built in, or the user's
program has defined or passed it.
"""

import dataclasses
import importlib
import inspect
import json
import math
import typing
from annotationlib import Format
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from dsie_torch.errors import InputError, require
from dsie_torch.io.files import StrPath
from dsie_torch.io.model_folder import opened_model_folder, version_of
from dsie_torch.io.store import from_json, load_tree, save_tree, to_json

_OWN = "dsie_torch."
# Built-in components outside `nn`, whose modules are imported when a model needs them.
_HOMES = {
    "dsie_torch.KnownNames": "dsie_torch.reading.known_names",
    "dsie_torch.PairNetwork": "dsie_torch.reading.learning",
    "dsie_torch.TwoNetworks": "dsie_torch.reading.learning",
    "dsie_torch.SentenceNetwork": "dsie_torch.reading.sentence_network",
    "dsie_torch.Reader": "dsie_torch.reading.reader",
    "dsie_torch.CapitalsFinder": "dsie_torch.reading.capitals",
    "dsie_torch.SpacyFinder": "dsie_torch.reading.spacy_finder",
    "dsie_torch.Format1Finder": "dsie_torch.format_1.finder",
    "dsie_torch.Format1Linker": "dsie_torch.format_1.linker",
    "dsie_torch.TokenStates": "dsie_torch.reading.pretrained",
    "dsie_torch.EncoderScorer": "dsie_torch.encoding.scorer",
    "dsie_torch.TypeScorer": "dsie_torch.entity_typing.knowledge",
}
_known: dict[str, type[nn.Module]] = {}


def _name_of(kind: type) -> str:
    return _OWN * kind.__module__.startswith(_OWN) + kind.__name__


def register[Kind: type[nn.Module]](kind: Kind) -> Kind:
    """Let saved models name this class. Subclasses of `Component` need no call."""
    _known[_name_of(kind)] = kind
    return kind


def device_of(module: nn.Module) -> torch.device:
    return next(chain(module.parameters(), module.buffers()), torch.empty(0)).device


class Component(nn.Module):
    """A module that is registered, and that remembers its constructor's arguments.

    One that has files of its own defines `save_folder(folder)`, and is built from that folder.
    """

    def __init_subclass__(cls) -> None:
        register(cls)

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        component = super().__new__(cls)
        vars(component)["_arguments"] = args, kwargs
        return component

    @property
    def device(self) -> torch.device:
        return device_of(self)


def _settings(module: nn.Module) -> dict[str, Any]:
    """A plain module must keep each argument of its constructor as an attribute."""
    kind = type(module)
    signature = inspect.signature(kind.__init__, annotation_format=Format.FORWARDREF)
    if "_arguments" in vars(module):
        args, kwargs = vars(module)["_arguments"]
        _, *given = signature.bind(module, *args, **kwargs).arguments.items()
    else:
        _, *named = signature.parameters.values()
        names = [
            each.name for each in named if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        ]
        lost = [name for name in names if not hasattr(module, name)]
        require(
            not lost,
            f"{kind.__name__} cannot be saved, since its arguments {lost} are not known: subclass "
            "dsie_torch.nn.Scorer or Component, or keep each as an attribute of that name",
        )
        given = [(name, getattr(module, name)) for name in names]
    settings: dict[str, Any] = {}
    for name, value in given:
        how = signature.parameters[name].kind
        require(how != inspect.Parameter.VAR_POSITIONAL, f"{kind.__name__} must name its arguments")
        # A part may have been replaced since.
        if isinstance(value, nn.Module):
            value = module._modules.get(name, value)
        settings |= value if how == inspect.Parameter.VAR_KEYWORD else {name: value}
    return settings


def _hints(kind: type) -> dict[str, Any]:
    with suppress(NameError):
        return typing.get_type_hints(kind.__init__)  # type: ignore[misc]
    return {}


def _own_state(module: nn.Module, settings: dict[str, Any]) -> dict[str, torch.Tensor]:
    """Without that of the modules among its settings, which hold their own."""
    parts = [part for part in settings.values() if isinstance(part, nn.Module)]
    theirs = {id(each) for part in parts for each in part.state_dict(keep_vars=True).values()}
    state = module.state_dict(keep_vars=True)
    return {name: tensor for name, tensor in state.items() if id(tensor) not in theirs}


def _packed(
    value: Any, name: str, arrays: dict[str, np.ndarray], folder: Path, written: dict[int, str]
) -> Any:
    """`written` holds the modules' own folders, so that a shared module is saved once."""
    if isinstance(value, torch.Tensor):
        tensor = value.detach().cpu()
        tensor = tensor.float() if tensor.dtype == torch.bfloat16 else tensor  # NumPy has none
        arrays[name] = tensor.contiguous().numpy()
        return {"tensor": name}
    if isinstance(value, np.ndarray):
        return {"array": to_json(value, name, arrays)}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if not isinstance(value, nn.Module):
        plain = to_json(value.item() if isinstance(value, np.generic) else value, name, arrays)
        try:
            json.dumps(plain, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise InputError(f"the setting {name} cannot be saved: {error}") from error
        return {"value": plain} if isinstance(plain, dict) else plain
    tree: dict[str, Any] = {"class": _name_of(type(value))}
    if save_folder := getattr(value, "save_folder", None):
        if id(value) not in written:
            save_folder(folder / written.setdefault(id(value), name.replace(".", "-")))
        return tree | {"folder": written[id(value)]}
    settings = _settings(value)
    for key, item in settings.items():
        typed = not dataclasses.is_dataclass(item) or key in _hints(type(value))
        require(typed, f"the setting {name}.{key} needs a type annotation to be saved")
    tree["settings"] = {
        key: _packed(item, f"{name}.{key}", arrays, folder, written)
        for key, item in settings.items()
    }
    tree["state"] = {
        key: _packed(tensor, f"{name}/{key}", arrays, folder, written)["tensor"]
        for key, tensor in _own_state(value, settings).items()
    }
    return tree


def save_components(parts: dict[str, nn.Module], folder: Path) -> None:
    written: dict[int, str] = {}
    for stem, module in parts.items():
        arrays: dict[str, np.ndarray] = {}
        save_tree(_packed(module, stem, arrays, folder, written), arrays, folder, stem)


def load_components(
    folder: StrPath, classes: Iterable[type[nn.Module]], *optional: str
) -> dict[str, Any]:
    """`model`, and the `optional` parts that the folder has. `classes` are unregistered ones."""
    passed, opened = {_name_of(kind): kind for kind in classes}, dict[str, nn.Module]()
    with opened_model_folder(folder) as path:
        stems = "model", *(stem for stem in optional if (path / f"{stem}.json").is_file())
        return {stem: _loaded(path, stem, passed, opened) for stem in stems}


def _loaded(
    folder: Path, stem: str, passed: dict[str, type[nn.Module]], opened: dict[str, nn.Module]
) -> Any:
    old = version_of(folder) == 1
    read = importlib.import_module("dsie_torch.format_1.folders").upgraded if old else load_tree
    whole, arrays = read(folder, stem)
    built: list[tuple[nn.Module, dict[str, Any], dict[str, str]]] = []

    def class_of(name: str) -> type[nn.Module]:
        if name in _HOMES:
            importlib.import_module(_HOMES[name])
        require(
            name in passed or name in _known,
            f"{folder} needs the class {name}. Define or import it, or pass classes=[{name}]; "
            f"on the command line, give scorer=custom scorer.target=MODULE.{name} "
            "(for a finder or a linker, finder.target= or linker.target=)",
        )
        return passed.get(name) or _known[name]

    def unpacked(tree: Any, hint: Any) -> Any:
        match tree:
            case {"tensor": name}:
                return torch.from_numpy(arrays[name])
            case {"array": name}:
                return arrays[name]
            case {"float": text}:
                return float(text)
            case {"value": value}:
                return from_json(hint, value, arrays)
            case {"class": name, "folder": own}:
                require(own in {each.name for each in folder.glob("*/")}, f"{folder} lacks {own}")
                require(hasattr(class_of(name), "save_folder"), f"{name} has no folder of its own")
                if own not in opened:
                    opened[own] = class_of(name)(folder / own)
                return opened[own]
            case {"class": name, "settings": settings, "state": state}:
                hints = _hints(kind := class_of(name))
                settings = {key: unpacked(item, hints.get(key)) for key, item in settings.items()}
                built.append((kind(**settings), settings, state))
                return built[-1][0]
        return from_json(hint, tree, arrays)

    with torch.random.fork_rng(devices=[]):  # new weights are drawn, only to be replaced
        component = unpacked(whole, None)
    require(built, f"{folder} holds another kind of model")
    for module, settings, state in built:
        shapes = {name: tuple(each.shape) for name, each in _own_state(module, settings).items()}
        require(
            shapes == {name: arrays[key].shape for name, key in state.items()},
            f"{folder} was saved from a {type(module).__name__} with other weights than today's",
        )
        own = {name: torch.from_numpy(arrays[key]) for name, key in state.items()}
        module.load_state_dict(own, strict=False)
    return component
