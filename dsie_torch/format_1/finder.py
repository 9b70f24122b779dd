"""Names as format 1 found them: by a tagger of capitalised words, and in the table."""

import numpy as np

from dsie_torch.data.candidates import Candidates, Mentions
from dsie_torch.nn.classifier import Classifier
from dsie_torch.reading.mentions import Found, TableFinder, cuts_none, overlapping
from dsie_torch.table import Table
from dsie_torch.text.text import Text

_OUTSIDE, _FIRST = 0, 1  # tags; the third is for a name's later words
_SMALL, _CAPITALISED, _LINK, _MARK = range(4)


def classes_of(
    classifier: Classifier, text: Text, start: np.ndarray, end: np.ndarray
) -> np.ndarray:
    each = np.arange(len(start))
    windows = text.sentence_offsets[text.sentence_of(start)[:, None] + [0, 1]]
    spans = Mentions(start, end, each, np.full(len(each), -1), [], [])
    return classifier.classes(Candidates(text, spans, each[:, None], windows))


class Format1Finder(TableFinder):
    """`links` are the words with no capital that can be part of a name: `of`, `van`, `&`."""

    def __init__(self, classifier: Classifier | None, links: list[str]) -> None:
        super().__init__()
        self.classifier, self.links = classifier, frozenset(links)

    def _kind(self, word: str) -> int:
        if word in self.links:
            return _MARK if word in ".-" else _LINK
        return _CAPITALISED if word != word.lower() else _SMALL

    def _tagged(self, text: Text, kinds: np.ndarray) -> Found:
        if self.classifier is None:
            return Found.none()
        capital = np.pad(kinds == _CAPITALISED, 2)
        near = capital[:-4] | capital[1:-3] | capital[3:-1] | capital[4:]
        linking = (kinds == _LINK) | (kinds == _MARK) & ~text.spacing
        at = np.flatnonzero(capital[2:-2] | (near & linking))
        tags = classes_of(self.classifier, text, at, at + 1)
        named = tags != _OUTSIDE
        follows = np.append(False, named[:-1] & (np.diff(at) == 1))
        named &= (tags == _FIRST) | follows | (kinds[at] == _CAPITALISED)
        at, tags = at[named], tags[named]
        opens = (tags == _FIRST) | (np.diff(at, prepend=-2) > 1)
        opens |= np.isin(at, text.sentence_offsets)
        start, end = at[opens], at[np.append(opens, True)[1:]] + 1
        # Drop the spans with no capital, and those that break off at a link (`Bank of`).
        end = end - (kinds[end - 1] == _MARK)
        hyphenated = (end - start > 2) & (kinds[(end - 2).clip(0)] == _MARK)
        whole = (kinds[end - 1] == _CAPITALISED) | hyphenated
        return Found.of(start, end).take(whole & (kinds[start] != _MARK) & (end > start))

    def forward(self, text: Text, table: Table) -> Found:
        """Not `turkey` in cased text, nor `York` in `New York Times`."""
        kinds = np.array([*map(self._kind, text.words)])[text.tokens]
        tagged, (start, end, names) = self._tagged(text, kinds), table.spelt_in(text)
        listed, capitals = Found.of(start, end), np.append(0, np.cumsum(kinds == _CAPITALISED))
        proper = np.array([table.spellings[n] != table.spellings[n].lower() for n in names], bool)
        proper &= np.diff(capitals[text.document_offsets])[text.document_of(start)] > 0
        kept = (~proper | (capitals[end] > capitals[start])) & cuts_none(listed, tagged)
        if self.classifier:  # it knows the everyday words that open sentences, such as `Reading`
            opening = proper & np.isin(start, text.sentence_offsets) & (end - start == 1)
            kept &= ~opening | overlapping(listed, tagged)
        listed = listed.take(kept)
        return listed + tagged.take(~overlapping(tagged, listed))
