import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dsie_torch.text.names import NameMatcher
from dsie_torch.text.tokens import Vocabulary

phrases = st.lists(st.sampled_from(["a", "A", "b", "c"]), max_size=4).map(" ".join)


def longest_matches(names, words):
    start, found = 0, []
    while start < len(words):
        ends = [end for end in range(start + 1, len(words) + 1) if words[start:end] in names]
        if ends:
            found.append((start, ends[-1], names.index(words[start : ends[-1]])))
        start = max(ends, default=start + 1)
    return found


@given(st.lists(phrases), st.lists(st.lists(phrases).map(" ".join)))
def test_matches_agree_with_a_plain_search_as_the_vocabulary_grows(names, texts):
    vocabulary = Vocabulary()
    matcher = NameMatcher(names, vocabulary.words)
    split = [name.lower().split() for name in names]
    for text in texts:
        found = matcher.find(vocabulary.tokenize(text).ids)
        assert list(zip(*found, strict=True)) == longest_matches(split, text.lower().split())


def test_a_match_stays_inside_its_sentence_and_there_can_be_many():
    vocabulary = Vocabulary()
    ids = vocabulary.tokenize("a b " * 3000).ids
    found = NameMatcher(["a b"], vocabulary.words).find(ids, np.array([0, 1, 6000]))
    assert found.starts.tolist() == list(range(2, 6000, 2))


def test_accents_and_apostrophes_match_in_either_spelling():
    vocabulary = Vocabulary()
    ids = vocabulary.tokenize("Jose\u0301 O\u2019Neil").ids
    assert NameMatcher(["Jos\u00e9 O'Neil"], vocabulary.words).find(ids).ends.tolist() == [2]
