import csv
import gzip
import io
import json

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsie_torch.errors import InputError
from dsie_torch.io.tables import read_table, write_table

FACTS = ("head", "relation", "tail")
ROWS = [
    ["NA", "knows", "null"],
    ["007", "knows", "=1+1"],
    ["José Müller", "works for", 'Brightlane, "the firm"; Inc.'],
]


def saved(rows=(FACTS, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


VARIANTS = {
    "plain.csv": saved().encode(),
    "semicolons.csv": saved(delimiter=";").encode(),
    "tabs.txt": saved(delimiter="\t").encode(),
    "mark.csv": saved(quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "windows.csv": saved(lineterminator="\r\n").encode(),
    "mac.csv": saved(lineterminator="\r").encode(),
    "header.csv": saved([[" Subject", "PREDICATE", "Object "], *ROWS]).encode(),
    "order.csv": saved([["x", *row[::-1]] for row in (FACTS, *ROWS)]).encode(),
    "title.csv": ('My "facts, 2024\n\n' + saved() + ",,\n\n").encode(),
    "array.json": json.dumps(
        [dict(zip(FACTS, row, strict=True)) for row in ROWS], indent=1
    ).encode(),
    "packed.csv.gz": gzip.compress(saved().encode()),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, name):
    (tmp_path / name).write_bytes(VARIANTS[name])
    frame = read_table(tmp_path / name, FACTS).frame
    assert (tuple(frame.columns), frame.to_numpy().tolist()) == (FACTS, ROWS)


def test_a_workbook_with_a_cover_sheet_a_title_and_numbers(tmp_path):
    with pd.ExcelWriter(tmp_path / "facts.xlsx") as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="Cover")
        pd.DataFrame([*ROWS, [747, "is", 1.5]], columns=FACTS).to_excel(book, startrow=2)
    frame = read_table(tmp_path / "facts.xlsx", FACTS).frame
    assert frame.to_numpy().tolist() == [*ROWS, ["747", "is", "1.5"]]


def test_skipped_rows_are_counted_and_lines_are_kept(tmp_path):
    (tmp_path / "t.csv").write_text(
        'head,relation,tail\n"a\nb",r,c\n\nd,r\nHead,relation,tail\ne,r,f'
    )
    table = read_table(tmp_path / "t.csv", FACTS)
    assert table.skipped == {"blank row": 1, "no tail": 1, "repeated header": 1}
    assert table.lines == [2, 7]


def test_a_dataframe_with_missing_values_and_optional_columns():
    frame = pd.DataFrame({"Name": ["a", None, 7], "class": ["x"] * 3, "score": [None, 1, 0.5]})
    table = read_table(frame, ("class", "entity"), optional=("absent", "score"))
    assert table.frame.to_dict("list") == {
        "class": ["x", "x"],
        "entity": ["a", "7"],
        "score": ["", "0.5"],
    }
    assert table.skipped == {"no entity": 1}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"head,relation,tail\na,r,b\nAcme, Inc,r,b\n", "line 3: 4 cells"),
        ("t.csv", b'head,relation,tail\n"a,r,b\nc,r,d\n', "line 2: a quotation mark"),
        ("t.csv", b'head,relation,tail\n"a,r,b\nc,r,d\ne",r,f', "line 2: a quotation mark"),
        ("t.csv", b"a,r,b\n", "needs a header .* starts with: a,r,b"),
        ("t.csv", b"", "is empty"),
        ("t.csv", b"head,relation,tail,Tail\n", "two columns named 'tail'"),
        ("t.csv", bytes(range(256)) * 9, "not text"),
        ("t.jsonl", b'{"head":"a","relation":"r","tail":"b"}\n{"head"', "line 2: not one JSON"),
        (
            "t.jsonl",
            b'{"head":"a","relation":"r","tail":{"b":1}}',
            "line 1: a cell holds an object",
        ),
        ("t.jsonl", b'{"head":["a","b"],"relation":"r","tail":["c","d"]}', "line 1: only one cell"),
        ("t.xlsx", b"head,relation,tail", "not an XLSX"),
        ("t.parquet", b"head,relation,tail", "not a readable Parquet"),
    ],
)
def test_broken_files_name_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_table(tmp_path / name, FACTS)


