"""Which features an instance gets. A model stores its templates, so these can change freely."""

import re
from dataclasses import dataclass

import numpy as np

from dsie_torch.data.views import VIEWS

# What a feature is joined with, besides its words.
CONTEXTS = ("none", "order", "types", "distance")
# Of the two mentions, `first` comes earlier in the sentence. `x.end` is the token after x.
ANCHORS = tuple(
    f"{of}.{edge}" for of in ("first", "second", "head", "tail") for edge in ("start", "end")
)
MAX_PARTS = 3
HEADER = 5
_PART = re.compile(r"(\w+) (\w+\.\w+)([+-]\d+)? (\w+\.\w+)([+-]\d+)?")


@dataclass(frozen=True)
class Template:
    """Each part reads "VIEW FROM TO", such as "word first.start-2 first.start"."""

    name: str
    context: str
    parts: list[str]
    ngram: int = 0  # above 0: a feature for each n-gram of the one part
    min_gap: int = 0  # tokens between the mentions
    max_gap: int = 1_000_000

    def as_numbers(self) -> np.ndarray:
        row = [
            CONTEXTS.index(self.context),
            self.ngram,
            self.min_gap,
            self.max_gap,
            len(self.parts),
        ]
        for part in self.parts:
            if not (match := _PART.fullmatch(part)):
                raise ValueError(f"cannot read the feature part {part!r}")
            view, start, start_shift, end, end_shift = match.groups("0")
            row += [list(VIEWS).index(view), ANCHORS.index(start), int(start_shift)]
            row += [ANCHORS.index(end), int(end_shift)]
        return np.pad(row, (0, HEADER + 5 * MAX_PARTS - len(row)))


def _before(of: str, tokens: int, view: str = "word") -> str:
    return f"{view} {of}.start-{tokens} {of}.start"


def _after(of: str, tokens: int, view: str = "word") -> str:
    return f"{view} {of}.end {of}.end+{tokens}"


def _whole(of: str, view: str) -> str:
    return f"{view} {of}.start {of}.end"


def _between(view: str) -> str:
    return f"{view} first.end second.start"


_NEAR = 12

# None reads the names: with them a perceptron recalls the table instead of reading the sentence.
RELATION_TEMPLATES = [
    Template("types", "types", []),
    Template("distance", "distance", []),
    Template("between", "types", [_between("word")], max_gap=8),
    Template("pattern", "types", [_between("pattern")], max_gap=_NEAR),
    Template("outline", "types", [_between("outline")], max_gap=_NEAR),
    Template("before, pattern", "types", [_before("first", 1), _between("pattern")], max_gap=_NEAR),
    Template("pattern, after", "types", [_between("pattern"), _after("second", 1)], max_gap=_NEAR),
    Template(
        "around",
        "types",
        [_before("first", 1, "pattern"), _between("pattern"), _after("second", 1, "pattern")],
        max_gap=_NEAR,
    ),
    Template("shapes", "types", [_whole("head", "shape"), _whole("tail", "shape")]),
    Template("word between", "types", [_between("word")], ngram=1, max_gap=_NEAR),
    Template("word between", "order", [_between("word")], ngram=1, max_gap=_NEAR),
    Template("pattern", "order", [_between("pattern")], max_gap=_NEAR),
    Template("trigram between", "types", [_between("outline")], ngram=3),
    Template("ends", "types", [_after("first", 1, "pattern"), _before("second", 2, "pattern")]),
    Template("ends", "types", [_after("first", 2, "pattern"), _before("second", 1, "pattern")]),
    Template("bigram between", "types", [_between("pattern")], ngram=2, max_gap=_NEAR),
    Template("after first", "types", [_after("first", 1)]),
    Template("after first", "types", [_after("first", 2, "pattern")]),
    Template("before second", "types", [_before("second", 1)]),
    Template("before second", "types", [_before("second", 2, "pattern")]),
    Template("word before second", "types", [_before("second", 4)], ngram=1, min_gap=_NEAR + 1),
    Template("word after first", "types", [_after("first", 4)], ngram=1, min_gap=_NEAR + 1),
    Template("word before first", "types", [_before("first", 2)], ngram=1),
    Template("word after second", "types", [_after("second", 2)], ngram=1),
]

_ROLES = ("head", "tail")
# Each reads one name, never both: enough to tell a country from a town, but not to recall a fact.
_ARGUMENT_TEMPLATES = [
    *(Template(f"word of {of}", "none", [_whole(of, "word")], ngram=1) for of in _ROLES),
    *(Template(f"suffix of {of}", "none", [f"suffix {of}.end-1 {of}.end"]) for of in _ROLES),
    *(
        Template(f"{name} {of}", "none", [side(of, tokens, view)])
        for name, side in (("after", _after), ("before", _before))
        for of in _ROLES
        for tokens, view in ((1, "word"), (2, "pattern"))
    ),
    Template("before first", "types", [_before("first", 2, "pattern")]),
    Template("after second", "types", [_after("second", 2, "pattern")]),
    Template("word near second", "types", [_before("second", 3)], ngram=1),
    Template("word near first", "types", [_after("first", 3)], ngram=1),
    Template("word between", "none", [_between("word")], ngram=1, max_gap=_NEAR),
    Template("after first", "order", [_after("first", 2, "pattern")]),
    Template("before second", "order", [_before("second", 2, "pattern")]),
    *(
        Template(f"{of}, outline", "order", [_whole(of, "word"), _between("outline")], max_gap=6)
        for of in _ROLES
    ),
]

FEATURE_SETS = {"context": RELATION_TEMPLATES, "full": RELATION_TEMPLATES + _ARGUMENT_TEMPLATES}

TYPE_TEMPLATES = [
    Template("bias", "none", []),
    Template("name", "none", [_whole("head", "word")]),
    Template("shape", "none", [_whole("head", "shape")]),
    Template("word", "none", [_whole("head", "word")], ngram=1),
    Template("first word", "none", [_whole("head", "shape"), "word head.start head.start+1"]),
    Template("last word", "none", ["word head.end-1 head.end"]),
    Template("suffix", "none", ["suffix head.end-1 head.end"]),
    Template("before", "none", [_before("head", 1)]),
    Template("before", "none", [_before("head", 2)]),
    Template("after", "none", [_after("head", 1)]),
    Template("after", "none", [_after("head", 2)]),
    Template("word before", "none", [_before("head", 3)], ngram=1),
    Template("word after", "none", [_after("head", 3)], ngram=1),
    Template("around", "none", [_before("head", 1, "pattern"), _after("head", 1, "pattern")]),
]
