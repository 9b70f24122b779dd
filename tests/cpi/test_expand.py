import json
from itertools import islice

import numpy as np
import pandas as pd
import pytest

from dsie_torch.cpi.evidence import Evidence
from dsie_torch.cpi.lexicon import stop_list
from dsie_torch.cpi.scoring import Scorer
from dsie_torch.errors import InputError
from dsie_torch.io.tables import read_table
from dsie_torch.pipelines.expand import expand, find_with_patterns
from tests.cpi.planted import planted

DOCS, NAMES = planted()
SEEDS = {label: NAMES[label][:8] for label in ("city", "firm", "person")}


def new_names(result, label):
    rows = result.entities
    return rows.loc[(rows["class"] == label) & ~rows["is_seed"], "entity"].tolist()


def assert_recovered(result, label, known=8, names=NAMES):
    wanted = {name.lower() for name in names[label][known:]}
    found = [name.lower() for name in new_names(result, label)]
    assert len(wanted.intersection(found[: len(wanted)])) >= 0.85 * len(wanted), found
    assert len(wanted.intersection(found)) >= 0.8 * len(found), found


@pytest.fixture(scope="module")
def grown():
    return expand(DOCS, SEEDS)


@pytest.mark.parametrize("label", SEEDS)
def test_planted_classes_are_recovered_with_evidence(grown, label):
    assert_recovered(grown, label)
    assert all(
        row.entity in row.sentence in DOCS[int(row.document)] for row in grown.entities.itertuples()
    )
    assert grown.entities["score"].is_monotonic_decreasing
    assert grown.metrics["classes"][label]["held_out"] == 2
    assert grown.metrics["classes"][label]["precision"] == 1
    assert f"<td>{label}</td>" in grown._repr_html_()


def test_many_rounds_do_not_drift_even_with_no_negatives():
    assert_recovered(expand(DOCS, {"city": SEEDS["city"]}, rounds=20), "city")


def test_the_papers_ranking_recovers_them_too():
    assert_recovered(expand(DOCS, SEEDS, ranking="paper", eta_pattern=3), "firm")


def test_lower_case_terms_and_phrases():
    result = expand(DOCS, {"drug": NAMES["drug"][:8]})
    assert result.metrics["names"] == "any"
    assert_recovered(result, "drug")


def test_another_language_with_a_stop_list_from_the_library_or_the_user():
    cities, firms = NAMES["city"], NAMES["firm"]
    frames = {"Der Zug nach {} fällt aus.": cities, "Sie wohnt in {} seit Mai.": cities}
    frames |= {"Die Aktie von {} fällt.": firms, "Er kauft bei {} ein.": firms}
    docs = [frame.format(name) for frame, names in frames.items() for name in names]
    for options in ({}, {"language": "de"}, {"stop_words": ["der", "die", "nach", "in", "von"]}):
        assert_recovered(expand(docs, {"city": cities[:8]}, **options), "city")


def test_a_script_without_spaces():
    letters = iter(map(chr, range(0x5000, 0x6000)))
    people, books = (["".join(islice(letters, 2 + at % 3)) for at in range(30)] for _ in range(2))
    people[-1] += "的人"  # stop words are part of names here
    frames = dict.fromkeys(["这部戏由{}主演。", "记者采访了{}先生。", "他们都说{}很忙。"], people)
    frames |= dict.fromkeys(["我读过《{}》。", "书店卖完了{}这本书。"], books)
    names = {"person": people, "book": books}
    docs = [frame.format(name) for frame, own in frames.items() for name in own]
    result = expand(docs, {label: own[:8] for label, own in names.items()})
    for label in names:
        assert_recovered(result, label, names=names)
    assert people[-1] in new_names(result, "person")


def test_an_ample_text_has_its_weights_fitted(monkeypatch):
    monkeypatch.setattr("dsie_torch.cpi.corpus._AMPLE_TOKENS", 0)
    wrong = {"entity": [NAMES["city"][-1]], "class": "city", "verdict": "wrong"}
    result = expand(DOCS, SEEDS, verdicts=pd.DataFrame(wrong), held_out=0)
    for label in SEEDS:
        assert_recovered(result, label)
    assert NAMES["city"][-1] not in new_names(result, "city")


