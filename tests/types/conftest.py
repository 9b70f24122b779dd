import pytest

from dsie_torch import DataSettings, prepare
from tests.types.planted import conll, plant


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """A folder with docs.txt, types.csv and test.conll, and the truth."""
    folder = tmp_path_factory.mktemp("planted")
    documents, dictionary, truth = plant()
    (folder / "docs.txt").write_text("\n".join(documents))
    dictionary.to_csv(folder / "types.csv", index=False)
    (folder / "test.conll").write_text(conll(truth))
    return folder, truth


@pytest.fixture(scope="session")
def settings(planted):
    names = {"docs": "docs.txt", "facts": "types.csv", "test": "test.conll"}
    files = {role: str(planted[0] / name) for role, name in names.items()}
    return DataSettings(**files, task="types")


@pytest.fixture(scope="session")
def prepared(settings):
    return prepare(settings)
