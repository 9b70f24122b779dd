import importlib
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from dsie_torch.cli.main import COMMANDS

ROOT = Path(__file__).parents[1]
LAYERS = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
RELEASED = {
    "": "DNMAR DNMAR_AUTO DNMAR_STAR MINTZ MINTZ_STAR MULTIR XU13 DataSettings EncoderSettings "
    "Extractor InputError LearnSettings Recipe RelationModel Tagger apply_types compare evaluate "
    "expand extract extract_types find_with_patterns predict prepare read_instances train",
    "cli.main": "config_folder",
    "cli.train": "data_of recipe_of",
    "encoding.settings": "EncoderSettings",
    "inference": "Search solve",
    "io.tables": "read_table write_table",
    "nn": "MarginalLoss MissingData PerceptronLoss SparseLinear",
    "training": "Trainer join_ranks",
}


def python(code, cwd, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True
    )


def test_a_folder_imports_only_from_those_above_it():
    for file in (ROOT / "dsie_torch").rglob("*.py"):
        own, *inside = file.relative_to(ROOT / "dsie_torch").parts
        own = own if inside else {"__main__.py": "cli", "table.py": "table"}.get(own)
        allowed = LAYERS[: LAYERS.index(own) + 1] if own else []
        imported = set(re.findall(r"(?:from|import) dsie_torch\.(\w+)", file.read_text()))
        assert imported & set(LAYERS) <= set(allowed), file


@pytest.mark.parametrize("module", RELEASED)
def test_every_name_of_the_released_docs_can_be_imported(module):
    opened = importlib.import_module(f"dsie_torch.{module}".rstrip("."))
    assert [name for name in RELEASED[module].split() if not hasattr(opened, name)] == []


def test_a_wheel_built_from_the_sdist_holds_its_configs_and_templates(tmp_path):
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(command, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    package = tmp_path / "site" / "dsie_torch"
    for source, copy, pattern in (("conf", "conf", "*.yaml"), ("dsie_torch", "", "*.html")):
        files = [file.relative_to(ROOT / source) for file in (ROOT / source).rglob(pattern)]
        assert files and all((package / copy / file).is_file() for file in files)
    assert (package.parent / "hydra_plugins/dsie_cores.py").is_file()
    code = "from dsie_torch.cli.main import *; print(config_folder()); main(['train', '--help'])"
    shown = python(code, tmp_path, PYTHONPATH=str(package.parent)).stdout
    assert shown.startswith(str(package / "conf")) and "rare_boost" in shown


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_loads_no_heavy_library(command, tmp_path):
    code = f"""
import atexit, sys
from dsie_torch.cli.main import main
atexit.register(lambda: print({{"torch", "pandas", "numba"}} & set(sys.modules)))
main({[*command.split(), "--help"]})
"""
    shown = python(code, tmp_path).stdout
    assert "dsie" in shown and shown.endswith("set()\n")


def test_a_command_that_needs_torch_says_so_without_it(tmp_path):
    code = "import sys; sys.modules['torch'] = None; from dsie_torch.cli.main import main; "
    done = python(code + "main(['train'])", tmp_path)
    assert done.stderr.startswith("error: dsie train needs torch") and done.returncode == 1
