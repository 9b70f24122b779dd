from collections import Counter

import numpy as np

from dsie_torch.cpi.automata import Automaton, Context
from dsie_torch.cpi.growth import ExpandSettings
from dsie_torch.cpi.lexicon import word_flags
from dsie_torch.cpi.paper import PaperRanking, extract, filter_patterns
from dsie_torch.pipelines.expand import expand


def extracted(corpus, words, boundary, mirrored=False):
    contexts = Counter([Context(words, boundary)]).items()
    automaton = Automaton.induce(words[0], contexts, 3, mirrored)
    ranking = PaperRanking(corpus, word_flags(corpus, frozenset(["the"])), True, ExpandSettings())
    _, found = extract(corpus, [automaton], ranking.keep, slot_length=5)
    return sorted(corpus.texts(found.starts, found.ends))


def test_a_slot_is_trimmed_to_its_outermost_keep_tokens(index):
    corpus = index(
        "analyst at the Bank of Oslo 12, who",
        "analyst at Acme, Beta, and",
        "analyst at The Firm, then",
        "analyst at large, then" + " the" * 50,
        "analyst at A B C D E F, too long",
        "analyst at Gamma\n, next sentence",
    )
    assert extracted(corpus, ("analyst", "at"), ",") == ["Acme", "Bank of Oslo", "Firm"]


def test_a_right_context_reads_backwards(index):
    corpus = index("so, Acme, the Beta Corp shares fell", "Gamma shares fell")
    assert extracted(corpus, ("fell", "shares"), ",", mirrored=True) == ["Beta Corp"]
    assert extracted(corpus, ("fell", "shares"), "¶", mirrored=True) == ["Gamma"]


def test_a_pattern_needs_enough_positives_and_no_negative():
    patterns = np.array([0, 0, 0, 1, 1, 1, 2, 2])
    positive = np.array([1, 1, 0, 1, 1, 0, 1, 0])
    negative = np.array([0, 0, 0, 0, 0, 1, 0, 0])
    assert filter_patterns(patterns, positive, negative, 2).tolist() == [True, False, False]


TEXT = [
    *(f"mayor {name} ." for name in ("Aa", "Bb", "Cc", "Cc", "Dd")),
    *(f"visit {name} ." for name in ("Aa", "Bb", "Cc")),
    *(f"about {name} ." for name in ("Aa", "Bb", "Ee", "Zz")),
    *(f"near {name} ." for name in ("Aa", "Cc", "Ff")),
]


def new_names(seeds, **options):
    options |= {"ranking": "paper", "eta_pattern": 2, "context": "left"}
    entities = expand(TEXT, seeds, **options).entities
    return entities[~entities["is_seed"]].set_index("entity")["score"].to_dict()


def test_a_score_counts_the_distinct_patterns_that_survive():
    assert new_names({"city": ["Aa", "Bb"], "firm": ["Zz"]}) == {"Cc": 2, "Dd": 1}
    assert new_names({"city": ["Aa", "Bb"]}) == {"Cc": 2, "Dd": 1, "Ee": 1, "Zz": 1}


def test_a_second_round_uses_the_names_that_reach_eta_entity():
    seeds = {"city": ["Aa", "Bb"], "firm": ["Zz"]}
    assert new_names(seeds, rounds=2, eta_entity=2) == {"Cc": 3, "Dd": 1, "Ff": 1}
    assert new_names(seeds, rounds=2, eta_entity=3) == {"Cc": 2, "Dd": 1}
