"""The finding says what to do, and claims no more than the board supports."""

import attrs
import numpy as np
import pytest

import splitbench as sb
from splitbench.ranking.boards import Absence
from splitbench.report import formats
from tests.report.samples import board, prose, result, scores

CLEAR = {"base": 1.0, "good": 2.0, "poor": 0.0}


def finding(*boards):
    return prose(" ".join(formats.document(result(*boards)).finding))


def test_a_clear_winner_is_named_with_its_size_and_what_to_do():
    said = finding(board(scores(CLEAR), scores(CLEAR | {"good": 1.8})))
    assert "Switch to good, which is shown to be better than base and than every other" in said
    assert "On 90% of the data, its launch-only value is 100% higher (95% interval " in said
    assert "on all of it, 80% higher" in said


def test_lower_can_be_better():
    said = finding(board(scores({"base": 4, "good": 3}), better="lower", kind="estimator"))
    assert "Switch to good" in said
    assert "25% lower (95% interval 22% to 28%)" in said


def test_the_direction_is_right_when_the_baseline_is_negative():
    assert "50% higher" in finding(board(scores({"base": -2, "good": -1})))


def test_a_loss_that_falls_by_more_than_all_of_it_is_given_in_units():
    said = finding(board(scores({"base": 1, "good": -0.2}), better="lower", kind="estimator"))
    assert "1.2 lower per test" in said
    assert "120%" not in said


def test_a_close_rival_is_named_with_the_most_that_could_be_lost_to_it():
    said = finding(board(scores(CLEAR | {"rival": 1.99})))
    assert "Switch to good" in said and "every other" not in said
    # The gap is -0.01 ± 1.96·√(2/400), over a baseline of 1.
    assert "At worst it trails rival by 13 points" in said


def test_a_lead_within_the_noise_is_a_best_bet():
    said = finding(board(scores({"base": 1, "lucky": 1.05, "poor": 0})))
    assert "lucky is the best bet, though not shown to beat base" in said
    assert "Switch" not in said and "Keep" not in said


@pytest.mark.parametrize(
    ("rival", "expected"),
    [(0, "Keep base, which is shown to be better"), (0.98, "Keep base: it is the best bet")],
)
def test_the_baseline_is_kept_only_when_it_leads(rival, expected):
    assert expected in finding(board(scores({"base": 1, "rival": rival})))


def test_a_choice_that_hardly_matters_is_called_so():
    assert "hardly matters" in finding(board(scores({"base": 100, "new": 100.5})))
    assert "hardly matters" not in finding(board(scores({"base": 1, "new": 1.005})))


def test_a_switch_is_urged_only_with_a_verdict():
    rng, outcomes = np.random.default_rng(1), set()
    for seed in range(40):
        means = dict(zip(["base", "a", "b", "c"], rng.normal(1, 0.3, 4), strict=True))
        ranked = board(scores(means, seed=seed))
        shown = ranked[ranked.recommendation.methodology].verdict == "better"
        assert ("Switch to" in finding(ranked)) <= shown
        outcomes.add("Switch to" in finding(ranked))
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("split", "full", "expected"),
    [
        ({}, {"good": 1.02}, "verdict differs: there, the gain is smaller and unclear"),
        ({}, {"good": 0.2}, "verdict differs: there, it does worse"),
        ({}, {"poor": 3.0}, "ranking differs: there, poor beats it"),
        ({"good": 0.98}, {}, "verdict differs: there, good beats base"),
    ],
)
def test_a_full_sample_that_disagrees_is_reported(split, full, expected):
    ranked = board(scores(CLEAR | split), scores(CLEAR | full))
    assert expected in finding(ranked)
    assert "Switch to" not in finding(ranked)
    assert "* On the full sample the verdict is" in result(ranked, details=True).render()


def test_a_verdict_that_rests_on_one_experiment_is_no_reason_to_switch():
    ranked = board(scores(CLEAR))
    best = attrs.evolve(ranked.rows[0], survives=False)
    said = finding(attrs.evolve(ranked, rows=(best, *ranked.rows[1:])))
    assert f"without one experiment, {best.drivers[0].experiment}" in said
    assert "confirm that on more experiments before you switch" in said.partition(". ")[0]


def test_advice_to_switch_says_how_far_errors_would_have_to_be_understated():
    tests = sb.simulate(experiments=2000, seed=1)
    found = sb.leaderboard(tests, ["positive", "shrinkage"])
    said = prose(" ".join(formats.document(found).finding))
    assert "Understated standard errors would only add to its gain" in said
    assert "Its gain is gone if true standard errors are" in said


def test_a_baseline_with_no_bias_is_kept():
    said = finding(board(scores({"close": 0.01}) | {"base": np.zeros(400)}, better="zero"))
    assert "Keep base: its launch-only value is exactly zero" in said


def test_a_failure_is_part_of_the_finding():
    said = finding(board(scores(CLEAR), failed=(Absence("broken", "raised KeyError"),)))
    assert "incomplete, as broken failed" in said


def test_boards_with_nothing_to_compare_say_so():
    values = scores({"base": 1})
    assert "Only base was scored" in finding(board(values))
    assert "exactly as it does" in finding(board(values | {"copy": values["base"]}))
    assert "No launch rule could be scored" in finding(attrs.evolve(board(values), rows=()))


def test_several_metrics_are_summed_up_with_their_exceptions():
    means = {"clicks": 2.0, "orders": 1.5, "returns": 0.0, "visits": 1.01}
    said = finding(*(board(scores({"base": 1, "new": m}), metric=k) for k, m in means.items()))
    assert "Use new on metric clicks, metric orders and metric visits" in said
    assert "shown to be better than base on metric clicks and metric orders" in said
    assert "does worse on metric returns" in said
    assert "luck" not in said


def test_one_gain_among_many_boards_may_be_luck():
    means = [1.3] + [1.0] * 19
    boards = (board(scores({"base": 1, "new": m}), segment=str(i)) for i, m in enumerate(means))
    assert "With 20 boards, a gain on only 1 could be luck" in finding(*boards)


def test_a_metric_that_contradicts_the_typical_test_is_named():
    typical = board(scores(CLEAR), added_because="2 hold half", scale="standardized")
    agrees = board(scores(CLEAR), metric="clicks")
    differs = board(scores(CLEAR | {"good": 0.5}), metric="orders")
    assert "in a typical test: Switch to good" in finding(agrees, typical)
    assert "beaten" not in finding(agrees, typical)
    assert "shown to be beaten on metric orders:" in finding(agrees, differs, typical)


def test_a_handful_of_experiments_is_given_as_the_reason_for_no_verdict():
    tests = {"estimate": np.linspace(0.0, 4.0, 9), "std_error": np.ones(9)}
    said = finding(*sb.leaderboard(tests, ["always-launch"]).boards)
    assert "A verdict needs 10 experiments, and this board has 9." in said
    assert "always-launch is the best bet" in said
