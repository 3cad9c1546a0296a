"""What a first-time user is told about a spreadsheet that is not quite a corpus."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

import splitbench as sb

RNG = np.random.default_rng(0)
N = RNG.integers(19_900, 20_100, 80)
ARMS = pd.DataFrame(
    {
        "experiment": np.repeat([f"e{i}" for i in range(40)], 2),
        "arm": ["control", "new"] * 40,
        "n": N,
        "successes": RNG.binomial(N, 0.1),
    }
)
SHEET = ARMS.set_axis(["Test Name", "Variation", "Visitors", "Conversions"], axis=1)


def refusal(table):
    with pytest.raises(sb.InputError) as raised:
        sb.read_corpus(table)
    return str(raised.value)


def suggested(table):
    return dict(
        flag.split("=") for flag in shlex.split(re.search("add: (.*)", refusal(table))[1])[1::2]
    )


@pytest.mark.parametrize("sheet", [SHEET, SHEET.rename(columns={"Test Name": "Idea"})])
def test_arms_are_not_taken_for_units(sheet):
    columns = {"experiment": sheet.columns[0], **suggested(sheet)}
    found, clean = sb.read_corpus(sheet, columns=columns), sb.read_corpus(ARMS)
    assert np.array_equal(found.groups[0].estimate, clean.groups[0].estimate)


def test_units_are_still_taken_for_units():
    units = SHEET.drop(columns="Visitors").loc[np.repeat(range(80), 10)].reset_index(drop=True)
    assert suggested(units.assign(Conversions=RNG.integers(0, 2, 800)))["outcome"] == "Conversions"


def test_a_rate_or_a_p_value_gets_the_formula_for_what_is_missing():
    rates = SHEET.drop(columns="Conversions").assign(**{"Conversion rate": ARMS.successes / N})
    assert "ROUND(rate * n" in refusal(rates)
    lifts = SHEET.iloc[1::2, :2].assign(Lift=RNG.normal(size=40), p_value=RNG.random(40))
    assert suggested(lifts)["estimate"] == "Lift" and "NORM.S.INV" in refusal(lifts)


def test_the_names_that_other_controls_have_are_shown():
    arms = ARMS.assign(arm=ARMS.arm.mask((ARMS.arm == "control") & (ARMS.index > 40), "Original"))
    assert any("no control" in note and "Original" in note for note in sb.read_corpus(arms).notes)


@pytest.mark.parametrize(
    ("metric", "options", "said"),
    [
        ("Bounce rate", {}, True),
        ("pageLoadMs", {}, True),
        ("Bounce rate", {"lower_is_better": True}, False),
        ("crash-free sessions", {}, False),
        ("downloads", {}, False),
    ],
)
def test_a_harm_that_is_read_as_a_gain_is_pointed_out(metric, options, said):
    notes = " ".join(sb.read_corpus(ARMS.assign(metric=metric), **options).notes)
    assert (f"--lower-is-better {shlex.quote(metric)}." in notes) == said


def test_a_slipped_digit_is_a_concern_that_names_its_row():
    def outliers(table):
        return [x.text for x in sb.read_corpus(table).groups[0].concerns if x.kind == "outlier"]

    assert not outliers(ARMS)
    [text] = outliers(ARMS.assign(successes=ARMS.successes.mask(ARMS.index == 7, 200)))
    assert "row 8, experiment e3" in text


def test_years_ask_for_the_column_of_dates():
    with pytest.raises(sb.InputError, match="add --column 'date=Start Date'"):
        sb.read_corpus(ARMS.assign(**{"Start Date": "2024-01-31"}), by="year")


@pytest.mark.parametrize(
    ("digits", "n", "verdict"), [(3, 1e4, "better"), (2, 2e3, "unclear"), (2, 3e4, None)]
)
def test_rounded_rates_never_turn_a_verdict(digits, n, verdict):
    """Effects are symmetric about zero, so `positive` is in truth the best rule."""
    rng, error = np.random.default_rng(1), np.sqrt(0.09 / n)
    rate = np.repeat(rng.uniform(0.05, 0.15, 3000), 2) + rng.normal(0, 1.3 * error, 6000)
    arms = {"experiment": np.arange(6000) // 2, "arm": ["control", "new"] * 3000, "n": n, "sd": 0.3}
    [board] = sb.leaderboard(
        pd.DataFrame(arms | {"mean": rate.round(digits)}), ["positive"], repeats="keep"
    ).boards
    assert (board["positive"].verdict if board.rows else None) == verdict
    assert any("rounded to 0.01" in text for text in board.concerns) == (digits == 2)


@pytest.mark.parametrize("share", [1, 0.3])
def test_flat_results_that_were_logged_as_zero_get_no_figures(share):
    rng = np.random.default_rng(2)
    z = rng.normal(0, 1.5, 200)
    logged = np.where((np.abs(z) < 1.96) & (rng.random(200) < share), 0, z)
    table = pd.DataFrame({"experiment": range(200), "estimate": logged, "std_error": 1.0})
    [board] = sb.leaderboard(table, ["positive"]).boards
    assert not board.rows and "logged as 0" in board.concerns[0]
