import json
import random
import re
import textwrap
from collections import Counter

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsie_torch.errors import InputError
from dsie_torch.io import plain
from dsie_torch.io.documents import Document, document_files, read_documents
from dsie_torch.io.scope import reading_files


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
    monkeypatch.setattr(plain, "LONGEST_DOCUMENT", 100)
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
    assert list(read_documents({"k": "a"})) == [Document("k", "a")]


def articles(count=60):
    """Each a headline and four paragraphs."""
    rng = random.Random(0)
    words = "Mira Holt said that the well-known firm of Oslo would buy a northern shipyard".split()  # noqa: SIM905

    def paragraph():
        while True:  # a full last line could not be told from a wrapped one
            text = " ".join(f"The {' '.join(rng.choices(words, k=18))}." for _ in range(2))
            if len(textwrap.wrap(text, 72)[-1]) < 50:
                return text

    return [[f"Story {at}", *(paragraph() for _ in range(4))] for at in range(count)]


def laid_out(article, between, margin):
    return between.join(textwrap.fill(paragraph, margin) for paragraph in article)


@pytest.mark.parametrize(
    ("margin", "inside", "between"),
    [(999, "\n", "\n\n"), (72, "\n", "\n\n"), (72, "\n\n", "\n\n\n"), (999, " ", "\n")],
)
def test_every_layout_of_one_file_gives_the_articles_and_their_lines(
    tmp_path, margin, inside, between
):
    text = between.join(laid_out(article, inside, margin) for article in articles())
    (tmp_path / "a.txt").write_text(text)
    lines, found = text.split("\n"), list(read_documents(tmp_path))
    assert [one.text for one in found] == [inside.join(article) for article in articles()]
    for at, document in enumerate(found):
        assert lines[int(document.id.removeprefix("a.txt:")) - 1].startswith(f"Story {at}")


@pytest.mark.parametrize("count", [2, 8])
@pytest.mark.parametrize(("margin", "inside"), [(999, "\n\n"), (72, "\n\n"), (72, "\n")])
def test_a_file_for_each_article(tmp_path, margin, inside, count):
    for at, article in enumerate(articles(count)):
        (tmp_path / f"{at}.txt").write_text(laid_out(article, inside, margin))
    assert list(read_documents(tmp_path)) == [
        Document(f"{at}.txt:1", inside.join(article)) for at, article in enumerate(articles(count))
    ]


def test_files_of_several_articles_stay_divided_and_a_layout_can_be_stated(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text("\n\n".join(map("\n".join, articles(3))))
    for layout, count in {None: 6, "files": 2, "lines": 30, "blocks": 6, "gaps": 2}.items():
        with reading_files(layout=layout):
            assert len(list(read_documents(tmp_path))) == count
    with pytest.raises(InputError, match="layout=rows"), reading_files(layout="rows"):
        pass


def test_a_guessed_layout_is_noted(tmp_path):
    (tmp_path / "a.txt").write_text("Rain fell\n" * 70)
    notes = Counter()
    assert len(list(read_documents(tmp_path, notes))) == 70
    assert notes == {"lines read as a document each (see layout=)": 70}


def test_wrapped_text_in_a_table_or_in_memory_keeps_its_offsets():
    [article] = articles(1)
    text = "\n".join(textwrap.fill(part, 72, break_on_hyphens=False) for part in article)
    for source in ([text], pd.DataFrame({"text": [text], "mentions": [[[0, 5]]]})):
        assert [document.text for document in read_documents(source)] == ["\n".join(article)]


def test_wrapped_text_with_no_spaces_gains_none(tmp_path):
    text = "林海川在北方创办了一家造船公司。" * 20
    (tmp_path / "a.txt").write_text(textwrap.fill(text, 50), "utf-8")
    assert [document.text for document in read_documents(tmp_path)] == [text]


def test_linked_folders_are_read_once_and_a_broken_link_is_noted(tmp_path):
    for name in ("docs", "elsewhere"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.txt").write_text(name)
    links = {"more": "../elsewhere", "same": "../elsewhere", "circle": ".", "gone.txt": "nothing"}
    for name, target in links.items():
        (tmp_path / "docs" / name).symlink_to(target)
    notes = Counter()
    found = [document[:2] for document in read_documents(tmp_path / "docs", notes)]
    assert found == [("a.txt:1", "docs"), ("more/a.txt:1", "elsewhere")]
    assert notes == {"file with no documents: gone.txt": 1}


@pytest.mark.parametrize("content", ['{"id": "k", "text": "Rain"}', "id,text\nk,Rain"])
def test_a_table_with_no_suffix_is_told_by_its_start(tmp_path, content):
    (tmp_path / "63").write_text(content)
    assert list(read_documents(tmp_path / "63")) == [Document("k", "Rain")]


@pytest.mark.parametrize(
    ("unit", "mentions"),
    [
        ("count bytes", [[10, 14], [21, 25]]),
        ("count UTF-16", [[7, 11], [18, 22]]),
        ("count tokens", [[2, 3], [4, 5]]),
        ("include the end", [[6, 9], [17, 20]]),
    ],
)
def test_offsets_in_another_unit_are_refused(unit, mentions):
    text = "🎉 Zoë Mira hired Olav from the northern yard"
    right = {"text": text, "mentions": [[6, 10], [17, 21]]}
    wrong, notes = right | {"mentions": mentions}, Counter()
    with pytest.raises(InputError, match=f"line 1: .* seem to {unit}"):
        list(read_documents(pd.DataFrame([wrong] * 2)))
    assert len(list(read_documents(pd.DataFrame([right] * 3 + [wrong]), notes))) == 4
    assert "cut a word" in next(iter(notes))
