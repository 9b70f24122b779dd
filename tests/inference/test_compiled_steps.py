"""The compiled steps against autograd, at each width that the vector code treats apart."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from dsie_torch.errors import InputError
from dsie_torch.nn import SparseLinear
from dsie_torch.simd import sum_rows_into
from dsie_torch.training import AveragedPerceptron, Trainer, TrainerSettings, perceptron_steps
from tests.inference.problems import FEATURES, training_set


def test_vector_sums_match_numpy_and_stay_in_their_row():
    rng = np.random.default_rng(0)
    for width in range(1, 140):
        weight = rng.integers(-99, 99, (20, width)).astype(np.float32)
        ids = rng.integers(20, size=width % 7, dtype=np.int32)
        out = np.full((3, width), 0.5, np.float32)
        sum_rows_into(weight, ids, out[1])
        assert out[1].tolist() == weight[ids].sum(axis=0).tolist()
        assert (out[::2] == 0.5).all()


@pytest.mark.parametrize("labels", [3, 8, 23, 53, 70])
def test_steps_equal_autograds_even_if_the_weights_are_edited_between_epochs(labels):
    (bags, bonus), outcomes = training_set(labels), []
    edit = torch.randint(-2, 3, (FEATURES // 2, labels), generator=torch.Generator().manual_seed(0))
    for compiled in (True, False):
        scorer = SparseLinear(FEATURES, labels)
        optimizer = None if compiled else AveragedPerceptron(scorer.parameters())
        trainer = Trainer(scorer, bags, bonus, TrainerSettings(4, 64), optimizer=optimizer)
        reports = []
        for report in trainer.epochs():
            reports.append(replace(report, seconds=0))
            with torch.no_grad():
                scorer.weight[FEATURES // 2 :] += edit
        outcomes.append((reports, trainer.final_weights()["scorer.linear.weight"]))
    assert outcomes[0][0] == outcomes[1][0]
    assert outcomes[0][0][-1].mistakes > 0
    torch.testing.assert_close(outcomes[0][1], outcomes[1][1])


def test_two_threads_take_the_steps_of_one(monkeypatch):
    def weights():
        trainer = Trainer(SparseLinear(FEATURES, 5), *training_set(5), TrainerSettings(2, 64))
        trainer.fit()
        return trainer.model.scorer.linear.weight

    alone, threads = weights(), torch.get_num_threads()
    monkeypatch.setattr(perceptron_steps, "_FEW", 0)
    monkeypatch.setattr(perceptron_steps, "cpu_workers", lambda: 2)
    assert torch.equal(weights(), alone)
    assert perceptron_steps._label.signatures
    torch.set_num_threads(threads)  # Numba's start-up resets it


def test_arrays_that_would_be_read_out_of_bounds_are_refused():
    bags, bonus = training_set(5)
    with pytest.raises(InputError, match="below the scorer's 10 features"):
        Trainer(SparseLinear(10, 5), bags, bonus)
    with pytest.raises(InputError, match="offsets must rise"):
        Trainer(SparseLinear(FEATURES, 5), replace(bags, offsets=bags.offsets * 2), bonus)


def test_fitting_leaves_the_final_weights_and_averages_them_once():
    stepped, fitted = (Trainer(SparseLinear(FEATURES, 5), *training_set(5)) for _ in range(2))
    assert len(list(stepped.epochs())) == len(fitted.fit())
    fitted.fit()
    with stepped.preview() as model:
        assert torch.equal(model.scorer.linear.weight, fitted.model.scorer.linear.weight)
    assert not torch.equal(model.scorer.linear.weight, fitted.model.scorer.linear.weight)
