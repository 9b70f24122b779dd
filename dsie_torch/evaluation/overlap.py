"""How much of a test file the training data gives away."""

import numpy as np

from dsie_torch.io.corpus import Corpus
from dsie_torch.keys import row_keys, span_keys, string_keys
from dsie_torch.text.naming import PLAIN
from dsie_torch.text.text import Text

type Contents = dict[str, np.ndarray]


def contents(text: Text, names: list[str], entities: np.ndarray, stated: np.ndarray) -> Contents:
    """Keys by name and by tokens, since two files need not share ids or spacing.

    `entities` is [n, arity] in `names`, and `stated` picks the rows that have a fact.
    """
    keys = row_keys(*np.sort(PLAIN.of_names(names)[entities], axis=1).T)
    edges = np.unique(text.sentence_offsets)
    sentences = np.unique(span_keys(string_keys(text.words)[text.tokens], edges[:-1], edges[1:]))
    if entities.shape[1] == 1:
        return {"names": np.unique(keys), "sentences": sentences}
    with_a_fact = np.unique(keys[stated])
    return {"pairs": np.unique(keys), "pairs_with_a_fact": with_a_fact, "sentences": sentences}


def contents_of(corpus: Corpus) -> Contents:
    entities = corpus.pairs[:, :1] if corpus.task == "types" else corpus.pairs
    return contents(corpus.text, corpus.entities, entities, corpus.labels[:, 0])


def overlap(seen: Contents, corpus: Corpus) -> dict[str, int]:
    """Its pairs (or names) and sentences, and how many of them training has `seen`."""
    report: dict[str, int] = {}
    for kind, keys in contents_of(corpus).items():
        report |= {kind: len(keys), f"{kind}_in_train": int(np.isin(keys, seen[kind]).sum())}
    return report
