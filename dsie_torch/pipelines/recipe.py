"""The choices that make each model. The command line takes its keys and defaults from here."""

import importlib
import inspect
import math
import sys
from annotationlib import Format
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dsie_torch.data.side_info import SideInfo
from dsie_torch.encoding.settings import EncoderSettings
from dsie_torch.errors import InputError, require
from dsie_torch.settings import (
    METHODS,
    SPARSE_DROPOUT,
    SPARSE_RATE,
    NetworkSettings,
    Search,
    TrainerSettings,
    changed,
    check_alpha,
)

if TYPE_CHECKING:  # `--help` loads no torch
    import torch

    from dsie_torch.pipelines.prepared import Prepared

# The keys of `scorer=encoder` that only a scorer of sentences reads.
_SENTENCE_ENCODER = "sparse_share", "epochs", "fine_tune_epochs", "sentences_per_bag", "keep_states"
_FEW_FACTS = 20  # relations with fewer than this are boosted about alike
# (alpha_MIT, alpha_MID). A dictionary lists too many types, not too few, so for `dnmar` a listed
# type is cheap to leave out (at 1, some seeds learn nothing). `dnmar_star` has removed those.
_ALPHAS = {
    "relations": {
        "multir": (math.inf,) * 2,
        "dnmar": (10_000.0, 2.0),
        "dnmar_star": (1_000.0, 1.5),
    },
    "types": {"multir": (math.inf,) * 2, "dnmar": (3.0, 100.0), "dnmar_star": (1_000.0, 100.0)},
}


@dataclass(frozen=True)
class ModelSettings:
    """Fixed penalties, which side information scales. None is the model's own for the task."""

    name: str
    alpha_MIT: float | None = None
    alpha_MID: float | None = None

    def __post_init__(self) -> None:
        for name in ("alpha_MIT", "alpha_MID"):
            value = getattr(self, name)
            require(value is not None or self.name in _ALPHAS["types"], f"model.{name} is needed")
            check_alpha(f"model.{name}", value or 0)

    def alphas(self, task: str) -> tuple[float, float]:
        in_text, in_table = _ALPHAS[task].get(self.name, (0.0, 0.0))
        return (
            in_text if self.alpha_MIT is None else self.alpha_MIT,
            in_table if self.alpha_MID is None else self.alpha_MID,
        )


@dataclass(frozen=True)
class FeedbackSettings:
    """Pseudo-relevance feedback fills the table, then MultiR trains (Xu et al. 2013)."""

    name: str
    added_facts: float = 0.5  # for each fact that a relation has, at most

    def __post_init__(self) -> None:
        added = self.added_facts
        require(0 <= added < math.inf, f"model.added_facts must be 0 or more, not {added}")


@dataclass(frozen=True)
class LikelihoodSettings:
    """Those of the sparse scorer."""

    name: str
    learning_rate: float = SPARSE_RATE
    dropout: float = SPARSE_DROPOUT  # the share of a sentence's features that a step does not see

    def __post_init__(self) -> None:
        rate, dropout = self.learning_rate, self.dropout
        require(0 < rate < math.inf, f"model.learning_rate must be above 0, not {rate}")
        require(0 <= dropout < 1, f"model.dropout must be from 0 to below 1, not {dropout}")


@dataclass(frozen=True)
class MintzSettings(LikelihoodSettings):
    """Logistic regression, in which each sentence takes all the facts of its pair."""


@dataclass(frozen=True)
class AutoSettings(LikelihoodSettings):
    """Marginal likelihood, with both penalties estimated from the data.

    Learning from few facts has two biases, which these undo: a rare relation is scored too low,
    and one that goes with another borrows its wording.
    """

    rare_boost: float = 0.3  # log-odds that a relation gains for having 1/e as many facts
    rivalry: float = 0.4  # a relation loses this share of its gap to the sentence's best one

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in (("rare_boost", self.rare_boost), ("rivalry", self.rivalry)):
            require(0 <= value < math.inf, f"model.{name} must be 0 or more, not {value}")

    def boost(self, facts: np.ndarray) -> np.ndarray:
        """[labels]"""
        counts = np.count_nonzero(facts, axis=0)
        sizes = np.log(counts + _FEW_FACTS)
        boost = self.rare_boost * (np.average(sizes, weights=counts) - sizes)
        boost[0] = 0
        return boost.astype(np.float32)


