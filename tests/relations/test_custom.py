"""A user's own scorer, missing-data model and loss: trained, saved and loaded."""

import json
import math
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from dsie_torch import (
    DNMAR_AUTO,
    DNMAR_STAR,
    DataSettings,
    InputError,
    RelationModel,
    prepare,
    train,
)
from dsie_torch.nn import (
    Component,
    EstimatedCoverage,
    MissingData,
    MissingDataModel,
    Model,
    PerceptronLoss,
)
from dsie_torch.settings import Search
from dsie_torch.training import Trainer, TrainerSettings, seeded, warm_up_and_decay
from dsie_torch.training.checkpoints import restore, save_checkpoint
from dsie_torch.training.optimizer import clip_gradients
from tests.relations import scorers
from tests.relations.scorers import Plain, Words

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def words(data, missing=None, kind=Model, **settings):
    with seeded(0):
        return kind(Words(len(data.labels), **settings), missing, labels=data.labels)


def ap(model, data):
    test = data.splits["test"]
    return test.answers.evaluate(model.log_probabilities(test.candidates)).overall.average_precision


def test_estimated_coverage_finds_the_hidden_share_with_any_scorer(files, data):
    found = []
    for each in (data, prepare(DataSettings(**files, hide_facts=0.5))):
        model = words(each, EstimatedCoverage())
        Trainer(model, each.bags, optimizer=torch.optim.AdamW(model.parameters(), 0.02)).fit()
        found.append(model.missing.estimates(each.bags)["coverage"])
        assert ap(model, each) > 0.8
    assert found == pytest.approx([0.7, 0.35], abs=0.15)  # as planted


class Watching(MissingDataModel):
    held_out, held_out_epochs = 0.3, 1.0

    def start(self, bags):
        self.learned, self.held = [], []

    def bonus(self, bags, chosen):
        assert self.training
        self.learned.append(chosen)
        return MissingData(5, 1)(torch.from_numpy(bags.facts[chosen]))

    def estimate(self, bags, held, odds, rng):
        assert not self.training and odds.shape == (len(held), bags.facts.shape[1])
        self.held.append(held)

    def calibration(self, bags, held, odds, rng):
        return 2.0, 1.0


def test_groups_stay_together_and_held_out_bags_are_never_learned_from(data):
    groups = np.random.default_rng(0).integers(100, size=len(data.bags))
    model, bags = words(data, Watching()), replace(data.bags, groups=groups)
    Trainer(model, bags, settings=TrainerSettings(2, batch_size=8)).fit()
    learned, (held, again) = model.missing.learned, model.missing.held
    assert np.array_equal(held, again) and len(set(groups[held])) == 30
    assert set(np.concatenate(learned)) == set(range(len(bags))) - set(held)
    for chosen in learned:
        assert len(set(groups[chosen])) <= 8 and np.isin(groups, groups[chosen]).sum() == len(
            chosen
        )
    some = bags.candidates.take(slice(5))
    torch.testing.assert_close(model(some)[:, 1:], 2 * model.scorer(some)[:, 1:] + 1)


def test_batches_cover_the_bags_once(data):
    batches = list(data.bags.batches(100, seed=1))
    assert sorted(np.concatenate([batch.chosen for batch in batches])) == list(
        range(len(data.bags))
    )
    first, rows = batches[0], data.bags.candidates.arguments
    start, end = data.bags.offsets[first.chosen[1] : first.chosen[1] + 2]
    assert np.array_equal(first.candidates.arguments[slice(*first.offsets[1:3])], rows[start:end])
    assert len(first.facts) == 100 and first.chosen.tolist() != list(range(100))


def two_optimisers(data):
    model = words(data, EstimatedCoverage(), sparse=True)
    optimizers = [
        torch.optim.SparseAdam(model.scorer.words.parameters(), 0.05),
        torch.optim.AdamW(model.scorer.output.parameters(), 0.02),
    ]
    options = {"optimizer": optimizers, "scheduler": warm_up_and_decay, "clip": 5.0}
    return Trainer(model, data.bags, settings=TrainerSettings(4), **options), optimizers


