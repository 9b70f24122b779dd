"""Verdicts, phrases and earlier runs. No network is trained here."""

import json

import numpy as np
import pandas as pd
import pytest

from dsie_torch import Extractor, InputError, extract
from dsie_torch.facts import rescoring
from dsie_torch.reading import learning
from dsie_torch.table import read_facts
from tests.extraction.conftest import QUICK, stated, triples
from tests.relations.conftest import cli  # noqa: F401

FACT = ["head", "relation", "tail"]


def verdicts(*rows):
    return pd.DataFrame(rows, columns=[*FACT, "verdict"])


def test_ten_facts_are_reviewed_by_keyboard_and_fed_back(example, quick, page, cli, tmp_path):  # noqa: F811
    odd = pd.DataFrame([['=Zed "Q", <i>', "born_in", "007"]], columns=FACT)
    docs = [{"text": '=Zed "Q", <i> was born in 007.', "mentions": [[0, 13], [26, 29]]}]
    docs += [{"text": text} for text in example.texts[:60]]
    (tmp_path / "docs.jsonl").write_text("\n".join(map(json.dumps, docs)))
    first = quick.extractor.extract(tmp_path / "docs.jsonl", pd.concat([example.table, odd]))
    first.save(tmp_path / "a")
    page.goto((tmp_path / "a/report.html").as_uri())
    shown = [*map(tuple, first.facts.query("not in_kb")[FACT][:10].to_numpy())]
    for key in "aarruaraajkrara":
        page.keyboard.press(key)
    page.select_option("#novelty", "known")
    page.keyboard.press("/")
    page.keyboard.type("=zed\nr")
    page.reload()
    assert page.inner_text("#tally") == "7 right, 5 wrong"
    with page.expect_download() as download:
        page.click("#download")
    assert download.value.suggested_filename == "verdicts.csv"
    download.value.save_as(file := tmp_path / "verdicts (1).csv")
    assert """"'=Zed ""Q"", <i>","born_in","'007",wrong""" in file.read_text()

    keys = f"docs={tmp_path}/docs.jsonl", f"model_dir={tmp_path}/a/model", f"out={tmp_path}/b"
    assert cli("extract", *keys, f"verdicts={file}") is None
    facts = pd.read_csv(tmp_path / "b/facts.csv")
    assert {one for one, key in zip(shown, "aararaarar", strict=True) if key == "a"} < triples(
        facts.query("in_kb")
    )
    assert len({*shown} - triples(facts)) == 4 and not facts["head"].str.contains("Zed ").any()
    page.goto((tmp_path / "b/report.html").as_uri())
    page.keyboard.press("a")
    with page.expect_download() as download:
        page.click("#download")
    assert download.value.path().read_text().splitlines()[:-1] == file.read_text().splitlines()


def test_a_wrong_fact_stays_away_under_any_spelling_and_a_right_one_is_known(quick, tmp_path):
    texts = ["Zuri Zamoka works for Quorvale Labs.", "Abe Abara was born in Zelapaton."]
    given = verdicts(
        ("ZURI  Zamoka", "Works For", "Quorvale Labs", "No"),
        ("Abe Abara", "born_in", "Zelapaton", "wrong"),
        ("Abe Abara", "born_in", "Zelapaton", "1"),
        ("Ida Ilm", "NA", "Zelapaton", "right"),
        ("Ida Ilm", "bron_in", "Zelapaton", "wrong"),
        ("Ida Ilm", "works_for", "Quorvale Labs", ""),
    )
    result = quick.extractor.extract(texts, verdicts=given)
    assert result.facts[["head", "in_kb", "verdict"]].to_numpy().tolist() == [
        ["Abe Abara", True, "right"]
    ]
    assert result.metrics["inputs"]["verdicts"]["notes"] == {
        "no verdict": 1,
        "overruled by a later verdict": 1,
        "verdict on bron_in, which the model lacks": 1,
    }
    assert len(result.known) == len(quick.known) + 1
    result.extractor.save(tmp_path / "model")
    later = [
        "Zuri J. Zamoka works for Quorvale Labs Inc.",
        "Zamoka works for Quorvale Labs.",
        "Ida Ilm was born in Zelapaton.",
        "Ida Ilm works for Quorvale Labs.",
    ]
    assert len(quick.extractor.extract(later).facts) == 3
    facts = Extractor.load(tmp_path / "model").extract(later).facts
    assert triples(facts) == {("Ida Ilm", "works_for", "Quorvale Labs")}


