import json
import re
import textwrap
from collections import Counter

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsie_torch.errors import InputError
from dsie_torch.io import documents
from dsie_torch.io.documents import Document, document_files, read_documents


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_plain_text(tmp_path, encoding):
    text = "\r\nS&amp;P rose.\r\nCafé cut&copy;\r\n \r\n\r\nR&D; next\r\n"
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert list(read_documents(tmp_path / "a.txt")) == [
        Document("a.txt:2", "S&P rose.\nCafé cut©"),
        Document("a.txt:6", "R&D; next"),
    ]


@given(st.text("ab \n"))
def test_plain_text_splits_as_a_regex_does(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "split.txt"
    path.write_text(text)
    expected = [part.strip() for part in re.split(r"\n *\n", text) if part.strip()]
    assert [document.text for document in read_documents(path)] == expected


@pytest.mark.parametrize("separator", ["\n", " "])
def test_a_file_with_no_blank_lines_comes_in_bounded_pieces(tmp_path, monkeypatch, separator):
    monkeypatch.setattr(documents, "LONGEST_PLAIN_DOCUMENT", 100)
    lines = [f"Line {number} ends." for number in range(500)]
    (tmp_path / "a.txt").write_text(separator.join(lines))
    texts = [document.text for document in read_documents(tmp_path / "a.txt")]
    assert max(map(len, texts)) <= 100
    assert separator.join(texts) == separator.join(lines)


def test_hard_wrapped_paragraphs_are_joined_and_other_lines_are_not(tmp_path):
    sentence = "Mira Holt founded Brightlane in the old harbour district of Oslo."
    wrapped = textwrap.fill(" ".join([sentence] * 5), 72)
    others = ["\n".join([line] * 4) for line in (sentence, sentence[:-1])]
    others.append(f"{sentence[:50]}\n{sentence} {sentence}")  # a headline
    (tmp_path / "a.txt").write_text("\n\n".join([wrapped, *others]))
    texts = [document.text for document in read_documents(tmp_path / "a.txt")]
    assert texts == [" ".join([sentence] * 5), *others]


def test_a_folder_passes_over_other_tables_and_says_so(tmp_path, monkeypatch):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "b.txt").write_text("Two")
    (tmp_path / "a.csv").write_text('ID;Text\n007;"One\nline"\n8;\n')
    pd.DataFrame({"text": ["Three"]}).to_parquet(tmp_path / "z.parquet")
    (tmp_path / "facts.csv").write_text("head,relation,tail\na,r,b\n")
    (tmp_path / "logo.png").write_bytes(b"\0\0")
    (tmp_path / ".hidden.txt").write_text("No")
    skipped = Counter()
    assert [document[:2] for document in read_documents(tmp_path, skipped)] == [
        ("007", "One\nline"),
        ("sub/b.txt:1", "Two"),
        ("z.parquet:1", "Three"),
    ]
    assert set(skipped) == {
        "row with no text",
        "file with no documents: facts.csv",
        "file with no documents: logo.png",
    }
    monkeypatch.setenv("HOME", str(tmp_path))
    assert document_files("~/*.csv") == [tmp_path / "a.csv"]
    with pytest.raises(InputError, match="needs a header with the columns text"):
        list(read_documents(tmp_path / "facts.csv"))
    with pytest.raises(InputError, match="no such file"):
        list(read_documents(tmp_path / "*.doc"))


def test_own_mentions_keep_their_offsets_and_are_checked(tmp_path):
    path, text = tmp_path / "a.jsonl", "S&amp;P hired Mira"
    mentions = [[0, 7], {"start": 14, "end": 18, "type": "PER", "text": "Mira"}]
    path.write_text(json.dumps({"id": 1, "text": text, "mentions": mentions}))
    assert list(read_documents(path)) == [Document("1", text, ((0, 7, None), (14, 18, "PER")))]
    for wrong in ([3, 99], {"start": 2, "end": 3, "text": "Mira"}, "Mira", 4):
        path.write_text("\n" + json.dumps({"text": text, "mentions": [wrong]}))
        with pytest.raises(InputError, match="line 2: a mention is"):
            list(read_documents(path))


def test_documents_in_memory():
    own = Document("x", "&amp;")
    assert list(read_documents(["a &amp; b", " ", own])) == [Document("0", "a & b"), own]
    assert list(read_documents(pd.DataFrame({"Text": ["a", None]}))) == [Document("row:1", "a")]
