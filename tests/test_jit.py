import os
import subprocess
import sys

from dsie_torch import jit

KERNELS = """
from dsie_torch.jit import kernel
from toy import constants
from toy.callee import scaled
from toy.constants import TABLE, Pair

@kernel
def total():
    return scaled() + constants.OFFSET + later() + Pair(0, 10_000).high

@kernel
def later():
    return TABLE[0]
"""
CALLEE = """
from dsie_torch.jit import leaf_kernel
from toy.constants import SCALE

@leaf_kernel
def scaled():
    return 1 * SCALE
"""
CONSTANTS = """
from collections import namedtuple
import numpy as np
SCALE, OFFSET, TABLE, UNUSED = 1, 10, np.array([100]), 5
Pair = namedtuple("Pair", "low high")
"""


def test_a_kernel_is_compiled_again_only_after_a_change_that_it_sees_or_damage(tmp_path):
    (toy := tmp_path / "toy").mkdir()
    for name, source in {"kernels": KERNELS, "callee": CALLEE, "constants": CONSTANTS}.items():
        (toy / f"{name}.py").write_text(source)

    def after(name, old, new):
        file = toy / f"{name}.py"
        file.write_text(file.read_text().replace(old, new))
        code = "from toy.kernels import total; print(total(), len(total.stats.cache_hits))"
        environment = os.environ | {"DSIE_CACHE": str(tmp_path / "cache")}
        said = subprocess.check_output(
            [sys.executable, "-B", "-c", code], cwd=tmp_path, env=environment
        )
        return tuple(map(int, said.split()))

    assert after("constants", "", "") == (10_111, 0)
    assert after("constants", ", 5", ", 6") == (10_111, 1)
    assert after("constants", "= 1,", "= 2,") == (10_112, 0)
    assert after("constants", " 10,", " 20,") == (10_122, 0)
    assert after("constants", "[100]", "[200]") == (10_222, 0)
    assert after("constants", "low high", "high low") == (222, 0)
    assert after("callee", "1 *", "2 *") == (224, 0)
    for damaged in ("*.nbi", "*.nbc"):
        for file in (tmp_path / "cache").rglob(damaged):
            os.truncate(file, 40)
        assert [after("callee", "", "") for _ in range(2)] == [(224, 0), (224, 1)]


def test_only_a_first_run_explains_its_wait_in_a_log_and_only_once(monkeypatch, capsys):
    monkeypatch.setattr(jit, "_PATIENCE", -1)
    never_cached = jit.leaf_kernel(lambda: 1)
    for first in (False, True):
        monkeypatch.setattr(jit, "_FIRST_RUN", first)
        jit._explain_wait.cache_clear()
        for _ in range(2):
            assert never_cached._cache.load_overload((), never_cached.targetctx) is None
        assert capsys.readouterr().err.count("compiling kernels") == first
