"""What an unfinished extraction keeps, so that it can go on: its model, then its statements."""

import hashlib
import json
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from math import inf
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from dsie_torch.errors import require
from dsie_torch.facts.history import History
from dsie_torch.facts.pooling import pooled
from dsie_torch.facts.statements import Judge, Statements
from dsie_torch.io.cache import digest_of
from dsie_torch.io.documents import DocumentSource, document_files, document_names, read_documents
from dsie_torch.io.files import StrPath, drafts_in, fingerprint, swap
from dsie_torch.io.ledger import checksum, files_in, ledger_of, read_ledger, write_ledger
from dsie_torch.io.outputs import output_folder
from dsie_torch.nn.components import save_components
from dsie_torch.scratch import scratch_folder

FOLDER = ".dsie-checkpoint"  # hidden, so that it is never taken for documents
ANOTHER_RUN = "holds a run with other data, settings or version of dsie_torch"
ADVICE = "choose another out=, or set overwrite=true"
_AUTHOR, _ABOUT = "checkpoint", "about.json"
_MOST_SHARE = 0.03  # of the time, that writing may take


def _documents_print(docs: DocumentSource) -> Any:
    if files := document_files(docs):
        return document_names(files), fingerprint(*files)
    require(
        not isinstance(docs, Iterator),
        "checkpoint= needs documents that can be read twice: give files or a list, not an iterator",
    )
    digest = hashlib.sha256()
    for document in read_documents(docs):
        digest.update(ascii([*document, getattr(document, "places", None)]).encode())
    return digest.hexdigest()


def _print_of(part: object) -> str:
    if isinstance(part, nn.Module):
        with scratch_folder() as folder:
            save_components({"part": part}, folder)
            return _print_of(folder)
    if not isinstance(part, Path):
        return repr(part)
    if (path := part.expanduser()).is_dir():
        return fingerprint(*(path / name for name in files_in(path)))
    return fingerprint(path) if path.exists() else ""  # its reader has the message for that


def run_id(docs: DocumentSource, *parts: object) -> str:
    """Documents, modules and each `Path` count by their content, and the rest by `repr`."""
    return digest_of([_documents_print(docs), *map(_print_of, parts)])


def _is_whole(part: Path) -> bool:
    sums = read_ledger(part, _AUTHOR) or {}
    return (
        _ABOUT in sums
        and not part.is_symlink()
        and {*files_in(part)} == {*sums, ledger_of(part, _AUTHOR).name}
        and all(checksum(part / name) == sums[name] for name in sums)
    )


class Checkpoint:
    """In a folder that the caller holds against other runs. Each part arrives whole or not at all.

    With `resume` it goes on with the same run, and with `overwrite` it may replace another.
    """

    def __init__(
        self,
        out: Path,
        identify: Callable[[], str],
        seconds: float,
        resume: bool = True,
        overwrite: bool = False,
    ) -> None:
        self._root, self._identify, self._seconds = out / FOLDER, identify, seconds
        self._resume, self._overwrite = resume, overwrite
        self._due, self._stale = time.monotonic() + seconds, list[Path]()
        self._waiting: dict[str, tuple[Callable[[Path], object], dict[str, Any]]] = {}
        self.exists = seconds < inf and bool(self._parts())
        require(
            not self.exists or resume or overwrite,
            f"{out} holds an unfinished run: set resume=true to go on with it, "
            "or overwrite=true to start again",
        )

    def _parts(self) -> list[Path]:
        root = self._root
        parts = sorted(root.iterdir()) if root.is_dir() else [root] * root.exists()
        require(
            not root.is_symlink() and all(map(_is_whole, parts)),
            f"{root} is damaged, or no checkpoint of dsie extract: move it away to start again",
        )
        return parts

    @cached_property
    def run_id(self) -> str:
        return self._identify()

    def start(self, advice: str) -> None:
        """Call it once the keys are checked, since it reads every input."""
        own, parts = self.run_id, self._parts()
        if not self._resume or any(self._about(part)["run_id"] != own for part in parts):
            require(self._overwrite or not parts, f"{self._root.parent} {ANOTHER_RUN}: {advice}")
            self._stale = parts

    @staticmethod
    def _about(part: Path) -> dict[str, Any]:
        return json.loads((part / _ABOUT).read_bytes())

    def saved(self, name: str) -> tuple[Path, dict[str, Any]] | None:
        there = self.exists and not self._stale and (self._root / name).exists()
        return (self._root / name, self._about(self._root / name)) if there else None

    def keep(self, name: str, write: Callable[[Path], object], **about: Any) -> None:
        """`write` fills the part's folder, now if that is due, and otherwise with the next part."""
        self._waiting[name] = write, about
        if (start := time.monotonic()) < self._due:
            return
        for name, (write, about) in self._waiting.items():
            with drafts_in(self._root.parent, self._root) as drafts:
                (draft := drafts / name).mkdir(0o700)
                write(draft)
                (draft / _ABOUT).write_text(json.dumps(about | {"run_id": self.run_id}))
                write_ledger(draft, _AUTHOR)
                self._root.mkdir(0o700, exist_ok=True)
                swap([*{*self._stale, self._root / name}], [(draft, self._root / name)], drafts)
                self._stale = []
        self._waiting, now = {}, time.monotonic()
        self._due = now + (self._seconds and max(self._seconds, (now - start) / _MOST_SHARE))

    def pooled(self, read_from: Callable[[int], Iterable[Statements]], judge: Judge) -> Statements:
        """The statements of all shards. `read_from` gives those from a shard's number on."""
        found, done = list[Statements](), 0
        if saved := self.saved("read"):
            found, done = [History.load(saved[0]).statements(judge)[0]], saved[1]["shards"]
        parts = iter(read_from(done))

        def until_due(first: Statements) -> Iterator[Statements]:
            nonlocal done
            for part in chain([first], parts):
                done += 1
                yield part
                if time.monotonic() >= self._due:
                    return

        def write(folder: Path) -> None:
            History.of(found[0], np.empty(0, np.int64), judge).save(folder)

        for first in parts:
            found = [pooled(chain(found, until_due(first)), judge.kept)]
            self.keep("read", write, shards=done)
        self._waiting = {}
        return found[0]

    def remove(self) -> None:
        if self._root.exists():
            self._parts()
            with drafts_in(self._root.parent, self._root) as drafts:
                swap([self._root], [], drafts)


@contextmanager
def checkpointed(
    given: StrPath | Checkpoint | None,
    seconds: float,
    docs: DocumentSource,
    *parts: object,
) -> Iterator[Checkpoint]:
    """A folder is held, and cleared if all goes well. Whoever gives a `Checkpoint` does both."""
    if given is None:
        yield Checkpoint(Path(), str, inf)
    elif isinstance(given, Checkpoint):
        given.start(ADVICE)
        yield given
    else:
        with output_folder(given, _AUTHOR, ()) as out:
            own = Checkpoint(out.path, lambda: run_id(docs, *parts), seconds)
            own.start(f"choose another checkpoint=, or delete {FOLDER} in it")
            yield own
            own.remove()
