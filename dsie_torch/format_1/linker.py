"""Short forms and types as format 1 learned them, under the keys that it gave to names."""

from dataclasses import dataclass, replace

import numpy as np

from dsie_torch.format_1.finder import classes_of
from dsie_torch.format_1.votes import Format1Judge, token_keys
from dsie_torch.jit import kernel
from dsie_torch.keys import KeyTable, find_slot, mix, span_key, span_keys
from dsie_torch.nn.classifier import Classifier
from dsie_torch.reading import Found, Linker, Links
from dsie_torch.reading.reader import Linked
from dsie_torch.table import Table
from dsie_torch.text.text import Text

_LONGEST_PREFIX = 3
_SHORTENED, _STRAY = 0.5, 1.5  # log-odds off a fact, for a name that may be the wrong one, or half


@kernel
def _antecedents(
    words: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    documents: np.ndarray,
    independent: np.ndarray,
    by_prefix: np.ndarray,
) -> np.ndarray:
    """The latest earlier name of the document that each mention ends or opens, else itself."""
    capacity = 16
    while capacity < 2 * (_LONGEST_PREFIX + 1) * len(starts):
        capacity *= 2
    slots, full = np.zeros((capacity, 2), np.int64), np.arange(len(starts))
    for mention in range(len(starts)):
        start, end, salt = starts[mention], ends[mention], mix(1, documents[mention])
        earlier = slots[find_slot(slots, mix(salt, span_key(words, start, end))), 1] - 1
        if earlier >= 0 and not independent[mention]:
            full[mention] = earlier
        if end - start == 1:
            continue
        for length in range(min(end - start, _LONGEST_PREFIX + 1) if by_prefix[mention] else 1):
            part = (
                span_key(words, start, start + length) if length else span_key(words, end - 1, end)
            )
            key = mix(salt, part)
            slot = find_slot(slots, key)
            slots[slot, 0], slots[slot, 1] = key, full[mention] + 1
    return full


@dataclass(frozen=True)
class NameTypes:
    """Frequent names have a settled type; `tagger` guesses the others' from their sentence."""

    tagger: Classifier
    keys: np.ndarray
    types: np.ndarray  # [keys] in the tagger's labels after NA

    def typed(self, text: Text, found: Found, links: Links) -> Found:
        names = self.tagger.labels[1:]
        given = [names.index(name) if name in names else -1 for name in found.type_names]
        types, full = np.array([*given, -1])[found.type], np.unique(links.full)
        full = full[types[full] < 0]
        types[full] = np.append(self.types, -1)[KeyTable(self.keys).find(links.keys[full])]
        full = full[types[full] < 0]
        types[full] = classes_of(self.tagger, text, found.start[full], found.end[full])
        return replace(found, type=types, type_names=names)


class Format1Linker(Linker):
    """
    Args:
        independent: keys of names that mean themselves, as `France` after `Air France`.
        designators: keys of last words that a name can do without: `Inc`.
        reducible: keys of names that the text itself shortens: `Apple Inc`.
    """

    judge = Format1Judge

    def __init__(
        self,
        independent: np.ndarray,
        designators: np.ndarray,
        reducible: np.ndarray,
        types: NameTypes | None,
    ) -> None:
        super().__init__()
        self.independent, self.types = KeyTable(independent), types
        self.designators, self.reducible = designators, reducible

    def forward(self, text: Text, found: Found, table: Table) -> Links:
        words, starts, ends = token_keys(text), found.start, found.end.copy()
        keys = span_keys(words, starts, ends)
        # Other names are too often opened by a different entity: `Senate Budget Committee`.
        designated, alone = np.isin(words[ends - 1], self.designators), self.independent.find(keys)
        full = _antecedents(words, starts, ends, text.document_of(starts), alone >= 0, designated)
        entities = table.find(table.naming.of_spans(text, starts, ends))
        at = np.flatnonzero(designated)
        while len(at):
            at = at[(entities[at] < 0) & np.isin(words[ends[at] - 1], self.designators)]
            ends[at] -= 1
            shorter, length = span_keys(words, starts[at], ends[at]), ends[at] - starts[at]
            free = (self.independent.find(shorter) < 0) | np.isin(keys[at], self.reducible)
            same = (length > 1) | ((length == 1) & free)
            at, shorter = at[same], shorter[same]
            keys[at] = shorter
            entities[at] = table.find(table.naming.of_spans(text, starts[at], ends[at]))
        # `Goldman Sachs` is the table's, even if `Goldman Sachs Bank` came first.
        full = np.where((entities >= 0) & (found.end - starts > 1), np.arange(len(keys)), full)
        if len(listed := np.flatnonzero(entities >= 0)):
            names = Text.of([table.spellings[entity] for entity in entities[listed].tolist()])
            edges = names.document_offsets
            keys[listed] = span_keys(token_keys(names), edges[:-1], edges[1:])
        return Links(full, keys[full], entities[full])

    def completed(self, linked: Linked) -> Linked:
        """With each name's type, and as its confidence the factor that it puts on a fact's odds."""
        text, found, links = linked.text, linked.found, linked.links
        dependent = self.independent.find(span_keys(token_keys(text), found.start, found.end)) < 0
        lone = (found.end - found.start == 1) & dependent & (found.type < 0)
        doubt = _SHORTENED * (links.full != np.arange(len(found)))
        doubt += _STRAY * (lone[links.full] & (links.entities < 0))
        found = self.types.typed(text, found, links) if self.types else found
        return replace(linked, found=replace(found, confidence=np.exp(-doubt)))