def test_verdicts_calibrate_the_scores_and_the_saved_model_keeps_them(example, quick, tmp_path):
    new, truth = quick.facts.query("not in_kb"), stated(example.pairs)
    judged = new[FACT].sample(80, random_state=0)
    # This reviewer has a stricter idea of one relation.
    right = [one in truth and one[1] != "born_in" for one in map(tuple, judged.to_numpy())]
    result = quick.extractor.extract(example.texts, verdicts=judged.assign(verdict=right))
    scores = result.facts.query("not in_kb").groupby("relation")["score"].mean()
    assert scores["born_in"] < 0.35 < 0.75 < scores["works_for"]
    assert new.query("relation == 'born_in'")["score"].mean() > 0.5
    assert result.metrics["verdicts"]["calibrating"] == 80
    result.extractor.save(tmp_path / "model")
    again = Extractor.load(tmp_path / "model").extract(example.texts)
    pd.testing.assert_frame_equal(again.facts, result.facts)
    rejected = quick.extractor.extract(example.texts, verdicts=judged.assign(verdict="wrong"))
    assert rejected.facts["score"].isin(quick.facts["score"]).all()


def test_a_clue_counts_in_full_only_if_the_verdicts_bear_it_out(monkeypatch):
    rng = np.random.default_rng(0)
    planted = np.arange(200) < 50
    right = (rng.random(200) < 0.8) & ~planted
    examples = [
        {"odds": 1.0, "bias": 3.0, f"word {rng.integers(40)}": 1.0}
        | ({"planted": 1.0} if one else {})
        for one in planted
    ]
    weights = pd.Series(rescoring._weights(examples, right))
    monkeypatch.setattr(rescoring, "_HEEDED", 1)
    shares = weights / pd.Series(rescoring._weights(examples, right))
    assert weights["planted"] < -3 and shares["planted"] > 0.9
    assert shares.filter(like="word").max() < 0.5


def test_a_reviewed_list_and_phrases_train_a_model(example, quick):
    rows = quick.facts.assign(verdict="")
    new = rows.index[~rows["in_kb"]]
    rows.loc[new[:30], "verdict"], rows.loc[new[30:50], "verdict"] = "right", "wrong"
    table, notes = read_facts(rows)
    assert len(table) == rows["in_kb"].sum() + 30
    assert notes["facts"] == {"judged wrong": 20, "not in_kb, and not judged": len(new) - 50}

    phrases = [("Works for", "{tail} has on its payroll {head}."), ("wed", "{head} wed {tail}.")]
    result = extract(example.texts, rows, relations=phrases, **QUICK)
    assert not triples(rows.loc[new[30:50]]) & (triples(result.facts) | triples(result.known))
    assert triples(result.known) == triples(rows.query("in_kb or verdict == 'right'"))
    assert not result.facts["sentence"].str.contains("payroll").any()
    assert not any("phrase" in name for name in result.extractor.reader.table.spellings)
    assert result.metrics["not_learned"]["wed"].startswith("the table has no facts of it")
    text = ["Quorvale Labs has on its payroll Zuri Zamoka."]
    found = [triples(one.extractor.extract(text).facts) for one in (quick, result)]
    assert found[1] - found[0] == {("Zuri Zamoka", "works_for", "Quorvale Labs")}


