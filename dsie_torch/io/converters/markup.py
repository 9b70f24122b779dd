"""From a tree of HTML or XML to a paragraph a line."""

from collections import Counter
from collections.abc import Callable
from html.entities import html5
from typing import Any

from lxml import etree

from dsie_torch.io.wrapping import unwrapped

LINE, CELL = "\0", "\1"  # which no markup can hold
# No file or address that a document names is opened, and no entity is expanded.
SAFE: dict[str, Any] = {"resolve_entities": False, "no_network": True, "load_dtd": False}


def tag_of(element: Any) -> str:
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def text_of(root: Any, gap: Callable[[Any], str | None], notes: Counter[str]) -> str:
    """`gap` gives what parts an element from its neighbours, or None to leave it out."""
    pieces: list[str] = []
    gaps: list[str] = []
    walk = etree.iterwalk(root, ("start", "end"))
    for event, element in walk:
        if event == "end":
            pieces += gaps.pop(), (element.tail or "") if gaps else ""
        elif element.tag is etree.Entity:
            gaps.append("")
            pieces.append(html5.get(f"{element.name};", ""))
            notes["XML entities that were not expanded"] += not pieces[-1]
        elif (own := gap(element)) is None:
            gaps.append("")
            walk.skip_subtree()
        else:
            gaps.append(own)
            text = element.text or ""
            pieces += own, unwrapped(text).replace("\n", LINE) if element.tag == "pre" else text
    rows = (line.split(CELL) for line in "".join(pieces).replace("\xad", "").split(LINE))
    lines = (" | ".join(filter(None, (" ".join(cell.split()) for cell in row))) for row in rows)
    return "\n".join(filter(None, lines))
