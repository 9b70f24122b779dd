"""E-mail: a message's subject and body are one document, and each attachment is another."""

import email.policy
import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from dsie_torch.errors import InputError
from dsie_torch.io import limits
from dsie_torch.io.converters import Part, Unreadable, converted, converter_of
from dsie_torch.io.converters.web import html_text
from dsie_torch.io.decoding import format_of
from dsie_torch.io.files import open_bytes, whole_bytes
from dsie_torch.io.wrapping import margin_of, paragraphs
from dsie_torch.scratch import scratch_folder

_ENCRYPTED = "multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime"
_QUOTE = re.compile(r"(?m)^(> ?)+")
_SOFT_BREAK = re.compile(r"(?<!^--) \n(?=.)", re.MULTILINE)


def _text(part: Any, notes: Counter[str]) -> str:
    text = part.get_payload(decode=True).decode(part.get_content_charset("utf-8"), "replace")
    notes["characters that are not in the declared encoding"] += text.count("\ufffd")
    if part.get_content_subtype() == "html":
        return html_text(text, notes)
    text = _QUOTE.sub("", text.replace("\r\n", "\n"))
    if str(part.get_param("format")).lower() == "flowed":  # RFC 3676
        text = _SOFT_BREAK.sub("" if str(part.get_param("delsp")).lower() == "yes" else " ", text)
    return "\n".join(filter(None, (one.strip() for _, one in paragraphs(text, margin_of(text)))))


def _attached(part: Any, notes: Counter[str]) -> Iterator[Part]:
    name, kind = part.get_filename() or part.get_content_type(), part.get_content_type()
    if kind == "message/rfc822":
        found = _message(part.get_content(), notes)
    elif part.is_multipart():
        found = (one for inner in part.iter_parts() for one in _attached(inner, notes))
    elif kind in ("text/plain", "text/html") and format_of(name) in ("", ".txt", ".html", ".htm"):
        found = iter([Part(_text(part, notes))])
    else:
        found = _file(part, name, notes)
    yield from (one._replace(inside=f"/{name}{one.inside}") for one in found)


def _file(part: Any, name: str, notes: Counter[str]) -> Iterator[Part]:
    with scratch_folder() as folder:
        # The sender chose the name, so only its suffix is used.
        file = folder / f"attached.{re.sub(r'[^a-z]', '', format_of(name))[:9]}".rstrip(".")
        file.write_bytes(part.get_payload(decode=True))
        try:
            if converter_of(file):
                yield from converted(file, name, notes)
            else:
                notes[f"attachments of type {part.get_content_type()}, not read"] += 1
        except InputError as error:
            notes[f"not read: {error}"] += 1


def _message(message: Any, notes: Counter[str]) -> Iterator[Part]:
    if message.get_content_type() in _ENCRYPTED:
        raise Unreadable("is encrypted: save a decrypted copy")
    notes["faults in the structure of a message"] += len(message.defects)
    # HTML keeps the paragraphs, which the wrapping of the plain copy hides.
    body = message.get_body(("html", "plain"))
    subject = " ".join(str(message.get("subject", "")).split())
    yield Part(f"{subject}\n{'' if body is None else _text(body, notes)}".strip())
    for part in message.iter_attachments() if message.is_multipart() else [message]:
        if not any(inner is body for inner in part.walk()):
            yield from _attached(part, notes)


def _parsed(data: bytes) -> Any:
    message = email.message_from_bytes(
        data.removeprefix(b"\xef\xbb\xbf"), policy=email.policy.default
    )
    if not message.keys():
        raise Unreadable("is no e-mail: it has no headers")
    return message


def read(file: Path, notes: Counter[str]) -> Iterator[Part]:
    return _message(_parsed(whole_bytes(file)), notes)


def read_box(file: Path, notes: Counter[str]) -> Iterator[Part]:
    """An mbox. The standard library's reader cannot take a compressed one."""
    with open_bytes(file) as stream:
        number, blank = 0, True

        def message_of(line: bytes) -> int:
            nonlocal number, blank
            number, blank = number + (blank and line.startswith(b"From ")), not line.strip()
            return number

        for at, lines in groupby(limits.bounded_lines(stream, file), message_of):
            try:
                for part in _message(_parsed(b"".join(lines)), notes):
                    yield part._replace(inside=f"/{at}{part.inside}")
            except (Unreadable, LookupError) as error:
                notes[f"not read: message {at}: {error}"] += 1
