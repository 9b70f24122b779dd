"""`dsie example`"""

from omegaconf import DictConfig

from dsie_torch.cli.config import run_folder, run_settings
from dsie_torch.data.example import FILES, write_example, write_labelled
from dsie_torch.io.files import output_folder


def run(config: DictConfig) -> None:
    options = run_settings(config)
    out = output_folder(run_folder(config), FILES, options.overwrite)
    write_example(out, seed=options.seed)
    write_labelled(out)
    print(f"wrote generated documents and tables to {out}")
