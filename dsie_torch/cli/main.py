"""The `dsie` script. A command is `conf/NAME.yaml` plus `run(config)` in `cli/NAME.py`."""

import argparse
import gc
import importlib
import io
import os
import sys
from functools import cache
from pathlib import Path
from types import ModuleType

from dsie_torch.errors import InputError

COMMANDS = {
    "extract": "find the facts that documents state and a table lacks",
    "score": "score an extraction against labelled documents",
    "train": "train a relation extractor by distant supervision",
    "predict": "score every instance of a file with a saved model",
    "evaluate": "measure a saved model on a test file",
    "compare": "compare finished runs: one table, one plot and paired tests",
    "expand": "grow lists of names from a few seeds and a lot of text",
    "tag": "train or run a named-entity tagger that uses such lists",
    "example": "write generated documents and tables to try the commands on",
}


def _usage() -> str:
    rows = "\n".join(f"  {name:10}{summary}" for name, summary in COMMANDS.items())
    return f"usage: dsie COMMAND key=value ...\n\n{rows}\n\n`dsie COMMAND --help` lists the keys."


def config_folder() -> Path:
    """A wheel holds `conf` inside the package; a checkout holds it beside the package."""
    package = Path(__file__).resolve().parents[1]
    return package / "conf" if (package / "conf").is_dir() else package.parent / "conf"


@cache
def load(command: str) -> ModuleType:
    """Imports make millions of lasting objects, which the collector would walk again and again."""
    gc.disable()
    try:
        return importlib.import_module(f"dsie_torch.cli.{command}")
    finally:
        gc.freeze()
        gc.enable()


def _run(command: str, arguments: list[str]) -> None:
    multirun = any(flag in arguments for flag in ("-m", "--multirun"))
    if multirun and command == "train" and not any("hydra/launcher" in item for item in arguments):
        from dsie_torch.cli.workers import start_importing

        start_importing()  # on another core, while Hydra works on this one

    import hydra
    from hydra.errors import HydraException
    from omegaconf import DictConfig
    from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

    from dsie_torch.cli.arguments import implied_model, quote_paths
    from dsie_torch.io.scope import reading_files
    from dsie_torch.scratch import sweep_scratch

    @hydra.main(config_path=str(config_folder()), config_name=command, version_base="1.3")
    def job(config: DictConfig) -> object:
        try:
            sweep_scratch()
            with reading_files(config.get("encoding"), config.get("layout"), paths=True):
                return load(command).run(config)
        except MissingMandatoryValue as error:
            sys.exit(f"error: {error.full_key}= is required; see dsie {command} --help")
        except (InputError, OSError) as error:
            sys.exit(f"error: {error}")  # any other exception, Hydra would print a line about
        except ModuleNotFoundError as error:
            if (missing := str(error.name).partition(".")[0]) not in ("torch", "tensorboard"):
                raise
            sys.exit(f"error: dsie {command} needs {missing}: pip install torch tensorboard")

    # Hydra reads `sys.argv` itself, and argparse wants all flags on one side of the overrides.
    rest = [quote_paths(item, multirun) for item in arguments if item not in ("-m", "--multirun")]
    implied = implied_model(rest) if command == "train" else []
    sys.argv = [f"dsie {command}", *["--multirun"] * multirun, *rest, *implied]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # makes Hydra raise, so that errors are worded here
    # Hydra 1.3 gives argparse a help object that is no string, which Python 3.14 refuses.
    argparse.ArgumentParser._check_help = lambda *_: None  # type: ignore[attr-defined]
    try:
        job()
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(_hydra_problem(error, command)) from error
    except RuntimeError as error:
        if not type(error).__module__.startswith("submitit"):  # an extra, so it is not imported
            raise
        raise InputError(_cluster_problem(error)) from error


def _cluster_problem(error: Exception) -> str:
    """Submitit quotes the log of the job that failed, which ends with the cause."""
    lines = [line for line in str(error).splitlines() if line.strip("- ")] or [repr(error)]
    own = [line.removeprefix("error: ") for line in lines if line.startswith("error: ")]
    return f"a job failed: {(own or lines)[-1]} (its log is in .submitit, under out=)"


def _hydra_problem(error: Exception, command: str) -> str:
    text = str(error).split("Config search path")[0].strip()
    if text.startswith("Could not override"):
        return f"unknown key {text.split()[3].rstrip('.')}; see dsie {command} --help"
    cause = f": {str(error.__cause__).splitlines()[0]}" if str(error.__cause__ or "") else ""
    return " ".join(text.split()) + cause


def main(arguments: list[str] | None = None) -> None:
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if command in ("-h", "--help"):
        print(_usage())
        return
    if command not in COMMANDS:
        sys.exit(f"error: unknown command {command!r}; the commands are {', '.join(COMMANDS)}")
    if isinstance(sys.stdout, io.TextIOWrapper):  # names may hold what a terminal cannot show
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run(command, rest)
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
