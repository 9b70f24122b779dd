"""The mentions that users bring, and whether their offsets count characters."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from dsie_torch.errors import InputError
from dsie_torch.io.records import as_text
from dsie_torch.io.wrapping import UNSPACED

# Start, end (excluded), type, and the id of its entity if it has one.
Mention = tuple[int, int, str | None] | tuple[int, int, str | None, str]

_JUDGED = 200  # documents that settle the unit
_INSIDE_WORD = re.compile(f"[^\\W_{UNSPACED}\uac00-\ud7a3]{{2}}")  # Korean particles join names
_RULE = "a mention is [start, end, type] in characters, end excluded"


def _entity_id(given: dict[str, Any]) -> str:
    """Annotation tools number the mentions themselves, as `T1`, and that names no entity."""
    own = as_text(given.get("id"))
    own = "" if re.fullmatch(r"T\d+", own) else own
    return as_text(given.get("entity_id")) or as_text(given.get("kb_id")) or own


def _mention(given: Any, text: str) -> Mention:
    name = None
    if isinstance(given, dict):
        name = given.get("text", given.get("name"))
        span: Any = given.get("pos", (given.get("start"), given.get("end")))
        given = (*span, given.get("type", given.get("label")), _entity_id(given))
    given = (*given, *[None] * (4 - len(given)))
    start, end, kind, entity = given
    if not all(isinstance(offset, int | np.integer) for offset in (start, end)):
        raise ValueError("start and end must be whole numbers")
    if not 0 <= start < end <= len(text):
        raise ValueError(f"{start}..{end} is not inside the text's {len(text)} characters")
    if name is not None and name != text[start:end]:
        raise ValueError(f"characters {start}..{end} are {text[start:end]!r}, not {name!r}")
    mention = int(start), int(end), as_text(kind) or None
    return (*mention, entity) if (entity := as_text(entity).strip()) else mention


def _is_ragged(text: str, start: int, end: int) -> bool:
    if not start < end <= len(text) or text[start].isspace() or text[end - 1].isspace():
        return True
    return any(at and _INSIDE_WORD.match(text, at - 1) for at in (start, end))


def _ragged_in_other_units(text: str, spans: Sequence[Mention]) -> Iterator[tuple[str, int]]:
    for unit, codec, size in (("bytes", "utf-8", 1), ("UTF-16 units", "utf-16-le", 2)):
        data = text.encode(codec, "replace")
        moved = (
            [len(data[: at * size].decode(codec, "ignore")) for at in one[:2]] for one in spans
        )
        yield f"count {unit}", sum(_is_ragged(text, *span) for span in moved)
    yield "include the end", sum(_is_ragged(text, start, end + 1) for start, end, *_ in spans)
    # Any offsets below the number of tokens would fit, so only a name's usual length counts.
    tokens = len(re.findall(r"\w+|\S", text))
    yield "count tokens", sum(end > tokens or end - start > 6 for start, end, *_ in spans)


class MentionCheck:
    """One mention may cut a word. A source is refused if another unit fits it better as a rule."""

    def __init__(self, source: str, notes: Counter[str]) -> None:
        self._source, self._notes, self._seen = source, notes, 0
        self._lead: Counter[str] = Counter()
        self._example: dict[str, tuple[int, str]] = {}

    def __call__(self, given: Iterable[Any], text: str, line: int) -> tuple[Mention, ...]:
        try:
            spans = tuple(_mention(mention, text) for mention in given)
        except (ValueError, TypeError) as error:
            raise InputError.at(self._source, line, f"{_RULE}: {error}") from error
        ragged = [text[start:end] for start, end, *_ in spans if _is_ragged(text, start, end)]
        if ragged:
            self._notes["mentions that cut a word: do the offsets count characters?"] += len(ragged)
        if spans and self._seen < _JUDGED:
            for unit, count in _ragged_in_other_units(text, spans):
                self._lead[unit] += len(ragged) - 2 * count if count != len(ragged) else 0
                if count < len(ragged):
                    self._example.setdefault(unit, (line, ragged[0]))
            self._seen += 1
            if self._seen == _JUDGED:
                self.settle()
        return spans

    def settle(self) -> None:
        for unit, lead in self._lead.most_common(1):
            if lead >= 2:
                line, found = self._example[unit]
                problem = f"{_RULE}, but these offsets seem to {unit}: one gives {found!r}"
                raise InputError.at(self._source, line, problem)
