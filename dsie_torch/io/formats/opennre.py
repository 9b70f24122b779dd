"""OpenNRE: a JSON object a line, with `token` and token offsets or `text` and character offsets."""

from typing import Any

from dsie_torch.io.corpus import BadRow, CorpusBuilder
from dsie_torch.io.formats.fields import joined, optional, required, token_span
from dsie_torch.text.naming import name_key


def _add_mention(
    corpus: CorpusBuilder, row: Any, role: str, sentence: int, text: str, tokens: list[str] | None
) -> int:
    # The types are tested in place, and the helpers only word the error: calls are the main cost.
    if type(entity := row.get(role)) is not dict or type(position := entity.get("pos")) is not list:
        position = required(required(row, role, dict), "pos", list)
    if len(position) != 2 or type(position[0]) is not int or type(position[1]) is not int:
        raise BadRow(f'"{role}.pos" must be two whole numbers, not {position}')
    unit, size = ("characters", len(text)) if tokens is None else ("tokens", len(tokens))
    start, end = position
    if not 0 <= start < end <= size:
        raise BadRow(
            f'"{role}.pos" {position} is empty or outside the sentence, which has {size} {unit} '
            "(the end is excluded)"
        )
    if tokens is not None:
        start, end = token_span(tokens, start, end)
    found = text[start:end]
    name, kind, identity = entity.get("name", ""), entity.get("type", ""), entity.get("id")
    if type(name) is not str or type(kind) is not str:
        name, kind = optional(entity, "name", str), optional(entity, "type", str)
    if name == found or (name and _same_entity(name, found, text)):
        corpus.trust += 1
    elif name:  # which is free text, as `Mira Holt` is for `She`
        corpus.notes["mentions whose span is not their name"] += 1
        words, (first, last) = tokens or text.split(), position
        other_unit = name in (text[first:last], " ".join(words[first:last]))
        if other_unit or name.lower() in text.lower():
            corpus.trust -= 3 if other_unit else 1
            corpus.doubt = corpus.doubt or (
                f'"{role}.pos" {position} covers {found!r}, but the name is {name!r}: '
                f"offsets count {unit} here, and the end is excluded"
            )
    name = name or found
    key = name if identity is None or identity == "" else f"id:{identity}"
    return corpus.mention(sentence, (start, end), key, name, kind)


def _letters(name: str) -> str:
    return "".join(
        filter(str.isalnum, name_key(name.lower().replace("-lrb-", "").replace("-rrb-", "")))
    )


def _same_entity(name: str, found: str, text: str) -> bool:
    """Another spelling will do, and so will a short form where the sentence lacks the full name."""
    shortened = name not in text and not set(found.split()).isdisjoint(name.split())
    return shortened or _letters(name) == _letters(found)


def add_row(corpus: CorpusBuilder, row: Any) -> None:
    tokens = optional(row, "token", list)
    text = required(row, "text", str) if tokens is None else joined(tokens, "token")
    sentence = corpus.sentence(text)
    head = _add_mention(corpus, row, "h", sentence, text, tokens)
    if row.get("t") is None and len(corpus) == 0:  # the first row decides for the file
        corpus.protocol = "typing"
    typing = corpus.protocol == "typing"
    if typing and row.get("t") is not None:
        raise BadRow('this row has "t", but the first row lacks it: give it in all rows or in none')
    tail = head if typing else _add_mention(corpus, row, "t", sentence, text, tokens)
    if row.get("anno_relation_list") is None:
        relations = [optional(row, "relation", str) or (typing and row["h"].get("type")) or ""]
    else:
        relations = required(row, "anno_relation_list", list)
        joined(relations, "anno_relation_list")
        corpus.protocol = "typing" if typing else "manual"
    corpus.instance(head, tail, relations)
