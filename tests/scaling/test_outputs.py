import os
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from dsie_torch.io.files import atomic, fingerprint
from dsie_torch.io.outputs import output_folder
from dsie_torch.io.store import load_record, save_record


def fill(folder, text):
    (folder / "model").mkdir()
    for name in ("model/weights", "metrics.json", "plot.png"):
        (folder / name).write_text(text)


@pytest.mark.parametrize("renamed", [False, True])
def test_ctrl_c_at_any_rename_leaves_the_old_run(tmp_path, monkeypatch, contents, renamed):
    with output_folder(tmp_path, "test", []) as out, out.results() as drafts:
        fill(drafts, "old")
        (drafts / "stale").write_text("old")
    before, rename = contents(tmp_path), Path.replace

    def interrupted(source, target):
        stop = next(calls) == moment
        if renamed or not stop:
            rename(source, target)
        # What SIGKILL would leave now: metrics only beside the rest of their own run.
        visible = [text for name, text in contents(tmp_path).items() if not name.startswith(".")]
        whole = visible in ([b"old"] * 4, [b"new"] * 3)
        assert whole or not (tmp_path / "metrics.json").exists()
        if stop:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupted)
    moment = 0
    while True:
        calls = count()
        try:
            with output_folder(tmp_path, "test", [], True) as out, out.results() as drafts:
                fill(drafts, "new")
            break
        except KeyboardInterrupt:
            assert contents(tmp_path) == before
            moment += 1
    assert moment == 9
    assert [text for name, text in contents(tmp_path).items() if name[0] != "."] == [b"new"] * 3


@pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")
def test_a_link_is_written_through_and_a_pipe_is_never_replaced(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "file")
    with atomic(tmp_path / "link") as draft:
        draft.write_text("new")
    assert (tmp_path / "file").read_text() == "new"
    os.mkfifo(tmp_path / "pipe")
    with atomic(tmp_path / "pipe") as draft:
        assert draft.is_fifo()


def test_a_fingerprint_covers_every_file(tmp_path):
    for name in "abc":
        (tmp_path / name).write_text(name)
    groups = ("a", "ab", "ac")
    assert len({fingerprint(*(tmp_path / name for name in names)) for names in groups}) == 3


@dataclass
class Arrays:
    values: dict[str, np.ndarray]


def test_mapped_arrays_equal_the_saved_ones_and_never_change_the_file(tmp_path, contents):
    kinds = "?", "u1", "i2", "f2", "i4", "u4", "f4", "i8", "u8", "f8"
    values = {kind: np.arange(15).reshape(3, 5).astype(kind) for kind in kinds}
    values["empty"] = np.zeros((0, 4), np.int32)
    save_record(Arrays(values), tmp_path, "saved")
    assert len({file.stat().st_mode for file in tmp_path.iterdir()}) == 1
    before = contents(tmp_path)
    mapped = load_record(Arrays, tmp_path, "saved", mapped=True).values
    for name, array in mapped.items():
        np.testing.assert_array_equal(array, values[name], strict=True)
        assert array.flags.aligned
        array[:] = 0
    assert isinstance(mapped["f8"].base.base, np.memmap)
    assert contents(tmp_path) == before
