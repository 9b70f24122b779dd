import numpy as np
import pandas as pd
import pytest

from dsie_torch import apply_types, extract_types
from dsie_torch.entity_typing.votes import TypeJudge
from dsie_torch.table import read_dictionary
from tests.types.planted import OPENINGS, USES, plant


@pytest.fixture(scope="module")
def result():
    return extract_types(*plant()[:2])


def test_new_names_get_their_planted_type_with_evidence(result):
    truth, facts = plant()[2], result.facts
    assert facts["score"].is_monotonic_decreasing
    new = facts[~facts["in_kb"] & (facts["score"] > 0.5)]
    right = [truth.get(row.entity.title()) == row.type for row in new.itertuples()]
    assert len(new) > 70
    assert np.mean(right) > 0.97
    for row in facts.itertuples():
        assert row.sentence[row.start : row.end].lower() == row.entity.lower()


def test_spurious_listings_are_reported_as_not_meant(result):
    _, dictionary, truth = plant()
    spurious = {tuple(row) for row in dictionary.to_numpy() if truth[row[0].title()] != row[1]}
    reported = set(map(tuple, result.unstated[["entity", "type"]].to_numpy()))
    assert set(result.unstated["status"]) == {"not meant"}
    assert len(reported & spurious) > 0.9 * len(spurious | reported)


def test_pooling_by_hand():
    rows = [(7, 1, 70, 0.9), (7, 1, 71, 0.1), (7, 2, 70, 0.3), (7, 2, 71, 0.7)]
    rows += [(3, 1, 30, 0.1), (3, 1, 31, 0.9)]
    scores = TypeJudge.scores(pd.DataFrame(rows, columns=["key", "wording", "fact", "chance"]))
    assert scores["score"].to_dict() == pytest.approx({31: 0.45, 70: 0.4, 71: 0.8 / 3})
    assert scores["wordings"].tolist() == [1, 2, 2]


def test_a_name_is_read_in_twenty_wordings_at_most(result):
    texts = [f"so we landed in Quorvale {day} times" for day in range(50)]
    assert apply_types(result.model, texts).facts["wordings"].tolist() == [20]


def test_a_model_applies_to_new_text_and_to_text_with_no_names(result, tmp_path):
    facts = apply_types(result.model, ["so just landed in Quorvale again"]).facts
    assert facts[["entity", "type", "in_kb"]].to_numpy().tolist() == [["Quorvale", "city", False]]
    apply_types(result.model, ["nothing here"]).save(tmp_path)
    assert pd.read_csv(tmp_path / "facts.csv").empty


def test_the_report_shows_text_as_text(result, page, tmp_path):
    apply_types(result.model, ["<b>so</b> just landed in Quorvale again"]).save(tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("#facts mark").all_inner_texts() == ["Quorvale"]
    assert "<b>so</b>" in page.inner_text("#facts")
    page.select_option("#type", "band")
    assert page.locator("#facts article").count() == 0


def test_extract_command_learns_and_then_applies(dsie, settings, tmp_path):
    first = dsie(
        "extract", "task=types", f"docs={settings.docs}", f"facts={settings.facts}", "out=a"
    )
    second = dsie("extract", f"docs={settings.docs}", "model_dir=a/model", "out=b")
    assert first.returncode == second.returncode == 0, first.stderr + second.stderr
    assert (tmp_path / "a/facts.csv").read_text() == (tmp_path / "b/facts.csv").read_text()
    assert len(read_dictionary(tmp_path / "a/facts.csv")[0].spellings) > 230


def test_what_is_used_like_no_listed_name_gets_no_type_and_new_names_need_no_capital():
    documents, dictionary, truth = plant(120)
    days = ["Monday", "Tuesday", "Friday", "tomorrow", "later", "soon"]
    uses = ("{} see you {} at noon", "{} it closes {} for good", "{} call me {} or never")
    documents += [use.format(o, day) for use in uses for o in OPENINGS for day in days]
    model, unlisted = extract_types(documents, dictionary).model, list(truth)[::3]
    texts = [f"so {USES[truth[name]][0].format(name.lower())}" for name in unlisted]
    facts = apply_types(model, [*texts, "so see you Monday at noon"]).facts
    right = facts["entity"].str.title().map(truth) == facts["type"]
    assert right.sum() > 0.8 * len(unlisted) and "Monday" not in set(facts["entity"])


def test_a_dictionary_of_terms_finds_terms():
    documents, dictionary, truth = plant(120)
    facts = extract_types([f"Oh {text.lower()}" for text in documents], dictionary).facts
    right = facts["entity"].str.title().map(truth) == facts["type"]
    assert right[facts["in_kb"]].sum() > 70 and right[~facts["in_kb"]].sum() > 30


def test_a_hashtag_joins_the_plainest_spelling():
    rows = {"entity": ["oslo", "oslo)", "#oslo"], "type": ["city", "city", "band"]}
    assert set(read_dictionary(pd.DataFrame(rows))[0].frame()["entity"]) == {"oslo"}
