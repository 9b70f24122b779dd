"""Markdown, without its marks."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

from markdown_it import MarkdownIt

from dsie_torch.io.converters import Part
from dsie_torch.io.converters.web import html_text
from dsie_torch.io.decoding import whole_text

_FRONT_MATTER = re.compile(r"(?s)\A---\n(?=\w+:).*?\n---\n")


def _pieces(source: str, notes: Counter[str]) -> Iterator[tuple[int, str]]:
    """The text in order, each piece with its line."""
    line, cell = 0, ""
    for block in MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(source):
        line = block.map[0] + 1 if block.map else line
        if block.type == "html_block":
            yield line, html_text(block.content, notes) + "\n"
        elif block.type in ("fence", "code_block"):
            yield from enumerate(block.content.splitlines(True), line + (block.type == "fence"))
        elif block.type in ("td_open", "th_open"):
            yield line, cell
            cell = " | "
        elif block.type in ("paragraph_close", "heading_close", "tr_close"):
            yield line, "\n"
            cell = ""
        for token in block.children or ():
            if token.type in ("text", "code_inline"):
                yield line, token.content
            elif token.type in ("softbreak", "hardbreak"):
                yield line, " " if token.type == "softbreak" else "\n"
                line += 1
            elif token.type == "html_inline" and token.content.lower().startswith("<br"):
                yield line, "\n"


def read(file: Path, notes: Counter[str]) -> Iterator[Part]:
    source = _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), whole_text(file))
    pieces = list(_pieces(source, notes))
    starts = list(accumulate((len(text) for _, text in pieces[:-1]), initial=0))
    text = "".join(text for _, text in pieces).rstrip()
    yield Part(text, unit="line", numbers=[line for line, _ in pieces], starts=starts)
