"""PDFs. They hold placed lines, so the paragraphs are rebuilt from where those stand."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import accumulate, pairwise
from pathlib import Path
from statistics import median_low
from typing import Any, NamedTuple

import pypdfium2 as pdfium

from dsie_torch.io import limits
from dsie_torch.io.converters import Part, Unreadable
from dsie_torch.io.files import whole_bytes
from dsie_torch.io.wrapping import UNSPACED, ended

_HYPHEN = "\x02"  # PDFium's mark for one that ends a line
_LINE = re.compile(f"[^\\s{_HYPHEN}](?:[^\r\n{_HYPHEN}]*[^\\s{_HYPHEN}])?{_HYPHEN}?")
_FIRST_WORD = re.compile(f"[^\\s{UNSPACED}-]+-?|.")
_TIGHT = re.compile(f"[{UNSPACED}]\n[{UNSPACED}]|\\w-\n\\w|-\n-|\n[,.;)] ")
_BROKEN = re.compile(f"(\\w*){_HYPHEN}(\\w*)")
_BULLET = re.compile("[\u2022\u25aa\u25cf\u25e6\uf0b7*] ")
_NEAR = 8  # lines on each side that show a column's edge


class _Line(NamedTuple):
    text: str
    page: int
    left: float
    right: float
    bottom: float
    lowest: float  # that of its end, since PDFium may give several lines as one
    height: float
    first_word: float  # its width
    marginal: bool  # at the top or the foot of its page


def _lines(page: Any, number: int) -> Iterator[_Line]:
    with closing(page), closing(page.get_textpage()) as placed:
        # One by one, since the library's own string does not keep in step with its boxes.
        codes = (pdfium.raw.FPDFText_GetUnicode(placed, at) for at in range(placed.count_chars()))
        text, (_, foot, _, top) = "".join(chr(min(c, 0x10FFFF)) for c in codes), page.get_bbox()
        for line in _LINE.finditer(text):
            word = _FIRST_WORD.match(line[0])
            edges = line.start(), line.start() + (word.end() - 1 if word else 0), line.end() - 1
            first, inner, last = (placed.get_charbox(at, loose=True) for at in edges)
            own = line[0].encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            own = re.sub("[\ufb00-\ufb06]", lambda one: unicodedata.normalize("NFKC", one[0]), own)
            yield _Line(
                " ".join(re.sub("[\0\1\3-\x08\xad]", "", own).split()),
                number,
                min(first[0], last[0]),
                max(first[2], last[2]),
                first[1],
                last[1],
                max(first[3] - first[1], last[3] - last[1]),
                inner[2] - first[0],
                min(first[1] - foot, top - first[3]) < 0.09 * (top - foot),
            )


def _without_running_lines(lines: list[_Line], pages: int) -> list[_Line]:
    """Headers, footers and page numbers would land inside the sentences that cross pages."""
    keys = [(re.sub(r"\d+", "", line.text), round(line.bottom / 6)) for line in lines]
    counts = Counter(key for key, line in zip(keys, lines, strict=True) if line.marginal)
    return [line for key, line in zip(keys, lines, strict=True) if counts[key] < max(2, pages / 3)]


def _with_header_last(lines: list[_Line]) -> list[_Line]:
    """One page cannot show that its header recurs. It is kept, but is not the opening sentence."""
    size = next((at for at, line in enumerate(lines) if not line.marginal), 0)
    if not size:
        return lines
    last, body = lines[size - 1 : size + 1]
    apart = last.height <= body.height and last.lowest - body.bottom > 3 * last.height
    return lines[size:] + lines[:size] if apart else lines


def _goes_on(lines: list[_Line], at: int) -> bool:
    """Whether line `at` carries on the paragraph of the one before."""
    above, line = lines[at - 1], lines[at]
    drop, size = above.lowest - line.bottom, above.height
    if above.page == line.page and abs(drop) < size / 2 and 0 <= line.left - above.right + 1 < size:
        return True  # the same line, after a raised mark
    if _BULLET.match(line.text) or abs(line.height - size) > 0.2 * size:
        return False
    near = lines[max(at - _NEAR, 0) : at + _NEAR]
    drops = (one.lowest - two.bottom for one, two in pairwise(near))
    usual = min(median_low([one for one in drops if one > size / 2] or [size]), 2.2 * size)
    apart = above.page == line.page and drop > 1.25 * usual
    if line.text[:1].islower() and not ended(above.text):
        return not apart or drop < 2.5 * size
    # A headline may be wider than its column.
    edge = max(
        one.right
        for one in near
        if abs(one.left - above.left) <= 3 * size and abs(one.height - size) <= 0.2 * size
    )
    full = above.right + line.first_word + size > edge and above.right - above.left > 10 * size
    return full and not apart


def _mended(pages: list[str]) -> list[str]:
    """A hyphen at a line's end stays or goes as the document spells the word, or most such."""
    whole = "".join(pages).lower()
    words = Counter(re.findall(r"\w+", _BROKEN.sub(" ", whole)))
    words.update(re.findall(r"\b(?=(\w+-\w+))", whole))
    leads = {two: words["".join(two)] - words["-".join(two)] for two in _BROKEN.findall(whole)}
    usual = sum((lead > 0) - (lead < 0) for lead in leads.values())

    def mend(found: re.Match[str]) -> str:
        one, two = found[1].lower(), found[2].lower()
        compound = not found[2][:1].islower() or (len(one) > 3 and words[one] and words[two])
        lead = leads.get((one, two)) or (0 if compound else usual)
        return ("" if lead > 0 else "-").join(found.groups())

    return [_BROKEN.sub(mend, page).replace(_HYPHEN, "-") for page in pages]


def read(file: Path, notes: Counter[str]) -> Iterator[Part]:
    try:
        document = pdfium.PdfDocument(whole_bytes(file))
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise Unreadable("is encrypted: save a copy with no password") from error
        raise
    lines: list[_Line] = []
    with closing(document):
        count, size = len(document), 0
        for number in range(count):
            lines += (own := [line for line in _lines(document[number], number + 1) if line.text])
            if (size := size + sum(len(line.text) for line in own)) > limits.LONGEST_LINE:
                raise Unreadable(f"holds a text of over {limits.LONGEST_LINE:,} characters")
    if not lines:
        raise Unreadable("has no text: if it is a scan, run OCR on it first")
    notes["pages with no text, such as scans"] += count - len({line.page for line in lines})
    lines = (
        _with_header_last(lines) if count == 1 else _without_running_lines(lines, count) or lines
    )
    pages: dict[int, list[str]] = {}
    for at, line in enumerate(lines):
        before, page, text = lines[at - 1].text if at else "", line.page, line.text
        if before.endswith(_HYPHEN):  # a broken word counts for the page where it starts
            word, space, text = text.partition(" ")
            pages[next(reversed(pages))].append(word + space)
        elif before:
            tight = _TIGHT.search(f"{before[-2:]}\n{text[:2]} ")
            gap = ("" if tight else " ") if _goes_on(lines, at) else "\n"
            pages[next(reversed(pages))].append(gap)
        if text:
            pages.setdefault(page, []).append(text)
    texts = _mended(["".join(parts) for parts in pages.values()])
    starts = list(accumulate(map(len, texts[:-1]), initial=0))
    yield Part("".join(texts), unit="page", numbers=[*pages], starts=starts)
