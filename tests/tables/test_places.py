"""Files give the same cells on object storage, in an archive, through a pipe and as JSON."""

import gzip
import io
import json
import pickle
import subprocess
import sys
import zipfile

import pandas as pd
import pytest

import splitbench as sb
from splitbench.tables import FILENAME, delimited, open_table
from tests.sources import endpoint
from tests.tables.test_files import CLEAN, FRAME, assert_clean


def zipped(members):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        for name, data in members.items():
            file.writestr(name, data)
    return archive.getvalue()


def workbook():
    FRAME.to_excel(book := io.BytesIO(), index=False)
    return book.getvalue()


FORMS = {
    "t.csv": CLEAN.encode,
    "t.txt": lambda: CLEAN.replace(",", "\t").encode("utf-16"),
    "t.csv.gz": lambda: gzip.compress(CLEAN.encode()),
    "t.parquet": FRAME.to_parquet,
    "t.xlsx": workbook,
    "mac.zip": lambda: zipped({"t.csv": CLEAN, "__MACOSX/._t.csv": b"\0\5", "README.txt": "Hi"}),
    "book.zip": lambda: zipped({"in/t.xlsx": workbook()}),
    "parquet.zip": lambda: zipped({"t.parquet": FRAME.to_parquet()}),
    "records.json": lambda: FRAME.to_json(orient="records", indent=2).encode("utf-8-sig"),
    "lines.jsonl": lambda: FRAME.to_json(orient="records", lines=True).encode(),
    "pandas.json": lambda: FRAME.to_json().encode(),
    "columns.json": lambda: json.dumps(FRAME.to_dict("list")).encode(),
    "wrapped.json": lambda: json.dumps({"data": {"rows": FRAME.to_dict("records")}}).encode(),
}


@pytest.fixture(params=[False, True], ids=["held", "streamed"])
def any_size(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(delimited, "SMALL", 40)


@pytest.mark.parametrize("name", FORMS)
def test_on_disk_and_on_standard_input(tmp_path, monkeypatch, any_size, name):
    (tmp_path / name).write_bytes(FORMS[name]())
    assert_clean(tmp_path / name)
    assert_clean((tmp_path / name).as_uri())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FORMS[name]())))
    assert_clean("-")


@pytest.mark.parametrize("name", ["t.txt", "t.csv.gz", "t.parquet", "t.xlsx", "mac.zip"])
def test_on_object_storage(put, any_size, name):
    url = put(f"my forms/{name}", FORMS[name]())
    assert_clean(url)
    assert_clean(pickle.loads(pickle.dumps(open_table(url))))


def test_folders_and_patterns_on_object_storage(put, s3_address):
    for key in ("year=2023/a.csv", "year=2024/b.csv", "year=2024/_c.csv", "top.csv"):
        put(f"tree/{key}", b"x,year_again\n1," + key[5:9].encode())
    put("tree/_SUCCESS", b"")

    def files(place):
        table = open_table(f"s3://lake/{place}?{endpoint(s3_address)}")
        return table.read([FILENAME]).labels(FILENAME).text().tolist()

    assert files("tree/") == ["top", "a", "b"]
    assert files("tree/*.csv") == ["top"]
    assert files("tree/**/[ab].csv") == ["a", "b"]
    rows = open_table(f"s3://lake/tree/*/[ab].csv?{endpoint(s3_address)}").read(["year"])
    assert rows.numbers("year").tolist() == [2023, 2024]
    assert rows.place(1) == "s3://lake/tree/year=2024/b.csv, row 2"
    with pytest.raises(sb.InputError, match="no such file"):
        files("absent")


def test_an_object_that_is_replaced_is_noticed(put):
    units = sb.simulate("units", experiments=3, units=50)
    corpus = sb.read_corpus(put("units.parquet", units.to_parquet()))
    put("units.parquet", units[1:].to_parquet())
    with pytest.raises(sb.InputError, match="has changed"):
        corpus.summarise()


def test_dask_workers_read_object_storage_themselves(put, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(delimited, "SMALL", 4000)
    units = sb.simulate("units", experiments=8, units=200)
    first, second = units[:800].to_parquet(), units[800:].to_csv(index=False).encode()
    corpus = sb.read_corpus([put("dask.parquet", first), put("dask.csv", second)])
    expected = sb.leaderboard(units, ["cuped"]).boards[0]["cuped"].relative.estimate
    settings = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**settings) as cluster:
        monkeypatch.delattr("splitbench.tables.files.File.open")
        result = sb.leaderboard(corpus, ["cuped"], scheduler=cluster.scheduler_address, cache=False)
    assert result.boards[0]["cuped"].relative.estimate == pytest.approx(expected, rel=1e-9)


def test_an_archive_is_a_folder(tmp_path):
    (tmp_path / "t.zip").write_bytes(zipped({"k=1/r.csv": CLEAN, "k=2/r.csv": CLEAN}))
    rows = open_table(tmp_path / "t.zip").read(["k", FILENAME])
    assert rows.numbers("k").tolist() == [1, 1, 1, 2, 2, 2]
    assert rows.labels(FILENAME).names.tolist() == ["k=1/r.csv", "k=2/r.csv"]
    (tmp_path / "t.zip").write_bytes(zipped({"photo.png": "x"}))
    with pytest.raises(sb.InputError, match="holds no CSV"):
        open_table(tmp_path / "t.zip")


def test_json_with_several_lists_is_not_guessed_at(tmp_path):
    (tmp_path / "t.json").write_text('{"old": [{"a": 1}], "new": [{"a": 2}]}')
    with pytest.raises(sb.InputError, match="several lists of records: old, new"):
        open_table(tmp_path / "t.json")


def test_standard_input_outlives_a_restart(tmp_path, tests_frame):
    (tmp_path / "fatal.py").write_text(
        "import os, splitbench as sb\n@sb.estimator\ndef fatal(test):\n    os._exit(7)\n"
    )
    words = [
        "leaderboard",
        "-",
        "--plugin",
        "fatal.py",
        "-m",
        "fatal",
        "-m",
        "shrinkage",
        "--format",
        "json",
    ]
    done = subprocess.run(
        [sys.executable, "-m", "splitbench", *words],
        input=tests_frame.to_csv(index=False),
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert "ended the whole process" in done.stdout + done.stderr
    rows = pd.json_normalize(json.loads(done.stdout)["boards"][0]["rows"]).set_index("methodology")
    expected = sb.leaderboard(tests_frame, ["shrinkage"]).boards[0]["shrinkage"].relative.estimate
    assert rows.loc["shrinkage", "relative.estimate"] == pytest.approx(expected)
