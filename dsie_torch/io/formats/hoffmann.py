"""The judgements of Hoffmann et al. (2011): does this sentence state this relation?"""

import csv
import re
from bisect import bisect_left

from dsie_torch.io.corpus import BadRow, CorpusBuilder
from dsie_torch.io.formats.locate import Span, closest, occurrences, whole_words

_TRUTH = {"y": True, "indirect": True, "n": False}
_MARKER = re.compile(r"\[|\][12]?")


def _unmark(marked: str) -> tuple[str, dict[str, list[Span]]]:
    """The plain sentence, and the spans of `[...]1` and `[...]2`, which can nest and repeat."""
    opened, removed = [], []
    pairs: list[tuple[str, int, int]] = []
    for match in _MARKER.finditer(marked):
        if match[0] == "[":
            opened.append(match.start())
        elif opened:
            start = opened.pop()
            if match[0] != "]":
                pairs.append((match[0][1], start, match.start()))
                removed += [start, match.start(), match.start() + 1]

    removed.sort()
    gone = set(removed)

    def moved(position: int) -> int:
        return position - bisect_left(removed, position)

    text = "".join(letter for position, letter in enumerate(marked) if position not in gone)
    return text, {
        role: [(moved(start), moved(end)) for number, start, end in pairs if number == role]
        for role in "12"
    }


def add_row(corpus: CorpusBuilder, line: str) -> None:
    try:
        fields = next(csv.reader([line], delimiter="\t"))
    except csv.Error as error:
        raise BadRow(str(error)) from error
    if len(fields) < 8:
        raise BadRow(f"expected 9 fields with tabs between them, found {len(fields)}")
    head_id, tail_id, _, relation, verdict, marked, head, tail = map(str.strip, fields[:8])
    verdict = verdict.lower() if verdict.strip("?") else ""  # `??` is no judgement
    if verdict and verdict not in _TRUTH:
        raise BadRow(f"the judgement must be y, n, indirect or empty, not {verdict!r}")
    text, marks = _unmark(marked)
    head_span, tail_span = closest(
        whole_words(text, marks["1"]) or occurrences(text, head, corpus.notes),
        whole_words(text, marks["2"]) or occurrences(text, tail, corpus.notes),
    )
    corpus.protocol = "sentential"
    sentence = corpus.sentence(text)
    corpus.instance(
        corpus.mention(sentence, head_span, head_id, head),
        corpus.mention(sentence, tail_span, tail_id, tail),
        [relation] if _TRUTH.get(verdict) else [],
    )
    if verdict:
        corpus.judge(relation)
    else:
        corpus.notes["rows that nobody judged, left out of the score"] += 1
