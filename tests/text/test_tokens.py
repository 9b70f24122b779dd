import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsie_torch.text.tokens import Vocabulary


def split(text, breaks=None):
    vocabulary = Vocabulary()
    return [vocabulary.words[word] for word in vocabulary.tokenize(text, breaks).ids]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("O'Neil's $1,200.50, at 9:30.", "O'Neil 's $ 1,200.50 , at 9:30 ."),
        ("the u.s.-led J. Smith", "the u.s. - led J . Smith"),
        ("#tag @name -- AT&T ''", "#tag @name -- AT&T ''"),
        ("Müller sah Ελλάδα, भारत।", "Müller sah Ελλάδα , भारत ।"),
        ("", ""),
    ],
)
def test_worked_examples(text, expected):
    assert split(text) == expected.split()


def test_a_break_ends_a_token():
    assert split("Syrian officials", np.array([5])) == ["Syria", "n", "officials"]


@given(st.lists(st.text(st.sampled_from("aS s1.,'#&é\n-北")), max_size=3))
def test_tokens_cover_the_text_and_offsets_point_at_them(texts):
    vocabulary = Vocabulary()
    for text in texts:
        ids, starts, ends = vocabulary.tokenize(text)
        words = [vocabulary.words[word] for word in ids]
        assert words == [text[start:end] for start, end in zip(starts, ends, strict=True)]
        assert "".join(words) == "".join(text.split())
    assert len(set(vocabulary.words)) == len(vocabulary.words)
