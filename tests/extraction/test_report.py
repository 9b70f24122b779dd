import pandas as pd
import pytest

from dsie_torch import extract
from tests.extraction.conftest import QUICK

TRAP = "</script><img src=x onerror=boom()> \U0001f600"


def names(page):
    return page.locator("#facts .name:first-of-type").all_inner_texts()


@pytest.mark.parametrize("width", [390, 1400])
def test_sorting_one_entity_and_all_evidence_fit_the_screen(quick, page, tmp_path, width):
    texts = [
        "Zuri Zamoka was born in Zelapaton. It rained.",
        "All know it. As expected, Zuri Zamoka was born in Zelapaton last year.",
        "Zuri Zamoka works for Quorvale Labs. Abe Abara was born in Zelapaton.",
    ]
    docs = pd.DataFrame({"text": texts, "url": ["javascript:boom()", "x" * 150, ""]})
    quick.extractor.extract(docs).save(tmp_path)
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((tmp_path / "report.html").as_uri())
    page.select_option("#order", "0")
    assert names(page) == ["Abe Abara", "Zuri Zamoka", "Zuri Zamoka"]
    page.select_option("#order", "count")
    page.keyboard.press("e")
    shown = page.inner_text("#facts details")
    assert all(part in shown for part in (*texts[:2], "url: javascript:boom()", "2 passages"))
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("a:not([href^='#'])").count() == 0
    page.click("#facts >> text=Abe Abara")
    page.wait_for_selector("#entity")
    assert names(page) == ["Abe Abara"]
    page.go_back()
    page.wait_for_selector("#entity", state="hidden")
    assert len(names(page)) == 3


def test_the_report_filters_highlights_and_explains(example, quick, page, tmp_path):
    extraction = quick.extractor.extract(
        [*example.texts, f"{TRAP} as expected, Zuri Zamoka was born in Zelapaton."],
        pd.concat(
            [
                example.table,
                pd.DataFrame([[TRAP + " too", TRAP, "x"]], columns=example.table.columns),
            ]
        ),
    )
    extraction.save(tmp_path)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    assert len(requests) == 1 and page.locator("img").count() == 0

    page.select_option("#relation", "based_in")
    page.select_option("#novelty", "known")
    shown = page.locator("#facts .label").all_inner_texts()
    assert shown and set(shown) == {"based_in known"}

    page.select_option("#relation", "")
    page.select_option("#novelty", "new")
    page.fill("#search", "zuri zamoka")
    assert page.locator("#facts mark").all_inner_texts() == ["Zuri Zamoka", "Zelapaton"]
    assert TRAP in page.inner_text("#facts")
    page.click("#facts summary")
    why = page.inner_text("#facts details")
    assert "born in” between the names: counts for it" in why and "head:" not in why
    assert "“Zuri Zamoka was born in Zelapaton” is worded like" in why
    assert page.locator("#unstated tr").count() == 1 + len(extraction.unstated)


def test_a_relation_with_few_examples_is_marked(example, page, tmp_path):
    table = example.table[(example.table["relation"] != "born_in") | (example.table.index < 20)]
    unseen = pd.DataFrame([["Nobody Atall", "married_to", "Nobody Else"]], columns=table.columns)
    extract(example.texts, pd.concat([table, unseen]), **QUICK).save(tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    marked = page.locator("#relations td:has(.badge)").all_inner_texts()
    assert "married_to not learned it needs about 10 facts, and the table has 1" in marked
    assert not any(row.startswith("works_for") for row in marked)
