import itertools
import math
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.special import expit

from dsie_torch import DataSettings, InputError, RelationModel, prepare, read_instances, train
from dsie_torch.data.bags import Bags, sentence_bags
from dsie_torch.data.rows import SparseRows
from dsie_torch.evaluation.calibration import calibration
from dsie_torch.nn import EstimatedCoverage, MarginalLoss, Model, SparseLinear, SparseScorer
from dsie_torch.nn.coverage import Coverage, coverage_evidence
from dsie_torch.nn.missing_data import FixedBonus
from dsie_torch.pipelines.recipe import DNMAR_AUTO, MINTZ, MULTIR, XU13, AutoSettings
from dsie_torch.pipelines.training import make_trainer
from dsie_torch.ragged import offsets_of
from dsie_torch.training import Trainer, TrainerSettings
from dsie_torch.training.feedback import filled_facts
from tests.relations.rows import lines, row


@pytest.fixture(scope="module")
def auto(data):
    return train(data, DNMAR_AUTO)


@pytest.mark.parametrize("bonus", [3.0, 0.0, -1.5, math.inf, -math.inf])
def test_the_loss_sums_over_every_labelling(bonus):
    scores = torch.randn(3, 2, generator=torch.Generator().manual_seed(0))
    chances, likelihood = (scores[:, 1] - scores[:, 0]).sigmoid().tolist(), 0
    for states in itertools.product((False, True), repeat=3):
        prior = math.prod(p if on else 1 - p for p, on in zip(chances, states, strict=True))
        likelihood += prior * math.exp(min(0, bonus if any(states) else -bonus))
    loss = MarginalLoss()(scores, torch.tensor([0, 3]), torch.tensor([[0, bonus]]))
    assert loss.item() == pytest.approx(-math.log(likelihood), abs=1e-5)


@pytest.mark.parametrize("score", [-200.0, -40.0, 200.0])
def test_a_confident_mistake_is_still_corrected(score):
    scores = torch.tensor([[0, score], [0, score]], requires_grad=True)
    bonus = torch.tensor([[0, -score * math.inf]])
    MarginalLoss()(scores, torch.tensor([0, 2]), bonus).backward()
    assert scores.grad[:, 1].tolist() == pytest.approx([1 if score > 0 else -0.5] * 2)


@pytest.mark.parametrize("labels", [3, 11])
def test_compiled_steps_equal_adagrad_on_the_loss(labels, monkeypatch):
    rng, bags, rows, width = np.random.default_rng(0), 20, 3, 4
    # A bag's sentences share no feature, since the kernel steps for one after the other.
    ids = np.concatenate([rng.permutation(30)[: rows * width] for _ in range(bags)])
    features = SparseRows(ids.astype(np.int32), offsets_of(np.full(bags * rows, width)))
    bonus = torch.tensor(rng.choice([np.inf, 4, -1, -np.inf], (bags, labels))).float()
    bonus[:, 0], bias = 0, torch.tensor([0, *rng.normal(-1, 1, labels - 1)]).float()
    given = Bags(offsets_of(np.full(bags, rows)), (bonus > 0).numpy(), features=features)
    monkeypatch.setattr("dsie_torch.training.likelihood_steps._FAINT", 0.0)  # no step is skipped

    def trainer(order, compiled):
        scorer = SparseScorer(SparseLinear(30, labels), bias=bias.clone())
        model = Model(scorer, FixedBonus(bonus), labels=[""] * labels)
        # Any scheduler, clip or optimiser rules the compiled steps out.
        options = {"sampler": lambda _: list(order[:, None]), "clip": None if compiled else 1e9}
        return Trainer(model, given, settings=TrainerSettings(2, learning_rate=0.3), **options)

    whole = trainer(np.arange(bags), compiled=True)
    halves = [trainer(np.flatnonzero(whole.steps.fold == fold), False) for fold in (0, 1)]
    ours, *theirs = (astuple(each.fit()[-1])[2:] for each in (whole, *halves))
    assert ours == pytest.approx(np.sum(theirs, axis=0), abs=1)
    weight, first, second = (each.model.scorer.linear.weight for each in (whole, *halves))
    assert weight.abs().max() > 0.2
    torch.testing.assert_close(weight, (first + second) / 2, atol=1e-4, rtol=0)