def test_a_scheduled_run_resumes_exactly_and_leaves_the_callers_generator(data, tmp_path):
    before, (first, optimizers), (second, _) = (
        torch.get_rng_state(),
        two_optimisers(data),
        two_optimisers(data),
    )
    next(first.epochs())
    save_checkpoint(tmp_path / "saved", "run", first)
    restore(second, (tmp_path / "saved").read_bytes())
    first.fit(), second.fit()
    torch.testing.assert_close(first.model.state_dict(), second.model.state_dict(), rtol=0, atol=0)
    assert [each.param_groups[0]["lr"] for each in optimizers] == [0, 0]
    assert ap(first.model, data) > 0.8 and torch.equal(before, torch.get_rng_state())


def test_sparse_and_dense_gradients_are_clipped_together():
    weights = torch.zeros(2, 1), torch.zeros(1)
    weights[0].grad = torch.sparse_coo_tensor([[1, 1]], [[1.0], [2.0]], check_invariants=True)
    weights[1].grad = torch.tensor([4.0])
    clip_gradients(weights, 1)
    assert [weights[0].grad.to_dense()[1].item(), weights[1].grad.item()] == pytest.approx(
        [0.6, 0.8]
    )


class Shrinking(Model):
    def batch_loss(self, batch):
        return super().batch_loss(batch) + 1e3 * self.scorer.output[1].weight.square().sum()


def test_a_subclass_adds_a_loss_and_adamw_takes_sparse_gradients(data, tmp_path):
    sizes = []
    for kind in (Model, Shrinking):
        model = words(data, kind=kind, sparse=True)
        Trainer(model, data.bags, settings=TrainerSettings(2)).fit()
        sizes.append(model.scorer.output[1].weight.norm())
    assert sizes[1] < sizes[0] / 10
    model.save(tmp_path / "model")
    assert type(Model.load(tmp_path / "model")) is Shrinking


@pytest.mark.parametrize("recipe", [DNMAR_AUTO, DNMAR_STAR], ids=["likelihood", "solver"])
def test_a_recipe_trains_a_copy_of_a_module_and_saves_it(data, recipe, tmp_path):
    scorer = words(data).scorer
    before = scorer.words.weight.clone()
    recipe = replace(recipe, scorer=scorer, trainer=TrainerSettings(4, learning_rate=0.02))
    run = train(data, recipe, tmp_path / "run")
    assert run.metrics["settings"]["scorer"] == "Words" and run.metrics["test"]["ap"] > 0.7
    assert ap(RelationModel.load(tmp_path / "run/model"), data) == run.metrics["test"]["ap"]
    assert torch.equal(scorer.words.weight, before)


def test_a_plain_module_is_loaded_only_when_it_is_passed(data, tmp_path):
    model = Model(Plain(len(data.labels)), labels=data.labels)
    model.save(tmp_path / "model")
    with pytest.raises(InputError, match=r"needs the class Plain.*classes=\[Plain\]"):
        Model.load(tmp_path / "model")
    assert ap(Model.load(tmp_path / "model", classes=[Plain]), data) == ap(model, data)
    del model.scorer.labels
    with pytest.raises(InputError, match=r"arguments \['labels'\] are not known"):
        model.save(tmp_path / "model")


