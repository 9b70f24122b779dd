"""BioC and PubTator: texts that bring their mentions, with types and ids."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

from dsie_torch.errors import InputError
from dsie_torch.io import limits
from dsie_torch.io.converters import Part
from dsie_torch.io.decoding import open_text, parse_json, whole_text
from dsie_torch.io.offsets import Mention

_PASSAGE = re.compile(r"([^\s|]+)\|[a-z]\|(.*)")
_MENTION = re.compile(r"([^\t]+)\t(\d+)\t(\d+)\t([^\t]*)\t([^\t]*)\t?([^\t]*).*")
_RELATION = re.compile(r"[^\t]+\t[^\t\d][^\t]*\t[^\t]+\t.+")
_ID_KEYS = "identifier", "mesh", "concept_id", "id", "cui", "ncbi gene"
_MISPLACED = "mentions left out, since their offsets do not give their text"


def _mention(start: int, end: int, kind: str | None, entity: Any) -> Mention:
    entity, kind = str(entity or "").strip(), kind or None
    return (start, end, kind) if entity in ("", "-", "-1", "None") else (start, end, kind, entity)


def _span(text: str, start: int, length: int, name: str | None) -> tuple[int, int] | None:
    """BioC's offsets count characters or bytes, as the program that wrote them chose."""
    if start >= 0 and 0 < length <= len(text) - start and name in (None, text[start:][:length]):
        return start, start + length
    start = len(text.encode()[: max(start, 0)].decode(errors="ignore"))
    return (start, start + len(name)) if name and text.startswith(name, start) else None


def _levels(part: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield part
    for inner in (*(part.get("passages") or ()), *(part.get("sentences") or ())):
        yield from _levels(inner)


def bioc_part(document: dict[str, Any], notes: Counter[str]) -> Part:
    levels = list(_levels(document))
    passages = [(int(one.get("offset") or 0), one["text"]) for one in levels if one.get("text")]
    origins = list(accumulate((len(text) + 1 for _, text in passages), initial=0))
    mentions = []
    for one in (one for level in levels for one in level.get("annotations") or ()):
        infons = {key.lower(): value for key, value in (one.get("infons") or {}).items()}
        entity = next((infons[key] for key in _ID_KEYS if key in infons), None)
        if len(one["locations"]) != 1:
            notes["mentions left out, since they are in several pieces"] += 1
            continue
        offset, length = (int(one["locations"][0][key]) for key in ("offset", "length"))
        at = max((at for at, (own, _) in enumerate(passages) if own <= offset), default=-1)
        start, text = passages[at] if at >= 0 else (0, "")
        if span := _span(text, offset - start, length, one.get("text")):
            first, last = (origins[at] + edge for edge in span)
            mentions.append(_mention(first, last, infons.get("type"), entity))
        else:
            notes[_MISPLACED] += 1
    text = "\n".join(text for _, text in passages)
    return Part(text, str(document.get("id") or ""), (*dict.fromkeys(mentions),) or None)


def read_json(file: Path, notes: Counter[str]) -> Iterator[Part]:
    """A collection, several, or the list of documents that PubTator's service gives."""
    whole = parse_json(whole_text(file))
    for one in whole if isinstance(whole, list) else [whole]:
        for document in one.get("documents") or one.get("PubTator3") or [one]:
            yield bioc_part(document, notes)


def _pubtator_part(passages: list[Any], given: Iterable[Any], notes: Counter[str]) -> Part:
    text, mentions = "\n".join(one[2] for _, one in passages), []
    for one in given:
        start, end = int(one[2]), int(one[3])
        if start < end <= len(text) and text[start:end].split() == one[4].split():
            mentions.append(_mention(start, end, one[5], one[6]))
        else:
            notes[_MISPLACED] += 1
    if mentions:
        notes["PubTator documents, in which only the marked names are read"] += 1
    starts = list(accumulate((len(one[2]) + 1 for _, one in passages[:-1]), initial=0))
    lines = [line for line, _ in passages]
    return Part(text, passages[0][1][1], (*mentions,) or None, "line", lines, starts)


def read_pubtator(file: Path, notes: Counter[str]) -> Iterator[Part]:
    passages: list[tuple[int, re.Match[str]]] = []
    mentions: list[re.Match[str]] = []
    with open_text(file) as stream:
        for number, line in enumerate(limits.bounded_lines(stream, file), 1):
            own = passages[0][1][1] if passages else None
            if found := _PASSAGE.match(line):
                if own not in (None, found[1]) or (own and line.startswith(f"{own}|t|")):
                    yield _pubtator_part(passages, mentions, notes)
                    passages, mentions = [], []
                passages.append((number, found))
            elif (found := _MENTION.match(line.rstrip("\n"))) and found[1] == own:
                mentions.append(found)
            elif _RELATION.match(line):
                notes["relations, which are not read as facts"] += 1
            elif line.strip():
                raise InputError.at(file, number, "not a passage, or a mention of the one above")
    if passages:
        yield _pubtator_part(passages, mentions, notes)
