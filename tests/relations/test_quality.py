"""Floors on real text, a little under what three seeds reach."""

import pytest

from dsie_torch import DNMAR_AUTO, DataSettings, prepare, train


@pytest.mark.parametrize(
    ("learned", "scored", "floor"),
    [("nyt/train.jsonl", "nyt/dev.jsonl", 0.715), ("gids/train.tsv", "gids/test.tsv", 0.88)],
    ids=["nyt", "gids"],
)
def test_dnmar_auto_on_real_text(real_data, learned, scored, floor):
    files = DataSettings(real_data / learned, dev=real_data / scored, features="full")
    metrics = train(prepare(files), DNMAR_AUTO).metrics
    assert metrics["status"] == "ok" and metrics["dev"]["ap"] > floor
    assert 0.85 < metrics["train"]["estimated"]["coverage"] < 0.95