def test_a_wrong_fact_is_a_certain_negative_for_the_network(example, monkeypatch):
    def first_step(trainer, missing, bags):
        missing.start(bags)
        names = np.array(bags.candidates.mentions.entity_names)[bags.pairs]
        bonus = missing.bonus(bags, np.arange(len(bags))).numpy()
        rows, labels = np.nonzero(bonus < -6)
        assert {*map(tuple, names[rows])} == {("Zuri Zamoka", "Zelapaton")}
        assert {trainer.model.labels[at] for at in labels} == {"born_in"}
        assert (bags.weights[rows] == 1).all()
        raise StopIteration

    monkeypatch.setattr(learning, "_fit", first_step)
    texts = [*example.texts[:100], "Last year Zuri Zamoka flew to Zelapaton."]
    wrong = verdicts(("Zuri Zamoka", "born_in", "Zelapaton", "wrong"))
    with pytest.raises(StopIteration):
        extract(texts, example.table, verdicts=wrong, finder=QUICK["finder"])


def test_two_months_one_after_the_other_are_both_at_once(example, quick, tmp_path):
    docs = pd.DataFrame({"text": example.texts[:400], "source": "wire"}).reset_index(names="id")
    docs["date"] = np.where(docs["id"] < 200, "2026-01-31T10:00", "2026-02-01")
    docs.loc[[0, 399], "text"] = "Zuri Zamoka works for Quorvale Labs."
    docs.loc[398, "text"] = "Zamoka works for Quorvale Labs."
    model = quick.extractor
    (first := model.extract(docs[:200])).save(tmp_path)
    assert {*pd.read_csv(tmp_path / "facts.csv")["first_seen"]} == {"2026-01-31"}
    second, both = model.extract(docs[200:], previous=tmp_path), model.extract(docs)
    dropped = ["source", "in_previous"]  # a DataFrame's rows count from its own first
    pd.testing.assert_frame_equal(
        second.facts.drop(columns=dropped), both.facts.drop(columns="source")
    )
    pd.testing.assert_frame_equal(second.unstated, both.unstated)
    assert triples(second.facts.query("in_previous")) == triples(first.facts) & triples(both.facts)
    since = second.facts.query("not in_previous and not in_kb")
    assert second.metrics["facts"]["new_since_previous"] == len(since) > 0
    [row] = second.facts.query("tail == 'Quorvale Labs'").to_dict("records")
    assert (row["first_seen"], row["last_seen"], row["document_source"]) == (
        "2026-01-31",
        "2026-02-01",
        "wire",
    )

    # Another table, and verdicts, reach the earlier month too.
    table, wrong = (
        example.table[::-2],
        verdicts(("Zuri Zamoka", "works_for", "Quorvale Labs", "no")),
    )
    third = model.extract(docs[200:], table, verdicts=wrong, previous=tmp_path)
    assert triples(third.facts.query("in_kb")) == triples(third.facts) & triples(table)
    assert "Quorvale Labs" not in {*third.facts["tail"]}
    assert len(triples(first.facts) & triples(third.facts)) > 0.9 * len(first.facts)


def test_bad_input_is_named_before_any_work(quick, tmp_path):
    (file := tmp_path / "v.csv").write_text("head,relation,tail,verdict\nA,r,B,yes\nA,r,C,maybe\n")
    with pytest.raises(InputError, match=r"v\.csv.*3.*'maybe'"):
        quick.extractor.extract("absent", verdicts=file)
    with pytest.raises(InputError, match=r"1.*needs \{head\} and \{tail\}"):
        extract("absent", [("A", "r", "B")], relations=[("r", "{head} sold")])
    with pytest.raises(InputError, match="is no run of dsie extract"):
        quick.extractor.extract("absent", previous=tmp_path)
    empty = quick.extractor.extract(
        pd.DataFrame({"text": ["no names"], "date": "1/2/2026"}), verdicts=[("A", "r", "B", "no")]
    )
    assert "not YYYY-MM-DD" in str(empty.metrics["inputs"]["docs"])
    empty.save(run := tmp_path / "run")
    assert (
        len(quick.extractor.extract(["Abe Abara was born in Zelapaton."], previous=run).facts) == 1
    )
    with pytest.raises(InputError, match=r"give min_score=0\.3"):
        quick.extractor.extract("absent", previous=run, min_score=0.1)
    (run / "evidence/texts.json").write_text("{")
    with pytest.raises(InputError, match="evidence cannot be read"):
        quick.extractor.extract("absent", previous=run)
