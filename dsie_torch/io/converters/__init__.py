"""Files that are neither plain text nor tables. A format's library loads with its first file."""

import importlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from dsie_torch.errors import InputError, require
from dsie_torch.io import limits
from dsie_torch.io.decoding import format_of
from dsie_torch.io.files import open_bytes
from dsie_torch.io.offsets import Mention

_READERS = {
    ".pdf": "pdf.read",
    ".docx": "word.read",
    **dict.fromkeys((".html", ".htm", ".xhtml"), "web.read"),
    **dict.fromkeys((".md", ".markdown"), "markdown.read"),
    ".eml": "mail.read",
    ".mbox": "mail.read_box",
    **dict.fromkeys((".xml", ".nxml", ".bioc"), "articles.read"),
    ".pubtator": "annotated.read_pubtator",
}
_SAVE_AS = {".doc": "DOCX", ".odt": "DOCX", ".rtf": "DOCX", ".pptx": "PDF", ".msg": "EML"}
# For files whose names do not tell: the suffixes that they go by, and how they start.
_SIGNATURES = {
    "pdf.read": ([""], rb"%PDF-"),
    "word.read": ([""], rb"(?s)PK\x03\x04.*word/"),
    "web.read": ([""], rb"(?is)(<\?xml[^>]*>\s*)?<(!doctype )?html"),
    "articles.read": ([""], rb"<\?xml|<!DOCTYPE (article|collection|Pubmed)"),
    "mail.read": ([""], rb"(?i)([\w-]+:.*\n([ \t].*\n)*)+(message-id|mime-version):"),
    "annotated.read_pubtator": (["", ".txt"], rb"[^\s|]+\|t\|"),
    "annotated.read_json": (["", ".json"], rb'(?s)[\[{](?=.*"infons"\s*:).*"passages"\s*:'),
}


class Part(NamedTuple):
    """One document of a file."""

    text: str  # a paragraph a line
    id: str = ""  # by default, where it is
    mentions: tuple[Mention, ...] | None = None
    unit: str = ""  # these three as in `Places`
    numbers: Sequence[int] = ()
    starts: Sequence[int] = (0,)
    inside: str = ""  # what follows the file's name, for one that holds other files


class Unreadable(InputError):
    """Why a file gives no text, to follow its name."""


def converter_of(file: Path) -> str:
    """The reader's name, or nothing for plain text and tables."""
    if (suffix := format_of(file)) not in ("", ".txt", ".json"):
        return _READERS.get(suffix, suffix if suffix in _SAVE_AS else "")
    with open_bytes(file) as stream:
        start = stream.read(4096).removeprefix(b"\xef\xbb\xbf").lstrip()
    signs = ((name, sign) for name, (suffixes, sign) in _SIGNATURES.items() if suffix in suffixes)
    return next((name for name, sign in signs if re.match(sign, start)), "")


def converted(file: Path, name: str, notes: Counter[str]) -> Iterator[Part]:
    """The documents of `file`. An `InputError` calls it `name`, and may follow some of them."""
    kind, own, found = converter_of(file), Counter[str](), False
    require(kind not in _SAVE_AS, f"{name} must be saved as {_SAVE_AS.get(kind)} first")
    module, function = kind.split(".")
    read = getattr(importlib.import_module(f"{__name__}.{module}"), function)
    try:
        for part in read(file, own):
            if len(part.text) > limits.LONGEST_LINE:
                raise Unreadable(f"holds a text of over {limits.LONGEST_LINE:,} characters")
            if part.text.strip():
                found = True
                yield part
            else:
                own["documents with no text"] += 1
    except Unreadable as error:
        raise InputError(f"{name} {error}") from error
    except InputError as error:
        raise InputError(str(error).replace(str(file), name)) from error
    except MemoryError:
        raise
    except Exception as error:  # a library that meets a damaged file raises errors of any kind
        raise InputError(f"{name} is damaged: {' '.join(str(error).split())[:200]}") from error
    finally:
        own["documents with no text"] *= found
        notes.update({f"in {name}, {note}": count for note, count in own.items() if count})
    require(found, f"{name} holds no text")