def estimated(facts, evidence, parameters, implications=True):
    missing = EstimatedCoverage(implications=implications)
    missing.start(Bags(np.arange(len(facts) + 1), facts))
    missing._evidence, missing.fitted[: len(parameters)] = evidence, torch.tensor(parameters)
    return missing


def test_planted_coverage_and_scale_are_recovered():
    rng = np.random.default_rng(0)
    truth, evidence = rng.normal(-4, 4, (60_000, 3)), rng.normal(size=(60_000, 2))
    evidence[:, 0] = 1
    covered = expit(evidence @ [-0.5, 1])[:, None]
    facts = rng.random(truth.shape) < expit(truth) * covered
    facts[:, 0] = False
    missing = estimated(facts, evidence, [0])
    given = Bags(np.arange(len(facts) + 1), facts), np.arange(len(facts))
    missing.estimate(*given, np.exp((truth - 2) / 1.5), rng)
    found = Coverage.of(missing.fitted[:5].numpy())
    assert found.weights == pytest.approx([-0.5, 1], abs=0.1)
    assert (found.slope, found.shift) == pytest.approx((1.5, 2), rel=0.15)
    bonus = missing.bonus(*given).numpy()[:, 1]
    unlisted = ~facts[:, 1]
    assert np.abs(bonus - np.log1p(-covered[:, 0]))[unlisted].mean() < 0.05
    assert np.median(bonus[~unlisted]) > 4


def test_evidence_does_not_give_away_a_pairs_own_facts():
    pairs, facts = np.array([[0, 1], [1, 0], [1, 2], [2, 3]]), np.zeros((4, 2), bool)
    facts[2:, 1] = True
    before = coverage_evidence(Bags(np.arange(5), facts, pairs=pairs), True)
    facts[1, 1] = True
    after = coverage_evidence(Bags(np.arange(5), facts, pairs=pairs), True)
    np.testing.assert_allclose(before[0] - before[3], after[0] - after[3])


def test_hidden_facts_lower_the_estimate_but_not_the_scores(files, auto):
    hidden = train(prepare(DataSettings(**files, hide_facts=0.5)), DNMAR_AUTO)
    whole, half = (run.metrics["train"]["estimated"]["coverage"] for run in (auto, hidden))
    assert (whole, half) == pytest.approx((0.7, 0.35), abs=0.1)  # as planted
    corpus = read_instances(files["test"])
    for run in (auto, hidden):
        assert run.metrics["status"] == "ok" and run.metrics["test"]["ap"] > 0.95
        found = np.exp(run.model.log_probabilities(corpus)[:, 1:]).sum()
        assert found == pytest.approx(len(corpus.labels), rel=0.25)


def test_renaming_relations_changes_no_score(files, auto, write):
    text = Path(files["train"]).read_text()
    names = {name: f"r{9 - place}" for place, name in enumerate(auto.model.labels[1:])}
    for name, other in names.items():
        text = text.replace(f'"relation": "{name}"', f'"relation": "{other}"')
    renamed = train(prepare(DataSettings(write(text))), DNMAR_AUTO).model
    columns = [renamed.labels.index(names.get(name, name)) for name in auto.model.labels]
    assert columns != sorted(columns)
    corpus = read_instances(files["test"])
    ours, theirs = (model.log_probabilities(corpus) for model in (auto.model, renamed))
    np.testing.assert_allclose(ours, theirs[:, columns], atol=1e-6)


def test_a_saved_model_predicts_the_same(auto, files, tmp_path):
    auto.model.save(tmp_path / "model")
    loaded, corpus = RelationModel.load(tmp_path / "model"), read_instances(files["test"])
    assert np.array_equal(loaded.log_probabilities(corpus), auto.model.log_probabilities(corpus))


