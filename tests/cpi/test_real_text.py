"""Floors for quality on real text, a little under what the code reaches."""

import pandas as pd
from xopen import xopen

from dsie_torch import Tagger, expand
from dsie_torch.io.conll import read_conll


def test_ten_seeds_a_class_grow_into_right_names(real_data, tmp_path):
    lists = real_data / "gold/lists"
    found = expand(lists / "reuters.txt", lists / "seeds.csv", cache=tmp_path, workers=1)
    answers = pd.read_csv(lists / "answers.csv", keep_default_na=False)
    true = set(zip(answers["class"], answers["entity"].str.lower(), strict=True))
    new = found.entities[~found.entities["is_seed"]].groupby("class").head(200)
    right = [row in true for row in zip(new["class"], new["entity"].str.lower(), strict=True)]
    assert sum(right) >= 600  # about 625 of at most 800, with no `size`


def test_a_tagger_learns_conll_and_gains_from_lists(real_data):
    train = read_conll(real_data / "conll2003/eng.train")[:1000]
    test = read_conll(real_data / "conll2003/eng.testa")[:1500]
    words, lists = {word for sentence in train + test for word in sentence.words}, {}
    for kind in ("LOC", "ORG", "PER"):  # most of a list cannot match, and would only cost time
        with xopen(real_data / f"gazetteers/{kind}.txt.zst", encoding="utf-8") as names:
            lists[kind] = [name.strip() for name in names if words.issuperset(name.split())]
    plain, listed = (
        Tagger.fit(train, given, iterations=30).evaluate(test)["f1"] for given in (None, lists)
    )
    assert plain >= 0.715 and listed >= 0.795  # 0.726 and 0.806
