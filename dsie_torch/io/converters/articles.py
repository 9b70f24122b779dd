"""The XML of scholarly articles: PubMed, JATS and BioC, streamed an article at a time."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lxml import etree

from dsie_torch.io.converters import Part, Unreadable, web
from dsie_torch.io.converters.annotated import bioc_part
from dsie_torch.io.converters.markup import CELL, LINE, SAFE, tag_of, text_of
from dsie_torch.io.files import open_bytes

_RECORDS = {  # by the root's tag
    "PubmedArticleSet": ("PubmedArticle", "PubmedBookArticle"),
    "PubmedArticle": ("PubmedArticle",),
    "pmc-articleset": ("article",),
    "article": ("article",),
    "collection": ("document",),
}
_PUBMED = ".//ArticleTitle", ".//Abstract/AbstractText"
_JATS = "{*}front//{*}title-group/{*}article-title", "{*}front//{*}abstract", "{*}body"
_GAPS = dict.fromkeys(("p", "title", "label", "tr", "list-item", "term", "sec"), LINE)
_GAPS |= {"td": CELL, "th": CELL, "break": " ", "disp-formula": LINE}
_UNSEEN = "tex-math", "object-id", "ref-list"


def _gap(element: Any) -> str | None:
    tag = tag_of(element)
    # A citation's number would stick to the word before it.
    cited = element.get("ref-type") == "bibr" and not any(map(str.isalpha, element.text or ""))
    return None if cited or tag in _UNSEEN else _GAPS.get(tag, "")


def _as_json(element: Any) -> dict[str, Any]:
    """A part of a BioC document, in the shape that its JSON form has."""
    own = {f"{tag}s": [*map(_as_json, element.findall(tag))] for tag in ("passage", "sentence")}
    return own | {
        **{tag: element.findtext(tag) for tag in ("id", "offset", "text")},
        "infons": {infon.get("key"): infon.text for infon in element.findall("infon")},
        "locations": [one.attrib for one in element.findall("location")],
        "annotations": [*map(_as_json, element.findall("annotation"))],
    }


def _part(record: Any, notes: Counter[str]) -> Part:
    if record.tag == "document":
        notes["XML entities that were not expanded"] += len([*record.iter(etree.Entity)])
        return bioc_part(_as_json(record), notes)
    jats = tag_of(record) == "article"
    paths = (*_JATS, "{*}floats-group") if jats else _PUBMED
    texts = (text_of(one, _gap, notes) for path in paths for one in record.iterfind(path))
    pmid = record.findtext("{*}front//{*}article-id[@pub-id-type='pmid']" if jats else ".//PMID")
    return Part("\n".join(filter(None, texts)), (pmid or "").strip())


def read(file: Path, notes: Counter[str]) -> Iterator[Part]:
    keys = SAFE | {"remove_comments": True, "remove_pis": True}
    with open_bytes(file) as stream:
        root = tag_of(next(etree.iterparse(stream, ("start",), **keys))[1])
    if root == "html":
        yield from web.read(file, notes)
        return
    if root not in _RECORDS:
        raise Unreadable(f"is XML of <{root}>, and not PubMed, JATS or BioC")
    with open_bytes(file) as stream:
        tags = [f"{{*}}{tag}" for tag in _RECORDS[root]]
        for _, record in etree.iterparse(stream, tag=tags, **keys):
            yield _part(record, notes)
            record.clear()
