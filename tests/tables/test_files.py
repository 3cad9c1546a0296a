"""A file gives the clean file's cells however it was saved, or a message."""

import datetime
import gzip
import pickle
import subprocess
import sys

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from splitbench import InputError
from splitbench.tables import FILENAME, delimited, open_table
from splitbench.tables import table as table_module

CLEAN = "id,lift,n\n058875,1.5,1200\n12e345,-0.25,900\nCafé,1234.5,15\n"
FRAME = pd.DataFrame(
    {"id": ["058875", "12e345", "Café"], "lift": [1.5, -0.25, 1234.5], "n": [1200, 900, 15]}
)
SAVED = {
    "clean": CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "padded": CLEAN.replace(",", " , "),
    "header case": CLEAN.replace("id,lift,n", "ID, Lift ,N"),
    "title": "Results, 2024\n\n" + CLEAN,
    "padded title": "Results,,\n,,\n" + CLEAN + ",,\n,,\n",
    "separator hint": "sep=,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n12e", "\n\n  \n,,\n12e"),
    "total": CLEAN + "Total,1235.75,2115\n",
    "total in an extra cell": CLEAN.replace("n\n", "n\n,1235.75,2115,Grand total\n", 1),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "separator after data": "id,lift,n\n" + CLEAN.partition("\n")[2].replace("\n", ",\n"),
    "thousands": 'id,lift,n\n058875,1.5,"1,200"\n12e345,(0.25),900\nCafé,"$1,234.5",15\n',
    "german": "id;lift;n\n058875;1,5;1.200\n12e345;-0,25;900\nCafé;1.234,5;15\n",
    "french": "id;lift;n\n058875;1,5;1\xa0200\n12e345;–0,25;900\nCafé;1\xa0234,5;15\n",
}


def assert_clean(source, **options):
    table = open_table(source, **options)
    names = list(map(table.column, FRAME))
    rows = table.read(names)
    assert rows.labels(names[0]).text().tolist() == FRAME["id"].tolist()
    assert rows.numbers(names[1]).tolist() == FRAME["lift"].tolist()
    assert rows.numbers(names[2], whole=True).tolist() == FRAME["n"].tolist()


