import gzip
import json
import os
import tempfile
import threading

import pytest

from dsie_torch import Tagger, read_instances
from dsie_torch.cli.main import main
from dsie_torch.errors import InputError
from dsie_torch.io.cache import digest_of
from dsie_torch.io.documents import read_documents
from dsie_torch.io.files import fingerprint
from dsie_torch.io.scope import reading_files
from dsie_torch.io.tables import read_table

NAMES = {"cp1250": "Łada Żmij", "cp1251": "Олег Ясный", "gbk": "林海川", "mac_roman": "Éloi Brûle"}


def names(path, **keys):
    return read_table(path, ["entity"], **keys).frame["entity"].tolist()


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize("encoding", [*NAMES, "utf-16", "utf-16-le"])
def test_another_encoding_is_refused_by_line_until_it_is_stated(tmp_path, encoding, suffix):
    name, path = NAMES.get(encoding, "Zoë"), tmp_path / f"a.csv{suffix}"
    data = ("entity\r\n" + "plain\r\n" * 3000 + name).encode(encoding)
    path.write_bytes(gzip.compress(data) if suffix else data)
    line = 3002 if encoding in NAMES else 1
    with pytest.raises(InputError, match=rf"a\.csv{suffix}, line {line}: .* encoding="):
        names(path)
    assert names(path, encoding=encoding)[-1] == name


def test_a_stray_byte_is_told_from_a_written_replacement_character(tmp_path):
    (tmp_path / "a.txt").write_bytes("\ufffd Zoë\nb\n".encode() + b"caf\xe9")
    with pytest.raises(InputError, match="line 3: not text in UTF-8"):
        list(read_documents(tmp_path / "a.txt"))


def test_an_encoding_can_be_for_some_files_and_ends_with_the_job(tmp_path):
    for name, encoding in (("a.csv", "cp1252"), ("b.csv", "utf-8"), ("c.txt", "utf-16")):
        (tmp_path / name).write_text("entity\nZoë", encoding)
    with reading_files("cp1252:a.csv,utf-16:*.txt"):
        assert [names(path) for path in tmp_path.iterdir()] == [["Zoë"]] * 3
        key = digest_of(0)
    assert key != digest_of(0)
    with pytest.raises(InputError, match="line 2"):
        names(tmp_path / "a.csv")
    with pytest.raises(InputError, match="line 1: not text in utf-16"):
        names(tmp_path / "b.csv", encoding="utf-16")
    with pytest.raises(InputError, match="encoding=zip: give a name"):
        names(tmp_path / "a.csv", encoding="zip")


def test_commands_and_jobs_take_an_encoding(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.conll").write_text("Łada B-PER\nspí O\n\n" * 20, "cp1250")
    (tmp_path / "a.txt").write_text("Łada spí", "cp1250")
    main(["tag", "train=a.conll", "docs=a.txt", "encoding=cp1250", "out=o"])
    assert "Łada" in (tmp_path / "o/mentions.csv").read_text("utf-8")
    assert Tagger.load("o/model").evaluate("a.conll", encoding="cp1250")["f1"] == 1
    assert read_instances("a.conll", encoding="cp1250").entities == ["Łada"]


def test_all_that_python_writes_as_json_is_read(tmp_path):
    rows = [{"id": 10**22 + at, "text": "cut \ud83d", "score": float("nan")} for at in (1, 2)]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    found = [document[:2] for document in read_documents(tmp_path)]
    assert found == [(str(row["id"]), "cut \ufffd") for row in rows]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_pipe_is_read_whole_as_often_as_a_job_needs(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    pipe, file, data = tmp_path / "pipe", tmp_path / "file", pack(b"One.\n\n" * 20_000)
    os.mkfifo(pipe)
    file.write_bytes(data)
    threading.Thread(target=pipe.write_bytes, args=[data], daemon=True).start()
    with reading_files():
        assert fingerprint(pipe) == fingerprint(file)
        assert len(list(read_documents(pipe))) == 20_000
    assert set(tmp_path.iterdir()) == {pipe, file}


def test_a_bare_encoding_does_not_garble_a_file_in_utf8(tmp_path):
    for name, text, codec in (("a", "Zoë", "cp1252"), ("b", "Zoë", "utf-8"), ("c", "Zo", "ascii")):
        (tmp_path / f"{name}.csv").write_text(f"entity\n{text}", codec)
    with reading_files("cp1252"):
        assert names(tmp_path / "a.csv") + names(tmp_path / "c.csv") == ["Zoë", "Zo"]
        with pytest.raises(InputError, match=r"b\.csv, line 2: this is valid UTF-8"):
            names(tmp_path / "b.csv")
    assert names(tmp_path / "b.csv", encoding="cp1252:b.csv") == ["ZoÃ«"]
