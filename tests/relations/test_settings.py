"""A model's name means one thing everywhere, and no key is ignored."""

from dataclasses import replace

import pytest
import torch
from hydra import compose, initialize_config_dir

from dsie_torch import DNMAR, DNMAR_AUTO, DataSettings, InputError, prepare, train
from dsie_torch.cli.main import config_folder
from dsie_torch.cli.train import data_of, recipe_of
from dsie_torch.pipelines.recipe import DEFAULTS, RECIPES
from dsie_torch.training import join_ranks


def composed(*overrides, command="train"):
    with initialize_config_dir(str(config_folder()), version_base="1.3"):
        return compose(command, list(overrides))


@pytest.mark.parametrize("command", ["train", "extract"])
@pytest.mark.parametrize("task", DEFAULTS)
def test_each_name_gives_the_recipe_that_python_has(task, command):
    for name, recipe in RECIPES.items():
        config = composed(f"task={task}", f"model={name}", command=command)
        assert recipe_of(config) == recipe.for_task(task)
    assert composed(f"task={task}", command=command).model.name == DEFAULTS[task].model.name


def test_typing_has_its_own_penalties_unless_one_is_given():
    given = replace(DNMAR, model=replace(DNMAR.model, alpha_MIT=7)).for_task("types").model
    assert (DNMAR.for_task("types").model.alpha_MIT, given.alpha_MIT, given.alpha_MID) == (
        3,
        7,
        100,
    )


@pytest.mark.parametrize(
    ("overrides", "features"),
    [
        ("model=dnmar_auto", "full"),
        ("model=dnmar_auto scorer=encoder", "context"),
        ("model=dnmar_auto data.features=context", "context"),
        ("model=dnmar", "context"),
        ("task=types model=dnmar", "full"),
        ("task=types model=dnmar_auto", "context"),
    ],
)
def test_the_model_chooses_the_features(overrides, features):
    assert data_of(composed(*overrides.split())).features == features


def test_python_gets_the_same_features_and_reports_the_data_settings(files, data):
    chosen = {name: prepare(DataSettings(**files, features=name)) for name in ("full", "context")}
    own, full, context = (train(each, DNMAR_AUTO).metrics for each in (data, *chosen.values()))
    assert own["test"] == full["test"] != context["test"]
    assert own["settings"] == full["settings"] != context["settings"]
    assert {"hide_facts": 0, "min_count": 2, "features": "full"}.items() <= own["settings"][
        "data"
    ].items()


def test_any_changed_key_is_reported():
    summary = recipe_of(
        composed("model=dnmar_star", "inference.restarts=3", "trainer.warmup_epochs=1")
    ).summary()
    assert (summary["inference.restarts"], summary["trainer.warmup_epochs"]) == (3, 1)


@pytest.mark.parametrize(
    "overrides",
    [
        "model=dnmar_auto inference=exact",
        "model=dnmar_auto trainer.batch_size=8",
        "model=mintz trainer.warmup_epochs=1",
        "model=dnmar_auto side_info.gamma=1",
        "model=dnmar_auto side_info.groups.large=[a]",
        "model=dnmar side_info.gamma=1",
        "model=multir side_info=popularity",
        "model=xu13 side_info=alignment",
        "side_info.prior=true",
        "data.features=full scorer=custom scorer.target=tests.relations.scorers.Words",
        "trainer.learning_rate=1",
        "task=types model=dnmar_auto model.rivalry=0",
        "scorer=encoder scorer.fine_tune_epochs=2",
        "model=mintz model.dropout=0 scorer=custom scorer.target=tests.relations.scorers.Words",
    ],
)
def test_a_key_with_no_effect_is_refused(overrides):
    with pytest.raises(InputError, match=r"has no effect with|needs scorer\.fine_tune"):
        data_of(composed(*overrides.split()))


def test_a_rank_touches_no_device_before_it_has_chosen_one(monkeypatch):
    for key, value in {"TORCHELASTIC_RUN_ID": "a", "WORLD_SIZE": "2", "LOCAL_RANK": "99"}.items():
        monkeypatch.setenv(key, value)
    started = torch.cuda.is_initialized()
    assert recipe_of(composed("trainer.device=cuda")).trainer.device == "cuda"
    with pytest.raises(InputError, match="needs a GPU for each rank"), join_ranks("cuda"):
        pass
    assert torch.cuda.is_initialized() == started
