"""`dsie score`"""

from typing import Any

from omegaconf import DictConfig

from dsie_torch.cli.summary import print_rows
from dsie_torch.pipelines.score import score

_HEADER = "relation", "new facts", "P", "R", "F1", "best cut", "P", "R", "F1", "AP", "calibration"


def _row(name: str, own: dict[str, Any]) -> tuple[str, ...]:
    at_half = own["precision"], own["recall"], own["f1"]
    shares = *at_half, *own["best"].values(), own["ap"], own["calibration_error"]
    return name, f"{own['new_facts']:,}", *(f"{share:.3f}" for share in shares)


def run(config: DictConfig) -> None:
    figures = score(str(config.run), str(config.labelled))
    rows = [("all", figures), *figures["relations"].items()]
    print_rows([_HEADER, *(_row(name, own) for name, own in rows)])