@dataclass(frozen=True)
class CustomSettings:
    """The user's class by name, built from `settings`; a scorer's first argument is its labels."""

    target: str  # MODULE.CLASS, from the current folder or an installed package
    settings: dict[str, Any] = field(default_factory=dict)

    def imported(self, key: str = "scorer") -> Any:
        module, _, name = self.target.rpartition(".")
        require(module and name, f"{key}.target must be MODULE.CLASS, not {self.target!r}")
        if str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))
        try:
            kind = getattr(importlib.import_module(module), name)
        except (ImportError, AttributeError, TypeError) as error:
            raise InputError(f"{key}.target={self.target} cannot be imported: {error}") from error
        require(isinstance(kind, type), f"{key}.target={self.target} is not a class")
        return kind

    def __call__(self, *labels: int, key: str = "scorer") -> torch.nn.Module:
        kind, first = self.imported(key), "the number of labels, then " * len(labels)
        try:
            signature = inspect.signature(kind, annotation_format=Format.FORWARDREF)
            signature.bind(*labels, **self.settings)
        except TypeError as error:
            raise InputError(f"{self.target} must take {first}{key}.settings: {error}") from error
        return kind(*labels, **self.settings)


@dataclass(frozen=True)
class Recipe:
    """`scorer` is None for the job's default, "sparse", `NetworkSettings`, `EncoderSettings`, or
    the user's own: a module, of which a copy is trained, or a class built from the labels' number.
    """

    model: ModelSettings | LikelihoodSettings | FeedbackSettings
    side_info: SideInfo = field(default_factory=SideInfo)
    inference: Search = field(default_factory=Search)
    trainer: TrainerSettings = field(default_factory=TrainerSettings)
    seed: int = 0
    scorer: str | NetworkSettings | EncoderSettings | Callable[..., Any] | None = None

    @property
    def multilabel(self) -> bool:
        """Each relation has a probability of its own, and no labels are searched for."""
        return isinstance(self.model, LikelihoodSettings)

    @property
    def encoder(self) -> EncoderSettings | None:
        return self.scorer if isinstance(self.scorer, EncoderSettings) else None

    @property
    def network(self) -> NetworkSettings | None:
        return self.scorer if isinstance(self.scorer, NetworkSettings) else None

    @property
    def custom(self) -> bool:
        return not isinstance(self.scorer, NetworkSettings | EncoderSettings | str | None)

    def features(self, task: str) -> str:
        """The sparse scorer reads the names only where nothing else does, and if it gains by it."""
        if task == "types":
            return "context" if self.side_info.uses_prior else "full"
        return "full" if isinstance(self.model, AutoSettings) and not self.encoder else "context"

    def _changes(self) -> list[str]:
        """The keys that differ from the named model's own."""
        usual, side = RECIPES.get(self.model.name, DNMAR).side_info, self.side_info
        parts = {"model": self.model, "inference": self.inference, "trainer": self.trainer}
        keys = [f"{group}.{key}" for group, part in parts.items() for key in changed(part)]
        return keys + [
            f"side_info.{key}" for key, own in vars(side).items() if own != vars(usual)[key]
        ]

    def _unread(self, task: str) -> dict[str, str]:
        """The keys that have no effect, each with the reason. `group.` stands for all its keys."""
        model, side, search = self.model, self.side_info, self.inference
        auto, alphas = isinstance(model, AutoSettings), isinstance(model, ModelSettings)
        on_cpu = self.encoder or self.network or self.trainer.device in (None, "cpu")
        others = [key for name in METHODS if name != search.method for key in METHODS[name]]
        exact = model.name == "multir" or not (auto or alphas)
        reasons: list[tuple[Any, ...]] = [
            (self.multilabel, f"model={model.name}", "inference.", "trainer.warmup_epochs"),
            (
                self.multilabel and on_cpu and not self.custom,
                f"model={model.name} on the CPU",
                "trainer.batch_size",
            ),
            (not alphas, f"model={model.name}", "side_info.gamma", "side_info.groups"),
            (exact and side.popularity, f"model={model.name}", "side_info.popularity"),
            (
                exact and side.alignment and task != "types",
                f"model={model.name}",
                "side_info.alignment",
            ),
            (not side.popularity, "side_info.popularity=false", "side_info.gamma"),
            (not side.alignment, "side_info.alignment=false", "side_info.groups"),
            (True, f"inference={search.method}", *(f"inference.{key}" for key in others)),
            (self.custom, "a scorer of your own", "model.learning_rate", "model.dropout"),
            (not self.custom, "the built-in scorers", "trainer.learning_rate"),
            (task == "types", "task=types", "model.rare_boost", "model.rivalry"),
            (task != "types", "task=relations", "side_info.prior"),
        ]
        return {key: reason for holds, reason, *keys in reasons if holds for key in keys}

    def for_task(self, task: str) -> Recipe:
        """With the task's penalties filled in. A setting that would have no effect is refused."""
        unread = self._unread(task)
        for key in self._changes():
            reason = unread.get(key) or unread.get(key.partition(".")[0] + ".")
            require(not reason, f"{key} has no effect with {reason}: leave it out")
        if isinstance(self.model, ModelSettings):
            return replace(self, model=ModelSettings(self.model.name, *self.model.alphas(task)))
        return self

    def for_network(self, typed: Iterable[str] = ()) -> Recipe:
        """As `for_task`, for the network of `extract`. `typed` keys count even at their default."""
        scorer, trainer = self.scorer, self.trainer
        read = {"trainer.epochs", "model.name", "trainer.device", "trainer.checkpoint_seconds"}
        keys = {*self._changes(), *typed} - read
        if self.encoder:
            keys |= {f"scorer.{key}" for key in changed(scorer)}
        for key in sorted(keys):
            unread = key.startswith(("inference", "side_info", "model.", "trainer."))
            unread |= bool(self.encoder) and key.removeprefix("scorer.") in _SENTENCE_ENCODER
            require(not unread, f"{key} has no effect with the network of extract: leave it out")
        if "trainer.epochs" not in typed and trainer.epochs == _BRIEF.epochs:
            return self
        require(not self.encoder, "trainer.epochs has no effect with scorer=encoder: leave it out")
        network = self.network or NetworkSettings()
        require("epochs" not in changed(network), "give trainer.epochs or scorer.epochs, not both")
        usual = replace(trainer, epochs=_BRIEF.epochs)
        return replace(self, scorer=replace(network, epochs=trainer.epochs), trainer=usual)

    def bonus(self, data: Prepared) -> torch.Tensor:
        """[bags, labels] for a perceptron."""
        from dsie_torch.pipelines.training import learner

        require(not self.multilabel, f"the bonus of {self.model.name} is known only in training")
        model, bags = learner(data, self.for_task(data.task))
        model.missing.start(bags)
        return model.missing.bonus(bags, np.arange(len(bags)))

    def summary(self) -> dict[str, Any]:
        """The main settings, and every other that was changed."""
        model, scorer = asdict(self.model), self.scorer
        search = {"inference": self.inference.method, "batch_size": self.trainer.batch_size}
        summary = {
            "model": model.pop("name"),
            **model,
            "popularity": self.side_info.popularity,
            "alignment": self.side_info.alignment,
            **({} if self.multilabel else search),
            "epochs": self.trainer.epochs,
            "seed": self.seed,
        }
        for key in self._changes():
            group, name = key.split(".")
            if name not in (*summary, "name", "method", "checkpoint_seconds"):
                value = getattr(getattr(self, group), name)
                summary[key] = str(value) if isinstance(value, dict) else value
        if isinstance(scorer, EncoderSettings):
            return summary | scorer.summary()
        if self.network:
            own = {f"scorer.{key}": vars(scorer)[key] for key in changed(scorer)}
            return summary | {"scorer": "network"} | own
        if isinstance(scorer, CustomSettings):
            own = {f"scorer.settings.{key}": str(value) for key, value in scorer.settings.items()}
            return summary | {"scorer": scorer.target.rpartition(".")[2]} | own
        name = getattr(scorer, "__name__", type(scorer).__name__)
        return summary | {"scorer": name if self.custom else "sparse"}


_BOTH, _BRIEF = SideInfo(popularity=True, alignment=True), TrainerSettings(epochs=3)
MULTIR = Recipe(ModelSettings("multir"))
DNMAR = Recipe(ModelSettings("dnmar"))
DNMAR_STAR = Recipe(ModelSettings("dnmar_star"), _BOTH)
DNMAR_AUTO = Recipe(AutoSettings("dnmar_auto"), _BOTH, trainer=_BRIEF)
XU13 = Recipe(FeedbackSettings("xu13"))
MINTZ = Recipe(MintzSettings("mintz"), trainer=_BRIEF)
MINTZ_STAR = Recipe(MintzSettings("mintz_star"), SideInfo(alignment=True), trainer=_BRIEF)
RECIPES = {
    recipe.model.name: recipe
    for recipe in (MINTZ, MINTZ_STAR, MULTIR, XU13, DNMAR, DNMAR_STAR, DNMAR_AUTO)
}
DEFAULTS = {"relations": DNMAR_AUTO, "types": MINTZ_STAR}
