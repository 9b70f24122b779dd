"""`dsie predict`"""

from omegaconf import DictConfig

from dsie_torch.cli.config import register_scorer, settings
from dsie_torch.cli.summary import print_notes
from dsie_torch.errors import require
from dsie_torch.nn import Model
from dsie_torch.pipelines.scoring import predict
from dsie_torch.training import TrainerSettings


def model_of(config: DictConfig) -> Model:
    register_scorer(config)
    device = settings(TrainerSettings, config.trainer, "trainer").device
    return Model.load(config.model_dir, device)


def run(config: DictConfig) -> None:
    source, output, explain = config.input, config.output, config.explain
    require(type(explain) is int, f"explain must be a number of features, not {explain!r}")
    require(type(config.overwrite) is bool, "overwrite must be true or false")
    corpus = predict(model_of(config), source, output, explain, overwrite=config.overwrite)
    print_notes(source, corpus.notes)
    print(f"wrote {len(corpus):,} predictions to {output}")
