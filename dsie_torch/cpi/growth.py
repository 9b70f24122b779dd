"""What either ranking is told, and what it returns. `conf/expand.yaml` explains each setting."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dsie_torch.cpi.automata import Automaton
from dsie_torch.cpi.patterns import Pattern
from dsie_torch.errors import require

_CHOICES = {
    "ranking": ("smoothed", "paper"),
    "names": ("auto", "capitalised", "any"),
    "context": ("both", "left", "right"),
}
_RANGES = {
    "size": (1, 10**9),
    "rounds": (1, 50),
    "seed_recall": (0.05, 1),
    "held_out": (0, 0.9),
    "window": (1, 5),
    "triggers": (1, 100_000),
    "pruning": (0.01, 1),
    "slot_length": (1, 20),
    "eta_pattern": (1, 10**9),
    "eta_entity": (1, 10**9),
    "seed": (0, 2**63),
}


@dataclass(frozen=True)
class ExpandSettings:
    ranking: str = "smoothed"
    names: str = "auto"
    language: str | None = None
    size: int | None = None
    rounds: int | None = None
    seed_recall: float = 0.77
    held_out: float = 0.25
    context: str = "both"
    window: int = 3
    triggers: int = 500
    pruning: float = 0.3
    slot_length: int = 5
    eta_pattern: int = 10
    eta_entity: int = 2
    seed: int = 0

    def __post_init__(self) -> None:
        for key, choices in _CHOICES.items():
            value = getattr(self, key)
            require(value in choices, f"{key}={value}: choose one of {', '.join(choices)}")
        for key, (least, most) in _RANGES.items():
            value = getattr(self, key)
            require(
                value is None or least <= value <= most,
                f"{key}={value}: it must be from {least} to {most:,}",
            )

    @property
    def sides(self) -> tuple[str, ...]:
        return ("left", "right") if self.context == "both" else (self.context,)


class Names(NamedTuple):
    """One class's names that the corpus has, best first."""

    keys: np.ndarray
    texts: list[str]
    scores: np.ndarray
    mentions: np.ndarray  # how often each was seen
    starts: np.ndarray  # its best occurrence
    ends: np.ndarray
    patterns: list[str]  # the pattern that matched there, if any


class ScoredPattern(NamedTuple):
    pattern: Pattern
    precision: float
    members: int  # distinct names of the class that it extracts
    extracted: int  # distinct names in all


class Grown(NamedTuple):
    names: Names
    patterns: list[ScoredPattern]  # best first
    automata: list[Automaton]