def test_nothing_that_a_folder_names_is_imported(tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("class Evil: pass")
    monkeypatch.syspath_prepend(tmp_path)
    kind = type("planted.Evil", (torch.nn.Module,), {"__module__": "planted"})
    Model(kind(), labels=["NA"]).save(tmp_path / "model")
    with pytest.raises(InputError, match=r"needs the class planted\.Evil"):
        Model.load(tmp_path / "model")
    assert "planted" not in sys.modules


class Settled(Component):
    def __init__(self, sizes: tuple[int, ...], table, limit, **more):
        super().__init__()
        self.seen = sizes, table.tolist(), limit, more
        self.first = self.second = torch.nn.Linear(*sizes).bfloat16()


def test_settings_of_every_kind_come_back(tmp_path):
    scorer = Settled((2, 3), np.arange(2), -math.inf, names={"class": ["a"]}, flag=None)
    missing, loss = (
        MissingData(math.inf, 2, torch.tensor([1, 0.5])),
        PerceptronLoss(Search("exact")),
    )
    model = Model(scorer, missing, loss, labels=["NA", "r"])
    model.save(tmp_path / "model")
    before, loaded = torch.get_rng_state(), Model.load(tmp_path / "model")
    assert (loaded.scorer.seen, loaded.loss.search, loaded.multilabel) == (
        scorer.seen,
        loss.search,
        False,
    )
    assert loaded.missing.alpha_MIT == math.inf and torch.equal(before, torch.get_rng_state())
    torch.testing.assert_close(loaded.state_dict(), model.state_dict())
    with pytest.raises(InputError, match=r"model\.scorer\.limit cannot be saved"):
        Model(Settled((1, 1), np.ones(1), print), labels=["NA"]).save(tmp_path / "model")


def test_a_class_that_has_changed_or_scores_wrongly_is_named(data, tmp_path, monkeypatch):
    words(data).save(tmp_path / "model")
    monkeypatch.setattr(scorers, "BUCKETS", 7)
    with pytest.raises(InputError, match="a Words with other weights"):
        Model.load(tmp_path / "model")
    with pytest.raises(InputError, match=r"Words gave scores of shape \[\d+, 2\]"):
        Trainer(Model(Words(2), labels=data.labels), data.bags).fit()


def test_a_scorer_is_chosen_on_the_command_line(dsie, cli, files, tmp_path):
    shutil.copy(scorers.__file__, tmp_path / "mine.py")
    given = "train", "model=dnmar_auto", "scorer=custom", f"data.train={files['train']}"
    done = dsie(*given, "scorer.target=mine.Words", "+scorer.settings.width=8", "out=run")
    assert done.returncode == 0, done.stderr
    assert Model.load("run/model").scorer.words.embedding_dim == 8
    assert json.loads(Path("run/metrics.json").read_bytes())["settings"]["scorer"] == "Words"
    applied = "predict", "model_dir=run/model", f"input={files['test']}", "output=p"
    assert "give scorer=custom scorer.target=MODULE.Words" in dsie(*applied).stderr
    assert dsie(*applied, "scorer=custom", "scorer.target=mine.Words").returncode == 0
    assert "scorer.target= is required" in cli(*given)
    assert "cannot be imported" in cli(*given, "scorer.target=absent.Words")
    wrong = f"scorer.target={scorers.__name__}.Words", "+scorer.settings.depth=2"
    assert "must take the number of labels" in cli(*given, *wrong)


@needs_gpu
@pytest.mark.parametrize("scorer", [None, Words], ids=["sparse", "custom"])
@pytest.mark.parametrize("recipe", [DNMAR_AUTO, DNMAR_STAR], ids=["likelihood", "solver"])
def test_any_model_trains_on_cuda_and_loads_on_the_cpu(data, recipe, scorer, tmp_path):
    settings = TrainerSettings(4, device="cuda", learning_rate=scorer and 0.02)
    before = torch.cuda.get_rng_state()
    run = train(data, replace(recipe, scorer=scorer, trainer=settings), tmp_path / "run")
    assert run.model.device.type == "cuda" and run.metrics["test"]["ap"] > 0.7
    assert ap(Model.load(tmp_path / "run/model"), data) == pytest.approx(
        ap(run.model, data), abs=0.01
    )
    assert torch.equal(before, torch.cuda.get_rng_state())
