"""A module and its optimiser as one flat dict of tensors, which safetensors can hold."""

from collections import defaultdict
from typing import Any

import torch


def flat_state(
    module: torch.nn.Module, optimizer: torch.optim.Optimizer
) -> dict[str, torch.Tensor]:
    state = {f"module/{name}": value for name, value in module.state_dict().items()}
    for number, entries in optimizer.state_dict()["state"].items():
        for name, value in entries.items():
            kind = "tensor" if torch.is_tensor(value) else "number"
            state[f"{kind}/{number}/{name}"] = torch.as_tensor(value)
    return state


def load_flat_state(
    module: torch.nn.Module, optimizer: torch.optim.Optimizer, state: dict[str, torch.Tensor]
) -> None:
    weights = {}
    entries: dict[int, dict[str, Any]] = defaultdict(dict)
    for key, value in state.items():
        kind, _, name = key.partition("/")
        if kind == "module":
            weights[name] = value
        else:
            number, _, name = name.partition("/")
            entries[int(number)][name] = value if kind == "tensor" else value.item()
    module.load_state_dict(weights)
    optimizer.load_state_dict(optimizer.state_dict() | {"state": entries})
