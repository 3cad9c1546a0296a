"""An option is declared once, and reaches the command line, Python, the registry and editors."""

import inspect

import pytest

import splitbench as sb
from splitbench.cli.main import build_parser, main
from splitbench.options.fields import RANKING
from splitbench.runs.settings import options_about
from tests import keywords


def test_editors_know_every_keyword():
    assert keywords.PATH.read_text() == keywords.source(), "Run: python -m tests.keywords"


def test_every_option_is_a_flag_and_a_documented_keyword():
    flags = vars(build_parser(["leaderboard"]).parse_args(["leaderboard"]))
    for name in options_about(*RANKING):
        assert flags[name] is None
        assert name in inspect.signature(sb.leaderboard).parameters
        assert f"\n{name} : " in sb.leaderboard.__doc__


def test_the_caller_overrides_the_corpus_and_that_the_top_of_the_registry(tmp_path):
    registry = tmp_path / "registry.toml"
    registry.write_text(
        'format = 1\ncurve = true\nalpha = 0.5\ndraws = 3\nweight = "precision"\n'
        '[[corpora]]\npath = "demo"\nalpha = 0.8\n[[entries]]\nmethodology = "shrinkage"'
    )
    result = sb.leaderboard(registry=registry, nodes=16)
    (board,) = result.boards
    assert (board.alpha, board.splitting["nodes"], len(board.curve)) == (0.8, 16, 5)
    assert result.runs[0]["reading"] == {"weight": "precision"}


def test_an_option_of_the_report_is_refused_where_there_is_none(tmp_path):
    with pytest.raises(sb.InputError, match="Unknown option 'curve'"):
        sb.record("demo", tmp_path / "a.record", curve=True)


@pytest.mark.parametrize(
    "words",
    [
        "leaderboard demo --where a>1 --where b>1",
        "leaderboard demo --alpha 0.5 --alph=0.8",
        "inspect demo --correlation 0.1 --correlation 0.2",
        "check --absolute-margin 1 --absolute-margin 2",
        "record demo -o a.record -o b.record",
        "h2h design demo --seed 1 --seed 2",
    ],
)
def test_a_flag_with_one_value_cannot_be_given_two(words, capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    try:
        status = main(words.split())
    except SystemExit as stop:
        status = stop.code
    assert status == 2 and "was given twice" in capfd.readouterr().err
