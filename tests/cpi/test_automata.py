from collections import Counter, defaultdict
from math import log

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsie_torch.cpi.automata import Automaton, Context, find_contexts, select_triggers
from dsie_torch.cpi.drawing import layout
from dsie_torch.cpi.patterns import SLOT


def induce(lines, window=3, mirrored=False):
    contexts = Counter(Context(tuple(line.split()[:-1]), line.split()[-1]) for line in lines)
    return Automaton.induce("t", contexts.items(), window, mirrored)


def test_contexts_stay_in_their_sentence_and_mirror(index):
    corpus = index("Go. We saw Oslo 12 times in June.\nOslo")
    starts = np.flatnonzero(corpus.tokens == corpus.words.index("Oslo"))
    left, _ = find_contexts(corpus, (starts, starts + 1), 3, mirrored=False)
    right, _ = find_contexts(corpus, (starts, starts + 1), 3, mirrored=True)
    assert left == {Context(("we", "saw"), "0"): 1}
    assert right == {Context(("in", "times", "0"), "saw"): 1}


def test_idf_counts_documents_or_else_sentences(index):
    many = index(*["a b. A c."] * 10, *["a"] * 30)
    assert many.idf[many.words.index("b")] == pytest.approx(log(40 / 10))
    one = index("a b\nA c\nd\nd")
    assert one.idf[one.words.index("a")] == pytest.approx(log(4 / 2))


def test_triggers_go_by_how_often_they_dominate_not_by_idf():
    idf = {"the": 0.1, "mayor": 2.0, "visit": 1.0, "zeugma": 9.0}
    contexts = {("the", "mayor"): 2, ("visit", "mayor"): 1, ("the", "visit"): 2, ("zeugma",): 1}
    counts = Counter({Context(words, "."): times for words, times in contexts.items()})
    assert select_triggers(counts, idf, 2) == ["mayor", "visit"]


def test_an_automaton_merges_contexts_from_the_trigger_on():
    automaton = induce(["x t of ,", "t of the .", "t in the ,", "t of ,"])
    assert automaton.transitions == {
        "t": {"of": 3 / 4, "in": 1 / 4},
        "of": {SLOT: 2 / 3, "the": 1 / 3},
        "in": {"the": 1},
        "the": {SLOT: 1},
        SLOT: {",": 3 / 4, ".": 1 / 4},
    }
    assert "t of the -ENT- ," in map(str, automaton.patterns())  # in no one context
    assert automaton.posteriors()["the"] == {SLOT: pytest.approx(1 / 4 + 1 / 4)}
    assert list(map(str, automaton.pruned(0.4).patterns())) == [
        "t of -ENT- ,",
        "t of the -ENT- ,",
    ]
    assert "in" not in automaton.pruned(0.4).transitions
    assert list(map(str, induce(["t of ,"], mirrored=True).patterns())) == [", -ENT- of t"]


def enumerated_posteriors(automaton):
    used, total = defaultdict(float), 0.0
    paths = [(["t"], 1.0)]
    while paths:
        path, probability = paths.pop()
        if path[-2:-1] == [SLOT]:
            total += probability
            for edge in zip(path, path[1:], strict=False):  # noqa: RUF007
                used[edge] += probability
        elif path[-1] == SLOT or len(path) <= automaton.window:
            steps = automaton.transitions[path[-1]].items()
            paths += [([*path, after], probability * step) for after, step in steps]
    return {edge: mass / total for edge, mass in used.items()}


lines = st.lists(st.lists(st.sampled_from("tab"), min_size=1, max_size=4), min_size=1)


@given(lines, st.floats(0.01, 1))
def test_posteriors_equal_path_enumeration_even_with_cycles(tails, strength):
    automaton = induce([" ".join(["t", *tail]) for tail in tails], window=4)
    found = {(a, b): mass for a, row in automaton.posteriors().items() for b, mass in row.items()}
    assert found == pytest.approx(enumerated_posteriors(automaton))

    pruned = automaton.pruned(strength)
    assert set(pruned.patterns()) <= set(automaton.patterns())
    on_a_path = {word for left, _ in pruned.patterns() for word in left}
    assert on_a_path == set(pruned.transitions) - {SLOT}


@pytest.mark.parametrize(("mirrored", "order"), [(False, "t of -ENT- ,"), (True, ", -ENT- of t")])
def test_a_drawing_reads_from_left_to_right(mirrored, order):
    drawing = layout(induce(["t of ,", "t ,"], mirrored=mirrored))
    assert [box["text"] for box in sorted(drawing["boxes"], key=lambda b: b["x"])] == order.split()
    assert len(drawing["arrows"]) == 4
