"""Formats that arrive through the hook."""

import pytest

from splitbench.cli.main import main

PLUGIN = """
import splitbench as sb

@sb.report_format(".tex")
def latex(result):
    return " & ".join(result.to_frame().methodology)

@sb.report_format()
def mute(result):
    pass

@sb.hookimpl
def splitbench_formats():
    return [latex, mute]
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ours.py").write_text(PLUGIN)
    (tmp_path / "tests.csv").write_text("estimate,std_error\n" + "1,1\n2,3\n-1,2\n")
    words = ["leaderboard", "tests.csv", "-m", "shrinkage", "--plugin", "ours.py"]
    return lambda *more: main([*words, *more])


def test_a_plugins_format_is_chosen_by_name_or_extension(run, tmp_path, capsys):
    assert run("--format", "latex") == run("-o", "board.tex") == 0
    printed = capsys.readouterr().out
    assert set(printed.split(" & ")) == {"shrinkage", "unbiased"}
    assert (tmp_path / "board.tex").read_text() == printed


def test_a_format_that_returns_no_text_is_a_failed_plugin(run, capsys):
    assert run("--format", "mute") == 3
    assert "The format mute returned NoneType" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["latx", "junit"])
def test_a_format_that_the_command_lacks_is_refused_with_the_choices(run, capsys, name):
    assert run("--format", name) == 2
    assert "csv, html, json, latex, markdown, mute, table." in capsys.readouterr().err
