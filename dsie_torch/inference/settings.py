"""Which solver runs, and its options."""

from dataclasses import dataclass
from typing import NamedTuple

from dsie_torch.errors import require

METHODS = ("local_search", "exact", "astar")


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
