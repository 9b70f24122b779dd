import pandas as pd

from dsie_torch import extract
from tests.extraction.conftest import QUICK

TRAP = "</script><img src=x onerror=boom()> \U0001f600"


def test_the_report_filters_highlights_and_explains(example, page, tmp_path):
    extraction = extract(example.texts, example.table, **QUICK).extractor.extract(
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
    shown = page.locator("#facts td:nth-child(2)").all_inner_texts()
    assert shown and set(shown) == {"based_in known"}

    page.select_option("#relation", "")
    page.select_option("#novelty", "new")
    page.fill("#search", "zuri zamoka")
    assert page.locator("#facts mark").all_inner_texts() == ["Zuri Zamoka", "Zelapaton"]
    assert TRAP in page.inner_text("#facts")
    page.click("#facts summary")
    assert "born" in page.inner_text("#facts details")
    assert page.locator("#unstated tr").count() == 1 + len(extraction.unstated)


def test_a_relation_with_few_examples_is_marked(example, page, tmp_path):
    table = example.table[(example.table["relation"] != "born_in") | (example.table.index < 20)]
    unseen = pd.DataFrame([["Nobody Atall", "married_to", "Nobody Else"]], columns=table.columns)
    extract(example.texts, pd.concat([table, unseen]), **QUICK).save(tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    marked = page.locator("#relations td:has(.badge)").all_inner_texts()
    assert "married_to not learned it needs about 10 facts, and the table has 1" in marked
    assert not any(row.startswith("works_for") for row in marked)
