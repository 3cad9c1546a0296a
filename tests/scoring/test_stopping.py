"""Stopping rules on a board, against paths that were really drawn."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import splitbench as sb
from tests.simulations import stopping as world


@sb.stopping_rule
def futility(look, *, after=0.25):
    z = look.estimate / look.std_error
    last = look.fraction == 1
    gives_up = last | ((look.fraction > after) & (z < 0))
    return np.select([last & (z > 1.96), gives_up], [sb.LAUNCH, sb.STOP], sb.CONTINUE)


def scores(board):
    return dict(zip(board.inference.scores.names, board.inference.scores.values, strict=True))


@pytest.mark.parametrize(
    ("alpha", "paths"), [(0.9, "smooth"), (1, "stretched"), (0.9, "forgetful")]
)
def test_value_and_sample_used_are_those_of_real_paths(alpha, paths):
    names = ["naive-peeking", "stop-losers"]
    table = world.corpus(np.random.default_rng(2), 8000, paths)
    true = world.truth(names, alpha, paths, tests=200_000)
    for key, found in world.measured(table, names, alpha).items():
        assert abs(found.estimate - true[key]) < 3 * found.std_error < 0.3 * true[key], key


def test_each_test_has_the_chance_of_stopping_that_a_bridge_gives_it():
    # Half-way through the training split, the estimate is N(δ̂, τ²(2/α − 1)).
    estimate = np.linspace(-3, 3, 61)
    table = pd.DataFrame({"estimate": estimate, "variance": 1.0, "experiment": range(61)})
    [board] = sb.leaderboard(table, [futility], looks=2, performance="sample-used").boards
    exact = 1 - 0.5 * stats.norm.cdf(-estimate / np.sqrt(2 / 0.9 - 1))
    errors = np.sort(scores(board)["futility"]) - exact
    # One test is off by at most half a grid spacing's chance, and that averages out.
    assert np.abs(errors).max() < 0.5 * stats.norm.pdf(0) * 0.25 / 2 and abs(errors.mean()) < 0.001


@pytest.mark.parametrize("options", [{}, {"alpha": 1}, {"draws": 20}])
def test_one_look_or_waiting_gives_the_plain_rules_numbers(tests_frame, options):
    plain = scores(sb.leaderboard(tests_frame, ["significant"], **options).boards[0])
    for looks, names in ((1, ["pocock", "fixed-horizon"]), (7, ["stop-losers:after=1"])):
        value, used = sb.leaderboard(tests_frame, names, looks=looks, **options).boards
        for name, found in scores(value).items():
            assert found == pytest.approx(plain["significant"], abs=1e-8)
            assert used[name].performance.estimate == pytest.approx(1)
            assert value[name].verdict in ("same", "baseline")


def test_a_rule_sees_each_look_in_turn_and_no_test_that_has_stopped(tests_frame):
    seen = []

    @sb.stopping_rule(needs="team")
    def by_team(look):
        seen.append((look.fraction, "search" in look.context["team"]))
        return np.where(look.context["team"] == "search", sb.STOP, sb.CONTINUE)

    result = sb.leaderboard(tests_frame, [by_team], looks=4, context=["team"])
    assert [fraction for fraction, _ in seen[:4]] == [0.25, 0.5, 0.75, 1]
    assert {fraction for fraction, stopped in seen if stopped} == {0.25}
    expected = np.where(tests_frame.team == "search", 0.25, 1).mean()
    assert result.boards[1]["by-team"].performance.estimate == pytest.approx(expected)


def test_a_fixed_horizon_is_a_plain_rule_on_less_data(tests_frame):
    value, used = sb.leaderboard(tests_frame, ["fixed-horizon:fraction=0.3"]).boards
    plain = sb.leaderboard(tests_frame, ["significant"], alpha=0.27).boards[0]["significant"]
    assert used.rows[0].performance.estimate == pytest.approx(0.3)
    found = value["fixed-horizon:fraction=0.3"].performance
    assert found.estimate == pytest.approx(plain.performance.estimate, abs=0.1 * found.std_error)


def test_an_estimator_before_it_runs_at_every_look(tests_frame):
    doubled = sb.estimator(lambda s: sb.Estimate(2 * s.estimate, s.variance), name="doubled")
    names = ["doubled+naive-peeking:z=4", "naive-peeking:z=2", "empirical-bayes+expected-loss"]
    for board in sb.leaderboard(tests_frame, names, plugins=[doubled]).boards:
        assert board.compare(*names[:2]).verdict == "same" and not board.failed


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (lambda look: look.estimate > 0, "true or false"),
        (lambda look: np.full(len(look.estimate), 2), "returned 2"),
        (lambda look: look.estimate * np.nan, "returned nan"),
        (lambda look: np.sign(look.estimate - look.estimate.mean()), "not element-wise"),
    ],
)
def test_a_faulty_rule_fails_alone(tests_frame, rule, cause):
    board = sb.leaderboard(tests_frame, [sb.stopping_rule(rule, name="faulty"), "pocock"]).boards[0]
    [failure] = board.failed
    assert cause in failure.reason and board["pocock"]


def test_installed_rules_wait_for_looks_and_never_choose_among_arms(tests_frame):
    def reason(**options):
        [board] = sb.leaderboard(tests_frame[:50], performance="decision-value", **options).boards
        return {absent.methodology: absent.reason for absent in board.skipped}["pocock"]

    assert reason() == "needs --looks"
    assert "whole experiments" in reason(looks=3, per_experiment=True)


def test_a_record_notices_a_change_to_a_rule_and_to_nothing_else(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    world.corpus(np.random.default_rng(0), 300, "stretched").to_csv("tests.csv", index=False)
    sb.record("tests.csv", "a.record", methodologies=[futility], looks=5)
    assert sb.check(against="a.record", methodologies=[futility]).ok
    hasty = sb.stopping_rule(lambda look: sb.STOP, name="futility")
    assert not sb.check(against="a.record", methodologies=[hasty]).ok


def test_the_report_says_what_is_kept_on_how_much_traffic():
    result = sb.leaderboard("demo", [futility, "pocock"])
    value, used = (board["futility"] for board in result.boards)
    text = " ".join(result.render().split())
    assert f"“futility” keeps {1 + value.relative.estimate:.0%}" in text
    assert f"on {100 * used.performance.estimate:.1f}%" in text
    assert "by sample used" not in text
    assert result.render("html").count('class="point"') == 3
    legends = [axes.get_legend() for axes in result.plot().axes]
    assert "Frontier" in [text.get_text() for legend in legends for text in legend.get_texts()]
