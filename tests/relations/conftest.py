from pathlib import Path

import pytest

from dsie_torch import DNMAR_STAR, DataSettings, prepare, train
from dsie_torch.cli.main import main
from dsie_torch.data.generated import write_instances


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """The generated corpus: `train`, `dev` and `test`."""
    return write_instances(tmp_path_factory.mktemp("generated"), pairs=1500)


@pytest.fixture(scope="session")
def data(files):
    return prepare(DataSettings(**files))


@pytest.fixture(scope="session")
def trained(data):
    return train(data, DNMAR_STAR)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run the command line in this process, in `tmp_path`. Returns its error message, if any."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [])
    monkeypatch.setenv("HYDRA_FULL_ERROR", "1")

    def run(*arguments):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            return stop.code
        return None

    return run


@pytest.fixture
def write(tmp_path):
    def write(text, name="rows.txt"):
        path = Path(tmp_path, name)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write
