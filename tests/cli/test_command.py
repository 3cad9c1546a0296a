import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import splitbench as sb
from splitbench.cli.main import COMMANDS


def test_help_imports_neither_pandas_nor_scipy():
    code = (
        "import sys; from splitbench.cli.main import build_parser; build_parser().format_help();"
        "print(sorted({'pandas', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_commands_help_has_examples(command, run, capfd):
    with pytest.raises(SystemExit, match="0"):
        run(command, "--help")
    assert f"splitbench {command} " in capfd.readouterr().out.partition("examples:")[2]


def test_the_demo_reads_at_80_columns_and_says_that_it_is_simulated(run):
    status, out, _ = run("leaderboard", "demo")
    assert status == 0
    assert max(map(len, out.splitlines())) <= 80
    assert "simulated" in out.lower()


def test_json_is_strict_and_has_the_documented_fields(folder, run):
    _, out, _ = run(
        "leaderboard",
        "tests.csv",
        "-m",
        "positive",
        "--baseline",
        "never-launch",
        "--format",
        "json",
    )
    (board,) = json.loads(out, parse_constant=pytest.fail)["boards"]
    row = board["rows"][0]
    assert {"performance", "metric", "segment", "notes", "skipped", "failed", "experiments"} <= set(
        board
    )
    assert set(row["difference"]) == {"estimate", "std_error", "low", "high"}
    assert row["relative"] is None
    assert {"performance", "difference", "relative"} <= set(row["full_sample"])
    assert (board["method"], board["scale"], board["concerns"]) == ("split", "absolute", [])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "Name a corpus"),
        (["absent.csv"], "absent.csv"),
        (["tests.csv", "-m", "shrinkge"], "Did you mean 'shrinkage'"),
        (["tests.csv", "-m", "bayes"], "bayes:prior_variance="),
        (["tests.csv", "-m", "bayes:prior_variance=-1"], "at least 0"),
        (["tests.csv", "-m", "positive+shrinkage"], "must be last"),
        (["tests.csv", "-m", "positive", "--performance", "bias"], "No board judges rules"),
        (["tests.csv", "--alpha", "0"], "alpha must be"),
        (["tests.csv", "--confidence-level", "95"], "such as 0.95"),
        (["tests.csv", "--plugin", "absent.py"], "does not exist"),
        (["tests.csv", "--split", "exact"], "table of successes"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(folder, run, words, message):
    status, out, err = run("leaderboard", *words)
    assert (status, out) == (2, "")
    assert message in err
    assert len(err.splitlines()) == 1


@pytest.mark.parametrize(
    ("words", "tests"),
    [
        (["asos.parquet"], [99, 99, *[94] * 6, 381, 381]),
        (
            [
                "upworthy.csv",
                "--where",
                "test_week not between 201325 and 201401",
                "--control",
                "first",
            ],
            [14_539] * 2,
        ),
    ],
)
def test_real_corpora_run_as_they_are(real_data, run, words, tests):
    """Of Upworthy's 14,543 tests, four have no click in either arm and so no standard error."""
    status, out, _ = run("leaderboard", real_data(words[0]), *words[1:], "--format", "json")
    assert status == 0
    assert [board["tests"] for board in json.loads(out)["boards"]] == tests


def test_a_run_past_the_limit_is_refused_before_any_scoring():
    corpus = pd.DataFrame({"estimate": np.linspace(-3, 3, 1_100_000), "std_error": 1.0})
    with pytest.raises(sb.InputError, match="the limit is 1,000,000,000"):
        sb.leaderboard(corpus, [f"significant:z={k}" for k in range(999)])
