"""What holds for every file that one job reads: encoding, layout, and the copies of pipes."""

import io
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import wraps
from pathlib import Path

from dsie_torch.errors import InputError, require
from dsie_torch.scratch import scratch_folder


class _Pipes(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.copies: dict[tuple[int, int], Path] = {}


stated_encoding = ContextVar("stated_encoding", default="")
stated_layout = ContextVar("stated_layout", default="")
only_paths = ContextVar("only_paths", default=False)  # on the command line, a string is no text
_NO_JOB = _Pipes()  # a reader that is called on its own keeps its copy until the process ends
_pipes = ContextVar("pipes", default=_NO_JOB)


def _rules(encoding: str) -> list[tuple[str, str]]:
    """
    >>> _rules("cp1250:*.csv, gbk")
    [('cp1250', '*.csv'), ('gbk', '')]
    """
    return [rule.strip().partition(":")[::2] for rule in encoding.split(",") if rule.strip()]


def named_encoding(path: Path) -> str:
    """The one that the user gave for this file by a name or a glob, if any."""
    rules = (rule for rule in _rules(stated_encoding.get()) if rule[1])
    return next((codec for codec, files in rules if files == path.name or path.match(files)), "")


def encoding_of(path: Path) -> str:
    bare = (codec for codec, files in _rules(stated_encoding.get()) if not files)
    return named_encoding(path) or next(bare, "UTF-8")


@contextmanager
def reading_files(
    encoding: str | None = None, layout: str | None = None, paths: bool = False
) -> Iterator[None]:
    """One job. Inside another, it shares that one's pipes and, unless given, its settings."""
    known = "blocks", "gaps", "lines", "files"
    require(layout in (None, *known), f"layout={layout}: it must be one of {', '.join(known)}")
    for codec, _ in _rules(encoding or ""):
        try:
            io.TextIOWrapper(io.BytesIO(), codec)
        except LookupError as error:
            problem = f"encoding={codec}: give a name such as utf-8, utf-16, cp1252 or gbk"
            raise InputError(problem) from error
    with _Pipes() as own:
        for setting, value in ((stated_encoding, encoding), (stated_layout, layout)):
            own.callback(setting.reset, setting.set(value or setting.get()))
        own.callback(only_paths.reset, only_paths.set(paths or only_paths.get()))
        if _pipes.get() is _NO_JOB:
            own.callback(_pipes.reset, _pipes.set(own))
        yield


def reads_files[**Keys, Result](job: Callable[Keys, Result]) -> Callable[Keys, Result]:
    """Make each call a job, whose keyword `encoding` reaches every reader below it."""

    @wraps(job)
    def scoped(*args: Keys.args, **keys: Keys.kwargs) -> Result:
        with reading_files(str(keys.get("encoding") or "")):
            return job(*args, **keys)

    return scoped


def copy_of(pipe: Path) -> Path:
    """A pipe gives its bytes once, but a job tells their format, reads and fingerprints them."""
    pipes, stat = _pipes.get(), pipe.stat()
    if (key := (stat.st_dev, stat.st_ino)) not in pipes.copies:
        copy = pipes.enter_context(scratch_folder()) / pipe.name
        with pipe.open("rb") as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
        pipes.copies[key] = copy
    return pipes.copies[key]
