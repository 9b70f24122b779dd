from dataclasses import replace

import numpy as np
import pytest

from dsie_torch.io.documents import Document
from dsie_torch.reading.crops import with_crops
from dsie_torch.reading.mentions import Shard
from dsie_torch.reading.pairs import document_pairs, labelled
from dsie_torch.reading.reader import Reader
from tests.reading.test_priors import roles_of

LISTED, UNLISTED = 20, 600


@pytest.fixture(scope="module")
def cropped():
    table = roles_of(["Ana Bo", "Cy Dahl"], ["Oslo", "Rome"], [0, 1])[0]
    texts = [
        "It rained all day. Ana Bo is in Oslo with all of her old friends. Rome fell."
    ] * LISTED
    texts += ["Cy Dahl left Oslo."] * UNLISTED
    linked = Reader(table)(Shard.of([Document(str(at), one) for at, one in enumerate(texts)]))
    bags = labelled(linked, document_pairs(linked), table)
    bags = replace(bags, weights=np.ones(len(bags)))
    every, _, sources = with_crops(bags, np.ones(len(bags)), np.random.default_rng(0))
    return bags, every, sources, slice(len(bags), None)


def test_a_crop_is_its_pair_with_a_few_words_of_its_sentence(cropped):
    bags, every, sources, crops = cropped
    own, text = every.candidates.take(every.offsets[:-1][crops]), bags.candidates.text
    assert (own.arguments == bags.candidates.arguments[bags.offsets[sources[crops]]]).all()
    listed = every.facts[crops].any(axis=1)
    assert listed.sum() == LISTED and not np.isin(every.pairs[crops], bags.pairs).any()
    whole = "Ana Bo is in Oslo with all of"
    assert {text.spell(*window) for window in own.windows[listed]} == {
        whole.rsplit(" ", words)[0] for words in range(4)
    }


def test_a_few_unlisted_crops_weigh_as_much_as_all_would(cropped):
    _, every, _, crops = cropped
    unlisted = ~every.facts[crops].reshape(-1, 4).any(axis=1)
    assert unlisted.sum() < 4 * LISTED
    assert every.weights[crops][::2][unlisted].sum() == pytest.approx(UNLISTED, rel=0.3)
