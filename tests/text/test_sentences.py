from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsie_torch.io.documents import Document
from dsie_torch.shards.batches import document_groups, text_of


def split(texts, characters=1000):
    result = []
    for group in document_groups([Document("", text) for text in texts], characters):
        text = text_of(group)
        found = [text.spell(*edges) for edges in pairwise(text.sentence_offsets)]
        firsts = text.sentence_offsets[:-1].searchsorted(text.document_offsets)
        result += [found[first:last] for first, last in pairwise(firsts)]
    return result


@pytest.mark.parametrize(
    "marked",
    [
        "Mr. Smith met Gov. Jon S. Corzine in St. Louis.|The U.S. Senate voted.",
        "Acme Inc. said so.|It bought Brightlane Corp.|The deal closed in the U.S.|He left.",
        "mr. smith met gov. jon s. corzine.|acme inc. said no.|it fell 1.5 pct at acme.com today",
        '"Why?" she asked.|"Go!"|Nobody did (really).|No. 5 won.',
        "Dr. Müller kam bzw. ging.|Он ушёл.|Она пришла.",
        "他来了。|她走了。",
    ],
)
def test_worked_examples(marked):
    text = marked.replace("。|", "。").replace("|", " ")
    assert split([text]) == [marked.split("|")]


def test_a_line_break_always_ends_a_sentence():
    assert split(["Mr.\nSmith\r\n\nleft"]) == [["Mr.", "Smith", "left"]]


@given(
    st.lists(st.lists(st.sampled_from([*'.!" \n', "Mr", "The", "Inc", "a", "U.S."])).map("".join))
)
def test_a_document_splits_the_same_in_any_batch_and_loses_nothing(texts):
    together = split(texts)
    assert together == split(texts, characters=1)
    assert ["".join("".join(found).split()) for found in together] == [
        "".join(text.split()) for text in texts
    ]


def test_a_given_mention_ends_a_token():
    documents = [Document("a", "x"), Document("b", "Syrian", ((0, 5, None),))]
    text = text_of(documents)
    assert [text.words[word] for word in text.tokens] == ["x", "Syria", "n"]
    assert text.characters.document_starts.tolist() == [0, 2]
