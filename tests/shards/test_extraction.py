import os
import socket
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest

from dsie_torch import DNMAR_AUTO, Extractor, extract
from dsie_torch.data.example import write_example
from dsie_torch.facts.statements import Judge
from dsie_torch.reading import mentions
from dsie_torch.reading.capitals import CapitalsFinder
from tests.extraction.conftest import SAVED_NETWORK
from tests.relations.conftest import cli  # noqa: F401


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    write_example(folder := tmp_path_factory.mktemp("example"), pairs=400)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mentions, "_SHARD_CHARACTERS", 20_000)
        yield folder / "docs", folder / "facts.csv"


@pytest.fixture(scope="module")
def network(inputs):
    return Extractor.load(SAVED_NETWORK).extract(inputs[0], workers=1)


def test_facts_do_not_depend_on_where_shards_run(two, inputs, network):
    quick = {"recipe": replace(DNMAR_AUTO, scorer="sparse"), "finder": CapitalsFinder()}
    here, there = (extract(*inputs, **quick, **where) for where in ({"workers": 1}, two))
    assert len(here.facts) > 100 and len(network.facts) > 100
    pd.testing.assert_frame_equal(here.facts, there.facts)
    applied = network.extractor.extract(inputs[0], **two)
    pd.testing.assert_frame_equal(network.facts, applied.facts)


@pytest.mark.usefixtures("hasty_finder")
def test_two_ranks_share_the_shards_and_the_first_writes(cli, inputs, monkeypatch, tmp_path):  # noqa: F811
    read, statements = [], Judge.statements
    monkeypatch.setattr(Judge, "statements", lambda *own: read.append(1) or statements(*own))
    command = "extract", f"docs={inputs[0]}", f"facts={inputs[1]}", "scorer=sparse"
    assert cli(*command, "workers=1", f"out={tmp_path}/alone") is None
    shards = len(read)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # What torchrun tells its ranks. This process is the first, which spares two start-ups.
    told = f"""MASTER_ADDR=127.0.0.1 MASTER_PORT={port} WORLD_SIZE=2 RANK=0 LOCAL_RANK=0
    GROUP_WORLD_SIZE=1 TORCHELASTIC_RUN_ID=test TORCHELASTIC_RESTART_COUNT=0
    GLOO_SOCKET_IFNAME={socket.if_nameindex()[0][1]}"""
    for pair in told.split():
        monkeypatch.setenv(*pair.split("="))
    assert "workers has no effect with torchrun" in cli(*command, "workers=2")
    second = [sys.executable, "-m", "dsie_torch", *command, f"out={tmp_path}/second"]
    with subprocess.Popen(second, env=os.environ | {"RANK": "1", "LOCAL_RANK": "1"}) as other:
        try:
            assert cli(*command, f"out={tmp_path}/first") is None
            assert other.wait(60) == 0
        finally:
            other.kill()
    assert shards > 2 and len(read) - shards == -(-shards // 2)
    assert not (tmp_path / "second").exists()
    for name in ("facts.csv", "unstated.csv", "model/manifest.json"):
        assert (tmp_path / "first" / name).read_bytes() == (tmp_path / "alone" / name).read_bytes()