def saved(folder, text, encoding="utf-8", name="t.csv"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("form", SAVED)
def test_saved_forms(tmp_path, form, encoding):
    assert_clean(saved(tmp_path, SAVED[form], encoding))


def test_utf8_that_is_mostly_digits_is_not_taken_for_cp1252(tmp_path):
    path = saved(tmp_path, "estimate,variance\n199.0,19236978.0\n−1462.0,14523302.0\n")
    assert open_table(path).read(["estimate"]).numbers("estimate").tolist() == [199, -1462]


def test_other_sources(tmp_path):
    FRAME.to_parquet(tmp_path / "t.parquet")
    FRAME.to_excel(tmp_path / "t.xlsx", startrow=3, startcol=1, index=False)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    polars = pl.from_pandas(FRAME)
    for source in (
        *tmp_path.iterdir(),
        FRAME,
        FRAME.set_index("id"),
        FRAME.astype({"id": "category", "n": "Int64"}),
        FRAME.to_dict("list"),
        pa.Table.from_pandas(FRAME),
        polars,
        polars.lazy(),
        polars.cast({"id": pl.Categorical}),
    ):
        assert_clean(source)


def test_repetitive_parquet_text_keeps_its_gaps(tmp_path):
    cells = ["a", None, " b", "7.0"] * 500
    pq.write_table(pa.table({"x": cells, "y": ["1,5"] * 2000}), tmp_path / "t.parquet")
    rows = open_table(tmp_path / "t.parquet").where("x is null or x <> 'a'").read(["x", "y"])
    assert rows.labels("x").text().tolist() == [None, "b", "7"] * 500
    assert set(rows.numbers("y")) == {1.5}


def test_several_files_may_differ_in_format_and_spelling(tmp_path):
    FRAME[:1].to_parquet(tmp_path / "a.parquet")
    saved(tmp_path, "N;Lift;ID\n900;-0,25;12e345\n15;1234,5;Café\n", name="b.csv")
    saved(tmp_path, "", name="_SUCCESS")
    for source in (tmp_path, tmp_path / "[ab].*", [tmp_path / "a.parquet", tmp_path / "b.csv"]):
        assert_clean(source)
    rows = open_table(tmp_path).read([FILENAME])
    assert rows.labels(FILENAME).text().tolist() == ["a", "b", "b"]
    assert rows.place(2).endswith("b.csv, row 3")


def test_files_with_one_name_stay_apart_and_one_file_is_read_once(tmp_path):
    first, second = (saved(tmp_path, CLEAN, name=f"{folder}/results.csv") for folder in "ab")
    labels = open_table([first, second, first]).read([FILENAME]).labels(FILENAME)
    assert len(labels) == 6
    assert labels.names.tolist() == ["a/results.csv", "b/results.csv"]


def test_a_file_that_lacks_a_column_is_named(tmp_path):
    files = [saved(tmp_path, CLEAN), saved(tmp_path, "id,n\nx,1\n", name="short.csv")]
    with pytest.raises(InputError, match=r"short.csv has no column 'lift'"):
        open_table(files).read(["lift"])


def test_hive_folders_are_columns_and_pieces_can_be_pickled(tmp_path):
    frame = pd.DataFrame({"test": ["007"] * 5 + ["a b"] * 3, "y": np.arange(8.0)})
    pq.write_to_dataset(pa.Table.from_pandas(frame), tmp_path, ["test"], row_group_size=2)
    pieces = pickle.loads(pickle.dumps(open_table(tmp_path).where("y >= 1").pieces()))
    read = [rows for piece in pieces for rows in piece.batches(["test", "y"])]
    assert len(pieces) == 5
    assert np.concatenate([rows.numbers("y") for rows in read]).tolist() == list(range(1, 8))
    assert [rows.labels("test").names[0] for rows in read] == ["007"] * 3 + ["a b"] * 2
    assert read[1].row.tolist() == [3, 4]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_large_file_streams_with_true_row_numbers(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(delimited, "SMALL", 256)
    lines = [f"é{row},{row}" if row % 7 else " " * (row % 2) for row in range(3, 400)]
    table = open_table(saved(tmp_path, "Résumé\nid,row\n" + "\n".join(lines), encoding))
    assert table.count() is None
    batches = list(table.batches(["row"], 100))
    assert max(map(len, batches)) == 100
    expected = [row for row in range(3, 400) if row % 7]
    assert np.concatenate([rows.row for rows in batches]).tolist() == expected
    assert np.concatenate([rows.numbers("row") for rows in batches]).tolist() == expected


def test_a_row_that_starts_with_a_hash_or_is_one_of_several_totals_is_data(tmp_path):
    table = open_table(saved(tmp_path, "segment,y\n#1,1\ntotal,2\ntotal,3\n"))
    assert table.read(["y"]).numbers("y").tolist() == [1, 2, 3]


def test_workbook_with_notes_merged_cells_and_dates(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = "Read me"
    sheet = book.create_sheet("Data")
    for row in (
        ["id", "day", "y"],
        [7, datetime.date(2024, 2, 1), 1.5],
        [None, datetime.datetime(2024, 2, 2, 12), "n/a"],
        ["x", "2024-02-03", "2"],
    ):
        sheet.append(row)
    sheet.merge_cells("A2:A3")
    book.save(tmp_path / "t.xlsx")
    rows = open_table(tmp_path / "t.xlsx").read(["id", "day", "y"])
    assert rows.labels("id").text().tolist() == ["7", "7", "x"]
    assert rows.dates("day").astype("M8[h]").astype(str).tolist() == [
        "2024-02-01T00",
        "2024-02-02T12",
        "2024-02-03T00",
    ]
    np.testing.assert_array_equal(rows.numbers("y"), [1.5, np.nan, 2])

    book.copy_worksheet(sheet)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=r"several sheets: Data, Data Copy.*--sheet"):
        open_table(tmp_path / "t.xlsx")
    assert open_table(tmp_path / "t.xlsx", sheet="data").columns == ("id", "day", "y")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"a,b\n", "no rows"),
        (b"a,b\n1,2\n1,2,3\n1,2,3\n", "row 3: expected 2 cells"),
        (b"a,b\n1,2\n\n3\n", "row 4: expected 2 cells"),
        (b"a,b\nx,1,2\ny,3,4\n", "row 2: expected 2 cells"),
        (b'a,b\n1,"2\n3,4\n', "row 2: a quote opens"),
        (b"a,a\n1,2\n", "2 columns named 'a'"),
        (b'[{"a": 1}', "as JSON"),
        (b"<!doctype html><p>Sign in", "HTML"),
        (b"PAR1 cut short", "Cannot read"),
        (b"PK\x03\x04 cut short", "as a workbook"),
        (bytes(range(256)), "as text"),
    ],
)
def test_unreadable_files(tmp_path, content, message):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        open_table(tmp_path / "t.csv").read(["a"])


def test_missing_sources(tmp_path):
    for source, message in (
        (tmp_path / "absent.csv", "no such file"),
        (tmp_path, "holds no CSV"),
        ([], "empty"),
        (42, "Cannot read a int"),
    ):
        with pytest.raises(InputError, match=message):
            open_table(source)


def test_too_many_rows_are_refused_unless_filtered(monkeypatch):
    monkeypatch.setattr(table_module, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="limit of 2 rows"):
        open_table(FRAME).read(["n"])
    assert len(open_table(FRAME).where("n > 100").read(["n"])) == 2


def test_roles_match_whatever_the_case_and_spacing():
    table = open_table({"Std. Error": [1], "CITY ": ["x"], "Date": [1], "sales": [2]})
    roles = {"std_error": [], "geo": ["region", "city"], "date": [], "outcome": ["y"]}
    assert table.match(roles, {"outcome": "Sales", "date": ""}) == {
        "outcome": "sales",
        "std_error": "Std. Error",
        "geo": "CITY",
    }
    with pytest.raises(InputError, match="Did you mean 'sales'"):
        table.match(roles, {"outcome": "sale"})


