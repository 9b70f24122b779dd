"""Let paths be typed as they are, although Hydra's grammar rejects many of them."""

import re
from pathlib import Path

from hydra.core.override_parser.types import Quote, QuotedString

# The last part of every key whose value is a path.
PATH_KEYS = frozenset(
    {"aliases", "cache", "dev", "docs", "facts", "input", "kb", "lists", "model_dir", "out"}
    | {"output", "patterns", "seeds", "stop_words", "test", "train"}
)


def literal(text: str) -> str:
    """Escape `${`, which would start an interpolation."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def _quote(path: str) -> str:
    path = str(Path(path).expanduser()) if path.startswith("~/") else path
    return QuotedString(literal(path), Quote.single).with_quotes()


def quote_paths(argument: str, multirun: bool) -> str:
    """
    >>> quote_paths("data.train=facts (1).csv", multirun=False)
    "data.train='facts (1).csv'"
    """
    key, _, value = argument.partition("=")
    already_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    if key.lstrip("+").split(".")[-1] not in PATH_KEYS or value in ("", "null") or already_quoted:
        return argument
    swept = multirun and key != "out" and not Path(value).expanduser().exists()
    return f"{key}={','.join(map(_quote, value.split(',') if swept else [value]))}"
