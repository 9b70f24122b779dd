"""Mentions and dependency paths from a spaCy pipeline, for those who have one."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from dsie_torch.errors import InputError
from dsie_torch.io.documents import Document, Mention

_NOT_NAMES = frozenset({"CARDINAL", "DATE", "MONEY", "ORDINAL", "PERCENT", "QUANTITY", "TIME"})
_LONGEST_PATH = 5  # arcs


@dataclass(frozen=True)
class Parse:
    """spaCy's own tokens, of documents joined by line breaks."""

    spans: np.ndarray  # [tokens, 2] in characters
    parents: np.ndarray  # [tokens] a root is its own
    arcs: list[str]  # [tokens] the label of the arc from the parent

    def _ancestry(self, start: int, end: int) -> list[int]:
        """From the top word of a span of characters towards the root."""
        last = max(int(np.searchsorted(self._starts, end)) - 1, 0)
        line = [last]
        while (parent := int(self.parents[line[-1]])) != line[-1] and len(line) <= _LONGEST_PATH:
            inside = len(line) == 1 and start <= self.spans[parent, 0] < end
            line = [parent] if inside else [*line, parent]
        return line

    @cached_property
    def _starts(self) -> np.ndarray:
        return self.spans[:, 0].copy()

    def path(self, text: str, first: list[int], second: list[int]) -> str:
        """As in `up_nsubj founded down_dobj`. Empty if the two spans are far apart in the tree."""
        up, down = self._ancestry(*first), self._ancestry(*second)
        top = next((token for token in up if token in down), None)
        if top is None or up.index(top) + down.index(top) > _LONGEST_PATH:
            return ""
        steps = [(f"up_{self.arcs[token]}", self.parents[token]) for token in up[: up.index(top)]]
        steps += [(f"down_{self.arcs[token]}", token) for token in down[: down.index(top)][::-1]]
        words = [part for arc, token in steps for part in (arc, text[slice(*self.spans[token])])]
        return " ".join(words[:-1])


@cache
def _pipeline(name: str) -> Any:
    try:
        import spacy

        return spacy.load(name, exclude=["lemmatizer"])
    except ImportError as error:
        raise InputError('spacy= needs spaCy: pip install "dsie_torch[spacy]"') from error
    except OSError as error:
        raise InputError(
            f"spacy={name}: no such pipeline is installed, and no such folder"
        ) from error


def _mention(entity: Any) -> Mention:
    """Without the article and the possessive that English pipelines take in."""
    entity = entity[1:] if len(entity) > 1 and entity[0].text == "the" else entity
    entity = entity[:-1] if len(entity) > 1 and entity[-1].text in ("'s", "\u2019s") else entity
    return entity.start_char, entity.end_char, entity[0].ent_type_


def parse(name: str, documents: list[Document]) -> tuple[list[Document], Parse | None]:
    """The documents with spaCy's names as mentions, unless they had their own."""
    marked, rows, arcs, origin = [], [], list[str](), 0
    parsed = _pipeline(name).pipe((document.text for document in documents), batch_size=16)
    for document, doc in zip(documents, parsed, strict=True):
        names = tuple(_mention(entity) for entity in doc.ents if entity.label_ not in _NOT_NAMES)
        marked.append(document._replace(mentions=names) if document.mentions is None else document)
        rows += [
            (origin + one.idx, origin + one.idx + len(one), len(arcs) + one.head.i) for one in doc
        ]
        arcs += [token.dep_.replace(":", "_") for token in doc]
        origin += len(document.text) + 1
    table = np.array(rows, np.int64).reshape(-1, 3)
    return marked, Parse(table[:, :2], table[:, 2], arcs) if any(arcs) else None
