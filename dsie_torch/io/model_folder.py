"""A model's folder. Its manifest holds the format version and a checksum of each file."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError

from dsie_torch.errors import InputError, require
from dsie_torch.io.files import StrPath, atomic, fingerprint, write_json

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
_DAMAGE = OSError, ValueError, LookupError, TypeError, AttributeError, SafetensorError


def _checksum(file: Path) -> str:
    if file.suffix != ".json":
        return fingerprint(file)
    # Git and editors change line ends and indents, which does no harm.
    content = json.dumps(json.loads(file.read_bytes()))
    return "sha256:" + hashlib.sha256(content.encode()).hexdigest()


def _names(folder: Path) -> Iterator[str]:
    return (file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())


@contextmanager
def _reading(folder: StrPath, part: str = "") -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{folder} is damaged{part} ({type(error).__name__}: {error})") from error


def check_replaceable(folder: StrPath) -> None:
    """A model may take the place of an earlier one, and of nothing else."""
    target, known = Path(folder).expanduser(), [MANIFEST]
    if (target / MANIFEST).is_file():
        with _reading(folder, f": {MANIFEST}"):
            known += json.loads((target / MANIFEST).read_bytes())["files"]
    foreign = next((name for name in _names(target) if name not in known), None)
    require(not foreign, f"{folder} holds other files than a model's, such as {foreign}")
    require(not target.is_file(), f"{folder} is a file, not a folder")


@contextmanager
def new_model_folder(folder: StrPath) -> Iterator[Path]:
    """Yield a folder to fill, which then replaces `folder`."""
    check_replaceable(folder)
    with atomic(folder) as draft:
        draft.mkdir()
        yield draft
        files = {name: _checksum(draft / name) for name in sorted(_names(draft))}
        write_json(draft / MANIFEST, {"format_version": FORMAT_VERSION, "files": files})


@contextmanager
def opened_model_folder(folder: StrPath) -> Iterator[Path]:
    """Yield the folder once it is known to be whole. A failure to read it becomes one message."""
    path = Path(folder).expanduser()
    hint = f"; try {path / 'model'}" if (path / "model").is_dir() else f": it has no {MANIFEST}"
    require((path / MANIFEST).is_file(), f"{folder} is not a model folder{hint}")
    with _reading(folder, f": {MANIFEST}"):
        manifest = json.loads((path / MANIFEST).read_bytes())
        version = manifest["format_version"]
        require(
            version <= FORMAT_VERSION,
            f"{folder} has format version {version}: upgrade dsie_torch to open it",
        )
        checksums = manifest["files"].items()
    present = set(_names(path))
    for name, checksum in checksums:
        require(name in present, f"{folder} is damaged: {name} is missing")
        with _reading(folder, f": {name}"):
            require(
                _checksum(path / name) == checksum,
                f"{folder} is damaged: {name} has changed since it was saved",
            )
    with _reading(folder, ", or another kind of model"):
        yield path


def version_of(folder: Path) -> int:
    return json.loads((folder / MANIFEST).read_bytes())["format_version"]
