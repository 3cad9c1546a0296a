"""Numbers, dates, text and conditions."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from splitbench import InputError
from splitbench.tables import open_table


@pytest.fixture
def column(tmp_path):
    def read(*cells, separator=";", **options):
        lines = [f"k{separator}x", *(f'a{separator}"{cell}"' for cell in cells)]
        (tmp_path / "t.csv").write_text("\n".join(lines), encoding="utf-8")
        return open_table(tmp_path / "t.csv", **options).read(["x"])

    return read


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["5%", "-0,5 %", "0"], [0.05, -0.005, 0]),
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["−2", "(3)", "4-", "+5", "１２", "-€6"], [-2, -3, -4, 5, 12, -6]),
        (["1,5E-03", "-Infinity"], [0.0015, -np.inf]),
        (["", "NA", "#DIV/0!", "-", "TRUE"], [np.nan] * 4 + [1]),
    ],
)
def test_numbers(column, cells, values):
    np.testing.assert_allclose(column(*cells).numbers("x"), values, rtol=1e-15)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "about 2"], r"t.csv, row 3, column 'x': 'about 2' is not a number"),
        (["1", "--2"], "is not a number"),
        (["1", "<0.001"], "is not a number"),
        (["5%", "3"], "row 3.*no % sign"),
        (["1.5", "2.5", "1,5"], "row 4.*decimal mark"),
        (["1,234", "5"], "row 2.*--decimal"),
        (["1.234", "5"], "row 2.*--decimal"),
    ],
)
def test_numbers_that_are_refused(column, cells, message):
    with pytest.raises(InputError, match=message):
        column(*cells).numbers("x")


def test_what_settles_a_thousands_mark(column):
    assert column("1.234", decimal=",").numbers("x") == [1234]
    assert column("1,234", decimal=",").numbers("x") == [1.234]
    assert column("1.234", separator=",").numbers("x") == [1.234]
    assert column("1.234").numbers("x", whole=True) == [1234]
    assert column("12.000", separator=",").numbers("x", whole=True) == [12]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    values=st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=5),
    marks=st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_grouped_numbers_round_trip(values, marks):
    cells = [f"{value:,.2f}".translate(str.maketrans(",.", marks)) for value in values]
    read = open_table({"x": cells}).read(["x"]).numbers("x")
    assert read.tolist() == [round(value, 2) for value in values]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01", "2024-01-31"],
        ["01/02/2024", "31/01/2024"],
        ["2/1/24", "1/31/24"],
        ["2/1/2024 11:30 PM", "1/31/2024 1:00 AM"],
        ["01.02.2024", "31.01.2024"],
        ["2024/2/1", "2024/01/31"],
        ["1 Feb 2024", "Jan 31, 2024"],
        ["01-Feb-24", "31-Jan-24"],
        ["20240201", "20240131"],
        ["45323", "45322.5"],
        ["2024-02-01T23:30:00-08:00", "2024-01-31 00:10:00 UTC"],
    ],
)
def test_dates(column, cells):
    days = column(*cells).dates("x").astype("M8[D]").astype(str)
    assert days.tolist() == ["2024-02-01", "2024-01-31"]


def test_dates_are_never_guessed(column):
    with pytest.raises(InputError, match=r"row 2.*--date-order"):
        column("01/02/2024").dates("x")
    assert str(column("01/02/2024", date_order="mdy").dates("x")[0]).startswith("2024-01-02")
    spans = ["2024-03-01/2024-03-07"], ["2024-03-01 - 2024-03-07"], ["21.03.2024 - 23.03.2024"]
    partial = ["Jan 5"], ["2024"], ["now"]
    for cells in (["31/01/2024", "01/31/2024"], ["2024-02-30"], *partial, *spans):
        with pytest.raises(InputError, match="is not a date"):
            column(*cells).dates("x")


def test_a_timestamp_keeps_its_local_day():
    rows = open_table({"t": pd.to_datetime(["2024-01-01 23:00-08:00"])}).read(["t"])
    assert str(rows.dates("t")[0]) == "2024-01-01T23:00:00"


def test_labels_are_the_same_for_text_and_typed_ids(column):
    assert column(" 7", "7.0", "", "e\u0301", "é").labels("x").text().tolist() == [
        *("7", "7", None, "é", "é")
    ]
    typed = open_table({"x": [7.0, np.nan, 1e15]}).read(["x"]).labels("x")
    assert typed.text().tolist() == ["7", None, "1000000000000000"]


def test_columns_without_a_role(column):
    assert column("9", "10").values("x").tolist() == [9, 10]
    assert column("058875", "12").values("x").tolist() == ["058875", "12"]
    assert column("NA", "EU").values("x").tolist() == ["NA", "EU"]
    assert column("2024-01-31").values("x").dtype.kind == "M"


TEXT = {
    "id": ["058875", "58875", "12e345"],
    "Test Week": ["9", "10", "100"],
    "n": ["10", "9", "100"],
    "day": ["31/01/2024", "01/02/2024", "15/12/2023"],
    "won": ["True", "False", ""],
}


@pytest.mark.parametrize(
    ("sql", "kept"),
    [
        ("test_week >= 10", [2, 3]),
        ('"Test Week" not between 10 and 99', [1, 3]),
        ("test_week > '9'", [2, 3]),
        ("test_week < n", [1]),
        ("test_week % 2 = 0 and n in (9, 10)", [2]),
        ("ID = '058875'", [1]),
        ("id in ('58875', '12e345')", [2, 3]),
        ("id like '%58875' -- a comment", [1, 2]),
        ("day >= '2024-01-31'", [1, 2]),
        ("year(day) = 2023", [3]),
        ("not won", [2]),
        ("won is null", [3]),
    ],
)
def test_where_compares_by_meaning(sql, kept):
    rows = open_table(TEXT).where(sql).read(["id"])
    assert (rows.row.tolist(), rows.filtered) == (kept, 3 - len(kept))


def test_nan_passes_no_comparison():
    assert len(open_table(pa.table({"x": [np.nan, 2.0]})).where("x > 1").read(["x"])) == 1


@pytest.mark.parametrize(
    "sql",
    [
        "exists (select 1 from read_csv('{secret}'))",
        "n in (select * from '{secret}')",
        "true; copy (select 1) to '{out}'",
        "true); copy (select 1) to '{out}'; --",
        "true union select 1 from '{secret}'",
        "getenv('HOME') <> ''",
        "__import__('pathlib').Path('{out}').touch()",
        "true limit 1",
        "sum(n) > 0",
        "n >",
        "(" * 5000,
    ],
)
def test_where_is_only_a_condition(tmp_path, sql):
    (tmp_path / "secret.csv").write_text("n\n10\n")
    filled = sql.format(secret=tmp_path / "secret.csv", out=tmp_path / "out.csv")
    with pytest.raises(InputError, match="--where"):
        open_table(TEXT).where(filled).read(["id"])
    assert not (tmp_path / "out.csv").exists()


def test_where_explains_its_mistakes():
    table = open_table(TEXT)
    for sql, message in (
        ("id = abc", "single quotes"),
        ("day > 5", "row 1, column 'day'"),
        ("n > 1000", "No row of the table passes"),
    ):
        with pytest.raises(InputError, match=message):
            table.where(sql).read(["id"])


def test_a_count_with_an_exponent_has_no_thousands_mark(column):
    assert column("1.668E+03", separator=",").numbers("x", whole=True) == [1668]
    assert column("1,668E+03").numbers("x", whole=True) == [1668]


def test_text_in_a_typed_table_is_as_ambiguous_as_in_a_file():
    rows = open_table({"n": ["23.817"], "lift": ["1,234"], "tags": [["a"]]}).read(
        ["n", "lift", "tags"]
    )
    assert rows.numbers("n", whole=True) == [23817]
    with pytest.raises(InputError, match="--decimal"):
        rows.numbers("lift")
    with pytest.raises(InputError, match="is a list"):
        rows.labels("tags")
