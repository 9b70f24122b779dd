import multiprocessing

import numpy as np
import pytest

from dsie_torch.io.cache import cached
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
