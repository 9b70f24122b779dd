"""Lay out an automaton for the report: a column for each step from the slot."""

from typing import Any

from dsie_torch.cpi.automata import Automaton
from dsie_torch.cpi.patterns import SLOT

_MOST_LEADS, _MOST_BOUNDARIES = 5, 5
_ROW, _GAP, _LETTER = 32, 44, 8


def layout(automaton: Automaton) -> dict[str, Any]:
    """Boxes and arrows for its likeliest paths, in reading order."""
    posteriors = automaton.posteriors()

    def steps(lead: tuple[str, ...]) -> list[tuple[str, str]]:
        return list(zip(lead, (*lead[1:], SLOT), strict=True))

    leads = sorted(automaton.leads(), key=lambda way: -min(posteriors[a][b] for a, b in steps(way)))
    ends = sorted(posteriors[SLOT], key=lambda word: -posteriors[SLOT][word])
    slot = max(map(len, leads[:_MOST_LEADS]))
    arrows = {
        ((slot, SLOT), (slot + 1, end)): posteriors[SLOT][end] for end in ends[:_MOST_BOUNDARIES]
    }
    for lead in leads[:_MOST_LEADS]:
        places = [0, *range(slot - len(lead) + 1, slot + 1)]
        for at, (state, after) in enumerate(steps(lead)):
            arrows[(places[at], state), (places[at + 1], after)] = posteriors[state][after]

    states = list(dict.fromkeys(state for arrow in arrows for state in arrow))
    columns = [[word for at, word in states if at == column] for column in range(slot + 2)]
    height = _ROW * (max(map(len, columns)) + 1)
    boxes: dict[tuple[int, str], dict[str, Any]] = {}
    left = 2
    for column in sorted(range(slot + 2), reverse=automaton.mirrored):
        words = columns[column]
        width = _LETTER * max(map(len, words)) + 16
        for row, word in enumerate(words):
            middle = height / 2 + _ROW * (row - (len(words) - 1) / 2)
            kind = "slot" if column == slot else "trigger" if column == 0 else "word"
            boxes[column, word] = {
                "x": left,
                "y": middle,
                "width": width,
                "text": word,
                "kind": kind,
            }
        left += width + _GAP
    curves = []
    for pair, share in arrows.items():
        (_, first), (_, second) = ordered = sorted(
            ((at, boxes[at]) for at in pair), key=lambda b: b[1]["x"]
        )
        x1, y1, x2, y2 = first["x"] + first["width"], first["y"], second["x"], second["y"]
        # An arrow that skips a column bows over it.
        top = -_ROW / 2 if abs(ordered[0][0][0] - ordered[1][0][0]) > 1 else None
        middle = (x1 + x2) / 2
        bends = (
            f"{middle} {y1} {middle} {y2}" if top is None else f"{x1 + 20} {top} {x2 - 20} {top}"
        )
        curves.append({"path": f"M{x1} {y1} C{bends} {x2} {y2}", "share": min(share, 1.0)})
    return {
        "width": left - _GAP + 2,
        "height": height,
        "boxes": list(boxes.values()),
        "arrows": curves,
        "trigger": automaton.trigger,
        "support": automaton.support,
        "paths": len(leads) * len(ends),
    }
