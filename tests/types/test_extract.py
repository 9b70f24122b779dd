import numpy as np
import pandas as pd
import pytest

from dsie_torch.entity_typing.dictionary import read_dictionary
from dsie_torch.entity_typing.pooling import ranked_types
from dsie_torch.pipelines.extract_types import apply_types, extract_types
from tests.types.planted import plant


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
    assert len(reported & spurious) > 0.9 * len(spurious | reported)


def test_pooling_by_hand():
    dictionary = read_dictionary(pd.DataFrame({"entity": ["a", "b"], "type": ["x", "y"]}))[0]
    rows = pd.DataFrame({"key": [7, 7, 3], "listed": [0, 0, -1], "written": ["A", "a", "New"]})
    scores = np.array([[0.9, 0.1], [0.3, 0.7], [0.1, 0.9]])
    facts = ranked_types(rows, scores, ["x", "y"], dictionary)
    assert facts[["entity", "type", "score", "in_kb", "written"]].to_numpy().tolist() == [
        ["New", "y", 0.45, False, "New"],
        ["a", "x", 0.4, True, "A"],
        ["a", "y", 0.266667, False, "a"],
    ]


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
    assert page.locator("#facts tr").count() == 0


def test_extract_command_learns_and_then_applies(dsie, settings, tmp_path):
    first = dsie(
        "extract", "task=types", f"docs={settings.docs}", f"facts={settings.facts}", "out=a"
    )
    second = dsie("extract", f"docs={settings.docs}", "model_dir=a/model", "out=b")
    assert first.returncode == second.returncode == 0, first.stderr + second.stderr
    assert (tmp_path / "a/facts.csv").read_text() == (tmp_path / "b/facts.csv").read_text()
    assert len(read_dictionary(tmp_path / "a/facts.csv")[0].names) > 230
