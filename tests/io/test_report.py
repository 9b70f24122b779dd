from dsie_torch.io.report import write_report


def test_the_base_page_is_one_file_that_may_fetch_nothing(tmp_path):
    write_report(tmp_path / "report.html", "base.html")
    page = (tmp_path / "report.html").read_text()
    assert "default-src 'none'" in page
    assert "//" not in page