def test_wrong_names_push_their_like_down():
    cities, ports = NAMES["city"][:20], NAMES["city"][20:]
    docs = [f"They flew to {name} last week." for name in cities + ports]
    docs += [f"Ships left {name} at dawn." for name in cities[:3] + ports]
    docs += [f"Shares in {name} fell." for name in NAMES["firm"]]
    seeds = {"city": cities[:8]}
    wrong = pd.DataFrame({"entity": ports[:5], "class": "city", "verdict": "wrong"})
    leads = []
    for verdicts in (None, wrong):
        scores = expand(docs, seeds, verdicts=verdicts, size=40).entities.set_index("entity")[
            "score"
        ]
        leads.append(scores[cities[8:]].mean() - scores[ports[5:]].mean())
    assert leads[0] < 0.01 and leads[1] > 0.04


@pytest.mark.parametrize("ranking", ["smoothed", "paper"])
def test_verdicts_in_a_table_of_their_own_or_beside_a_runs_names(ranking):
    unseeded, right, wrong = SEEDS["city"][0], *NAMES["city"][8:10]
    verdicts = pd.DataFrame(
        {
            "entity": [right, right, wrong.upper() + ".", unseeded, "Io", "Rome"],
            "class": ["city"] * 4 + ["moon", "city"],
            "verdict": ["wrong", "yes", "no", "wrong", "wrong", ""],
        }
    )
    options = {"ranking": ranking, "eta_pattern": 3, "held_out": 0}
    listed = expand(DOCS, SEEDS, **options).entities
    assert {right, wrong} <= set(listed["entity"])
    for result in (
        expand(DOCS, SEEDS, verdicts=verdicts, **options),
        expand(DOCS, pd.concat([listed, verdicts.assign(is_seed=False)]), **options),
    ):
        cities = result.entities[result.entities["class"] == "city"]
        assert set(cities["entity"][cities["is_seed"]]) == {*SEEDS["city"][1:], right}
        assert not {wrong, unseeded} & set(cities["entity"])
        assert any("no seed has their class (moon)" in note for note in result.metrics["notes"])
    with pytest.raises(InputError, match="must be right or wrong"):
        expand(DOCS, SEEDS, verdicts=verdicts.assign(verdict="maybe"))


def test_a_corpus_with_no_document_breaks():
    result = expand([" ".join(DOCS)], SEEDS)
    assert_recovered(result, "city")
    assert any("few document breaks" in note for note in result.metrics["notes"])


def test_a_name_is_scored_without_its_own_label(index):
    evidence = Evidence(
        index(
            "We saw Aa there.", "We saw Bb there.", *(f"Ask {c}{c.lower()} now." for c in "CDEFG")
        ),
        stop_list("en"),
        True,
    )
    scorer = Scorer(evidence, ("left", "right"), seed=0)
    members = np.array([0, 2])
    left = scorer.features(members, members, scorer.spelling_votes([]))[:, 0]
    assert left[0] < 0 < left[1]  # Aa vouches for Bb, but not for itself


@pytest.mark.parametrize("ranking", ["smoothed", "paper"])
def test_odd_seeds_are_reported_and_kept(ranking):
    shared = NAMES["city"][0]
    seeds = {"city": [*SEEDS["city"], "=1+1"], "firm": [shared, NAMES["firm"][0]], "moon": ["Io"]}
    result = expand(DOCS, seeds, ranking=ranking, eta_pattern=3)
    notes = "\n".join(result.metrics["notes"])
    assert f"evidence for none (1): {shared}" in notes
    assert "moon was not grown" in notes
    assert "not found as names (1): =1+1" in notes
    kept = result.entities[result.entities["is_seed"]].groupby("class")["entity"].agg(set)
    assert kept.to_dict() == {label: set(names) for label, names in seeds.items()}
    assert set(new_names(result, "city")[:10]) <= set(NAMES["city"])


@pytest.mark.parametrize("options", [{}, {"names": "any"}, {"ranking": "paper"}])
@pytest.mark.parametrize("text", ["Oslo", "We saw Oslo.", "we saw oslo and rome"])
def test_a_tiny_corpus_gives_its_seeds_back(text, options):
    assert expand([text], {"city": ["Oslo"]}, **options).entities["entity"][0] == "Oslo"


