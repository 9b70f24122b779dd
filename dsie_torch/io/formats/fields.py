"""Typed access to the fields of a JSON row."""

from typing import Any

from dsie_torch.io.corpus import BadRow

_KINDS = {str: "text", list: "a list", dict: "an object", int: "a whole number"}


def required(row: Any, key: str, kind: type) -> Any:
    if type(row) is dict and type(value := row.get(key)) is kind:
        return value
    optional(row, key, kind)
    raise BadRow(f'"{key}" is missing')


def optional(row: Any, key: str, kind: type) -> Any:
    if type(row) is not dict:
        raise BadRow(f'expected an object with "{key}", found {str(row)[:40]!r}')
    value = row.get(key)
    if value is not None and type(value) is not kind:
        raise BadRow(f'"{key}" must be {_KINDS[kind]}, not {str(value)[:40]!r}')
    return value


def joined(words: list, key: str) -> str:
    try:
        return " ".join(words)
    except TypeError:
        raise BadRow(f'"{key}" must hold only text') from None


def token_span(tokens: list[str], start: int, end: int) -> tuple[int, int]:
    """The characters of `tokens[start:end]` once the tokens are joined by spaces."""
    before = len(" ".join(tokens[:start])) + (start > 0)
    return before, before + len(tokens[start] if end == start + 1 else " ".join(tokens[start:end]))
