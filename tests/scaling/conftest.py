import pytest

from dsie_torch.data.generated import write_instances


@pytest.fixture(scope="session")
def train_file(tmp_path_factory):
    return write_instances(tmp_path_factory.mktemp("generated"), pairs=600)["train"]


@pytest.fixture
def contents():
    """Every file under a folder, but for TensorBoard's, whose names hold the time."""

    def read(folder):
        files = (file for file in folder.rglob("*") if file.is_file())
        return {
            file.relative_to(folder).as_posix(): file.read_bytes()
            for file in files
            if "tfevents" not in file.name
        }

    return read
