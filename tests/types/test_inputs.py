import json

import numpy as np
import pandas as pd
import pytest

from dsie_torch import DataSettings, InputError, prepare, read_instances
from dsie_torch.evaluation.protocols import answers_of
from dsie_torch.io.corpus import MAX_LABELS, MAX_MENTIONS
from dsie_torch.table import read_dictionary

CONLL = "# note\n#Oslo\tB-city\nvs\tO\nRed\tB-band\nSky\tI-band\n\t\n[\tO\nOslo\tB-band\n"


def row(name, label, **more):
    head = {"pos": [0, 1], "name": name}
    return json.dumps({"token": [name, "won"], "h": head, "relation": label, **more}) + "\n"


@pytest.fixture
def file(tmp_path):
    def write(text, name="rows", encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding)
        return str(tmp_path / name)

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_conll_spans_are_instances(file, encoding, ending):
    corpus = read_instances(file(CONLL.replace("\n", ending), encoding=encoding), encoding=encoding)
    assert corpus.task == "types"
    assert [corpus.entities[head] for head, _ in corpus.pairs] == ["#Oslo", "Red Sky", "Oslo"]
    assert [corpus.relations[kind] for _, kind in corpus.labels] == ["city", "band", "band"]


def test_rows_with_and_without_a_tail_cannot_mix(file):
    single, pair = row("Oslo", "city"), row("Oslo", "city", t={"pos": [1, 2]})
    with pytest.raises(InputError, match='line 2: this row has "t"'):
        read_instances(file(single + pair))
    with pytest.raises(InputError, match='line 2: "t" is missing'):
        read_instances(file(pair + single))


def test_a_file_for_the_other_task_is_refused(file):
    with pytest.raises(InputError, match="holds single mentions, as for task=types"):
        prepare(DataSettings(file(CONLL)))
    with pytest.raises(InputError, match="holds pairs of mentions"):
        prepare(DataSettings(file(row("Oslo", "city", t={"pos": [1, 2]})), task="types"))


def test_limits_are_refused_where_they_are_passed(file, monkeypatch):
    with pytest.raises(InputError, match=f"sentence 1: .* more than {MAX_MENTIONS} names"):
        read_instances(file("a\tB-x\n" * (MAX_MENTIONS + 1)))
    with pytest.raises(InputError, match=f"line {MAX_LABELS}: .* one label too many"):
        read_instances(file("".join(row("a", f"r{at}") for at in range(MAX_LABELS + 5))))
    monkeypatch.setattr("dsie_torch.pipelines.preparation.MAX_BAG", 2)
    pair = {"h": {"pos": [0, 1]}, "t": {"pos": [1, 2]}, "relation": "r"}
    rows = "".join(json.dumps(pair | {"token": ["A", "B", word]}) + "\n" for word in "xyz")
    with pytest.raises(InputError, match="3 instances of 'A' and 'B'; the limit is 2"):
        prepare(DataSettings(file(rows)))


def test_typing_protocol_by_hand(file):
    corpus = read_instances(file(CONLL))
    scores = np.log([[1e-9, 0.1, 0.9], [1e-9, 0.4, 0.6], [1e-9, 0.5, 0.5]])
    listed = np.array([True, False, True])
    result = answers_of(corpus, ["NA", "band", "city"], listed).evaluate(scores).summary()
    # Ranked: 0.9 true, 0.6 false, a tie at 0.5 with one true, 0.4 true.
    assert result["ap"] == pytest.approx((1 + 2 / 4 + 3 / 5) / 3)
    assert (result["protocol"], result["items"], result["f1"]) == ("typing", 6, 0.5)
    assert result["in_dictionary"] == pytest.approx({"ap": 5 / 6, "f1": 0.75, "mentions": 2})
    assert result["not_in_dictionary"] == {"ap": 0.5, "f1": 0, "mentions": 1}


def test_a_mention_repeated_for_two_types_is_one_unit(file):
    corpus = read_instances(file(row("Oslo", "city") + row("Oslo", "band")))
    assert answers_of(corpus, ["NA", "band", "city", "film"]).truth.tolist() == [[1, 1, 0]]


def test_grown_lists_are_a_dictionary_with_scores(file):
    text = "class,entity,score,is_seed,mentions\nLOC,Oslo,0.2,True,3\nORG,OSLO,0.6,False,1\n"
    dictionary, notes = read_dictionary(file(text + "ORG,NA,,False,1\nORG,x,0,False,1\n", "e.csv"))
    rows = [["Oslo", "LOC"], ["Oslo", "ORG"], ["NA", "ORG"]]
    assert dictionary.frame().to_numpy().tolist() == rows
    assert dictionary.certainty == pytest.approx([1, 0.6, 1])
    assert notes == {"facts": {"score 0": 1}}


def test_lists_that_count_their_patterns_are_a_dictionary_too(file):
    text = "class,entity,score,is_seed\nLOC,Oslo,0,True\nORG,Acme,7,False\nORG,Zed,1,False\n"
    assert read_dictionary(file(text, "e.csv"))[0].certainty.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("entity,type,score\na,x,1\nb,y,high\n", "line 3: score must be a number from 0 to 1"),
        ("entity,type\na,x\nb,x\n", "only the type 'x'"),
        ("entity,type\n", "holds no names"),
        ("head,relation,tail\na,b,c\n", "needs a header with the columns entity, type"),
    ],
)
def test_a_bad_dictionary_gets_one_clear_error(file, text, problem):
    with pytest.raises(InputError, match=problem):
        read_dictionary(file(text, "types.csv"))


def test_aliases_share_their_entity_and_the_unusable_are_counted():
    types = pd.DataFrame({"entity": ["New York", "Red Sky"], "type": ["city", "band"]})
    pairs = [("new york", "NYC"), ("Nowhere", "x"), ("New York", "it"), ("Red Sky", "it")]
    dictionary, notes = read_dictionary(types, pd.DataFrame(pairs, columns=["entity", "alias"]))
    assert dictionary.find_names(["nyc", "it", "red sky"]).tolist() == [0, -1, 1]
    assert notes["aliases"] == {"alias of several entities": 2}


def test_a_sentence_that_is_there_twice_counts_twice(file):
    corpus = read_instances(file("Oslo\tB-city\n\n" * 2))
    assert answers_of(corpus, ["NA", "city"]).truth.tolist() == [[1], [1]]
