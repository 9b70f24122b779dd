import gzip
import io
import json
import re
import zipfile
from collections import Counter

import pandas as pd
import pytest
from docx.oxml import parse_xml

from dsie_torch.errors import InputError
from dsie_torch.io import limits
from dsie_torch.io.documents import Document, read_documents
from dsie_torch.io.scope import reading_files
from dsie_torch.text.citing import cite
from tests.io.samples import (
    ARTICLE,
    BIOC,
    PUBTATOR,
    as_docx,
    as_html,
    as_mail,
    as_markdown,
    as_pdf,
    pdf,
)

MAKERS = {"pdf": as_pdf, "docx": as_docx, "html": as_html, "md": as_markdown, "eml": as_mail}
ZINC = Document(
    "7", "Zinc é\nIt eases colds.", ((0, 4, "Chemical", "D015032"), (16, 21, "Disease"))
)


def read(folder, files, notes=None):
    for name, data in files.items():
        (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return list(read_documents(folder, notes))


def cited(document, words):
    start = document.text.index(words)
    return cite(document.places, start, start + len(words))


@pytest.mark.parametrize("kind", MAKERS)
def test_every_format_gives_the_same_paragraphs_also_when_compressed(tmp_path, kind):
    data, notes = MAKERS[kind](ARTICLE), Counter()
    found = read(tmp_path, {f"a.{kind}": data, f"b.{kind}.gz": gzip.compress(data)}, notes)
    assert found == [Document(name, "\n".join(ARTICLE)) for name in (f"a.{kind}", f"b.{kind}.gz")]
    assert not notes


@pytest.mark.parametrize("kind", ["pdf", "docx", "html", "eml"])
def test_a_file_with_no_suffix_is_told_by_its_start(tmp_path, kind):
    assert read(tmp_path, {"63": MAKERS[kind](ARTICLE)}) == [Document("63", "\n".join(ARTICLE))]


def test_a_passage_is_cited_by_its_own_page_or_line(tmp_path):
    files = {"a.pdf": as_pdf(ARTICLE, 3), "b.md": as_markdown(ARTICLE), "d.docx": as_docx(ARTICLE)}
    files["c.txt"] = b"\n" + as_mail(ARTICLE).partition(b"\n\n")[2].replace(b"&", b"&amp;")
    files["e.csv"] = "text\nRain\nOlav Berg left"
    [paged, marked, *_, wrapped, word, _, row] = read(tmp_path, files)
    assert [cited(paged, words) for words in ("Mira", "would buy Northern", "spring")] == [
        "a.pdf, page 1",
        "a.pdf, pages 1-2",
        "a.pdf, page 3",
    ]
    for document, name in ((marked, "b.md"), (wrapped, "c.txt")):
        lines = (tmp_path / name).read_text().split("\n")
        line = next(at for at, text in enumerate(lines, 1) if "fleet" in text)
        assert cited(document, "fleet") == f"{name}, line {line}"
    assert (cited(word, "Olav"), cited(row, "Olav")) == ("d.docx", "e.csv, line 3")


def test_a_wide_headline_parts_no_sentence_of_its_column(tmp_path):
    article = ["Wide " * 14 + "headline", "It bought " + "Northern Yards " * 12 + "today."]
    assert article[1] in read(tmp_path, {"a.pdf": as_pdf(article, 9)})[0].text.split("\n")


def test_the_header_of_a_single_page_is_kept_but_does_not_open_the_text(tmp_path):
    [found] = read(tmp_path, {"a.pdf": as_pdf(ARTICLE, 40)})
    assert found.text.split("\n") == [*ARTICLE, "page 1", "Yearly report"]
    [titled] = read(tmp_path, {"a.pdf": pdf([[(760, 14, "Title"), (700, 10, "Rain fell.")]])})
    assert titled.text == "Title\nRain fell."


def test_a_hyphen_that_ends_a_line_follows_the_spelling_of_the_document(tmp_path):
    lines = "The shipyard is well-known. A ship-", "yard that is as well-", "known is rare."
    data = pdf([[(700 - 12 * at, 10, line) for at, line in enumerate(lines)], []])
    [found] = read(tmp_path, {"a.pdf": data}, notes := Counter())
    assert found.text == "The shipyard is well-known. A shipyard that is as well-known is rare."
    assert notes == {"in a.pdf, pages with no text, such as scans": 1}


def test_word_text_is_read_as_shown_with_its_tables_and_tracked_changes(tmp_path):
    def change(document):
        space = f"xmlns:w='{document.element.nsmap['w']}'"
        for tag, inner, text in (("del", "delText", "sold"), ("ins", "t", "bought")):
            run = f"<w:{tag} {space}><w:r><w:{inner}>{text}</w:{inner}></w:r></w:{tag}>"
            document.paragraphs[0]._p.append(parse_xml(run))
        for cell, text in zip(document.add_table(1, 2).rows[0].cells, "AB", strict=True):
            cell.text = text

    assert read(tmp_path, {"a.docx": as_docx(["Mira "], change)})[0].text == "Mira bought\nA | B"


def test_a_page_is_in_the_encoding_that_it_declares(tmp_path):
    page = "<meta charset={}><p>Żmij</p></body></html><p>left"
    files = {f"{codec}.html": page.format(codec).encode(codec) for codec in ("cp1250", "utf-16")}
    files["wrong.html"] = page.format("utf-8").encode("cp1250")
    found = read(tmp_path, files, notes := Counter())
    assert [one.text for one in found] == ["Żmij\nleft"] * 2
    assert "wrong.html is not text in utf-8" in next(iter(notes))
    with reading_files("cp1250:wrong.html"):
        assert [one.text for one in read_documents(tmp_path)] == ["Żmij\nleft"] * 3


def test_attachments_and_the_messages_of_a_mailbox_are_documents(tmp_path):
    attached = [("../r.pdf", as_pdf(ARTICLE)), ("scan.pdf", pdf([[]])), ("logo.png", b"\0")]
    box = (
        b"From a\n" + as_mail(["One", "> Rain"]) + b"\nFrom b\n" + as_mail(["Two", "Sun"], attached)
    )
    found = read(tmp_path, {"a.mbox": box}, notes := Counter())
    assert found == [
        Document("a.mbox/1", "One\nRain"),
        Document("a.mbox/2", "Two\nSun"),
        Document("a.mbox/2/../r.pdf", "\n".join(ARTICLE)),
    ]
    assert len(notes) == 2 and "scan.pdf has no text" in next(iter(notes))


def test_bioc_and_pubtator_bring_their_mentions_and_ids(tmp_path):
    mention = {"infons": {"MESH": "D1"}, "text": "Zinc", "locations": [{"offset": 3, "length": 4}]}
    passage = {"infons": {}, "offset": 0, "text": "é Zinc", "annotations": [mention]}
    files = {"a.xml": BIOC, "b.txt": PUBTATOR}
    files["c.json"] = json.dumps({"documents": [{"id": 9, "passages": [passage]}]})
    in_bytes = Document("9", "é Zinc", ((2, 6, None, "D1"),))
    assert read(tmp_path, files, notes := Counter()) == [
        ZINC,
        ZINC,
        Document("8", "Rain"),
        in_bytes,
    ]
    assert sorted(notes.values()) == [1, 1, 1]  # a misplaced mention, a relation, the format


def test_articles_are_read_and_no_entity_or_named_file_is_expanded(tmp_path):
    (secret := tmp_path / ".secret").write_text("hidden")
    (dtd := tmp_path / ".dtd").write_text('<!ENTITY outer "hidden">')
    head = f'<!DOCTYPE a SYSTEM "{dtd}" [<!ENTITY own SYSTEM "{secret.as_uri()}">]>'
    text = "Zinc&ndash;<i>salts</i>&own;&outer; help"
    files = {
        "a.nxml": f"{head}<article><body><sec><title>Aim</title><p>{text}<xref ref-type='bibr'>1"
        "</xref>.</p></sec></body><back><ref-list>Holt</ref-list></back></article>",
        "b.xml": f"{head}<PubmedArticleSet><PubmedArticle><PMID>5</PMID><ArticleTitle>Aim"
        f"</ArticleTitle><Abstract><AbstractText>{text}.</AbstractText></Abstract></PubmedArticle>"
        "</PubmedArticleSet>",
    }
    expected = [Document(name, "Aim\nZinc\u2013salts help.") for name in ("a.nxml", "5")]
    assert read(tmp_path, files, notes := Counter()) == expected
    assert notes == {f"in {name}, XML entities that were not expanded": 2 for name in files}


def test_a_word_file_and_nested_entities_expand_nothing(tmp_path):
    (secret := tmp_path / ".secret").write_text("hidden")
    head = f'<!DOCTYPE a [<!ENTITY own SYSTEM "{secret.as_uri()}">]><w:document'.encode()
    with (
        zipfile.ZipFile(io.BytesIO(as_docx(["Rain"]))) as old,
        zipfile.ZipFile(tmp_path / "a.docx", "w") as new,
    ):
        for name in old.namelist():
            part = old.read(name).replace(b"<w:document", head)
            new.writestr(name, part.replace(b"Rain", b"Rain &own;"))
    nested = "".join(f'<!ENTITY e{at + 1} "{f"&e{at};" * 9}">' for at in range(4))
    article = f'<!DOCTYPE a [<!ENTITY e0 "hidden">{nested}]><article><body>&e4;</body></article>'
    found = read(tmp_path, {"b.xml": article, "c.md": "Sun"}, notes := Counter())
    assert found == [Document("c.md", "Sun")] and notes["unreadable files in all"] == 2


LOCK = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'a1' * 32}>/U<{'b2' * 32}>>>/ID[<01><01>]"
UNREADABLE = {
    "scan.pdf": (pdf([[]]), "has no text: if it is a scan"),
    "locked.pdf": (pdf([[]], LOCK), "is encrypted"),
    "cut.pdf": (as_pdf(ARTICLE)[:90], "is damaged"),
    "locked.docx": (b"\xd0\xcf\x11\xe0", "is encrypted"),
    "cut.docx": (b"PK\x03\x04", "is damaged"),
    "old.doc": (b"\xd0\xcf\x11\xe0", "must be saved as DOCX"),
    "locked.eml": (b"Content-Type: application/pkcs7-mime\n\nAA", "is encrypted"),
    "empty.html": (b"<script>show()</script>", "holds no text"),
    "deep.html": (b"<div>" * 3000 + b"Rain", "is damaged at line 1"),
    "cut.xml": (BIOC[:99], "is damaged"),
    "other.xml": (b"<rss/>", "is XML of <rss>"),
    "odd.pubtator": ("7|t|Rain\nSun", "line 2: not a passage"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_a_file_that_gives_no_text_is_named_and_the_rest_go_on(tmp_path, name):
    data, problem = UNREADABLE[name]
    with pytest.raises(InputError, match=f"^{name},? {problem}"):
        read(tmp_path, {name: data})
    assert read(tmp_path, {"z.md": "Rain"}, notes := Counter()) == [Document("z.md", "Rain")]
    assert re.match(f"not read: {name},? {problem}", next(iter(notes)))
    assert notes["unreadable files in all"] == 1


@pytest.mark.parametrize("kind", MAKERS)
@pytest.mark.parametrize("limit", ["LONGEST_LINE", "LARGEST_WHOLE"])
def test_the_limits_hold(tmp_path, monkeypatch, kind, limit):
    monkeypatch.setattr(limits, limit, 200)
    with pytest.raises(InputError, match=f"a.{kind} holds .*over 200 "):
        read(tmp_path, {f"a.{kind}": MAKERS[kind](ARTICLE)})


def test_a_word_file_may_not_expand_without_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION", 0)
    monkeypatch.setattr(limits, "MOST_EXPANSION", 2)
    with pytest.raises(InputError, match=r"a\.docx decompresses to over"):
        read(tmp_path, {"a.docx": as_docx(ARTICLE)})


def test_every_real_file_but_the_scan_gives_text_with_no_markup(real_data):
    found = list(read_documents(real_data / "documents", notes := Counter()))
    missing = {file.name for file in (real_data / "documents").iterdir()}
    assert missing - {one.places.file for one in found} == {"loremipsum-flat.pdf"}
    assert notes["unreadable files in all"] == 1
    assert not [one.id for one in found if re.search(r"</\w+>|&\w+;|\|t\||[\0-\x08]", one.text)]


def test_texts_as_python_holds_them():
    class Dataset:
        column_names = ["text", "id"]  # noqa: RUF012

        def __iter__(self):
            return iter([{"text": "Rain", "id": "k"}])

    for source in (pd.Series({"k": "Rain", "j": None}), Dataset(), iter(Dataset())):
        assert list(read_documents(source)) == [Document("k", "Rain")]
    for text in (
        "Mira founded Brightlane",
        "It rained.",
        "One\ntwo",
        "林海川创办了公司。",
        "a b " * 9999,
    ):
        assert list(read_documents(text)) == [Document("0", text)]
    for path in ("news", "old news", "my old news.txt", "my old/news files"):
        with pytest.raises(InputError, match="no such file"):
            list(read_documents(path))
    with pytest.raises(InputError, match="no such file"), reading_files(paths=True):
        list(read_documents("my old news"))