@pytest.mark.parametrize(
    ("docs", "seeds", "options", "message"),
    [
        ([], SEEDS, {}, "hold no text"),
        (DOCS, {"moon": ["Io"]}, {}, "none of the seeds occurs"),
        (DOCS, {"a": SEEDS["city"], "b": SEEDS["city"]}, {}, "no seed can be used"),
        (["no capitals, oslo"], {"city": ["Oslo"]}, {"names": "capitalised"}, "names=any"),
        (DOCS, {}, {}, "holds no names"),
        (DOCS, {str(number): ["x"] for number in range(101)}, {}, "at most 100"),
        (DOCS, SEEDS, {"ranking": "best"}, "choose one of smoothed, paper"),
        (DOCS, SEEDS, {"window": 0}, "window=0"),
        (DOCS, SEEDS, {"language": "xx"}, "no stop list"),
    ],
)
def test_what_cannot_work_says_why(docs, seeds, options, message):
    with pytest.raises(InputError, match=message):
        expand(docs, seeds, **options)


def test_saved_patterns_find_other_names_in_new_text(grown, tmp_path):
    docs, names = planted(seed=1, documents=150)
    result = find_with_patterns(docs, grown.save(tmp_path) / "patterns.csv")
    for label in SEEDS:
        assert_recovered(result, label, known=0, names=names)


def test_a_pattern_written_by_hand_can_cut_a_title_off():
    patterns = pd.DataFrame({"class": "person", "pattern": ["Mayor -ENT-", "never -ENT- seen"]})
    assert new_names(find_with_patterns(["We met Mayor Ada Quill."], patterns), "person") == [
        "Ada Quill"
    ]
    assert not len(find_with_patterns(["nothing here"], patterns).entities)
    with pytest.raises(InputError, match="line 1: a pattern is -ENT- once"):
        find_with_patterns(["x"], patterns.assign(pattern="no slot"))


def test_the_command_writes_its_results_once_and_keeps_text_as_text(dsie, tmp_path):
    hostile = "</script><b>x"
    (tmp_path / "my news.txt").write_text("\n\n".join(DOCS))
    (tmp_path / "seeds.csv").write_text(
        "Entity;Class\n" + "".join(f"{n};{hostile}\n" for n in SEEDS["city"])
    )
    (tmp_path / "judged (1).csv").write_text(f"class,entity,verdict\n{hostile},Monday,wrong\n")
    command = ("expand", "docs=my news.txt", "seeds=seeds.csv", "out=run", "cache=cache", "size=5")
    command += ("verdicts=judged (1).csv",)
    done = dsie(*command)
    assert done.returncode == 0, done.stderr
    rows = read_table(tmp_path / "run/entities.csv", ["entity", "is_seed"]).frame
    assert rows["is_seed"].tolist() == ["True"] * 8 + ["False"] * 5
    assert set(rows["entity"]) <= set(NAMES["city"])
    assert len(json.loads((tmp_path / "run/metrics.json").read_text())["inputs"]) == 3
    page = (tmp_path / "run/report.html").read_text()
    assert hostile not in page
    assert "<svg" in page
    assert "overwrite=true" in dsie(*command).stderr


def test_the_report_filters_pages_and_shows_markup_as_text(page, tmp_path):
    markup = "<img src=x onerror=alert(1)>"
    docs = [text.replace("last week", f"last week {markup}") for text in DOCS]
    result = expand(docs, {markup: SEEDS["city"], "firm": SEEDS["firm"]})
    page.goto((result.save(tmp_path) / "report.html").as_uri())
    assert page.locator("#names tr").count() == 20
    page.click("#more")
    assert page.locator("#names tr").count() == (~result.entities["is_seed"]).sum()
    page.select_option("#class", markup)
    assert set(page.locator("#names .badge").all_inner_texts()) == {markup}
    page.fill("#search", name := new_names(result, markup)[0])
    assert name in page.locator("#names mark").all_inner_texts()
    assert page.locator("#names tr").count() < 10
    assert not page.locator("img").count()
