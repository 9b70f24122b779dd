"""From what is typed to what Hydra gets: its grammar rejects many paths, for one."""

import os
import re
from pathlib import Path

from hydra.core.override_parser.types import Quote, QuotedString

# The last part of every key whose value is a path.
PATH_KEYS = frozenset(
    {"aliases", "cache", "dev", "docs", "facts", "input", "kb", "lists", "model_dir", "out"}
    | {"encoder", "labelled", "output", "patterns", "run", "seeds", "stop_words", "test", "train"}
    | {"encoding", "previous", "relations", "spacy", "verdicts"}
)
_OF_PERCEPTRONS = re.compile(
    r"model\.alpha_|inference[.=]|side_info\.(gamma|groups)|trainer\.(batch_size|warmup_epochs)"
)


def implied_model(arguments: list[str]) -> list[str]:
    """For `train`, a perceptron's key with no model named asks for `dnmar_star`.

    >>> implied_model(["inference=exact"]), implied_model(["inference=exact", "model=multir"])
    (['model=dnmar_star'], [])
    """
    named = any(re.match(r"model=|task=.*types", item) for item in arguments)
    return ["model=dnmar_star"] * (not named and any(map(_OF_PERCEPTRONS.match, arguments)))


def literal(text: str) -> str:
    """Escape `${`, which would start an interpolation."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def _exists(path: str) -> bool:
    return os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111 - these never raise


def _quote(path: str) -> str:
    path = str(Path(path).expanduser()) if path.startswith("~/") else path
    return QuotedString(literal(path), Quote.single).with_quotes()


def _path_list(value: str) -> list[str]:
    """Split at commas, except those inside the name of a folder that exists."""
    pieces, paths = value.split(","), []
    while pieces:
        joined = {size: ",".join(pieces[:size]).strip() for size in range(len(pieces), 0, -1)}
        size = next((size for size, path in joined.items() if _exists(path)), 1)
        paths.append(joined[size])
        del pieces[:size]
    return paths


def quote_paths(argument: str, multirun: bool) -> str:
    """
    >>> quote_paths("data.train=facts (1).csv", multirun=False)
    "data.train='facts (1).csv'"
    """
    key, _, value = argument.partition("=")
    if key == "runs" and not re.match(r"\[?\s*['\"]", value):
        inner = value[1:-1] if value[:1] + value[-1:] == "[]" else value
        return f"runs=[{','.join(map(_quote, _path_list(inner)))}]"
    already_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    if key.lstrip("+").split(".")[-1] not in PATH_KEYS or value in ("", "null") or already_quoted:
        return argument
    swept = multirun and key not in ("out", "encoding") and not _exists(value)
    return f"{key}={','.join(map(_quote, value.split(',') if swept else [value]))}"
