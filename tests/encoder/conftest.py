import pytest

from tests.encoder.tiny import save_tiny_encoder
from tests.relations.conftest import cli, data, files  # noqa: F401


@pytest.fixture(autouse=True)
def states(tmp_path, monkeypatch):
    """Where encoded sentences are kept."""
    monkeypatch.setattr("dsie_torch.encoding.learning.cache_folder", lambda: tmp_path)
    return tmp_path / "states"


@pytest.fixture(scope="session")
def make_encoder(files, tmp_path_factory):  # noqa: F811
    pytest.importorskip("transformers", reason="needs the encoder extra")

    def make(kind="bert", **changes):
        return save_tiny_encoder(tmp_path_factory.mktemp(kind), files["train"], kind, **changes)

    return make


@pytest.fixture(scope="session")
def tiny(make_encoder):
    return make_encoder()
