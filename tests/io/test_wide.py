import io

import openpyxl
import pandas as pd
import pytest

from dsie_torch.errors import InputError
from dsie_torch.io.given_facts import given_facts
from dsie_torch.io.wide_writing import write_wide

ROWS = [
    ["Company", "CEO", "Acquired", "Founded"],
    ["Acme, Inc.", "Mira Holt; Olav Berg", "", "1976"],
    ["Brightlane", "?", "Yard|Dock", ""],
    ["Cove", "", "", ""],
]
FACTS = [
    ["Acme, Inc.", "CEO", "Mira Holt"],
    ["Acme, Inc.", "CEO", "Olav Berg"],
    ["Acme, Inc.", "Founded", "1976"],
    ["Brightlane", "Acquired", "Yard"],
    ["Brightlane", "Acquired", "Dock"],
]
FRAME = pd.DataFrame(ROWS[1:], columns=ROWS[0])
TYPED = FRAME.assign(Founded=[1976.0, None, None])


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append([cell or None for cell in row])
    book.create_sheet("Notes").append(["Asked by", "Mira"])
    book.save(stream := io.BytesIO())
    return stream.getvalue()


FILES = {
    "plain.csv": FRAME.to_csv(index=False).encode(),
    "pandas.csv": TYPED.to_csv().encode(),
    "semicolons.csv": FRAME.to_csv(index=False, sep=";").encode(),
    "title.csv": b"Firms, by name\n\n" + FRAME.to_csv(index=False).encode(),
    "total.csv": FRAME.to_csv(index=False).encode() + b"Total,,,1976",
    "numbered.csv": FRAME.set_axis([1, 2, 3]).to_csv(index_label="Row").encode(),
    "tabs.tsv": FRAME.to_csv(index=False, sep="\t").encode(),
    "rows.jsonl": TYPED.to_json(orient="records", lines=True).encode(),
    "typed.parquet": TYPED.to_parquet(),
    "title.xlsx": workbook([["Firms"], [], *ROWS]),
}


def facts_of(source):
    return given_facts(source).rows.frame.to_numpy().tolist()


@pytest.mark.parametrize("name", FILES)
def test_every_kind_of_file_gives_the_same_facts_and_names(tmp_path, name):
    (path := tmp_path / name).write_bytes(FILES[name])
    assert facts_of(path) == FACTS
    assert given_facts(path).wide.names == FRAME["Company"].tolist()


def test_a_first_column_of_years_is_a_relation():
    assert sorted(facts_of(FRAME[["Founded", "Company", "CEO", "Acquired"]])) == sorted(FACTS)


def test_tables_in_memory_and_tuples():
    listed = FRAME.assign(Acquired=[[], ["Yard", "Dock"], None])
    named = FRAME.rename(columns={"Company": "Name"}).iloc[:, [1, 0, 2, 3]]
    for source in (TYPED.set_index("Company"), listed, named, iter(FRAME.to_dict("records"))):
        assert facts_of(source) == FACTS
    assert facts_of(map(tuple, FACTS)) == FACTS
    with pytest.raises(InputError, match=r"row 2 of the list must be \(head, relation, tail\)"):
        facts_of([("a", "r", "b"), ("a", "r")])


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("head,kind,tail\na,r,b", "another kind of table"),
        ("entity,type\na,b", "another kind of table"),
        ("a,r,b\nc,r,d", "'r' is a value too"),
        ("from,link,to\na,r,b\na,s,c\na,r,d", "the names under 'from' repeat"),
        ("CEO,Firm\na; b,A\n,B\nc,C", "2 rows have no name or several under 'CEO'"),
        ("Firm,CEO,Town\n,a,b\n,c,d", "no names under 'Firm'"),
        ("Company\nAcme", "needs a header with the columns head, relation, tail"),
        ("Company,CEO\nA,a\nB,b\nC, Inc,c\nD,d", "line 4: 3 cells under a header of 2"),
    ],
)
def test_other_tables_are_not_taken_for_wide_ones(tmp_path, text, problem):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=problem):
        given_facts(tmp_path / "a.csv")


def test_a_csv_file_comes_back_as_typed_with_no_formula_from_the_text(tmp_path):
    typed = 'Firms\r\nFirm;CEO;Code\r\n"Acme";"Mo\nLi";=1+1\r\n\r\nCove;; 007\r\nDock;#N/A'
    (tmp_path / "a.csv").write_bytes(typed.encode())
    cells = {(2, 1): ('=A1; "Zoë"', ""), (3, 2): ("5", "")}
    write_wide(given_facts(tmp_path / "a.csv").wide, cells, tmp_path)
    expected = typed.replace("Cove;;", 'Cove;"\'=A1; ""Zoë""";') + ";5"
    assert (tmp_path / "facts.csv").read_bytes().decode("utf-8-sig") == expected


def test_a_workbook_comes_back_with_only_its_new_cells_changed_and_marked(tmp_path):
    rows = [["Firms"], *ROWS[:3], ["Cove", "", "=B3", 1.5]]
    (tmp_path / "a.xlsx").write_bytes(workbook(rows))
    cells = {(2, 1): ("=林\x01海川", "why"), (2, 2): ("Dock", "")}
    assert [*write_wide(given_facts(tmp_path / "a.xlsx").wide, cells, tmp_path)] == [(2, 1)]
    old, new = (openpyxl.load_workbook(tmp_path / name) for name in ("a.xlsx", "facts.xlsx"))
    [cell] = (
        cell
        for sheet in new
        for row in sheet
        for cell in row
        if cell.fill.fill_type or cell.value != old[sheet.title][cell.coordinate].value
    )
    assert (cell.coordinate, cell.value, cell.data_type) == ("B5", "=林 海川", "s")
    assert (cell.comment.text, new.sheetnames) == ("why", old.sheetnames)