@pytest.mark.parametrize("suffix", [".csv", ".tsv.gz", ".jsonl", ".parquet"])
@given(
    st.lists(st.text("'=+-@07e.,;\"\n\r aé", min_size=1).map(str.strip).filter(bool), min_size=1)
)
def test_what_is_written_is_read_back(tmp_path_factory, suffix, names):
    path = tmp_path_factory.getbasetemp() / f"round{suffix}"
    write_table(pd.DataFrame({"entity": names, "score": -1.5}), path)
    frame = read_table(path, ("entity", "score")).frame
    assert frame.to_numpy().tolist() == [[name, "-1.5"] for name in names]


def test_only_csv_escapes_and_only_text(tmp_path):
    frame = pd.DataFrame({"entity": ["=1+1", "007", "3/4", "747"], "score": -1})
    write_table(frame, tmp_path / "t.csv")
    write_table(frame, tmp_path / "t.jsonl")
    assert (tmp_path / "t.csv").read_text().split()[1:] == [
        "'=1+1,-1",
        "'007,-1",
        "'3/4,-1",
        "747,-1",
    ]
    assert (tmp_path / "t.jsonl").read_text().startswith('{"entity":"=1+1","score":-1}\n')


def cells(path, columns=FACTS):
    return read_table(path, columns).frame.to_numpy().tolist()


@pytest.mark.parametrize("mark", ",\t")
def test_quotation_marks_that_are_text_stay_and_swallow_no_row(tmp_path, mark):
    rows = [["1", '"Red" Olsen'], ["2", '"We won'], ["3", "Rain"], ["4", 'It ended."']]
    path = tmp_path / "t.csv"
    path.write_text("\n".join(map(mark.join, [["id", "text"], *rows, ["5", '"a\nb"']])))
    if mark == ",":
        with pytest.raises(InputError, match="line 3: a quotation mark is not closed"):
            cells(path, ("id", "text"))
        path.write_text('id,text\n1,"Red" Olsen')
    assert cells(path, ("id", "text")) == (rows[:1] if mark == "," else [*rows, ["5", "a\nb"]])


def test_merged_cells_hidden_sheets_and_errors_of_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        FACTS,
        ["Norr", "owns", "A_x000D_B"],
        [None, None, "Syd"],
        ["Vik", "owns", "#REF!"],
    ):
        book.active.append(row)
    for merged in ("A2:A3", "B2:B3"):
        book.active.merge_cells(merged)
    book.copy_worksheet(book.active).sheet_state = "hidden"
    book.save(tmp_path / "t.xlsx")
    assert cells(tmp_path / "t.xlsx") == [["Norr", "owns", "A\rB"], ["Norr", "owns", "Syd"]]


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_a_list_gives_a_row_for_each_item(tmp_path, suffix):
    frame = pd.DataFrame([["a", "r", ["b", "c"]], ["d", "r", []]], columns=FACTS)
    write_table(frame, tmp_path / f"t.{suffix}")
    table = read_table(tmp_path / f"t.{suffix}", FACTS)
    assert (table.frame["tail"].tolist(), table.skipped) == (["b", "c"], {"no tail": 1})


def test_bytes_in_a_cell_are_not_garbled():
    assert cells(pd.DataFrame({"entity": ["Zoë".encode()]}), ["entity"]) == [["Zoë"]]
    with pytest.raises(InputError, match="line 1: a cell holds bytes"):
        cells(pd.DataFrame({"entity": ["Zoë".encode("cp1252")]}), ["entity"])


def test_a_type_has_its_commonest_spelling():
    frame = pd.DataFrame({"type": ["City.", "city", "band", "city"]})
    assert cells(frame, ["type"]) == [["city"], ["city"], ["band"], ["city"]]
