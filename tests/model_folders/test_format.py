import json
import shutil
import sys
from pathlib import Path

import pytest
import torch

from dsie_torch import Extractor, InputError, RelationModel, read_instances
from dsie_torch.io.model_folder import FORMAT_VERSION
from tests.model_folders.make import INPUTS, scores_of
from tests.relations.conftest import cli  # noqa: F401

HERE = Path(__file__).parent


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(HERE / "v1/encoder", tmp_path / "model")


@pytest.mark.parametrize("kind", INPUTS)
@pytest.mark.parametrize("version", sorted(folder.name for folder in HERE.glob("v[0-9]*")))
@pytest.mark.usefixtures("cli")
def test_a_model_of_any_version_predicts_what_it_did(version, kind, tmp_path):
    if kind == "encoder":
        pytest.importorskip("transformers", reason="needs the encoder extra")
    folder = HERE / version
    expected = json.loads((folder / "expected.json").read_text())[kind]
    assert len(set(expected.values())) > 3
    # Another processor may round an encoder's half precision, or a network's sums, otherwise.
    tolerance = {"encoder": 1e-2, "extractor": 1e-4 if version == "v1" else 1e-2}.get(kind, 1e-4)
    assert scores_of(folder, kind, tmp_path) == pytest.approx(expected, rel=tolerance)


@pytest.mark.parametrize("kind", ["likelihood", "perceptron", "types", "encoder"])
def test_an_old_model_can_be_saved_again(kind, tmp_path):
    if kind == "encoder":
        pytest.importorskip("transformers", reason="needs the encoder extra")
    old, corpus = RelationModel.load(HERE / "v1" / kind), read_instances(HERE / "v1" / INPUTS[kind])
    old.save(tmp_path / "model")
    assert torch.equal(RelationModel.load(tmp_path / "model").scores(corpus), old.scores(corpus))


def test_an_old_extractor_can_be_saved_again_and_take_another_table(tmp_path):
    old, docs = Extractor.load(HERE / "v1/extractor"), HERE / "v1/news.txt"
    old.save(tmp_path / "model")
    again, facts = Extractor.load(tmp_path / "model"), old.extract(docs).facts
    assert again.extract(docs).facts.equals(facts)
    assert again.extract(docs, facts[:2]).facts["in_kb"].sum() == 2
    assert again.extract(["nothing here"]).facts.empty


def test_an_old_typing_model_extracts():
    facts = Extractor.load(HERE / "v1/types").extract(HERE / "v1/news.txt").facts
    assert facts.set_index("entity")["type"]["Zadepe Group"] == "company"


@pytest.mark.parametrize(
    "damage",
    [lambda _: None, lambda data: data[: len(data) // 2], lambda data: b"", lambda data: b"{}"],
    ids=["missing", "cut", "empty", "replaced"],
)
def test_damage_to_any_file_is_named(copy, damage):
    for file in list(copy.rglob("*.*")):
        whole = file.read_bytes()
        file.unlink() if damage(whole) is None else file.write_bytes(damage(whole))
        with pytest.raises(InputError, match=rf"(is damaged|not a model folder).*{file.name}"):
            RelationModel.load(copy)
        file.write_bytes(whole)


def test_one_changed_bit_of_a_weight_is_noticed(copy):
    data = bytearray((copy / "model.safetensors").read_bytes())
    data[-5] ^= 1
    (copy / "model.safetensors").write_bytes(data)
    with pytest.raises(InputError, match="has changed since it was saved"):
        RelationModel.load(copy)


def test_windows_line_ends_and_stray_files_do_no_harm(tmp_path):
    folder = shutil.copytree(HERE / "v1/likelihood", tmp_path / "model")
    for file in folder.glob("*.json"):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    (folder / "notes.txt").write_text("mine")
    model = RelationModel.load(folder)
    assert model.labels == RelationModel.load(HERE / "v1/likelihood").labels
    with pytest.raises(InputError, match=r"notes\.txt"):
        model.save(folder)


def test_a_newer_folder_asks_for_an_upgrade(copy, cli):  # noqa: F811
    (copy / "manifest.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    message = cli("predict", f"model_dir={copy}", f"input={HERE}/v1/pairs.jsonl", "output=o")
    assert message.endswith(f"format version {FORMAT_VERSION + 1}: upgrade dsie_torch to open it")


def test_an_encoder_without_the_extra_says_what_to_install(copy, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    monkeypatch.delitem(sys.modules, "dsie_torch.encoding.pretrained", raising=False)
    with pytest.raises(InputError, match=r"pip install 'transformers"):
        RelationModel.load(copy)
