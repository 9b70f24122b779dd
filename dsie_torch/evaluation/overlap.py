"""How much of a test file the training file gives away."""

import numpy as np

from dsie_torch.io.corpus import Corpus
from dsie_torch.keys import span_keys, string_keys
from dsie_torch.text.folding import name_key


def _keys(corpus: Corpus) -> dict[str, np.ndarray]:
    """By name and by tokens, since two files need not share ids or spacing."""
    names = string_keys([name_key(name) for name in corpus.entities])
    head, tail = np.sort(names[corpus.pairs], axis=1).T
    words = string_keys(corpus.text.words)[corpus.text.tokens]
    sentences = span_keys(
        words, corpus.text.sentence_offsets[:-1], corpus.text.sentence_offsets[1:]
    )
    pairs = head * 3 + tail
    distinct = np.unique(sentences[np.diff(corpus.text.sentence_offsets) > 0])
    if corpus.task == "types":
        return {"names": np.unique(head), "sentences": distinct}
    return {
        "pairs": np.unique(pairs),
        "pairs_with_a_fact": np.unique(pairs[corpus.labels[:, 0]]),
        "sentences": distinct,
    }


def overlaps(train: Corpus, others: dict[str, Corpus]) -> dict[str, dict[str, int]]:
    """For each other corpus: its pairs (or names) and sentences, and how many training has."""
    seen = _keys(train) if others else {}
    report: dict[str, dict[str, int]] = {name: {} for name in others}
    for name, corpus in others.items():
        for kind, keys in _keys(corpus).items():
            report[name][kind] = len(keys)
            report[name][f"{kind}_in_train"] = int(np.isin(keys, seen[kind]).sum())
    return report
