from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import pytest
from tqdm import tqdm

from dsie_torch.io import extent
from dsie_torch.reading import mentions


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl.gz", "a.parquet", "folder", "list"])
def test_the_bar_knows_how_much_is_left(name, monkeypatch, tmp_path):
    rng, docs, bars = np.random.default_rng(0), tmp_path / name, []
    texts = [rng.bytes(1_500).hex(" ", 4) for _ in range(3_000)]
    if name == "a.txt":
        docs.write_text("\n\n".join(texts))
    elif name == "folder":
        docs.mkdir()
        for part in range(4):
            pd.DataFrame({"text": texts[part::4]}).to_csv(docs / f"{part}.csv")
    elif name == "a.parquet":
        pd.DataFrame({"text": texts}).to_parquet(docs)
    elif name != "list":
        quick = {"method": "gzip", "compresslevel": 1}
        pd.DataFrame({"text": texts}).to_json(docs, orient="records", lines=True, compression=quick)

    def shown(*given, **keys):
        bars.append(partial(tqdm, *given, **keys)(disable=False))
        return bars[0]

    monkeypatch.setattr(extent, "tqdm", shown)
    read = 0
    for shard in mentions.shards_of(texts if name == "list" else docs, Counter(), True):
        assert bars[0].n / bars[0].total == pytest.approx(read / len(texts), abs=0.15)
        read += len(shard)
    assert read == len(texts) and bars[0].n == bars[0].total
