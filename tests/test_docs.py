"""The `bash` and `python` blocks of each page run in order, in a folder with the example data."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WALKTHROUGH = ROOT / "docs/walkthrough.md"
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
    news = folder / "example/docs/news.txt"
    documents = news.read_text().split("\n\n")
    news.write_text("\n\n".join(documents[: len(documents) // 3]))  # which halves the training
    return folder / "example"


def name_of(page):
    return page.name


def follow(page, folder):
    blocks = BLOCK.findall(page.read_text())
    for code in (code for kind, code in blocks if kind == "bash"):
        lines = code.replace("tools/run ", "").splitlines()
        if page.name == "README.md":  # training takes a minute, so a command runs on one page only
            elsewhere = (ROOT / "docs/extract.md").read_text().splitlines()
            lines = [line for line in lines if line not in elsewhere]
        run(["bash", "-e", "-c", "\n".join(lines)], folder)
    if script := "\n".join(code for kind, code in blocks if kind == "python"):
        run([sys.executable, "-c", script], folder)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if p != WALKTHROUGH and BLOCK.search(p.read_text())], ids=name_of
)
def test_the_examples_run(page, example, tmp_path):
    shutil.copy(ROOT / "train.py", tmp_path)
    if not any("dsie example" in code for _, code in BLOCK.findall(page.read_text())):
        shutil.copytree(example, tmp_path / "example")
    follow(page, tmp_path)


def test_the_walkthrough_ends_in_a_reviewed_spreadsheet(tmp_path):
    follow(WALKTHROUGH, tmp_path)
    typed, draft, reviewed = (
        pd.read_excel(tmp_path / name, index_col="name")
        for name in ("people.xlsx", "draft/facts.xlsx", "reviewed/facts.xlsx")
    )
    assert reviewed.where(typed.notna()).equals(typed)
    assert reviewed.count().sum() > typed.count().sum() + 20
    assert draft.at["Balor Retogor", "lives_in"] == "Tarorniton"
    assert pd.isna(reviewed.at["Balor Retogor", "lives_in"])
    filled = pd.read_csv(tmp_path / "reviewed/filled.csv", index_col=["head", "relation", "tail"])
    assert filled.at[("Bola Fornifo", "works_for", "Ragese Group"), "score"] == 1


def anchors(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text())
    headings = re.findall(r"(?m)^#+ (.*)", prose)
    return [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_links_lead_somewhere(page):
    def leads(path, anchor):
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchors(target).count(anchor) == 1)

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    assert [link for link in links if not leads(*link)] == []


def test_the_pages_that_code_names_exist():
    patterns = "conf/**/*.yaml", "dsie_torch/**/*.py", "tools/*.py"
    code = "".join(file.read_text() for pattern in patterns for file in ROOT.glob(pattern))
    assert {
        name for name in re.findall(r"docs/\w+\.md", code) if not (ROOT / name).exists()
    } == set()


def test_the_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()
    ] == []
