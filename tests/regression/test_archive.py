"""The record as a file."""

import errno
import io
import json
import re
import zipfile
from pathlib import Path

import attrs
import pandas as pd
import pytest

import splitbench as sb
from splitbench.regression import archive, stored

#: Made by the first release on NumPy 1.26. Every later release must open it, on any NumPy.
FIXTURE = Path(__file__).parent / "format-1"


def rewritten(path, **changes):
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()}
    members[archive.MANIFEST] = json.dumps(json.loads(members[archive.MANIFEST]) | changes)
    with zipfile.ZipFile(path, "w") as new:
        for name, content in members.items():
            new.writestr(name, content)


def test_a_record_of_format_1_still_opens_and_passes(monkeypatch):
    monkeypatch.chdir(FIXTURE)
    result = sb.check()
    assert {row.status for row in result.rows} == {"unchanged"}
    assert {row.methodology for row in result.rows} >= {"house", "pooled", "gate"}
    assert len(result.boards) == 4


def test_a_round_trip_loses_nothing(project):
    project.record("-m", "empirical-bayes+positive")
    archive.write_record(archive.read_record(Path("base.record")), Path("copy.record"))
    assert Path("copy.record").read_bytes() == Path("base.record").read_bytes()


def test_a_record_reads_with_plain_tools_and_holds_no_absolute_path(project):
    here = Path.cwd()
    sb.record(here / "tests.csv", here / "r", plugins=here / "ours.py", methodologies="ours")
    with zipfile.ZipFile("r") as file:
        assert all(name.endswith((".json", ".parquet")) for name in file.namelist())
        text = file.read(archive.MANIFEST).decode()
        board = json.loads(text)["corpora"][0]["groups"][0]["boards"][0]
        scores = pd.read_parquet(io.BytesIO(file.read(board["scores"])))
    assert "/" not in text
    expected = sb.leaderboard("tests.csv", ["shrinkage"]).boards[0]["shrinkage"].performance
    assert scores["score:ours"].mean() == pytest.approx(expected.estimate)


def test_the_manual_names_every_field():
    page = (Path(__file__).parents[2] / "docs" / "record-format.md").read_text(encoding="utf-8")
    classes = [kind for kind in vars(stored).values() if isinstance(kind, type) and attrs.has(kind)]
    own = [kind for kind in classes if kind.__module__ == stored.__name__]
    fields = {field.name for kind in own for field in attrs.fields(kind) if field.repr}
    assert fields and not fields - set(re.findall(r"`(\w+)`", page))


def test_files_that_cannot_be_read_get_a_message(project):
    project.record()
    path = Path("base.record")
    whole = path.read_bytes()

    def error():
        status, _, report = project.check()
        assert status == 2
        return report["error"]

    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1
    for content in (whole[:100], whole[:-10], bytes(flipped)):
        path.write_bytes(content)
        assert "cut short or damaged" in error()
    for content in (b"", b"{}", b"PK\x05\x06" + bytes(18), Path("tests.csv").read_bytes()):
        path.write_bytes(content)
        assert "not a splitbench record" in error()
    for changes, message in [
        ({"format": 2, "entries": None}, "Upgrade splitbench"),
        ({"format": "1"}, "damaged"),
        ({"entries": [{}]}, "damaged"),
        ({"corpora": []}, "nothing to compare"),
    ]:
        path.write_bytes(whole)
        rewritten(path, **changes)
        assert message in error()
    path.unlink()
    assert "no record at base.record" in error()


@pytest.mark.parametrize(
    ("trouble", "exits"),
    [(KeyboardInterrupt(), 130), (OSError(errno.ENOSPC, "No space left on device"), 2)],
)
def test_an_interrupted_write_leaves_the_old_record(project, monkeypatch, trouble, exits):
    project.record()
    before = {path: path.read_bytes() for path in Path().iterdir()}

    def fail(_columns):
        raise trouble

    monkeypatch.setattr(archive, "_parquet", fail)
    assert project.run("record", "tests.csv", "-m", "positive", "-o", "base.record")[0] == exits
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_neither_command_overwrites_what_it_should_not(project):
    project.record()
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert project.run("record", "tests.csv", "-o", "tests.csv")[0] == 2
    assert project.run("record", "tests.csv", "-o", "ours.py")[0] == 2
    assert project.run("check", "--against", "absent", "--json", "base.record")[0] == 2
    assert project.run("check", "tests.csv", "--against", "base.record", "-o", "tests.csv")[0] == 2
    assert project.run("check", "--against", "base.record", "--json", "x", "--junit", "x")[0] == 2
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
