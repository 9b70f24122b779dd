import pytest
import torch
from torch import nn

from dsie_torch.nn import precision
from dsie_torch.nn.eight_bits import at_full_speed


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setenv("DSIE_FLOAT32", "0")
    monkeypatch.setattr(precision, "_has_bfloat16", lambda _: False)
    if not precision.has_only_fast_integers(torch.device("cpu")):
        pytest.skip("needs AVX2")
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(128, 256), nn.GELU(), nn.Linear(256, 128, bias=False))


@torch.no_grad()
def rounded(model, values):
    with at_full_speed(model):
        return model(values)


def error(model, values):
    exact = model(values).detach()
    return float((rounded(model, values) - exact).norm() / exact.norm())


def test_products_are_close_to_exact_ones_even_at_their_largest(model):
    assert 0 < error(model, 1 + torch.randn(3, 5, 128)) < 0.03
    even = nn.Linear(128, 128)
    nn.init.ones_(even.weight)
    assert error(even, torch.ones(2, 128).index_fill(1, torch.tensor(0), 0)) < 0.001
    assert error(even, torch.zeros(2, 128)) < 0.001


def test_a_row_does_not_depend_on_its_batch(model):
    values = torch.randn(4, 128) * torch.tensor([[1], [100], [0], [0.01]])
    torch.testing.assert_close(rounded(model, values)[:1], rounded(model, values[:1]))


def test_a_tuned_model_is_rounded_again_and_learns_unrounded(model):
    values, optimizer = torch.randn(4, 128), torch.optim.AdamW(model.parameters(), 0.1, fused=True)
    before = rounded(model, values)
    with at_full_speed(model):
        output = model(values)
    assert output.equal(model(values))
    output.sum().backward()
    optimizer.step()
    assert error(model, values) < 0.03 < (rounded(model, values) - before).norm() / before.norm()


def test_float32_can_be_asked_for(model, monkeypatch):
    monkeypatch.setenv("DSIE_FLOAT32", "1")
    assert error(model, torch.randn(4, 128)) == 0
