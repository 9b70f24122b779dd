import io
import json
import random
import zipfile

import pandas as pd
import pytest
from xopen import xopen

from dsie_torch import Tagger
from dsie_torch.errors import InputError
from dsie_torch.io import conll, limits
from dsie_torch.io.conll import Sentence, read_conll
from dsie_torch.io.documents import read_documents
from dsie_torch.io.instances import read_instances
from dsie_torch.io.name_lists import read_name_lists


def documents(path):
    return list(read_documents(path))


@pytest.mark.parametrize(
    ("name", "template", "read"),
    [
        ("a.csv", "entity\n{}\n", read_name_lists),
        ("a.jsonl", '\n{{"text": "{}"}}\n', documents),
        ("a.conll", "a O\n{} O\n", read_conll),
    ],
)
def test_a_long_line_is_refused_by_its_number(tmp_path, monkeypatch, name, template, read):
    monkeypatch.setattr(limits, "LONGEST_LINE", 100)
    (tmp_path / name).write_text(template.format("x" * 80))
    assert read(tmp_path / name)
    (tmp_path / name).write_text(template.format("x" * 101))
    with pytest.raises(InputError, match="line 2: the line is longer than 100 characters"):
        read(tmp_path / name)


def test_a_long_document_in_a_table_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "LONGEST_LINE", 100)
    with pytest.raises(InputError, match="line 2: the text is longer than 100"):
        documents(pd.DataFrame({"text": ["x" * 100, "x" * 101]}))


@pytest.mark.parametrize("suffix", ["gz", "zst", "xz", "bz2"])
def test_a_file_that_expands_too_far_is_refused_before_it_is_parsed(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(limits, "FREE_EXPANSION", 100_000)
    path = tmp_path / f"a.txt.{suffix}"
    with xopen(path, "wt", threads=0, compresslevel=6) as stream:
        stream.write("first\n\n" + "\n" * 3_000_000)
    with pytest.raises(InputError, match="over 500 times its size"):
        next(read_documents(path))
    text = random.Random(0).randbytes(200_000).hex(" ", 4)
    with xopen(path, "wt", threads=0) as stream:
        stream.write(text)
    assert " ".join(document.text for document in documents(path)) == text


def test_expansion_is_watched_past_the_start_too(monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION", 0)
    monkeypatch.setattr(limits, "MOST_EXPANSION", 1)
    stored = io.BytesIO()
    stored.seek(2_000_000)
    stream = limits.metered(io.BytesIO(bytes(3_000_000)), stored, "a.gz")
    assert stream.read(10) == bytes(10)
    with pytest.raises(InputError, match=r"a\.gz decompresses to over"):
        stream.read()


def test_workbooks_and_parquet_are_refused_by_their_stated_size(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION", 100_000)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", " " * 3_000_000)
    pd.DataFrame({"entity": ["x" * 3_000_000]}).to_parquet(
        tmp_path / "a.parquet", compression="zstd"
    )
    for name in ("a.xlsx", "a.parquet"):
        with pytest.raises(InputError, match="over 500 times its size"):
            read_name_lists(tmp_path / name)
    monkeypatch.setattr(limits, "LARGEST_WHOLE", 100)
    with pytest.raises(InputError, match="over 100 bytes"):
        read_name_lists(tmp_path / "a.xlsx")


def test_a_tagger_refuses_endless_sentences_and_types(tmp_path, monkeypatch):
    monkeypatch.setattr(conll, "LONGEST_SENTENCE", 3)
    (tmp_path / "a").write_text("a O\n" * 3 + "\n" + "a O\n" * 4)
    with pytest.raises(InputError, match="line 8: the sentence passes the limit of 3"):
        read_conll(tmp_path / "a")
    with pytest.raises(InputError, match="201 types"):
        Tagger.fit([Sentence(["a"], (), [(0, 1, str(kind))]) for kind in range(201)])


@pytest.mark.parametrize(
    "row",
    [
        "1\t2\ta\tb\tr\t" + "a b " * 501 + "###END###",
        "1\t2\t0\tr\ty\t" + "[a]1 [b]2 " * 501 + "\ta\tb\t.",
        json.dumps({"sentText": "a b " * 501, "entityMentions": [{"text": "a"}, {"text": "b"}]}),
    ],
    ids=["lin", "hoffmann", "cotype"],
)
def test_names_that_fill_a_sentence_are_refused(tmp_path, row):
    (tmp_path / "a").write_text(row)
    with pytest.raises(InputError, match="line 1: the names occur more than 1,000 times"):
        read_instances(tmp_path / "a")
