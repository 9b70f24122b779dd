"""What the learned finder refuses, however sure its network is."""

import pytest

from dsie_torch import Extractor
from dsie_torch.reading.finder import _mere_openers
from dsie_torch.reading.lexicon import Lexicon
from dsie_torch.text.text import Text
from tests.extraction.conftest import SAVED_NETWORK


@pytest.mark.parametrize("capitalised", [True, False])
def test_an_everyday_word_that_opens_a_sentence_is_no_name_by_itself(capitalised):
    finder = Extractor.load(SAVED_NETWORK, "cpu").reader.finder
    finder.lengths.data.fill_(1e3)  # every span is a name
    finder.capitalised = capitalised
    text = Text.of(["Works Dorvaton hired us. Dorvaton bought Works."])
    found = finder(text)
    spans = set(zip(found.start.tolist(), found.end.tolist(), strict=True))
    assert spans >= {(0, 2), (5, 6), (7, 8)}
    assert ((0, 1) in spans) != capitalised


def test_a_script_without_capitals_may_open_a_sentence_with_a_name():
    text = Text.of(["Then Dana left, and then Dana came.", "Dana left.", "דנה ראתה את דנה."] * 3)
    openers = _mere_openers(text, Lexicon.of(text, [text]))
    assert {text.words[word] for word in text.tokens[openers]} == {"Then"}
