import os
import socket

import pandas as pd
import psutil
import pytest

from dsie_torch import Tagger
from dsie_torch.cpi import corpus, paper
from dsie_torch.errors import InputError
from dsie_torch.io.conll import Sentence
from dsie_torch.pipelines import tag
from dsie_torch.pipelines.expand import expand
from dsie_torch.shards import Workers, map_shards, mapping, processes
from tests.cpi.planted import planted
from tests.shards.jobs import Traveller, square, where


def test_results_come_in_order_from_a_bounded_read_ahead_and_one_context_each(two, tmp_path):
    read = []
    shards = (read.append(number) or number for number in range(10, 50))
    results = map_shards(square, Traveller(tmp_path), shards, Workers(**two))
    for done, (number, result) in enumerate(zip(range(10, 50), results, strict=True)):
        assert result == number * number
        assert len(read) <= done + 5
    arrivals = (tmp_path / "arrivals").read_text().split()
    assert len(arrivals) == len(set(arrivals)) <= 2


def test_an_error_in_a_worker_reaches_the_caller(two, tmp_path):
    with pytest.raises(InputError, match="a bad shard"):
        list(map_shards(square, Traveller(tmp_path), [1, "bad", 3], Workers(**two)))


def test_lists_and_mentions_do_not_depend_on_where_shards_run(two, monkeypatch):
    docs, names = planted()
    seeds = {label: names[label][:8] for label in ("city", "firm")}
    options = {"ranking": "paper", "eta_pattern": 3, "held_out": 0}
    tagger = Tagger.fit([Sentence(["near", name], (), [(1, 2, "city")]) for name in names["city"]])
    monkeypatch.setattr(corpus, "_SHARD_CHARACTERS", 9_000)
    wanted = expand(docs, seeds).entities, expand(docs, seeds, **options).entities, tagger.tag(docs)
    monkeypatch.setattr(tag, "_SHARD_CHARACTERS", 9_000)
    monkeypatch.setattr(paper, "_SHARD_TOKENS", 3_000)
    found = (
        expand(docs, seeds, **two).entities,
        expand(docs, seeds, **options, **two).entities,
        tagger.tag(docs, **two),
    )
    for one, other in zip(wanted, found, strict=True):
        assert len(one) > 50
        pd.testing.assert_frame_equal(one, other)


def test_a_killed_worker_loses_nothing(two, tmp_path):
    results = map_shards(square, Traveller(tmp_path), range(20), Workers(**two))
    assert list(results) == [number * number for number in range(20)]
    assert (tmp_path / "died").exists()


def test_a_shard_that_kills_every_worker_ends_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "_ATTEMPTS", 2)
    with pytest.raises(InputError, match="died 2 times"):
        list(map_shards(square, Traveller(tmp_path), [1, "fatal"], Workers(2)))


def test_a_pass_stays_in_this_process_until_it_has_lasted(monkeypatch):
    assert {pid for pid, _ in map_shards(where, None, range(9))} == {os.getpid()}
    monkeypatch.setattr(mapping, "_PATIENCE", 0)
    monkeypatch.setattr(processes, "cpu_count", lambda: 2)
    places = list(map_shards(where, None, range(4)))
    assert [pid == os.getpid() for pid, _ in places] == [True, True, False, False]
    assert places[-1][1] == "1"


def test_a_scheduler_that_does_not_answer_is_named():
    dask = pytest.importorskip("dask")
    with socket.socket() as unused, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(InputError, match="no Dask scheduler answers"):
            list(map_shards(pow, 2, [1], Workers(cluster=address)))


def test_kept_processes_serve_the_next_pass_and_then_end(monkeypatch):
    monkeypatch.setattr(processes, "cpu_count", lambda: 2)
    with processes.kept_processes():
        list(map_shards(where, None, range(4), Workers(2)))
        started = psutil.Process().children()
        assert [*map_shards(pow, 3, range(4))] == [1, 3, 9, 27]
        used = {pid for pid, _ in map_shards(where, None, range(4))}
        assert used <= {child.pid for child in started}
    assert not any(map(psutil.pid_exists, used))
