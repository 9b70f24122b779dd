import multiprocessing
import os
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest

from dsie_torch import InputError, read_instances
from dsie_torch.io.cache import cached
from dsie_torch.io.download import forgetting_bad_downloads, local_copy
from tests.sweeps.probes import Numbers, ask_the_cache


def test_parallel_jobs_compute_once_and_all_get_the_whole_result(tmp_path):
    spawn = multiprocessing.get_context("spawn")
    barrier, answers = spawn.Barrier(3), spawn.Queue()
    jobs = [spawn.Process(target=ask_the_cache, args=(tmp_path, barrier, answers)) for _ in "abc"]
    for job in jobs:
        job.start()
    assert [answers.get(timeout=120) for _ in jobs] == [499_500] * 3
    for job in jobs:
        job.join()
    assert (tmp_path / "computed").read_text() == "once\n"


def test_each_key_has_its_own_entry(tmp_path):
    def ask(key, value):
        return cached(Numbers, tmp_path, key, lambda: Numbers(np.array([value]))).values.item()

    assert [ask({"a": 1, "b": 2}, 10), ask({"a": 2}, 20), ask({"b": 2, "a": 1}, 30)] == [10, 20, 10]


def test_a_failure_leaves_no_entry(tmp_path):
    with pytest.raises(ZeroDivisionError):
        cached(Numbers, tmp_path, "key", lambda: 1 / 0)
    assert cached(Numbers, tmp_path, "key", lambda: Numbers(np.ones(1))).values.tolist() == [1]


def ask(folder):
    return cached(Numbers, folder, "key", lambda: Numbers(np.arange(1000))).values.sum()


@pytest.mark.parametrize("name", ["record.json", "record.safetensors", ".dsie-cache.json"])
@pytest.mark.parametrize("harm", ["cut", "flip", "delete"])
def test_a_damaged_entry_is_made_again(tmp_path, name, harm):
    ask(tmp_path)
    [file] = tmp_path.glob(f"*/{name}")
    whole = file.read_bytes()
    file.write_bytes(whole[:9] if harm == "cut" else whole[:-5] + b"x" + whole[-4:])
    if harm == "delete":
        file.unlink()
    assert (ask(tmp_path), file.read_bytes()) == (499_500, whole)


@pytest.mark.skipif(os.name != "posix", reason="needs modes")
def test_entries_are_for_their_owner_alone(tmp_path):
    ask(tmp_path / "cache")
    assert {path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")} == {0o700, 0o600}


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A file, and the URL at which a local server gives it."""
    monkeypatch.setenv("DSIE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield tmp_path / "rows.jsonl", f"http://127.0.0.1:{server.server_port}/rows.jsonl"
        server.shutdown()


def test_only_a_good_download_is_kept(served):
    file, url = served
    with pytest.raises(InputError, match="cannot be downloaded"):
        local_copy(url)
    file.write_text("<!DOCTYPE html><p>Please log in")
    with pytest.raises(InputError, match="gave a web page"):
        local_copy(url)
    file.write_text('{"error": "quota"}')
    with pytest.raises(InputError), forgetting_bad_downloads():
        read_instances(local_copy(url))
    file.write_text("good")
    local_copy(url)
    file.unlink()
    assert Path(local_copy(url)).read_text() == "good"
