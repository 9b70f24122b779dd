"""The choices that make each model, and how it is trained."""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import torch

from dsie_torch.data.bags import sentence_bags
from dsie_torch.data.coverage_evidence import coverage_evidence
from dsie_torch.data.side_info import SideInfo
from dsie_torch.encoding.settings import EncoderSettings
from dsie_torch.errors import require
from dsie_torch.inference import Search
from dsie_torch.nn import HardConstraints, MissingData, SparseLinear
from dsie_torch.nn.classifier import Classifier
from dsie_torch.nn.missing_data import check_alpha
from dsie_torch.pipelines.prepared import Prepared
from dsie_torch.training import Trainer, TrainerSettings
from dsie_torch.training.feedback import FeedbackSettings, filled_facts
from dsie_torch.training.likelihood import LikelihoodSettings, LikelihoodTrainer
from dsie_torch.training.ranks import ALONE, Ranks

_FEW_FACTS = 20  # relations with fewer than this are boosted about alike


@dataclass(frozen=True)
class ModelSettings:
    name: str
    alpha_MIT: float
    alpha_MID: float

    def __post_init__(self) -> None:
        check_alpha("model.alpha_MIT", self.alpha_MIT)
        check_alpha("model.alpha_MID", self.alpha_MID)


@dataclass(frozen=True)
class AutoSettings(LikelihoodSettings):
    """Marginal likelihood, with both penalties estimated from the data."""

    rare_boost: float = 0.3
    rivalry: float = 0.4

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in (("rare_boost", self.rare_boost), ("rivalry", self.rivalry)):
            require(0 <= value < math.inf, f"model.{name} must be 0 or more, not {value}")

    def adjusted(self, classifier: Classifier, facts: np.ndarray) -> Classifier:
        """Undo two biases of learning from few facts.

        A rare relation is scored too low, and one that goes with another borrows its wording.
        """
        counts = np.count_nonzero(facts, axis=0)
        sizes = np.log(counts + _FEW_FACTS)
        boost = self.rare_boost * (np.average(sizes, weights=counts) - sizes)
        boost[0] = 0
        bias = classifier.bias + boost.astype(np.float32)
        return replace(classifier, bias=bias, rivalry=self.rivalry)


@dataclass(frozen=True)
class MintzSettings(LikelihoodSettings):
    """Logistic regression, in which each sentence takes all the facts of its pair."""


@dataclass(frozen=True)
class Recipe:
    model: ModelSettings | LikelihoodSettings | FeedbackSettings
    side_info: SideInfo = field(default_factory=SideInfo)
    inference: Search = field(default_factory=Search)
    trainer: TrainerSettings = field(default_factory=TrainerSettings)
    seed: int = 0
    scorer: EncoderSettings | None = None  # None for the sparse scorer alone

    def __post_init__(self) -> None:
        require(
            isinstance(self.model, ModelSettings) or not any(self.side_info.groups.values()),
            f"side_info.groups scales alpha_MIT, which model={self.model.name} does not take",
        )

    @property
    def multilabel(self) -> bool:
        """Each relation has a probability of its own, and no labels are searched for."""
        return isinstance(self.model, LikelihoodSettings)

    def bonus(self, data: Prepared) -> torch.Tensor:
        """[bags, labels] for a perceptron. A `LikelihoodTrainer` sets its own `bonus`."""
        model, data = self.model, data.as_meant() if self.side_info.alignment else data
        if isinstance(model, FeedbackSettings):
            facts = filled_facts(data.bags, len(data.keys), model, self.seed)
            return HardConstraints()(torch.from_numpy(facts))
        if not isinstance(model, ModelSettings):
            raise TypeError(f"the bonus of {model.name} is its trainer's, once that has run")
        by_relation = torch.from_numpy(
            self.side_info.relation_weights(data.labels, data.bags.facts)
        )
        by_bag = torch.from_numpy(self.side_info.bag_weights(data.popularity))
        missing = MissingData(model.alpha_MIT, model.alpha_MID, by_relation)
        return missing(torch.from_numpy(data.bags.facts), by_bag)

    def make_trainer(self, data: Prepared, ranks: Ranks = ALONE) -> Trainer | LikelihoodTrainer:
        if isinstance(self.model, LikelihoodSettings):
            return self._likelihood_trainer(data, self.model, ranks)
        scorer = SparseLinear(len(data.keys), len(data.labels))
        return Trainer(
            scorer,
            data.bags,
            self.bonus(data),
            self.trainer,
            self.inference,
            seed=self.seed,
            ranks=ranks,
        )

    def _likelihood_trainer(
        self, data: Prepared, model: LikelihoodSettings, ranks: Ranks
    ) -> LikelihoodTrainer:
        data = data.as_meant() if self.side_info.alignment else data
        bags, evidence = data.bags, None
        # Most sentences of a pair state nothing, but every mention has a type.
        if isinstance(model, MintzSettings) or data.typing:
            bags = sentence_bags(bags)
        if isinstance(model, AutoSettings):
            popular = self.side_info.popularity and not data.typing
            popularity = data.popularity if popular else None
            evidence = coverage_evidence(bags, popularity)
        return LikelihoodTrainer(
            bags,
            len(data.keys),
            model,
            self.trainer,
            evidence,
            implications=self.side_info.alignment,
            seed=self.seed,
            ranks=ranks,
        )

    def summary(self) -> dict[str, Any]:
        model = asdict(self.model)
        search = {"inference": self.inference.method, "batch_size": self.trainer.batch_size}
        return {
            "model": model.pop("name"),
            **model,
            "popularity": self.side_info.popularity,
            "alignment": self.side_info.alignment,
            **({} if self.multilabel else search),
            "epochs": self.trainer.epochs,
            "seed": self.seed,
            **(self.scorer.summary() if self.scorer else {"scorer": "sparse"}),
        }


# conf/model holds the same values, and a test keeps the two equal.
MULTIR = Recipe(ModelSettings("multir", math.inf, math.inf))
DNMAR = Recipe(ModelSettings("dnmar", 10_000.0, 2.0))
DNMAR_STAR = Recipe(ModelSettings("dnmar_star", 1_000.0, 1.5), SideInfo(True, True))
DNMAR_AUTO = Recipe(
    AutoSettings("dnmar_auto"), SideInfo(True, True), trainer=TrainerSettings(epochs=3)
)
XU13 = Recipe(FeedbackSettings("xu13"))
MINTZ = Recipe(MintzSettings("mintz"), trainer=TrainerSettings(epochs=3))
MINTZ_STAR = replace(MINTZ, model=MintzSettings("mintz_star"), side_info=SideInfo(alignment=True))
RECIPES = {
    recipe.model.name: recipe
    for recipe in (MINTZ, MINTZ_STAR, MULTIR, XU13, DNMAR, DNMAR_STAR, DNMAR_AUTO)
}
