"""Scores from partitions of units, against true effects and on real units."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import splitbench as sb
from splitbench.cli.main import main
from tests.reduction.helpers import corpus, rows
from tests.simulations.units import scored


@pytest.fixture(scope="module")
def normal():
    return corpus(600, 300, outcome="normal", correlation=0.7).drop(columns="unit")


@pytest.mark.parametrize("outcome", ["normal", "lognormal"])
def test_every_score_is_unbiased_for_its_ideal(outcome):
    frame = corpus(500, 120, outcome=outcome, seed=1).drop(columns="unit")
    for board in scored(frame, [0.9]):
        error = board.scores - board.ideals
        z = error.mean(axis=1) / (error.std(axis=1) / np.sqrt(error.shape[1]))
        assert np.abs(z).max() < 3.5, (board.name, z)


def test_cuped_saves_the_squared_correlation(normal):
    row = rows(sb.leaderboard(normal, ["cuped"], full_sample=True))["cuped"]
    for figures in (row, row["full_sample"]):
        assert figures["relative"]["low"] < -0.49 < figures["relative"]["high"]


def test_cuped_saving_and_its_standard_error_are_those_of_the_closed_form(normal):
    """With a known slope, the difference between the two scores can be worked out.

    Let g be the part of a test's error that the covariate explains, with variance ρ²τ². A fold
    moves g by a and the rest of the error by b, with a ninth of their variances, and moves the
    proxy by −9(a + b). The difference is then g² − 19a² − 20ab, whose last two terms are averaged
    over 3 rounds of 10 folds, with 27 degrees of freedom.
    """
    explained, rest = 0.49 * 2 / 300, 0.51 * 2 / 300
    row = rows(sb.leaderboard(normal, ["cuped"]))["cuped"]["difference"]
    variance = 2 * explained**2 + (2 * 19**2 * explained**2 + 20**2 * explained * rest) / 81 / 27
    error = np.sqrt(variance / 600)
    assert row["estimate"] == approx(-explained / 0.9, abs=3 * error)
    # A mean of 600 squared χ²₁ deviations has a relative error of √(14/600), and its root half.
    assert row["std_error"] == approx(error, rel=3 * np.sqrt(14 / 600) / 2)


def clusters(rng, shape, spread=0.7):
    """Outcomes and sizes of clusters, among which the large ones do better."""
    size = np.ceil(rng.lognormal(2, spread, shape))
    return size * (1 + 0.3 * np.log(size) + rng.normal(0, 0.5, shape)), size


@pytest.mark.parametrize("draws", [10, 30])
def test_a_ratio_over_few_clusters_in_unequal_arms_is_scored_truly(draws):
    rng = np.random.default_rng(0)
    arm = np.tile(np.repeat(["control", "treated"], [30, 100]), 1000)
    outcome, size = clusters(rng, len(arm))
    columns = {"arm": arm, "outcome": outcome, "denominator": size}
    frame = pd.DataFrame(columns).assign(experiment=np.arange(len(arm)) // 130)
    control, treated = (np.divide(*np.sum(clusters(rng, (20_000, n)), axis=2)) for n in (27, 90))
    error = np.mean((treated - control) ** 2)
    result = sb.leaderboard(frame, ["shrinkage", "positive"], draws=draws)
    truths = {(0, "unbiased"): error, (0, "shrinkage"): error / 4, (1, "positive"): 0.0}
    for (board, name), truth in truths.items():
        found = rows(result, board)[name]["performance"]
        assert found["estimate"] == approx(truth, abs=3 * found["std_error"]), name


@pytest.mark.parametrize(("count", "withheld"), [(25, True), (250, False)])
def test_a_ratio_that_rests_on_a_few_large_clusters_gets_no_absolute_interval(count, withheld):
    frame = corpus(40, count, outcome="normal")
    frame["outcome"], frame["denominator"] = clusters(np.random.default_rng(0), len(frame), 1.0)
    row = rows(sb.leaderboard(frame, ["shrinkage"]))["shrinkage"]
    assert (row["difference"]["low"] is None) == withheld


def test_arms_that_take_turns_as_control_launch_as_their_summaries_do():
    frame = corpus(20, 60, arms=3, outcome="normal")
    arms = frame.groupby(["experiment", "arm"], observed=True).outcome
    summaries = arms.agg(n="size", mean="mean", sd="std").reset_index()
    for source in (frame, summaries):
        [board] = sb.leaderboard(source, ["positive"], control="each").boards
        # Each of an experiment's 3 pairs is positive one way round, and each turn counts for 1/3.
        assert board["positive"].returns.launches == approx(20)


def test_on_normal_outcomes_partitions_agree_with_proposition_1(normal):
    read = sb.read_corpus(normal)
    by_units, by_formula = (
        sb.leaderboard(source, ["shrinkage", "positive"]) for source in (read, read.summarise())
    )
    for board in (0, 1):
        for name, row in rows(by_units, board).items():
            ours, theirs = row["performance"], rows(by_formula, board)[name]["performance"]
            assert ours["estimate"] == approx(theirs["estimate"], abs=3 * ours["std_error"])
    assert rows(by_units)["unbiased"]["performance"]["estimate"] == approx(2 / 270, rel=0.1)


@pytest.mark.parametrize(("sigma", "heavy"), [(1, False), (2, True)])
@pytest.mark.parametrize("units", [200, 5000])
def test_heavy_tails_withhold_absolute_intervals_and_keep_relative_ones(sigma, heavy, units):
    row = rows(sb.leaderboard(corpus(40, units, sigma=sigma), ["cuped"]))["cuped"]
    assert (row["difference"]["low"] is None) == heavy
    assert row["relative"]["estimate"] is not None


def test_star_leaves_out_and_counts_its_small_classes(real_data):
    columns = {"experiment": "sch", "arm": "cltype", "outcome": "math"}
    reading = {"columns": columns, "control": "reg", "where": "gr = 'K'"}
    [board] = sb.leaderboard(real_data("star.csv"), ["shrinkage"], **reading).boards
    assert board.tests == 85 and "71 tests with an arm of fewer than 20" in " ".join(board.notes)
    [board] = sb.leaderboard(real_data("star.csv"), ["shrinkage"], alpha=0.75, **reading).boards
    assert board.tests == 85 + 71


def test_microcredit_is_too_little_for_a_verdict(real_data):
    columns = {"experiment": "group", "arm": "treatment", "outcome": "profit"}
    [board] = sb.leaderboard(real_data("microcredit.csv"), ["winsorized"], columns=columns).boards
    assert board["winsorized"].verdict == "unclear"
    said = " ".join(board.notes)
    assert "4,964 rows" in said and "heavy-tailed" in said
    assert board.experiments == 7 and "fewer than 10 experiments" in " ".join(board.concerns)


def test_hillstrom_is_one_experiment_and_says_so(real_data, capsys):
    roles = ["arm=segment", "outcome=spend", "covariate=history", "stratum=zip_code"]
    words = [word for role in roles for word in ("--column", role)]
    command = ["leaderboard", str(real_data("hillstrom.csv")), "--control", "No E-Mail", *words]
    assert main([*command, "--no-full-sample"]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "One experiment gives no interval and no verdict" in printed
    assert "post-stratified" in printed.replace("- ", "-")


def test_an_edited_covariate_or_stratum_moves_its_checksum():
    frame = corpus(3, strata=3)

    def moved(edited):
        before, after = (sb.read_corpus(f).summarise().groups[0].checksums for f in (frame, edited))
        return [name for name in before if after[name] != approx(before[name], rel=1e-6)]

    assert moved(frame[::-1]) == []
    assert moved(frame.assign(covariate=frame.covariate.to_numpy()[::-1])) == [
        "covariate covariate"
    ]
    assert moved(frame.assign(stratum=frame.unit % 3)) == ["stratum"]
