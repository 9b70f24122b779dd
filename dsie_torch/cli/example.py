"""`dsie example`"""

from omegaconf import DictConfig

from dsie_torch.cli.config import run_folder, run_settings
from dsie_torch.data.example import FILES, write_example, write_labelled
from dsie_torch.io.outputs import output_folder


def run(config: DictConfig) -> None:
    options = run_settings(config)
    with (
        output_folder(run_folder(config), "example", FILES, options.overwrite) as out,
        out.results() as drafts,
    ):
        write_example(drafts, seed=options.seed)
        write_labelled(drafts)
    print(f"wrote generated documents and tables to {out}")
