"""`dsie evaluate`"""

from omegaconf import DictConfig

from dsie_torch.cli.config import run_folder, run_settings
from dsie_torch.cli.summary import print_metrics
from dsie_torch.pipelines.model import RelationModel
from dsie_torch.pipelines.scoring import evaluate


def run(config: DictConfig) -> None:
    folder, test = run_folder(config), config.data.test
    model = RelationModel.load(config.model_dir)
    print_metrics(evaluate(model, test, folder, overwrite=run_settings(config).overwrite), folder)
