"""Find capitalised names that no table lists, a sentence at a time.

The boundaries come from counts over a whole corpus. A tagger that imitates them can be saved and
streamed, and it smooths their errors.
"""

from dataclasses import dataclass

import numpy as np

from dsie_torch.cpi.corpus import Spans, TextIndex
from dsie_torch.cpi.lexicon import CAPITAL, word_flags
from dsie_torch.data.templates import Template
from dsie_torch.extraction.name_examples import name_spans
from dsie_torch.extraction.spans import Sentences, covered
from dsie_torch.nn.classifier import Classifier
from dsie_torch.ragged import take_rows
from dsie_torch.text.tokens import Vocabulary
from dsie_torch.text.words import WordProperty
from dsie_torch.training.supervised import classify, fit_classifier, span_features

_TAGS = ["outside", "first", "inside"]
_OUTSIDE, _FIRST, _INSIDE = range(3)
_MAX_TOKENS = 8_000_000
_SMALL, _CAPITALISED, _LINK, _MARK = range(4)


def _template(*parts: str) -> Template:
    """Each part reads "VIEW FROM TO", in tokens from the one that is tagged."""
    spelt = []
    for part in parts:
        view, start, end = part.split()
        spelt.append(f"{view} head.start{int(start):+} head.start{int(end):+}")
    return Template(", ".join(parts), "none", spelt)


_TEMPLATES = [
    _template("shape -1 0", "shape 0 1", "shape 1 2"),
    _template("shape -3 0", "shape 0 4"),
    _template("word 0 1"),
    _template("shape -1 0", "word 0 1", "shape 1 2"),
    _template("shape -2 -1", "word -1 0", "shape 0 1"),
    _template("word -1 1"),
    _template("word 0 2"),
    _template("word -1 2"),
    _template("shape 0 1", "word 1 2", "shape 2 3"),
    _template("word -2 0", "shape 0 1"),
    _template("shape -1 0", "suffix 0 1", "shape 1 2"),
]


@dataclass(frozen=True)
class NameTagger:
    classifier: Classifier
    links: list[str]  # words with no capital that can be part of a name: `of`, `van`, `&`


class TaggerInput:
    """Picks out the few tokens that could be part of a name."""

    def __init__(self, links: list[str], vocabulary: Vocabulary) -> None:
        known = frozenset(links)

        def kind(word: str) -> int:
            if word in known:
                return _MARK if word in ".-" else _LINK
            return _CAPITALISED if word != word.lower() else _SMALL

        self._kinds = WordProperty(
            vocabulary.words, lambda words: np.fromiter(map(kind, words), np.int8, len(words))
        )

    def positions(self, tokens: np.ndarray, tight: np.ndarray) -> np.ndarray:
        """`tight` marks the tokens with no space before them."""
        kinds = self._kinds.values[tokens]
        capital = np.pad(kinds == _CAPITALISED, 2)
        near = capital[:-4] | capital[1:-3] | capital[3:-1] | capital[4:]
        return np.flatnonzero(
            capital[2:-2] | (near & ((kinds == _LINK) | (kinds == _MARK) & tight))
        )

    def capitalised(self, tokens: np.ndarray) -> np.ndarray:
        return self._kinds.values[tokens] == _CAPITALISED

    def trim(self, tokens: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Spans:
        """Drop the spans with no capital, and those that break off at a link (`Bank of`)."""
        kinds = self._kinds.values
        first, last = kinds[tokens[starts]], kinds[tokens[ends - 1]]
        ends = ends - (last == _MARK)
        hyphenated = (ends - starts > 2) & (kinds[tokens[ends - 2]] == _MARK)
        whole = (kinds[tokens[ends - 1]] == _CAPITALISED) | hyphenated
        kept = whole & (first != _MARK) & (ends > starts)
        return starts[kept], ends[kept]


def _links(
    corpus: TextIndex, flags: np.ndarray, tokens: np.ndarray, named: np.ndarray
) -> list[str]:
    inside, uses = (np.bincount(part, minlength=len(flags)) for part in (tokens[named], tokens))
    linking = (flags & CAPITAL == 0) & (inside >= np.maximum(1, 0.001 * uses))
    return [corpus.words[word] for word in np.flatnonzero(linking)]


def fit_name_tagger(
    corpus: TextIndex, stop_words: frozenset[str], known_names: list[str]
) -> NameTagger | None:
    """None if the corpus has no capitalised names."""
    flags = word_flags(corpus, stop_words)
    starts, ends = name_spans(corpus, flags, known_names)
    if len(starts) == 0:
        return None
    bounds = np.stack(corpus.distinct_sentences(), 1)
    bounds = bounds[:: -(-corpus.size // _MAX_TOKENS)]
    positions, offsets = take_rows(bounds.ravel(), np.arange(0, bounds.size, 2))
    span = covered(starts, ends, len(corpus.tokens))[positions]
    tags = np.where(span < 0, _OUTSIDE, np.where(starts[span] == positions, _FIRST, _INSIDE))
    links = _links(corpus, flags, corpus.tokens[positions], span >= 0)
    vocabulary = Vocabulary()
    tokens = vocabulary.adopt(corpus.words, corpus.tokens[positions])
    tight = np.unpackbits(corpus.tight, bitorder="little").view(bool)[positions]
    at = TaggerInput(links, vocabulary).positions(tokens, tight)
    examples = Sentences(vocabulary, tokens, offsets).with_spans(at, at + 1)
    features = span_features(_TEMPLATES, examples, np.arange(len(at)))
    return NameTagger(fit_classifier(_TEMPLATES, features, _TAGS, tags[at], min_count=2), links)


def tag_names(
    tagger: NameTagger, picker: TaggerInput, sentences: Sentences, tight: np.ndarray
) -> Spans:
    at = picker.positions(sentences.tokens, tight)
    tags = classify(tagger.classifier, sentences.with_spans(at, at + 1), np.arange(len(at)))
    named = tags != _OUTSIDE
    follows = np.append(False, named[:-1] & (np.diff(at) == 1))
    named &= (tags == _FIRST) | follows | picker.capitalised(sentences.tokens[at])
    at, tags = at[named], tags[named]
    opens = (tags == _FIRST) | (np.diff(at, prepend=-2) > 1) | np.isin(at, sentences.offsets)
    starts, ends = at[opens], at[np.append(opens, True)[1:]] + 1
    return picker.trim(sentences.tokens, starts, ends)
