import pandas as pd

from dsie_torch import extract
from dsie_torch.data.example import write_example
from dsie_torch.pipelines import documents


def test_facts_do_not_depend_on_where_shards_run(two, monkeypatch, tmp_path):
    write_example(tmp_path, pairs=1000)
    monkeypatch.setattr(documents, "_SHARD_CHARACTERS", 20_000)
    inputs = tmp_path / "docs", tmp_path / "facts.csv"
    here, there = (extract(*inputs, **where) for where in ({"workers": 1}, two))
    assert len(here.facts) > 200
    pd.testing.assert_frame_equal(here.facts, there.facts)
    applied = here.extractor.extract(inputs[0], **two)
    pd.testing.assert_frame_equal(here.facts, applied.facts)
