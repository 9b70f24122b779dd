"""Which words are names even in lower case, and which are none even with a capital."""

from dataclasses import replace

import numpy as np

from dsie_torch.entity_typing.spotting import FEWEST_NAMES, cut_of, held_out, one_hot, spelt
from dsie_torch.entity_typing.word_vectors import WordVectors
from dsie_torch.reading.capitals import Capitals
from dsie_torch.table import Table
from dsie_torch.text.names import word_keys

_TERMS = 0.7  # of the listed words, the share in lower case from which they are all terms
_LOST, _FEWEST_USES = 0.05, 10  # the listed words that a refusal may cost; the uses that it needs


def word_odds(words: WordVectors, listed: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[words] held-out log-odds of being used, and spelt, like a name of some type."""
    labels = np.column_stack([~listed.any(axis=1), listed])
    each, constant = one_hot(np.arange(len(listed))), np.full((len(listed), 1), 3, np.float32)
    factors = [(each, block) for block in (spelt(words.words), words.vectors, constant)]
    scores = held_out(factors, labels, weights, np.random.default_rng(0))
    return np.logaddexp.reduce(scores[:, 1:], axis=1) - scores[:, 0]


def with_name_words(capitals: Capitals, dictionary: Table, words: WordVectors) -> Capitals:
    entities, keys = dictionary.find_names(words.words), word_keys(words.words)
    is_word = np.array([word[0].isalpha() for word in words.words])
    listed = (dictionary.certainties(entities) > 0) & is_word[:, None]
    everyday = np.isin(keys, capitals.everyday_words)
    if listed.any(axis=1).sum() < FEWEST_NAMES:
        return capitals
    terms = everyday[listed.any(axis=1)].mean() > _TERMS
    everyday &= not terms
    listed &= ~everyday[:, None]
    known, senses = listed.any(axis=1), listed.sum(axis=1)
    weights = np.sqrt(words.uses) * is_word / senses.clip(1)
    odds = word_odds(words, listed, weights)
    cut = cut_of(odds, known, weights)
    refused = odds < min(cut, np.quantile(odds[known], _LOST))
    if terms:  # however frequent, they are no grammar, unless they are used like it
        grammar = np.setdiff1d(capitals.function_words, keys[(odds >= cut) | (known & ~refused)])
        capitals = replace(capitals, everyday_names=keys[:0], function_words=grammar)
    return replace(
        capitals,
        name_words=keys[(odds >= cut) & is_word & ~everyday & ~known],
        no_names=keys[refused & (words.uses >= _FEWEST_USES) & (entities < 0)],
    )
