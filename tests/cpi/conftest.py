from contextlib import ExitStack

import pytest

from dsie_torch.cpi.corpus import open_corpus


@pytest.fixture
def index():
    """Index some texts for the length of a test."""
    with ExitStack() as stack:
        yield lambda *texts: stack.enter_context(open_corpus(texts))
