"""The defaults of the solvers, the trainer and the data. Listing them needs no torch."""

import math
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from dsie_torch.errors import require

# Each solver, and the settings that it reads.
METHODS = {
    "local_search": ("restarts", "relabel_move", "witness_move", "label_move", "random_starts"),
    "exact": ("max_nodes",),
    "astar": ("max_memory_mb",),
}
FEATURES = ("context", "full")
SPARSE_RATE, SPARSE_DROPOUT = 0.1, 0.5  # of a sparse scorer that learns by likelihood
_FILES = ("train", "docs", "facts", "aliases", "dev", "test", "kb")


def changed(settings: Any) -> list[str]:
    """The fields that differ from their defaults."""
    return [each.name for each in fields(settings) if getattr(settings, each.name) != each.default]


def check_alpha(name: str, value: float) -> None:
    require(value >= 0, f"{name} is the size of a penalty and must be 0 or more, not {value}")


class KernelOptions(NamedTuple):
    """`Search` as plain numbers, which is what a kernel can take."""

    local: bool
    restarts: int
    relabel_move: bool
    witness_move: bool
    label_move: bool
    random_starts: bool
    max_nodes: int


@dataclass(frozen=True)
class Search:
    method: str = "local_search"
    restarts: int = 20
    relabel_move: bool = True  # every sentence labelled r takes r'
    witness_move: bool = True  # a fact's only sentence hands it to another
    label_move: bool = True  # a label that the KB lacks is opened or closed
    random_starts: bool = False  # uniform labels, as in the paper, instead of a sampled label set
    max_nodes: int = 100_000  # exact: a bag's budget
    max_memory_mb: float = 1024.0  # astar: a bag's budget

    def __post_init__(self) -> None:
        known = ", ".join(METHODS)
        require(self.method in METHODS, f"unknown inference {self.method!r}; choose from {known}")
        for name in ("restarts", "max_nodes", "max_memory_mb"):
            value = getattr(self, name)
            require(value > 0, f"inference.{name} must be above 0, not {value}")

    def for_kernel(self) -> KernelOptions:
        options = (getattr(self, name) for name in KernelOptions._fields[1:])
        return KernelOptions(self.method == "local_search", *options)


@dataclass(frozen=True)
class TrainerSettings:
    epochs: int = 10
    batch_size: int = 1024  # bags at most or, where the bags have groups, groups
    warmup_epochs: int = 2  # of a solver, with alpha_MID infinite; never more than half of all
    device: str | None = None  # None leaves the model where it is, which is the CPU for a new one
    learning_rate: float | None = None  # of the optimiser that the trainer chooses
    checkpoint_seconds: float = field(default=60.0, repr=False)  # it does not change the model

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "learning_rate"):
            value = getattr(self, name)
            problem = f"trainer.{name} must be above 0, not {value}"
            require(value is None or 0 < value < math.inf, problem)
        require(self.warmup_epochs >= 0, "trainer.warmup_epochs must be 0 or more")
        require(self.checkpoint_seconds >= 0, "trainer.checkpoint_seconds must be 0 or more")


@dataclass(frozen=True)
class NetworkSettings:
    """The default scorer of `extract`."""

    width: int = 96  # of a token's state
    epochs: int | None = None  # by default 5; a small text gets more, and a large one fewer
    tokens: int = 1_000_000  # around the table's pairs, that are learned from at most
    networks: int | None = None  # 1 or 2, to average; by default 2 if the text has at most `tokens`

    def __post_init__(self) -> None:
        for name in ("width", "epochs", "tokens"):
            value = vars(self)[name]
            require(value is None or value > 0, f"scorer.{name} must be above 0, not {value}")
        count = self.networks
        require(count in (None, 1, 2), f"scorer.networks must be 1 or 2, not {count}")
        require(self.width % 2 == 0, f"scorer.width must be even, not {self.width}")


@dataclass(frozen=True)
class DataSettings:
    """Files are paths or URLs. With none, the generated corpus is used."""

    train: str | None = None
    docs: str | None = None  # with `facts`, in place of `train`: a file, a folder or a glob
    facts: str | None = None
    aliases: str | None = None
    dev: str | None = None
    test: str | None = None
    kb: str | None = None  # a larger table of facts, only for counting popularity
    hide_facts: float = 0.0
    min_count: int = 2  # rarer features are dropped
    features: str | None = (
        None  # `context`, or `full` to read the names too; None lets the model say
    )
    task: str = "relations"  # or types
    tune_shares: bool = True  # for types: let `dev` say how common each type is

    def __post_init__(self) -> None:
        require(
            0 <= self.hide_facts < 1,
            f"data.hide_facts must be from 0 to below 1, not {self.hide_facts}",
        )
        require(self.min_count > 0, f"data.min_count must be above 0, not {self.min_count}")
        require(
            self.features in (None, *FEATURES),
            f"data.features is one of {', '.join(FEATURES)}, not {self.features!r}",
        )
        require(self.task in ("relations", "types"), f"task is relations or types, not {self.task}")
        require(not (self.kb and self.task == "types"), "data.kb is for task=relations only")
        require(self.tune_shares or self.task == "types", "data.tune_shares is for task=types only")
        require(not (self.train and self.docs), "give data.train or data.docs, not both")
        for role, needed in (("docs", "facts"), ("facts", "docs"), ("aliases", "docs")):
            require(
                role not in self.files or needed in self.files, f"data.{role} needs data.{needed}"
            )
        require(
            self.train or self.docs or not self.files,
            f"data.{next(iter(self.files), '')} needs data.train, or data.docs and data.facts",
        )

    @property
    def files(self) -> dict[str, str]:
        return {role: str(path) for role in _FILES if (path := getattr(self, role)) is not None}

    def summary(self) -> dict[str, Any]:
        """All but the files, which count by their fingerprints."""
        return {key: value for key, value in vars(self).items() if key not in _FILES}
