"""Word files: the body with its tables and text boxes, then the footnotes and endnotes."""

import io
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import docx
from lxml import etree

from dsie_torch.io import limits
from dsie_torch.io.converters import Part, Unreadable
from dsie_torch.io.converters.markup import CELL, LINE, SAFE, tag_of, text_of
from dsie_torch.io.files import whole_bytes

_GAPS = {"tr": LINE, "tc": CELL, "br": LINE, "cr": LINE, "tab": " ", "ptab": " "}
# Deleted text, the codes of fields, a drawing's position and its second copy for old programs.
_UNSEEN = "del", "moveFrom", "instrText", "positionH", "positionV", "Fallback", "rt", "pPr"


def _gap(element: Any) -> str | None:
    tag = tag_of(element)
    if tag == "p":
        parent = element.getparent()
        return "" if tag_of(parent) == "tc" and len(parent.findall(element.tag)) == 1 else LINE
    return None if tag in _UNSEEN else _GAPS.get(tag, "")


def read(file: Path, notes: Counter[str]) -> Iterator[Part]:
    data = whole_bytes(file)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise Unreadable("is encrypted, or an old .doc file: save it as DOCX with no password")
    limits.checked_archive(file, data)
    main = docx.Document(io.BytesIO(data)).part
    links = main.rels.values()
    others = [
        link.target_part for link in links if link.reltype.endswith(("footnotes", "endnotes"))
    ]
    parser = etree.XMLParser(remove_blank_text=True, **SAFE)
    # The library's own `text` misses tracked insertions, content controls and text boxes.
    roots = [etree.fromstring(part.blob, parser) for part in (main, *others)]
    for hyphen in (one for root in roots for one in root.iter("{*}noBreakHyphen")):
        hyphen.text = "-"
    yield Part("\n".join(filter(None, (text_of(root, _gap, notes) for root in roots))))
