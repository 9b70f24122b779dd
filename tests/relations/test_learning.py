import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from dsie_torch import DNMAR, DNMAR_STAR, MULTIR, InputError, train
from dsie_torch.inference import Search
from dsie_torch.nn import (
    HardConstraints,
    MissingData,
    Model,
    PerceptronLoss,
    SparseLinear,
    SparseScorer,
)
from dsie_torch.pipelines.training import learner
from dsie_torch.training import AveragedPerceptron, Trainer, TrainerSettings
from dsie_torch.training.steps import AutogradSteps

FACTS = torch.tensor([[False, True, False], [False, False, True]])


def test_sparse_linear_sums_rows():
    scorer = SparseLinear(3, 2)
    scorer.weight.data = torch.tensor([[1.0, 2], [10, 20], [100, 200]])
    scores = scorer(torch.tensor([0, 2, 1]), torch.tensor([0, 2, 2, 3]))
    assert scores.tolist() == [[101, 202], [0, 0], [10, 20]]


def test_bonuses():
    weighted = MissingData(100, 4, torch.tensor([1, 0.5, 0.2]))
    assert weighted(FACTS, torch.tensor([1, 3])).tolist() == [[0, 50, -4], [0, -12, 20]]
    assert HardConstraints()(FACTS)[0].tolist() == [0, math.inf, -math.inf]
    for alpha in (-1, math.nan):
        with pytest.raises(InputError, match="alpha_MID"):
            MissingData(1, alpha)


def test_the_loss_and_its_gradient_by_hand():
    # The fact goes to the second sentence, which loses 1; relation 2 gains 3, under its penalty.
    scores = torch.tensor([[0.0, -5, 3], [2, 1, 0]], requires_grad=True)
    loss = PerceptronLoss()(scores, torch.tensor([0, 2]), MissingData(100, 4)(FACTS[:1]))
    loss.backward()
    assert loss.item() == 4
    assert scores.grad.tolist() == [[-1, 0, 1], [1, -1, 0]]


@pytest.mark.parametrize("sparse", [False, True])
def test_the_optimiser_clips_and_averages(sparse):
    rng, weight = np.random.default_rng(0), torch.nn.Parameter(torch.zeros(4, 3))
    optimizer, expected, history = AveragedPerceptron([weight]), torch.zeros(4, 3), []
    for _ in range(9):
        grad = torch.tensor(rng.integers(-3, 4, (4, 3)) * rng.integers(2, size=(4, 1))).float()
        weight.grad = grad.to_sparse(1) if sparse else grad
        optimizer.step()
        expected = expected - grad.sign()
        history.append(expected)
    assert torch.equal(weight.data, expected)
    torch.testing.assert_close(optimizer.averaged(weight), torch.stack(history).mean(0))


@pytest.mark.parametrize("method", ["local_search", "exact"])
@pytest.mark.parametrize("recipe", [MULTIR, DNMAR_STAR], ids=["multir", "dnmar_star"])
def test_compiled_steps_equal_autograd(data, recipe, method):
    outcomes = []
    for compiled in (True, False):
        model, bags = learner(data, replace(recipe, inference=Search(method)))
        optimizer = None if compiled else AveragedPerceptron(model.parameters())
        trainer = Trainer(model, bags, settings=TrainerSettings(epochs=2), optimizer=optimizer)
        assert isinstance(trainer.steps, AutogradSteps) != compiled
        reports = [replace(report, seconds=0) for report in trainer.fit()]
        outcomes.append((reports, model.scorer.linear.weight.detach()))
    assert outcomes[0][0] == outcomes[1][0]
    assert outcomes[0][1].any()
    torch.testing.assert_close(outcomes[0][1], outcomes[1][1])


def test_any_module_and_optimiser_can_be_trained(data):
    class Network(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = torch.nn.EmbeddingBag(len(data.keys), 16, include_last_offset=True)
            self.output = torch.nn.Linear(16, len(data.labels))

        def forward(self, ids, offsets):
            return self.output(self.embed(ids, offsets).tanh())

    torch.manual_seed(0)
    network = Network()
    optimizer = torch.optim.Adam(network.parameters(), 0.02)
    settings = TrainerSettings(epochs=2)
    Trainer(network, data.bags, DNMAR.bonus(data), settings, optimizer=optimizer).fit()
    dev = data.splits["dev"]
    scorer = SparseScorer(network, data.keys, data.templates, data.typer)
    model = Model(scorer, labels=data.labels, multilabel=False)
    result = dev.answers.evaluate(model.log_probabilities(dev.candidates))
    assert result.overall.average_precision > 0.4  # chance is 0.05


@pytest.mark.parametrize("bad", [{"epochs": 0}, {"batch_size": -1}, {"device": "abacus"}])
def test_bad_trainer_settings(data, bad):
    with pytest.raises(InputError, match=f"trainer.{next(iter(bad))}"):
        train(data, replace(DNMAR, trainer=TrainerSettings(**bad)))
