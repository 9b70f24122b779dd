"""The `bash` and `python` blocks of each page run in order, in a folder with the example data."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(bash|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run(command, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{command[-1]}\n{done.stderr}"


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    run(["dsie", "example", "out=example"], folder)
    return folder / "example"


def name_of(page):
    return page.name


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=name_of)
def test_the_examples_run(page, example, tmp_path):
    text = page.read_text()
    blocks = BLOCK.findall(text)
    shutil.copy(ROOT / "train.py", tmp_path)
    if not any("dsie example" in code for _, code in blocks):
        shutil.copytree(example, tmp_path / "example")
    for code in (code for kind, code in blocks if kind == "bash"):
        run(["bash", "-e", "-c", code.replace("tools/run ", "")], tmp_path)
    if script := "\n".join(code for kind, code in blocks if kind == "python"):
        run([sys.executable, "-c", script], tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()
    ] == []