def test_training_goes_on_from_its_state(data):
    whole, resumed = make_trainer(data, DNMAR_AUTO), make_trainer(data, DNMAR_AUTO)
    epochs = whole.epochs()
    resumed.reports.append(next(epochs))
    resumed.load_state_dict(whole.state_dict())
    assert len(list(epochs)) == len(list(resumed.epochs())) > 0
    torch.testing.assert_close(resumed.final_weights(), whole.final_weights(), rtol=0, atol=0)


def test_mintz_gives_each_sentence_its_pairs_facts(data):
    bags = sentence_bags(data.bags)
    assert len(bags) == len(bags.features)
    assert np.array_equal(bags.facts[data.bags.offsets[1:] - 1], data.bags.facts)
    assert train(data, MINTZ).metrics["test"]["ap"] > 0.8


def test_feedback_brings_back_hidden_facts(files, data):
    hidden = prepare(DataSettings(**files, hide_facts=0.5))
    filled = filled_facts(hidden.bags, 0.5, 0)
    added = filled & ~hidden.bags.facts
    assert added.sum() == pytest.approx(hidden.bags.facts.sum() / 2, abs=3)
    assert data.bags.facts[added].mean() > 0.3  # chance is 0.03; the best possible is 0.54
    assert train(hidden, XU13).metrics["test"]["ap"] > train(hidden, MULTIR).metrics["test"]["ap"]


@pytest.mark.parametrize("bad", [{"dropout": 1}, {"learning_rate": 0}, {"dropout": math.nan}])
def test_bad_settings(bad):
    with pytest.raises(InputError, match=f"model.{next(iter(bad))}"):
        replace(AutoSettings("dnmar_auto"), **bad)


def test_calibration_error():
    rng = np.random.default_rng(0)
    scores = rng.random(50_000)
    assert calibration(np.log(scores), rng.random(50_000) < scores)["error"] < 0.01
    halved = calibration(np.log(scores), rng.random(50_000) < scores / 2)
    assert halved["error"] == pytest.approx(0.25, abs=0.01)
    assert halved["bins"][-1]["true"] == pytest.approx(0.475, abs=0.02)


@pytest.mark.parametrize("recipe", [DNMAR_AUTO, MINTZ, XU13], ids=["auto", "mintz", "xu13"])
@pytest.mark.parametrize("others", [0, 3])
def test_one_fact_is_enough_to_finish(write, recipe, others):
    rows = [row(f"Ann met Bob {day}", "Ann", "Bob", "knows") for day in ("today", "again")]
    rows += [row(f"Ann or Cy{n}", "Ann", f"Cy{n}", "NA") for n in range(others)]
    path = write(lines(*rows))
    model = train(prepare(DataSettings(path)), recipe).model
    assert np.isfinite(model.log_probabilities(read_instances(path))).all()


def test_a_relation_that_always_comes_with_another_keeps_a_reward():
    facts = np.zeros((100, 3), bool)
    facts[:10, 1] = facts[:9, 2] = True
    bags = Bags(np.arange(101), facts)
    implied, plain = (
        estimated(facts, np.ones((100, 1)), [1, 0, -5, 1], on).bonus(bags, np.arange(1))[0].numpy()
        for on in (True, False)
    )
    assert implied[2] == pytest.approx(1) and plain[2] > 5
    assert implied[1] == plain[1]


def test_the_corrections_by_hand():
    weight, facts = np.float32([[0, 3, 1]]), np.zeros((100, 3), bool)
    facts[:80, 1] = facts[:30, 2] = True  # with 20 added to each, one is half as common
    model = Model(torch.nn.Identity(), labels=["NA", "a", "b"])
    model.shift += torch.from_numpy(AutoSettings("auto", rare_boost=1).boost(facts))
    model.rivalry += 0.5
    best, other = 3 - math.log(2) * 3 / 11, 1 + math.log(2) * 8 / 11
    expected = [0, best, other - (best - other) / 2]
    assert model.corrected(torch.from_numpy(weight))[0].tolist() == pytest.approx(expected)
