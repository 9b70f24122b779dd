"""The choices that make a model MultiR, DNMAR or DNMAR*, and how it is trained."""

import math
from dataclasses import dataclass, field
from typing import Any

import torch

from dsie_torch.data.side_info import SideInfo
from dsie_torch.inference import Search
from dsie_torch.nn import MissingData, SparseLinear
from dsie_torch.nn.missing_data import check_alpha
from dsie_torch.pipelines.preparation import Prepared
from dsie_torch.training import Trainer, TrainerSettings


@dataclass(frozen=True)
class ModelSettings:
    name: str
    alpha_MIT: float
    alpha_MID: float

    def __post_init__(self) -> None:
        check_alpha("model.alpha_MIT", self.alpha_MIT)
        check_alpha("model.alpha_MID", self.alpha_MID)


@dataclass(frozen=True)
class Recipe:
    model: ModelSettings
    side_info: SideInfo = field(default_factory=SideInfo)
    inference: Search = field(default_factory=Search)
    trainer: TrainerSettings = field(default_factory=TrainerSettings)
    seed: int = 0

    def bonus(self, data: Prepared) -> torch.Tensor:
        by_relation = torch.from_numpy(
            self.side_info.relation_weights(data.labels, data.bags.facts)
        )
        by_bag = torch.from_numpy(self.side_info.bag_weights(data.popularity))
        missing = MissingData(self.model.alpha_MIT, self.model.alpha_MID, by_relation)
        return missing(torch.from_numpy(data.bags.facts), by_bag)

    def make_trainer(self, data: Prepared) -> Trainer:
        scorer = SparseLinear(len(data.keys), len(data.labels))
        return Trainer(
            scorer, data.bags, self.bonus(data), self.trainer, self.inference, seed=self.seed
        )

    def summary(self) -> dict[str, Any]:
        return {
            "model": self.model.name,
            "alpha_MIT": self.model.alpha_MIT,
            "alpha_MID": self.model.alpha_MID,
            "popularity": self.side_info.popularity,
            "alignment": self.side_info.alignment,
            "inference": self.inference.method,
            "epochs": self.trainer.epochs,
            "batch_size": self.trainer.batch_size,
            "seed": self.seed,
        }


# conf/model holds the same values, and a test keeps the two equal.
MULTIR = Recipe(ModelSettings("multir", math.inf, math.inf))
DNMAR = Recipe(ModelSettings("dnmar", 10_000.0, 2.0))
DNMAR_STAR = Recipe(ModelSettings("dnmar_star", 1_000.0, 1.5), SideInfo(True, True))
