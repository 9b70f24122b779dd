import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from dsie_torch import DataSettings, InputError, prepare
from dsie_torch.data.bags import Bags, hidden_pairs
from dsie_torch.data.example import write_example
from dsie_torch.data.generated import write_instances
from dsie_torch.data.side_info import SideInfo
from dsie_torch.nn import MissingData
from dsie_torch.pipelines import table_preparation
from tests.relations.rows import lines, row

ROWS = lines(
    row("A met B", "A", "B", "r"),
    row("A met C", "A", "C", "r"),
    row("B met C", "B", "C", "s"),
    row("C met D", "C", "D"),
)


def test_hiding_takes_both_directions_of_a_pair():
    pairs = np.array([(n, n + 50) for n in range(40)] + [(n + 50, n) for n in range(40)])
    hidden = hidden_pairs(pairs, np.ones((80, 2), bool), 0.25, seed=0)
    assert hidden.sum() == 20
    assert (hidden[:40] == hidden[40:]).all()
    assert (hidden != hidden_pairs(pairs, np.ones((80, 2), bool), 0.25, seed=1)).any()


def test_popularity_is_counted_after_hiding(files, data):
    hidden = prepare(DataSettings(files["train"], hide_facts=0.5))
    assert hidden.bags.facts.sum() == pytest.approx(data.bags.facts.sum() / 2, abs=1)
    assert hidden.bags.popularity.sum() < 0.6 * data.bags.popularity.sum()


def test_popularity_from_the_facts_or_from_a_larger_table(write):
    assert prepare(DataSettings(write(ROWS))).bags.popularity.tolist() == [2, 2, 2, 0]
    kb = write("tail,relation,head\nX,r,C\nY,r,C\nC,r,D\nC,r,D\n", "kb.csv")
    assert prepare(DataSettings(write(ROWS), kb=kb)).bags.popularity.tolist() == [0, 0, 0, 1]
    with pytest.raises(InputError, match="names none of the entities"):
        prepare(DataSettings(write(ROWS), kb=write("head,relation,tail\nX,r,Y\n", "kb.csv")))


def test_popularity_weights_do_not_depend_on_the_tables_size():
    missing = MissingData(1, 1, gamma=0.5)
    for most in (4, 400):
        bags = Bags(np.arange(3), np.zeros((2, 2), bool), popularity=np.array([0, most]))
        missing.start(bags)
        assert missing.bonus(bags, np.arange(2))[:, 1].tolist() == [-1, -2]


def test_facts_are_hidden_before_the_finder_learns_from_them(tmp_path, monkeypatch):
    write_example(tmp_path, pairs=300)
    seen = []
    monkeypatch.setattr(
        table_preparation, "fastest_finder", lambda study, *_: seen.append(len(study.table))
    )
    facts, test = tmp_path / "facts.csv", write_instances(tmp_path, pairs=300)["train"]
    settings = DataSettings(docs=tmp_path / "docs", facts=facts, kb=facts, test=test)
    whole, half = (
        prepare(replace(settings, hide_facts=share), cache=tmp_path / "cache") for share in (0, 0.5)
    )
    assert seen[1] == pytest.approx(seen[0] / 2, rel=0.25)
    assert half.bags.facts.sum() == pytest.approx(whole.bags.facts.sum() / 2, rel=0.25)
    assert half.bags.popularity.sum() < 0.7 * whole.bags.popularity.sum()
    shared = [data.splits["test"].overlap["pairs_with_a_fact_in_train"] for data in (whole, half)]
    assert shared[0] > shared[1] > 0


def test_relation_groups_are_estimated_unless_given():
    labels, facts = ["NA", "a", "b", "c"], np.arange(100)[:, None] < [0, 100, 5, 1]
    assert SideInfo(alignment=True).relation_weights(labels, facts)[1:].tolist() == [1, 0.5, 0.2]
    given = SideInfo(alignment=True, groups={"large": ["c"]})
    assert given.relation_weights(labels, facts)[1:].tolist() == [0.2, 0.2, 1]
    with pytest.raises(InputError, match="lacks"):
        given.relation_weights(labels[:3], facts[:, :3])


def test_the_cache_gives_the_same_data_and_notices_an_edit(write, tmp_path):
    settings = DataSettings(write(ROWS))
    first, second = (prepare(settings, cache=tmp_path / "cache") for _ in range(2))
    assert np.array_equal(first.bags.features.ids, second.bags.features.ids)
    write(ROWS.replace('"s"', '"t"'))
    assert prepare(settings, cache=tmp_path / "cache").labels == ["NA", "r", "t"]


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("DSIE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "site").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{site.server_port}"
        site.shutdown()


@pytest.mark.parametrize("name", ["nyt10", "nyt10m"])
def test_a_public_set_is_downloaded_once(server, cli, files, tmp_path, name):
    command = "train", f"data={name}", f"data.base_url={server}", "trainer.epochs=1"
    assert "cannot be downloaded: 404" in cli(*command)
    (tmp_path / "site" / name).mkdir()
    for split, role in (("train", "train"), ("val", "dev"), ("test", "test")):
        shutil.copy(files[role], tmp_path / "site" / name / f"{name}_{split}.txt")
    assert cli(*command) is None
    shutil.rmtree(tmp_path / "site" / name)
    assert cli(*command) is None
