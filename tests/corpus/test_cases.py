"""Files that once gave a confident wrong number, each with its right value."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import splitbench as sb
from splitbench.cli.main import main

CASES = Path(__file__).parent / "cases"


def board(name, methodology="shrinkage", **options):
    source = CASES / f"{name}.csv" if isinstance(name, str) else name
    return sb.leaderboard(source, [methodology], **options).boards[0]


@pytest.mark.parametrize("name", ["growthbook-cuped", "growthbook-quantile"])
def test_an_export_that_contradicts_its_p_values_gives_no_figures(name):
    found = board(name, "positive")
    assert not found.rows
    assert "p-values contradict" in found.concerns[0]
    advised = board(name, "positive", columns={"estimate": "percentChange"}, interval_level=0.95)
    assert advised["positive"].verdict == "unclear"
    assert advised["positive"].performance.low < 0 < advised["positive"].performance.high


@pytest.mark.parametrize(
    ("command", "format"),
    [
        *(("leaderboard", format) for format in ("table", "markdown", "html", "json", "csv")),
        *((name, format) for name in ("inspect", "alpha", "power") for format in ("table", "csv")),
    ],
)
def test_the_cause_is_shown_by_every_command_in_every_format(command, format, capsys):
    main([command, str(CASES / "growthbook-cuped.csv"), "--format", format])
    shown = capsys.readouterr()
    assert "p-values contradict" in " ".join((shown.err if format == "csv" else shown.out).split())


def test_nothing_is_fitted_or_recorded_on_contradicted_data(tmp_path):
    with pytest.raises(sb.InputError, match="p-values contradict"):
        sb.fit(CASES / "growthbook-cuped.csv", "empirical-bayes")
    with pytest.raises(sb.InputError, match="p-values contradict"):
        sb.record(CASES / "growthbook-cuped.csv", output=tmp_path / "r.record")


def test_users_who_saw_several_arms_are_no_arm():
    found = board("multiple-exposure", "always-launch")
    assert found.tests == 30
    assert found["always-launch"].performance.low < 0 < found["always-launch"].performance.high
    assert any("30 rows" in note and "several arms" in note for note in found.notes)


@pytest.mark.parametrize(
    ("name", "clean"),
    [("total-first", "tests"), ("subtotals", "tests"), ("arms-with-totals", "arms")],
)
def test_totals_give_the_clean_files_board(name, clean):
    found, expected = board(name), board(clean)
    assert found.tests == expected.tests
    assert found["shrinkage"].relative.low == approx(expected["shrinkage"].relative.low)
    assert any("total" in note for note in found.notes)


def test_an_overall_row_and_a_mean_are_no_experiments():
    assert sb.read_corpus(CASES / "summary-rows.csv").to_frame().experiment.tolist() == [*"abc"]


def test_percent_on_one_column_is_ambiguous_until_a_flag_settles_it():
    with pytest.raises(sb.InputError, match="--percent std_error"):
        board("percent-on-one-column")
    settled = board("percent-on-one-column", percent="std_error")["shrinkage"]
    assert settled.relative.estimate == approx(board("tests")["shrinkage"].relative.estimate)


def test_daily_rows_are_offered_a_sum_and_never_read_as_running_totals():
    with pytest.raises(sb.InputError, match=r"--repeats sum.*cannot fall") as caught:
        board("daily-rows")
    assert "snapshot=" not in str(caught.value)
    with pytest.raises(sb.InputError, match=r"cannot fall.*--repeats sum"):
        board("daily-rows", columns={"snapshot": "day"})
    for columns in ({}, {"snapshot": "day"}):
        summed = sb.read_corpus(CASES / "daily-rows.csv", repeats="sum", columns=columns)
        assert summed.to_frame().estimate.tolist() == approx([(488 - 412) / 8200])


def test_effects_are_clustered_by_their_study():
    assert (board("study-id").tests, board("study-id").experiments) == (40, 4)
    assert (board("tied-effect-sizes").tests, board("tied-effect-sizes").experiments) == (4, 2)


def test_suggested_flags_fit_the_values_and_work(capsys):
    words = ["inspect", str(CASES / "unknown-names.csv"), "--format", "json"]
    assert main(words) == 2
    [flags] = re.findall(r"add: (.*)", capsys.readouterr().err)
    assert main([*words, *shlex.split(flags)]) == 0
    roles = json.loads(capsys.readouterr().out)["roles"]
    assert roles == {"estimate": ["treatment_effects"], "std_error": ["standard_errors"]}


def test_statsigs_std_is_a_standard_error():
    frame = sb.read_corpus(CASES / "statsig-api.csv").to_frame()
    assert frame.std_error.tolist() == approx([0.01 * np.sqrt(2)] * len(frame))


def test_units_given_twice_count_once():
    twice = pd.concat([pd.read_csv(CASES / "units.csv")] * 2)
    found, expected = board(twice, "cuped"), board("units", "cuped")
    assert found["unbiased"].performance.estimate == approx(
        expected["unbiased"].performance.estimate
    )
    assert any("exact cop" in note for note in found.notes)


def test_placeholder_ids_are_left_out_and_counted():
    table = pd.read_csv(CASES / "units-placeholder-ids.csv")
    found = board("units-placeholder-ids", "cuped")
    assert found["cuped"].relative == board(table.dropna(), "cuped")["cuped"].relative
    assert found["cuped"].relative.estimate < -0.7
    assert any(f"{table.unit.isna().sum()} rows" in note for note in found.notes)
