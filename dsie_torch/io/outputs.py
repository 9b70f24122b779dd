"""Where results go. A command replaces only what it wrote itself, and only when told to."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from filelock import FileLock, Timeout

from dsie_torch.errors import InputError, require
from dsie_torch.io.files import StrPath, atomic, drafts_in, swap
from dsie_torch.io.ledger import checksum, files_in, ledger_of, read_ledger, write_ledger
from dsie_torch.scratch import cleaning_up, sweep_scratch

METRICS = "metrics.json"  # a folder that holds it holds a whole run


def score_files(*splits: str) -> list[str]:
    """What scoring a split may write beside the metrics."""
    plots = "pr_{}.png", "pr_{}_by_relation.png", "pr_{}_by_type.png", "reliability_{}.png"
    return [name.format(split) for split in splits for name in (*plots, "ranking_{}.npz")]


# A folder with no ledger is known by a key of its metrics, the first that fits, or else by files.
_KEYS = {"facts": "extract", "classes": "expand", "skipped": "tag", "generated_data": "train"}
_SCORES = "|".join(map(re.escape, score_files("dev", "test")))
_NAMES = {
    "extract": r"(facts|unstated)\.(csv|tsv|parquet|jsonl)|report\.html|model|evidence",
    "expand": r"(entities|patterns)\.csv|report\.html",
    "tag": r"mentions\.csv|model",
    "train": rf"{_SCORES}|config\.yaml|model",
    "evaluate": _SCORES,
}
_FILES = {
    "compare": "comparison.csv comparison.png pairs.csv",
    "example": "docs/news.txt facts.csv seeds.csv types.csv "
    "train.jsonl dev.jsonl test.jsonl train.conll dev.conll test.conll",
}
_MARKS = {"facts": b"in_kb", "mentions": b"document,start,end", "config": b"side_info:"}


def model_files(folder: Path) -> list[str]:
    """The files that a saved model or tagger says it has, or those of a run's evidence."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        return ["manifest.json", *json.loads((folder / "manifest.json").read_bytes())["files"]]
    known = (
        ["tagger.json", "lists.parquet", "weights.crfsuite"],
        ["texts.json", "numbers.safetensors"],
    )
    return next((own for own in known if all((folder / name).is_file() for name in own)), [])


def _recognised(folder: Path, command: str) -> list[str]:
    if command == "sweep":
        swept = any(folder.glob("*/overrides.yaml"))
        return ["sweep.csv", "sweep.png"] if swept else []
    if command in _FILES:
        names = _FILES[command].split()
        return names if all((folder / name).is_file() for name in names) else []
    try:
        keys = json.loads((folder / METRICS).read_bytes()).keys()
    except OSError, ValueError, AttributeError:
        return []
    author = next((_KEYS[key] for key in _KEYS if key in keys), "evaluate")
    if author != command or not {"status", "inputs"} <= keys:
        return []
    names = [METRICS]
    for path in folder.iterdir():
        if re.fullmatch(_NAMES[command], path.name):
            if path.is_dir():
                names += [f"{path.name}/{name}" for name in model_files(path)]
            elif path.stem not in _MARKS or _MARKS[path.stem] in path.read_bytes():
                names.append(path.name)
    return names


@contextmanager
def _locked(file: Path, label: str) -> Iterator[None]:
    """Makes the file's folders, and removes them again if they stay empty."""
    new = list(takewhile(lambda folder: not os.path.lexists(folder), file.parents))
    lock = FileLock(file, timeout=0)

    def leave() -> None:
        with suppress(OSError):
            if lock.is_locked:
                file.unlink()
        lock.release()
        for folder in new:
            with suppress(OSError):
                folder.rmdir()

    with cleaning_up(leave):
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise InputError(f"another run is writing to {label}") from None
        except OSError as error:
            raise InputError(f"{label} cannot be written: {error.strerror}") from error
        yield


def _spare_inputs(inputs: Iterable[object], doomed: list[Path], key: str) -> None:
    places = {path.resolve() for path in doomed}
    for given in inputs:
        if isinstance(given, str | os.PathLike):
            path = Path(os.path.realpath(os.path.expanduser(given)))  # noqa: PTH111 - never raises
            require(
                places.isdisjoint([path, *path.parents]),
                f"the results would replace the input {given}, which not even overwrite allows: "
                f"choose another {key}=",
            )


