import json

import pandas as pd
import pytest

from dsie_torch import InputError, score
from dsie_torch.cli.main import main

FACTS = [
    {"head": ["Mira Holt", "Holt"], "relation": "works_for", "tail": "Acme"},
    {"head": ["Tom Reed", "Reed"], "relation": "works_for", "tail": ["Zenith"]},  # in the table
    {"head": "Ann Lee", "relation": "born_in", "tail": "São Paulo"},
    {"head": "Bo Li", "relation": "born_in", "tail": "Oslo"},
]


@pytest.fixture
def run(tmp_path):
    (tmp_path / "facts.csv").write_text(
        "head,relation,tail,score,in_kb,document\n"
        "Far,works_for,Away,1.0,False,other\n"
        "Reed,works_for,Zenith,0.95,False,a\n"
        "MIRA HOLT,works_for,Acme,0.9,False,a\n"
        "Holt,works_for,Acme,0.7,False,a\n"
        "Ann Lee,born_in,Sao Paulo,0.4,False,a\n"
    )
    (tmp_path / "unstated.csv").write_text("head,relation,tail\nTom Reed,works_for,Zenith\n")
    (tmp_path / "gold.jsonl").write_text(json.dumps({"id": "a", "facts": FACTS}))
    return tmp_path


def test_figures_by_hand(run):
    figures = score(run, run / "gold.jsonl")
    relations, best = figures.pop("relations"), figures.pop("best")
    expected = {"precision": 1 / 2, "recall": 1 / 3, "f1": 2 / 5, "ap": (1 + 2 / 3) / 3}
    assert figures == pytest.approx(
        expected | {"calibration_error": 0.4, "rows": 3, "new_facts": 3}
    )
    assert best == pytest.approx({"cut": 0.4, "precision": 2 / 3, "recall": 2 / 3, "f1": 2 / 3})
    assert (relations["born_in"]["f1"], relations["born_in"]["ap"]) == (0, 0.5)


def test_a_plain_table_counts_every_document(run):
    figures = score(run, pd.DataFrame(FACTS[2:]))
    assert (figures["rows"], figures["ap"]) == (5, pytest.approx(0.1))


@pytest.mark.parametrize(
    ("document", "problem"),
    [
        ({"facts": [{"head": "a", "tail": "b"}]}, 'line 1: "facts" must be a list'),
        ({"id": "z", "facts": FACTS}, "comes from a document"),
        ({"facts": FACTS[1:2]}, "no fact that the run's table lacks"),
        ({"text": "a"}, "head, relation, tail"),
    ],
)
def test_unusable_labels_get_one_message(run, document, problem):
    (run / "gold.jsonl").write_text(json.dumps(document))
    with pytest.raises(InputError, match=problem):
        score(run, run / "gold.jsonl")


def test_the_command_prints_a_row_for_each_relation(run, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", [])
    main(["score", f"run={run}", f"labelled={run}/gold.jsonl"])
    rows = [line.split()[:5] for line in capsys.readouterr().out.splitlines()[1:]]
    assert rows[0] == ["all", "3", "0.500", "0.333", "0.400"]
    assert [row[0] for row in rows[1:]] == ["born_in", "works_for"]
