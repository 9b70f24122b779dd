"""Each key of `extract` does what it says, or is refused before any text is read."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from dsie_torch import DNMAR_AUTO, Extractor, InputError, Model, TrainerSettings, extract, nn
from dsie_torch.encoding.encoder import TextEncoder
from dsie_torch.reading import Found, Linker, MentionFinder
from tests.extraction.conftest import QUICK, SAVED_NETWORK
from tests.relations.conftest import cli  # noqa: F401

FOLDERS = Path(__file__).parents[1] / "model_folders/v1"
SAVED = f"model_dir={FOLDERS}/likelihood"


class Capitalised(MentionFinder):
    def __init__(self, words=2):
        super().__init__()
        self.pattern = rf"[A-Z]\w+( [A-Z]\w+){{0,{words - 1}}}"

    def forward(self, text):
        return Found.of_characters(text, (m.span() for m in re.finditer(self.pattern, text.string)))


class Unlinked(Linker):
    pass


class Encoded(nn.Component):
    def __init__(self, encoder):
        super().__init__()
        self.encoder = encoder


@pytest.mark.parametrize(
    "keys",
    [
        "inference=exact",
        "side_info=none",
        "model.rivalry=0",
        "trainer.batch_size=8",
        "data.features=full",
        "perceptrons=0",
        "scorer=encoder scorer.sparse_share=0.1",
        "scorer=encoder trainer.epochs=2",
        "trainer.checkpoint_seconds=-1",
        "task=types language=en",
        "task=types held_out=0.2",
        "task=types scorer=network",
        "finder.target=no.Such",
        f"{SAVED} model=mintz",
        f"{SAVED} trainer.epochs=2",
        f"{SAVED} held_out=0",
        f"{SAVED} language=en",
        f"{SAVED} task=types",
        f"{SAVED} trainer.device=nowhere",
    ],
)
def test_a_key_with_no_effect_is_named(cli, keys):  # noqa: F811
    message = cli("extract", "docs=absent", "facts=absent.csv", *keys.split())
    assert keys.split()[-1].partition("=")[0] in message and "absent" not in message


def test_python_refuses_the_same_and_passes_on_the_epochs():
    with pytest.raises(InputError, match="unknown key perceptrons"):
        extract("absent", "absent.csv", perceptrons=0)
    with pytest.raises(InputError, match=r"trainer\.warmup_epochs has no effect"):
        extract("absent", "x", recipe=replace(DNMAR_AUTO, trainer=TrainerSettings(warmup_epochs=1)))
    with pytest.raises(InputError, match="checkpoint_seconds has no effect with no checkpoint="):
        extract(
            "absent",
            "x",
            recipe=replace(DNMAR_AUTO, trainer=TrainerSettings(3, checkpoint_seconds=1)),
        )
    assert replace(DNMAR_AUTO, trainer=TrainerSettings(7)).for_network().scorer.epochs == 7
    assert DNMAR_AUTO.for_network(["trainer.epochs"]).for_network().scorer.epochs == 3


def test_only_networks_choose_a_gpu(example, monkeypatch):
    """The device is followed as far as the first tensor that would go there."""

    def chosen(name):
        if str(name) != "cpu":
            raise InputError(f"took {name}")
        return torch.device(name)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr("dsie_torch.pipelines.extractor.usable_device", chosen)
    with pytest.raises(InputError, match="took cuda"):
        Extractor.load(SAVED_NETWORK)
    assert Extractor.load(SAVED_NETWORK, "cpu").model.device.type == "cpu"
    assert Extractor.load(FOLDERS / "likelihood").model.device.type == "cpu"
    monkeypatch.setattr(
        "dsie_torch.pipelines.extract.learn",
        lambda _, recipe, *more: chosen(recipe.trainer.device or "none"),
    )
    for keys, device in (({}, "cuda"), (QUICK, "none")):
        with pytest.raises(InputError, match=f"took {device}"):
            extract(example.texts[:100], example.table, **keys)


def test_own_finder_and_linker_are_trained_with_saved_and_loaded(cli, example, tmp_path):  # noqa: F811
    docs, table = f"docs={example.folder}/docs", f"facts={example.folder}/facts.csv"
    own = f"finder.target={__name__}.Capitalised", f"linker.target={__name__}.Unlinked"
    wider = "+finder.settings.words=3"
    assert cli("extract", docs, table, "scorer=sparse", *own, wider, f"out={tmp_path}/a") is None
    assert cli("extract", docs, f"model_dir={tmp_path}/a/model", *own, f"out={tmp_path}/b") is None
    assert (tmp_path / "a/facts.csv").read_text() == (tmp_path / "b/facts.csv").read_text()
    assert json.loads((tmp_path / "b/metrics.json").read_text())["facts"]["new"] > 100
    reader = Extractor.load(tmp_path / "b/model").reader
    assert (reader.finder.pattern, type(reader.linker)) == (Capitalised(3).pattern, Unlinked)


def test_an_encoder_that_two_parts_share_is_saved_and_loaded_once(tmp_path):
    pytest.importorskip("transformers", reason="needs the encoder extra")
    encoder = TextEncoder(FOLDERS / "encoder/encoder")
    Extractor(Model(Encoded(encoder), labels=["NA", "r"]), finder=Encoded(encoder)).save(
        tmp_path / "m"
    )
    loaded = Extractor.load(tmp_path / "m")
    assert len(list((tmp_path / "m").rglob("config.json"))) == 1
    assert loaded.model.scorer.encoder is loaded.reader.finder.encoder
