import argparse
import io
import json
import os
import subprocess
import sys

import pandas as pd
import pytest

from splitbench.cli.main import main
from splitbench.cli.output import add_output_arguments, check_output, emit
from splitbench.contract.errors import InputError
from tests.report.samples import board, result, scores

RESULT = result(board(scores({"base": 1, "結帳": 2})))


def options(*words):
    parser = argparse.ArgumentParser()
    add_output_arguments(parser)
    return parser.parse_args(list(map(str, words)))


def printed(monkeypatch, *words, encoding="utf-8", terminal=False):
    stream = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stdout", stream)
    emit(RESULT, options(*words))
    stream.flush()
    return stream.buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("a.json", "{"),
        ("a.CSV", "corpus,"),
        ("a.md", "# Leaderboard"),
        ("a.html", "<!doctype html>"),
        ("a.txt", "Leaderboard"),
        ("a", "Leaderboard"),
    ],
)
def test_the_extension_chooses_the_format(tmp_path, capsys, name, start):
    emit(RESULT, options("-o", tmp_path / name))
    assert (tmp_path / name).read_text("utf-8-sig").startswith(start)
    assert capsys.readouterr().out == ""
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_format_overrides_the_extension(tmp_path):
    emit(RESULT, options("-o", tmp_path / "a.dat", "--format", "json"))
    assert json.loads((tmp_path / "a.dat").read_text()) == RESULT.to_dict()


def test_a_csv_file_reads_back_as_the_frame(tmp_path):
    emit(RESULT, options("-o", tmp_path / "a.csv"))
    read = pd.read_csv(tmp_path / "a.csv")
    assert list(read) == list(RESULT.to_frame())
    assert list(read.methodology) == ["結帳", "base"]
    assert list(read.relative_estimate) == pytest.approx([1, 0])


@pytest.mark.parametrize(
    ("name", "cause"),
    [("absent/a.json", "no folder"), (".", "is a folder"), ("a.xlsx", "Cannot tell a format")],
)
def test_an_output_that_cannot_be_written_is_refused_beforehand(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        check_output(options("-o", tmp_path / name))


def test_a_report_never_replaces_its_own_corpus(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    corpus = tmp_path / "tests.csv"
    corpus.write_text("estimate,std_error\n1,1\n2,1\n")
    assert main(["leaderboard", str(corpus), "-o", "tests.csv"]) == 2
    assert "is an input" in capsys.readouterr().err
    assert corpus.read_text().startswith("estimate,")


def test_a_protected_file_is_left_alone(tmp_path, monkeypatch):
    target = tmp_path / "a.json"
    target.write_text("earlier")
    monkeypatch.setattr(os, "access", lambda path, _: os.fspath(path) != str(target))
    with pytest.raises(InputError, match="permission denied"):
        emit(RESULT, options("-o", target))
    assert target.read_text() == "earlier"


def test_a_legacy_encoding_gets_a_table_that_it_can_show_and_files_in_utf8(monkeypatch):
    table = printed(monkeypatch, encoding="cp1252").decode("cp1252")
    assert "“base”" in table
    assert "-----" in table
    assert "\\u7d50" in table
    assert "結帳" in printed(monkeypatch, "--format", "csv", encoding="cp1252").decode()


def test_colour_goes_only_to_a_terminal_that_wants_it(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert b"\x1b[32mbetter" in printed(monkeypatch, terminal=True)
    assert b"\x1b" not in printed(monkeypatch)
    monkeypatch.setenv("NO_COLOR", "1")
    assert b"\x1b" not in printed(monkeypatch, terminal=True)


def test_a_table_loads_no_plotting_library():
    code = (
        "import sys; from splitbench.cli.main import main;"
        "main(['leaderboard', 'demo', '-m', 'shrinkage']);"
        "print({'matplotlib', 'splitbench.report.render.page'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert b"shrinkage" in done.stdout
    assert done.stdout.split()[-1] == b"set()"
