"""What can be set when growing lists. `conf/expand.yaml` says what each key does."""

from dataclasses import dataclass

from dsie_torch.errors import require

MOST_CLASSES = 100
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
    language: str = "en"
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
