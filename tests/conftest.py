import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from dsie_torch.cache_folder import cache_folder

# Two tests run at a time, and networks whose threads share a core run many times more slowly.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# bfloat16 depends on the processor, so only the tests of precision use it.
os.environ.setdefault("DSIE_FLOAT32", "1")

# The very first run says that it compiles, which would be a stray line in some test's output.
(cache_folder() / "kernels").mkdir(parents=True, exist_ok=True)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("DSIE_DATA", ""))
    if not (folder / "nyt").is_dir():
        pytest.skip("needs the real data: set DSIE_DATA")
    return folder.resolve()


@pytest.fixture
def page():
    """A page in the system's Chromium. A script error or a network request fails the test."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("needs Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        opened = playwright.chromium.launch(executable_path=program).new_page(offline=True)
        problems = []
        opened.on("pageerror", lambda error: problems.append(error))
        opened.on("requestfailed", lambda request: problems.append(request.url))
        yield opened
        assert not problems


@pytest.fixture
def dsie(tmp_path):
    """Run the command line in `tmp_path`, as a user would."""

    def run(*arguments, env=None):
        command = [sys.executable, "-m", "dsie_torch", *map(str, arguments)]
        environment = os.environ | (env or {})
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return run


@pytest.fixture
def hasty_finder(monkeypatch):
    """For tests that compare runs, and ask nothing of their quality."""
    monkeypatch.setattr("dsie_torch.reading.finder._FEWEST_STEPS", 100)
