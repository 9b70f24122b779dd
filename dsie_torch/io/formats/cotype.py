"""CoType: a sentence a line. Each ordered pair of its names is an instance, NA unless listed."""

from itertools import permutations
from typing import Any

from dsie_torch.io.corpus import CorpusBuilder
from dsie_torch.io.formats.fields import optional, required
from dsie_torch.io.formats.locate import Span, check_occurrences, closest, occurrences
from dsie_torch.text.words import without_accents


def _outside_other_names(spans: list[Span], every: list[Span]) -> list[Span]:
    """`Mexico` is rather the country on its own than part of `Mexico City`."""
    if len(spans) == 1:
        return spans
    alone = [
        span
        for span in spans
        if not any(other != span and other[0] <= span[0] and span[1] <= other[1] for other in every)
    ]
    return alone or spans


def _add_name(
    corpus: CorpusBuilder, sentence: int, spans: list[Span], key: str, name: str, kind: str | None
) -> dict[Span, int]:
    return {span: corpus.mention(sentence, span, key, name, kind) for span in spans}


def _nearest(heads: dict[Span, int], tails: dict[Span, int]) -> tuple[int, int]:
    head, tail = closest(list(heads), list(tails))
    return heads[head], tails[tail]


def add_row(corpus: CorpusBuilder, row: Any) -> None:
    text = required(row, "sentText", str)
    # Keyed without accents, which labels have where the sentence has lost them.
    names: dict[str, tuple[str, str | None]] = {}
    for mention in required(row, "entityMentions", list):
        name = required(mention, "text", str)
        names.setdefault(without_accents(name), (name, optional(mention, "label", str)))
    facts = []
    for fact in optional(row, "relationMentions", list) or ():
        head, tail = required(fact, "em1Text", str), required(fact, "em2Text", str)
        head_key, tail_key = without_accents(head), without_accents(tail)
        names.setdefault(head_key, (head, None))
        names.setdefault(tail_key, (tail, None))
        facts += [(head_key, tail_key, label) for label in required(fact, "label", str).split(",")]
    corpus.limit_mentions(len(names))
    if len(names) < 2 and not facts:
        corpus.notes["sentences with fewer than two names, which give no instance"] += 1

    sentence = corpus.sentence(text)
    found = [occurrences(text, name, corpus.notes) for name, _ in names.values()]
    keys = list(permutations(names, 2))
    keys += dict.fromkeys([(head, tail) for head, tail, _ in facts if head == tail])
    if sum(map(len, found)) == len(names) and len(keys) == len(names) * (len(names) - 1):
        # The usual row: each name occurs once, and none is related to itself.
        only = [
            corpus.mention(sentence, spans[0], key, name, kind)
            for spans, (key, (name, kind)) in zip(found, names.items(), strict=True)
        ]
        pairs = list(permutations(only, 2))
    else:
        every = [span for spans in found for span in spans]
        check_occurrences(len(every))
        mentions = {
            key: _add_name(corpus, sentence, _outside_other_names(spans, every), key, *names[key])
            for key, spans in zip(names, found, strict=True)
        }
        pairs = [_nearest(mentions[head], mentions[tail]) for head, tail in keys]
    places = dict(zip(keys, range(len(keys)), strict=True))
    corpus.instances(pairs, [(places[head, tail], label) for head, tail, label in facts])
