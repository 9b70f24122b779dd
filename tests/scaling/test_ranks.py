import json
import os
import socket
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from dsie_torch import DNMAR_AUTO, DNMAR_STAR, DataSettings, prepare, train
from dsie_torch.data.bags import Bags
from dsie_torch.ragged import offsets_of
from dsie_torch.training.ranks import Ranks
from tests.scaling import learners, lost_rank

ROOT = Path(__file__).parents[2]


def torchrun(ranks, *arguments, cwd):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    command += ["--master-addr=127.0.0.1", f"--master-port={port}", *map(str, arguments)]
    loopback = {"PYTHONPATH": str(ROOT), "GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1]}
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | loopback, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    return done


@given(st.lists(st.sampled_from([0, 1, 2, 500]), min_size=1), st.integers(1, 8))
def test_shares_cover_the_bags_once(sizes, size):
    size, offsets = min(size, len(sizes)), offsets_of(np.array(sizes))
    bags = Bags(offsets, np.zeros((len(sizes), 2), bool))
    shares = [Ranks(rank, size).share(bags) for rank in range(size)]
    assert (shares[0].start, shares[-1].stop) == (0, len(sizes))
    assert all(left.stop == right.start for left, right in pairwise(shares))
    assert all(share.stop > share.start for share in shares)


def test_three_ranks_meet_again_after_a_kill_and_take_the_steps_of_one_process(tmp_path):
    alone = {kind: learners.outcome(learners.make(kind)) for kind in learners.OPTIMIZERS}
    torchrun(3, "--max-restarts=1", "-m", learners.__name__, tmp_path, cwd=tmp_path)
    for kind, expected in alone.items():
        assert expected["counts"][-1, 1] > 0
        for rank in range(3):
            torch.testing.assert_close(load_file(tmp_path / f"{kind}{rank}"), expected)


def test_two_ranks_write_one_folder_with_the_model_of_one_process(train_file, tmp_path, contents):
    alone = train(prepare(DataSettings(train_file)), DNMAR_STAR, tmp_path / "alone")
    done = torchrun(
        2, ROOT / "train.py", "model=dnmar_star", f"data.train={train_file}", cwd=tmp_path
    )
    [folder] = (tmp_path / "runs").iterdir()
    assert contents(folder / "model") == contents(tmp_path / "alone/model")
    assert set(contents(folder)) == {*contents(tmp_path / "alone"), "config.yaml"}
    assert len(list(folder.glob("events*"))) == done.stdout.count("status") == 1
    metrics = json.loads((folder / "metrics.json").read_bytes())
    assert metrics["train"]["mistakes"] == alone.metrics["train"]["mistakes"]


def test_dnmar_auto_resumes_on_three_ranks_after_one_is_killed(train_file, tmp_path, contents):
    train(prepare(DataSettings(train_file, features="full")), DNMAR_AUTO, tmp_path / "alone")
    keys = "model=dnmar_auto", f"data.train={train_file}", "trainer.checkpoint_seconds=0"
    command = "--max-restarts=1", "-m", lost_rank.__name__, *keys, "out=run", "resume=true"
    assert torchrun(3, *command, cwd=tmp_path).stdout.startswith("from epoch 1\nfrom epoch 2\n")
    assert contents(tmp_path / "run/model") == contents(tmp_path / "alone/model")