class OutputFolder(os.PathLike[str]):
    """A folder that `output_folder` holds against other runs."""

    def __init__(self, path: Path, command: str, overwrite: bool, inputs: list[object]) -> None:
        self.path, self._command, self._overwrite, self._inputs = path, command, overwrite, inputs

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__

    def _replaced(self, names: Iterable[str]) -> list[Path]:
        """What must go for `names` to be written: their namesakes, and all earlier results."""
        folder, ledger = self.path, read_ledger(self.path, self._command)
        own = _recognised(folder, self._command) if ledger is None else ledger
        wanted = {*names, *(name.partition("/")[0] for name in own)}
        there = [path for path in sorted(folder.iterdir()) if path.name in wanted]
        _spare_inputs(self._inputs, there, "out")
        for name in files_in(folder, there):
            file, advice = folder / name, "move it away, or choose another out="
            require(
                name in own and file.is_file() and not file.is_symlink(),
                f"{folder} already holds {name}, which dsie {self._command} did not write "
                f"and will not overwrite: {advice}",
            )
            require(
                ledger is None or checksum(file) == ledger[name],
                f"{file} has changed since dsie {self._command} wrote it: {advice}",
            )
        require(
            self._overwrite or not files_in(folder, there),
            f"{folder} already holds {', '.join(path.name for path in there)}: "
            "choose another out=, or set overwrite=true",
        )
        return there

    @contextmanager
    def results(self, stale: Iterable[Path] = ()) -> Iterator[Path]:
        """Yield a folder to write in. Its files then replace the earlier run's, all or none.

        `stale` files go too. `metrics.json` goes first and comes last, so that not even SIGKILL
        leaves it beside the files of another run.
        """
        with drafts_in(self.path, self.path) as drafts:
            yield drafts
            new = sorted((draft.name for draft in drafts.iterdir()), key=METRICS.__eq__)
            old = sorted(self._replaced(new), key=lambda path: path.name != METRICS)
            ledger = ledger_of(self.path, self._command)
            if new:
                write_ledger(drafts, self._command)
                new.insert(0, ledger.name)
            moves = [(drafts / name, self.path / name) for name in new]
            swap([*old, *stale, ledger], moves, drafts)


@contextmanager
def output_folder(
    out: StrPath,
    command: str,
    names: Iterable[str],
    overwrite: bool = False,
    inputs: Iterable[object] = (),
) -> Iterator[OutputFolder]:
    """Lock `out`, and check before the work that writing `names` there would lose nothing.

    Those `inputs` that are paths are never replaced. A folder already held comes back as it is.
    """
    if isinstance(out, OutputFolder):
        yield out
        return
    path = Path(out).expanduser()
    require(not path.is_file(), f"out={out} is a file, not a folder")
    with _locked(path / ".dsie.lock", f"out={out}"):
        sweep_scratch(path)
        folder = OutputFolder(path, command, overwrite, list(inputs))
        folder._replaced(names)
        yield folder


@contextmanager
def output_file(
    output: StrPath, is_ours: Callable[[Path], bool], overwrite: bool, inputs: Iterable[object]
) -> Iterator[Path]:
    """The same for a single file, which is known by its content. Yields the path to write at."""
    path = Path(output).expanduser()
    require(not path.is_dir(), f"output={output} is a folder, but a file name is needed")
    if path.is_fifo() or path.is_char_device():
        yield path
        return

    def check() -> None:
        if path.exists() and path.stat().st_size:
            problem = "is no earlier output, and dsie will not overwrite it"
            require(is_ours(path), f"{output} {problem}: move it away, or choose another output=")
            require(overwrite, f"{output} exists: choose another output=, or set overwrite=true")

    _spare_inputs(inputs, [target := path.resolve()], "output")
    with _locked(target.with_name(f".{target.name}.dsie.lock"), f"output={output}"):
        check()
        with atomic(path) as draft:
            yield draft
            check()
