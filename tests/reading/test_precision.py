"""The networks in bfloat16, and in batches of any shape."""

import numpy as np
import pytest
import torch

from dsie_torch.data.generated import generate_pairs
from dsie_torch.nn import precision
from dsie_torch.reading import tokens
from dsie_torch.reading.lexicon import Lexicon
from dsie_torch.text.text import Text
from dsie_torch.training import seeded

SENTENCES = [text for pair in generate_pairs(60, 1) for text, _ in pair.sentences]
TEXT = Text.of([*SENTENCES[:5], " ".join(SENTENCES[5:30]), *SENTENCES[30:]])
RANGES = np.stack([TEXT.windows[:-1], TEXT.windows[1:]], 1)


def states(dtype, ranges, monkeypatch):
    monkeypatch.setenv("DSIE_FLOAT32", str(int(dtype == torch.float32)))
    with seeded(0), torch.no_grad():
        network = tokens.TokenNetwork(Lexicon.of(TEXT, [TEXT]), 16).eval()
        return network(tokens.Windows(TEXT, ranges), 0).float()


def test_a_window_has_the_same_states_in_any_batch(monkeypatch):
    together = states(torch.float32, RANGES, monkeypatch)
    for at in 0, 5, len(RANGES) - 1:
        alone = states(torch.float32, RANGES[at : at + 1], monkeypatch)
        torch.testing.assert_close(alone, together[slice(*RANGES[at])])


@pytest.mark.skipif(not precision._has_bfloat16(torch.device("cpu")), reason="no bfloat16")
def test_bfloat16_is_close_to_float32(monkeypatch):
    half, full = (states(own, RANGES, monkeypatch) for own in (torch.bfloat16, torch.float32))
    assert 0 < (half - full).std() < 0.02 * full.std()
