"""The choices of `scorer=encoder`."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from dsie_torch.errors import require
from dsie_torch.settings import changed

_TEACHERS = "entailment", "tagger"


@dataclass(frozen=True)
class EncoderSettings:
    encoder: str | None = None  # on the Hugging Face Hub, or a folder; None lets the job choose
    layers: int | None = None  # how many of its layers to run; by default two thirds
    sparse_share: float = 0.4  # of the final score; 0 for the encoder alone
    epochs: int = 3
    fine_tune: bool = False
    fine_tune_epochs: int = 1
    fine_tune_rate: float = 3e-5
    sentences_per_bag: int | None = None  # at most; by default 200 for relations and 1 for types
    keep_states: bool = True
    # What teaches `extract` from the phrases of `relations=`, named like the encoder.
    entailment: str | None = None
    tagger: str | None = None

    def __post_init__(self) -> None:
        share = self.sparse_share
        require(0 <= share < 1, f"scorer.sparse_share must be from 0 to below 1, not {share}")
        for name in ("layers", "epochs", "fine_tune_epochs", "fine_tune_rate", "sentences_per_bag"):
            size = getattr(self, name)
            require(size is None or 0 < size < math.inf, f"scorer.{name} must be above 0")
        unread = [key for key in changed(self) if key.startswith("fine_tune_")]
        require(
            self.fine_tune or not unread,
            f"scorer.{''.join(unread[:1])} needs scorer.fine_tune=true",
        )

    def refuse_teachers(self) -> None:
        for key in _TEACHERS:
            require(
                not getattr(self, key), f"scorer.{key} needs the network of extract, and relations="
            )

    def summary(self) -> dict[str, Any]:
        unsaid = "keep_states", *_TEACHERS
        chosen = {key: value for key, value in asdict(self).items() if key not in unsaid}
        return {"scorer": "encoder"} | {f"scorer.{key}": value for key, value in chosen.items()}
