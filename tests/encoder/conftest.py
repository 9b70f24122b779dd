import re
import string
from pathlib import Path

import pytest
import torch

from tests.relations.conftest import cli, data, files  # noqa: F401

SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


@pytest.fixture(autouse=True)
def states(tmp_path, monkeypatch):
    """Where encoded sentences are kept."""
    monkeypatch.setattr("dsie_torch.pipelines.with_encoder.cache_folder", lambda: tmp_path)
    return tmp_path / "states"


@pytest.fixture(scope="session")
def make_encoder(files, tmp_path_factory):  # noqa: F811
    """Saves a tiny encoder with random weights, which knows the generated corpus's plain words."""
    transformers = pytest.importorskip("transformers", reason="needs the encoder extra")
    words = sorted(set(re.findall(r"\b[a-z]{2,}\b", Path(files["train"]).read_text())))
    letters = string.ascii_lowercase + string.digits + string.punctuation
    vocabulary = [*SPECIAL, *words, *letters, *(f"##{letter}" for letter in letters)]

    def make(kind="bert", **changes):
        folder = tmp_path_factory.mktemp(kind)
        sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}
        sizes |= {"vocab_size": len(vocabulary), "intermediate_size": 32, "pad_token_id": 0}
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(kind, **sizes | changes)
        transformers.AutoModel.from_config(config).save_pretrained(folder)
        numbers = {piece: number for number, piece in enumerate(vocabulary)}
        transformers.BertTokenizer(vocab=numbers).save_pretrained(folder)
        return folder

    return make


@pytest.fixture(scope="session")
def tiny(make_encoder):
    return make_encoder()
