import pandas as pd
import pytest

from dsie_torch.entity_typing.mentions import mention_rows, sampled
from dsie_torch.io.documents import Document
from dsie_torch.reading import Linker
from dsie_torch.reading.capitals import CapitalsFinder, learn_capitals
from dsie_torch.reading.mentions import Shard
from dsie_torch.reading.reader import Reader
from dsie_torch.table import read_dictionary
from dsie_torch.text.text import Text

NAMES = ["chicago", "destiny", "new york", "i", "rt"]
CAREFUL = [
    "We flew to Chicago and then to New York",
    "It was my plan to go there, I think",
    "RT @ann: Our future is in the stars and we love it",
]


def finder_of(texts):
    types = pd.DataFrame({"entity": NAMES, "type": ["a", "b", "a", "b", "b"]})
    table = read_dictionary(types)[0]
    reader = Reader(table, CapitalsFinder(learn_capitals([Text.of(texts)], table)), Linker())

    def read(document):
        shard = Shard.of([document])
        rows = mention_rows(reader(shard, False))
        written = [shard.text.spell(*span) for span in rows[["start", "end"]].to_numpy()]
        return rows.assign(written=written, sentence=document.text)

    return read


@pytest.fixture(scope="module")
def read():
    return finder_of([*CAREFUL * 1000, "That was my destiny, said Ann"])


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("off to chicago then NEW YORK", ["chicago", "NEW YORK"]),
        ("go #Chicago", ["#Chicago"]),
        ("it is my destiny", []),
        ("ask @chicago or chi cago", []),
        ("Destiny is a strange thing", []),
        ("THIS IS MY DESTINY", []),
        ("Gosh what a day", []),
        ("we played Destiny all night", ["Destiny"]),
        ("it is in the New York Times today", ["New York Times"]),
        ("RT @bo: so I met Mira Holt there", ["Mira Holt"]),
        ("Every Word Has A Capital Here", []),
        ("...", []),
    ],
)
def test_capitals_count_only_where_they_tell(read, text, names):
    assert read(Document("", text))["written"].tolist() == names


def test_text_with_no_capitals_keeps_every_listed_name():
    read = finder_of([text.lower() for text in CAREFUL])
    assert read(Document("", "my destiny is chicago"))["written"].tolist() == ["destiny", "chicago"]


def test_given_mentions_are_the_only_ones(read):
    rows = read(Document("d", "my destiny is chicago", ((3, 10, None),)))
    assert rows["written"].tolist() == ["destiny"]


def test_the_sample_drops_copies_and_ignores_the_order_of_shards(read):
    shards = [read(Document("", f"bus {at % 30} to chicago")) for at in range(60)]
    samples = [sampled(order, 40)["sentence"].tolist() for order in (shards, shards[::-1])]
    assert samples[0] == samples[1]
    assert len(set(samples[0])) == len(samples[0]) == 30
    assert sampled(shards, 5)["sentence"].tolist() == samples[0][:5]
