"""Web pages, without their scripts and menus."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lxml import etree

from dsie_torch.io.converters import Part, Unreadable
from dsie_torch.io.converters.markup import CELL, LINE, text_of
from dsie_torch.io.decoding import whole_text
from dsie_torch.io.files import whole_bytes
from dsie_torch.io.scope import named_encoding

_BLOCK = re.compile(
    "address|article|blockquote|body|br|caption|center|d[dlt]|details|div|fig(caption|ure)"
    "|footer|form|h[1-6r]|header|li|main|[ou]l|p|pre|section|summary|table|tr|aside"
)
# Not the whole head, in which the parser leaves an <article> that no <body> precedes.
_UNSEEN = re.compile("title|script|style|noscript|template|svg|select|button|iframe|rt|rp")
_HIDDEN = re.compile(r"(?i)display\s*:\s*none")
_ROLES = "navigation", "banner", "contentinfo", "search", "dialog"
_DECLARED = re.compile(rb"""(?i)<(?:meta[^>]+charset|\?xml[^>]+encoding)\s*=\s*["']?([\w-]+)""")


def _size(texts: Any) -> int:
    return len("".join("".join(texts).split()))


def _is_furniture(element: Any) -> bool:
    """What the site puts around each of its pages."""
    if element.tag in ("footer", "aside"):
        return next(element.iterancestors("article", "main", "blockquote"), None) is None
    if element.tag == "ul":  # a menu is nothing but links
        return 0 < _size(element.xpath(".//a[@href]//text()")) == _size(element.itertext())
    return element.tag == "nav" or element.get("role") in _ROLES


def _gap(element: Any) -> str | None:
    hidden = "hidden" in element.attrib or _HIDDEN.search(element.get("style", ""))
    # Some pages hide all their text until a script has run.
    if (hidden and element.tag not in ("html", "body")) or _UNSEEN.fullmatch(element.tag):
        return None
    if _is_furniture(element):
        return None
    if element.tag == "sup" and element.find("a") is not None:  # the mark of a footnote
        return None
    return LINE if _BLOCK.fullmatch(element.tag) else CELL if element.tag in ("td", "th") else ""


def html_text(markup: str, notes: Counter[str]) -> str:
    keys: dict[str, Any] = {"remove_comments": True, "remove_pis": True, "huge_tree": True}
    parser = etree.HTMLParser(encoding="utf-8", no_network=True, **keys)
    # A browser shows what follows the closing tags, and this parser would drop it.
    markup = re.sub(r"(?i)</(html|body)\s*>|[\0\1]", "", markup)
    root = etree.fromstring(markup.encode("utf-8", "replace") or b" ", parser)
    for error in parser.error_log.filter_from_fatals() if root is not None else ():
        raise Unreadable(f"is damaged at line {error.line}: {error.message.strip()}")
    return "" if root is None else text_of(root, _gap, notes)


def _markup(file: Path) -> str:
    """In the encoding that the page declares, unless the user has named one for it."""
    data = whole_bytes(file)
    marks = {codecs.BOM_UTF8: "utf-8-sig", b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16"}
    declared = [codec for mark, codec in marks.items() if data.startswith(mark)]
    declared += [codec.decode().lower() for codec in _DECLARED.findall(data[:4096])]
    if not declared or named_encoding(file):
        return whole_text(file)
    codec = {"iso-8859-1": "cp1252", "gb2312": "gb18030"}.get(declared[0], declared[0])  # as HTML5
    try:
        return data.decode(codec)
    except (UnicodeError, LookupError) as error:
        advice = f"state its encoding, as in encoding=cp1252:{file.name}"
        raise Unreadable(f"is not text in {declared[0]}, as it declares: {advice}") from error


def read(file: Path, notes: Counter[str]) -> Iterator[Part]:
    yield Part(html_text(_markup(file), notes))
