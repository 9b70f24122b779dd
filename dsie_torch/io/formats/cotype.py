"""CoType: a sentence a line. Each ordered pair of its names is an instance, NA unless listed."""

from collections import defaultdict
from itertools import permutations
from typing import Any

from dsie_torch.io.corpus import BadRow, CorpusBuilder
from dsie_torch.io.formats.fields import optional, required
from dsie_torch.io.formats.locate import Span, closest, occurrences
from dsie_torch.text.folding import without_accents

MAX_NAMES = 200


def _outside_other_names(spans: list[Span], every: list[Span]) -> list[Span]:
    """`Mexico` is rather the country on its own than part of `Mexico City`."""
    alone = [
        span
        for span in spans
        if not any(other != span and other[0] <= span[0] and span[1] <= other[1] for other in every)
    ]
    return alone or spans


def add_row(corpus: CorpusBuilder, row: Any) -> None:
    text = required(row, "sentText", str)
    # Keyed without accents, which labels have where the sentence has lost them.
    names: dict[str, tuple[str, str | None]] = {}
    for mention in required(row, "entityMentions", list):
        name = required(mention, "text", str)
        names.setdefault(without_accents(name), (name, optional(mention, "label", str)))
    relations = defaultdict(list)
    for fact in optional(row, "relationMentions", list) or ():
        pair = required(fact, "em1Text", str), required(fact, "em2Text", str)
        for name in pair:
            names.setdefault(without_accents(name), (name, None))
        relations[tuple(map(without_accents, pair))].append(required(fact, "label", str))
    if len(names) > MAX_NAMES:
        raise BadRow(f"the sentence lists more than {MAX_NAMES} names")
    if len(names) < 2 and not relations:
        corpus.notes["sentences with fewer than two names, which give no instance"] += 1

    sentence = corpus.sentence(text)
    found = {key: occurrences(text, name, corpus.notes) for key, (name, _) in names.items()}
    every = [span for spans in found.values() for span in spans]
    mentions = {}
    for key, spans in found.items():
        if len(spans) > 1:
            found[key] = _outside_other_names(spans, every)
        for span in found[key]:
            mentions[key, span] = corpus.mention(sentence, span, key, *names[key])
    reflexive = [pair for pair in relations if pair[0] == pair[1]]
    for head, tail in (*permutations(names, 2), *reflexive):
        head_span, tail_span = closest(found[head], found[tail])
        listed = relations.get((head, tail), ())
        corpus.instance(mentions[head, head_span], mentions[tail, tail_span], listed)
