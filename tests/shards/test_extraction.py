from dataclasses import replace

import pandas as pd

from dsie_torch import DNMAR_AUTO, extract
from dsie_torch.data.example import write_example
from dsie_torch.reading import mentions
from dsie_torch.reading.capitals import CapitalsFinder


def test_facts_do_not_depend_on_where_shards_run(two, monkeypatch, tmp_path):
    write_example(tmp_path, pairs=1000)
    monkeypatch.setattr(mentions, "_SHARD_CHARACTERS", 20_000)
    inputs = tmp_path / "docs", tmp_path / "facts.csv"
    quick = {"recipe": replace(DNMAR_AUTO, scorer="sparse"), "finder": CapitalsFinder()}
    here, there = (extract(*inputs, **quick, **where) for where in ({"workers": 1}, two))
    assert len(here.facts) > 200
    pd.testing.assert_frame_equal(here.facts, there.facts)
    applied = here.extractor.extract(inputs[0], **two)
    pd.testing.assert_frame_equal(here.facts, applied.facts)
