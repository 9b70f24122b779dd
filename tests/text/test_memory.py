import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dsie_torch.text import memory


def lengths(words):
    return np.array([(len(word), word.count("a")) for word in words]).reshape(-1, 2)


def upper(words):
    return np.array([word.upper() for word in words], object)


@given(st.lists(st.tuples(st.sampled_from([lengths, upper]), st.lists(st.text("abc", max_size=4)))))
def test_remembered_values_are_those_worked_out_anew(calls):
    remembered, usual, memory._MOST_WORDS = memory._Memory(), memory._MOST_WORDS, 20
    try:
        for compute, words in calls:
            assert remembered(compute, words).tolist() == compute(words).tolist()
    finally:
        memory._MOST_WORDS = usual


def test_a_word_is_worked_out_once():
    asked, remembered = [], memory._Memory()

    def counted(words):
        asked.append(words)
        return lengths(words)

    remembered(counted, ["a", "b"])
    remembered(counted, ["b", "c", "a"])
    assert asked[-1] == ["c"]
