"""`dsie evaluate`"""

from omegaconf import DictConfig

from dsie_torch.cli.config import run_folder, run_settings
from dsie_torch.cli.predict import model_of
from dsie_torch.cli.summary import print_metrics
from dsie_torch.pipelines.scoring import evaluate


def run(config: DictConfig) -> None:
    folder, test = run_folder(config), config.data.test
    model = model_of(config)
    print_metrics(evaluate(model, test, folder, overwrite=run_settings(config).overwrite), folder)