def test_python_can_exit_in_the_middle_of_a_large_file(tmp_path):
    path = saved(tmp_path, "é,b\n" + "1234567,1234567\n" * 2_500_000, "cp1252")
    code = (
        "import sys; from splitbench.tables import open_table;"
        "batches = open_table(sys.argv[1]).batches(['b']); print(len(next(batches)) > 0)"
    )
    done = subprocess.run([sys.executable, "-c", code, path], capture_output=True, timeout=60)
    assert (done.returncode, done.stdout.strip()) == (0, b"True")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz"])
@pytest.mark.parametrize("earlier", ["a", "Total"])
def test_a_streamed_file_treats_a_total_as_a_small_one_does(
    tmp_path, monkeypatch, name, encoding, earlier
):
    text = f"id,n\nCafé,1\n{earlier},1\n" + "x,1\n" * 200 + "Total,202\r\n,\n\n"
    data = text.encode(encoding)
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith("gz") else data)
    small = open_table(tmp_path / name)
    monkeypatch.setattr(delimited, "SMALL", 200)
    streamed = open_table(tmp_path / name)
    assert streamed.count() is None
    assert streamed.read(["n"]).numbers("n").sum() == (202 if earlier == "a" else 404)
    assert streamed.notes == small.notes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("small", range(100, 106, 2))
def test_a_streamed_file_is_decoded_wherever_its_first_block_ends(
    tmp_path, monkeypatch, encoding, small
):
    monkeypatch.setattr(delimited, "SMALL", small)
    text = "\ufeff" * (encoding != "utf-8") + "€,n\n" + "東京都渋谷区,1\n" * 50
    table = open_table(saved(tmp_path, text, encoding))
    assert table.read(["€"]).labels("€").names.tolist() == ["東京都渋谷区"]


LONG = [f"{k:06d},{k / 8},{k % 5},team {k % 3}" for k in range(60)]


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize(
    ("odd", "at_once"),
    [
        ("000099,,4,a", True),
        ('000099,-0.5,4,"a, b"', True),
        ("000099,NA,4,a", True),
        ("000099,(0.5),4,a", True),
        ('000099,0.5,4,"a\n000098,0.5,4,b"', False),
        ("", False),
        (",,,", False),
        (",,,a", False),
    ],
)
def test_a_large_file_read_at_once_gives_a_small_ones_cells(
    tmp_path, monkeypatch, mark, odd, at_once
):
    text = "\r\n".join(["Title", "", "id,lift,n,team", *LONG[:50], odd, *LONG[50:], "", ""])
    path = saved(tmp_path, text if mark == "." else text.replace(",", ";").replace(".", ","))

    def cells():
        rows = open_table(path).read(["id", "lift", "n"], numbers=["lift"])
        return rows.labels("id").text(), rows.numbers("lift"), rows.numbers("n"), rows.row

    small = cells()
    monkeypatch.setattr(delimited, "SMALL", 256)
    if at_once:
        monkeypatch.delattr(delimited.Delimited, "parse")
    np.testing.assert_equal(cells(), small)


@pytest.mark.parametrize(
    ("odd", "message"),
    [
        ("000099,1.5.2,4,a", "row 52, column 'lift': '1.5.2' is not a number"),
        ("000099,1.5,4", "row 52: expected 4 cells"),
        ('000099,1.5,4,"a', "row 52: a quote opens"),
    ],
)
def test_a_large_file_read_at_once_names_its_faulty_row(tmp_path, monkeypatch, odd, message):
    monkeypatch.setattr(delimited, "SMALL", 256)
    path = saved(tmp_path, "\n".join(["id,lift,n,team", *LONG[:50], odd, *LONG[50:], ""]))
    with pytest.raises(InputError, match=message):
        open_table(path).read(["id", "lift"], numbers=["lift"]).numbers("lift")


@pytest.mark.parametrize("orient", ["split", "table"])
def test_json_as_pandas_writes_it(tmp_path, orient):
    assert_clean(saved(tmp_path, FRAME.to_json(orient=orient), name="t.json"))


def test_uuids_in_parquet_are_read_as_they_are_written(tmp_path):
    name = "f81d4fae-7dec-11d0-a765-00a0c91e6bf6"
    duckdb.sql(f"SELECT '{name}'::UUID AS id").write_parquet(str(tmp_path / "t.parquet"))
    assert open_table(tmp_path / "t.parquet").read(["id"]).labels("id").text() == [name]


def test_a_sheet_with_too_many_cells_is_refused(tmp_path, monkeypatch):
    FRAME.to_excel(tmp_path / "t.xlsx", index=False)
    monkeypatch.setattr("splitbench.tables.workbooks.MAX_CELLS", 11)
    with pytest.raises(InputError, match="4 rows and 3 columns, over the limit"):
        open_table(tmp_path / "t.xlsx")
