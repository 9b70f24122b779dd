"""TACRED: a JSON array of rows whose token offsets include the end."""

from typing import Any

from dsie_torch.io.corpus import BadRow, CorpusBuilder
from dsie_torch.io.formats.fields import joined, optional, required, token_span


def add_row(corpus: CorpusBuilder, row: Any) -> None:
    tokens = required(row, "token", list)
    text = joined(tokens, "token")
    sentence, pair = corpus.sentence(text), []
    for role in ("subj", "obj"):
        first, last = required(row, f"{role}_start", int), required(row, f"{role}_end", int)
        if not 0 <= first <= last < len(tokens):
            raise BadRow(
                f"{role} span {first}..{last} is outside the sentence, which has {len(tokens)} "
                "tokens (the end is included)"
            )
        span = token_span(tokens, first, last + 1)
        name = text[slice(*span)]
        pair.append(corpus.mention(sentence, span, name, name, optional(row, f"{role}_type", str)))
    corpus.instance(pair[0], pair[1], [optional(row, "relation", str) or ""])
