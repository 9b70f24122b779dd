"""Tagged sentences for the tagger to learn from, made of raw text and a dictionary."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd

from dsie_torch.entity_typing.phrases import Phrases
from dsie_torch.entity_typing.spotting import spot
from dsie_torch.entity_typing.word_vectors import learn_word_vectors
from dsie_torch.errors import require
from dsie_torch.io.conll import Sentence, Span
from dsie_torch.io.documents import Document
from dsie_torch.shards.batches import text_of
from dsie_torch.table import Table
from dsie_torch.text.naming import PLAIN

_MOST_CHARACTERS = 12_000_000  # that are learnt from
_RUN = 50  # sentences that stay together, as a document


def spread_sample(documents: Iterable[Document], most: int = _MOST_CHARACTERS) -> list[Document]:
    """All of them, or every second, fourth and so on, so that they hold at most `most`."""
    held, size, step = list[Document](), 0, 1
    for number, document in enumerate(documents):
        if number % step == 0:
            held.append(document)
            size += len(document.text)
        if size > most and len(held) > 1:
            held, step = held[::2], 2 * step
            size = sum(len(one.text) for one in held)
    return held


def taught(
    documents: Iterable[Document], names: pd.DataFrame, seed: int
) -> tuple[list[Sentence], pd.DataFrame]:
    """The sentences, and the `names` with those that were found beside them.

    A name of the sentences is marked as a seed, since it matches them better than any other text.
    """
    require(sample := spread_sample(documents), "the documents hold no text")
    text = text_of(sample)
    table = Table.of([names["entity"].tolist()], names["class"].tolist())
    phrases = Phrases.of(text, table)
    require(
        len(phrases.listed),
        f"no name of the lists, such as {table.spellings[0]!r}, occurs in the documents",
    )
    margin, chosen, kind = spot(phrases, learn_word_vectors([text]), seed)
    rows, offsets = phrases.mentions(chosen, margin), text.sentence_offsets
    own, classes = text.sentence_of(phrases.start[rows]), np.array(table.labels, object)[kind]
    spans: defaultdict[int, list[Span]] = defaultdict(list)
    for at, number in zip(rows.tolist(), own.tolist(), strict=True):
        start, end = phrases.start[at] - offsets[number], phrases.end[at] - offsets[number]
        if phrases.end[at] <= offsets[number + 1]:
            spans[number].append((int(start), int(end), classes[phrases.phrase[at]]))
    words = np.array(text.words, object)[text.tokens]
    # In shuffled runs, so that the first sentences stand for all.
    runs = np.random.default_rng(seed).permutation(len(offsets) // _RUN + 1)
    sentences = [
        Sentence(words[offsets[at] : offsets[at + 1]].tolist(), (), spans[at], run)
        for run in runs.tolist()
        for at in range(run * _RUN, min((run + 1) * _RUN, len(offsets) - 1))
    ]
    used = np.unique(phrases.phrase[rows])
    spelt = [text.spell(*span) for span in phrases.spans[used].tolist()]
    found = pd.DataFrame({"class": classes[used], "entity": spelt, "is_seed": True})
    others = names[~np.isin(PLAIN.of_names(names["entity"].tolist()), PLAIN.of_names(spelt))]
    return sentences, pd.concat([found, others.assign(is_seed=False)], ignore_index=True)
