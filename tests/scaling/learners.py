"""Each way to take steps. Under torchrun this trains them all, and saves what each rank got."""

import os
import signal
import sys
from dataclasses import astuple
from pathlib import Path

import torch
from safetensors.torch import save_file

from dsie_torch.inference import Search
from dsie_torch.nn import SparseLinear
from dsie_torch.training import AveragedPerceptron, Trainer, TrainerSettings
from dsie_torch.training.ranks import ALONE, join_ranks
from tests.inference.problems import FEATURES, model_of, training_set

LABELS = 9
OPTIMIZERS = {
    "compiled": lambda weights: None,
    "autograd": AveragedPerceptron,
    "dense": lambda weights: torch.optim.SGD(weights, lr=0.25, momentum=0.5),
}


def make(kind, ranks=ALONE):
    scorer = SparseLinear(FEATURES, LABELS, sparse=kind != "dense")
    with torch.no_grad():
        scorer.weight[0, 1] = 1 + ranks.rank  # the first rank's start must win
    # A batch of 4 often leaves a rank no bag, and one random start depends on the bag's seed.
    settings, search = TrainerSettings(3, 4), Search(restarts=1, random_starts=True)
    optimizer = OPTIMIZERS[kind](scorer.parameters())
    bags, bonus = training_set(LABELS, bags=80)
    return Trainer(
        model_of(scorer, bonus, search), bags, settings=settings, optimizer=optimizer, ranks=ranks
    )


def outcome(trainer):
    trainer.fit()
    counts = [(report.epoch, *astuple(report)[2:]) for report in trainer.reports]
    return {"weight": trainer.model.scorer.linear.weight.detach(), "counts": torch.tensor(counts)}


if __name__ == "__main__":
    with join_ranks() as ranks:
        ranks.from_first(b"all have met")
        if ranks.first and os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
            signal.raise_signal(signal.SIGKILL)
        for kind in OPTIMIZERS:
            save_file(outcome(make(kind, ranks)), Path(sys.argv[1], f"{kind}{ranks.rank}"))
