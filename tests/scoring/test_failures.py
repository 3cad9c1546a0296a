"""A methodology that breaks its contract is listed with the cause, and spoils nothing else."""

import json
import sys
import time

import numpy as np
import pytest
from scipy import stats

import splitbench as sb


def marked(kind, function):
    return kind(function, name="faulty")


def only_on_the_noisiest(split):
    return split.variance >= 1000


def raises(split):
    if only_on_the_noisiest(split).any():
        raise ZeroDivisionError("no luck")
    return split.estimate


def overwrites(split):
    split.estimate[:] = 0
    return split.estimate


@pytest.mark.parametrize(
    ("kind", "function", "cause"),
    [
        (
            sb.estimator,
            lambda s: np.where(only_on_the_noisiest(s), np.nan, 0),
            "nan.*experiment e7",
        ),
        (sb.estimator, raises, r"ZeroDivisionError: no luck \(test_failures.py.*experiment e7"),
        (sb.estimator, lambda s: s.estimate[1:], "wrong shape"),
        (sb.estimator, lambda s: None, "returned None"),
        (sb.estimator, lambda s: sys.exit(0), "SystemExit"),
        (sb.estimator, overwrites, "read-only"),
        (sb.estimator, lambda s: s.estimate - s.estimate.mean(), "not element-wise.*fit"),
        (sb.estimator, lambda s: np.median(s.estimate), "not element-wise"),
        (sb.estimator, lambda s: np.random.default_rng().normal(s.estimate), "deterministic"),
        (sb.estimator, lambda s: s.estimate * 1e200, "not finite"),
        (sb.estimator, lambda s: time.sleep(60), "no answer in 0.5 seconds"),
        (sb.decision_rule, lambda s: s.estimate, "true, false or a probability"),
        (sb.decision_rule, lambda s: s.estimate > np.quantile(s.estimate, 0.9), "not element-wise"),
    ],
)
def test_it_fails_with_its_cause_and_the_rest_are_unchanged(tests_frame, kind, function, cause):
    tests_frame.loc[7, "variance"] = 1000
    sound = "shrinkage" if kind is sb.estimator else "positive"
    result = sb.leaderboard(tests_frame, [marked(kind, function), sound], timeout=0.5, nodes=32)
    (failure,) = result.boards[0].failed
    assert failure.methodology == "faulty"
    with pytest.raises(sb.InputError, match=cause):
        result.boards[0]["faulty"]
    assert not result.ok
    assert result.boards[0].rows == sb.leaderboard(tests_frame, [sound], nodes=32).boards[0].rows


def test_a_failed_baseline_is_replaced_and_the_board_says_so(tests_frame):
    faulty = marked(sb.estimator, lambda split: 1 / 0)
    board = sb.leaderboard(tests_frame, ["shrinkage", "unbiased"], baseline=faulty).boards[0]
    assert board.baseline == "unbiased"
    assert any("faulty could not run" in note for note in board.notes)


def test_a_broken_performance_function_leaves_the_other_boards(tests_frame):
    @sb.performance_function(kind="estimator", better="lower")
    class Broken:
        def ideal(self, output, effect):
            return output

        def score(self, output, proxy):
            return proxy.missing

    result = sb.leaderboard(tests_frame, ["shrinkage"], performance=[Broken, "squared-error"])
    assert not result.boards[0].rows
    assert "broken raised AttributeError" in result.boards[0].failed[0].reason
    assert len(result.boards[1].rows) == 2


def test_nobody_is_ranked_by_a_biased_score(tests_frame):
    @sb.performance_function(kind="estimator", better="lower")
    class AbsoluteError:
        def ideal(self, output, effect):
            return abs(output - effect)

        def score(self, output, proxy):
            return abs(output - proxy.estimate)

    board = sb.leaderboard(tests_frame, ["shrinkage"], performance=AbsoluteError).boards[0]
    assert not board.rows
    assert "has a biased score" in board.failed[0].reason


@pytest.mark.parametrize("seed", range(10))
def test_a_false_discovery_rate_rule_is_caught_where_launches_are_rare(seed):
    @sb.decision_rule
    def benjamini_hochberg(split):
        return stats.false_discovery_control(stats.norm.sf(split.estimate / split.std_error)) < 0.05

    corpus = sb.simulate("mostly-null", experiments=3000, seed=seed)
    board = sb.leaderboard(corpus, [benjamini_hochberg], nodes=32).boards[0]
    assert "not element-wise" in board.failed[0].reason


def test_a_chain_never_invents_a_variance(tests_frame):
    @sb.estimator
    def half(split):
        return split.estimate / 2

    board = sb.leaderboard(
        tests_frame, ["half+positive", "half+significant"], baseline="positive", plugins=[half]
    ).boards[0]
    assert board["half+positive"].verdict == "same"
    assert "Estimate(value, variance)" in board.failed[0].reason


def test_a_missing_column_skips_and_an_unlisted_one_cannot_be_read(tests_frame):
    @sb.decision_rule(needs=("team",))
    def by_team(split):
        return (
            split.estimate > np.where(split.context["team"] == "checkout", 2.5, 1) * split.std_error
        )

    @sb.decision_rule
    def peeks(split):
        return split.context["team"] == "search"

    board = sb.leaderboard(tests_frame, [by_team, peeks]).boards[0]
    assert "--context team" in board.skipped[0].reason
    assert board.failed[0].methodology == "peeks"

    board = sb.leaderboard(tests_frame, [by_team], context=["team"]).boards[0]
    parts = [
        sb.leaderboard(part, [rule], nodes=1024).boards[0][rule].performance.estimate * len(part)
        for team, part in tests_frame.groupby("team")
        for rule in ["significant:z=2.5" if team == "checkout" else "significant:z=1"]
    ]
    assert board["by-team"].performance.estimate == pytest.approx(sum(parts) / 400)


def test_printing_and_failing_leave_the_output_whole(folder, run):
    (folder / "noisy.py").write_text(
        "import os, splitbench as sb\nprint('loading')\n"
        "@sb.estimator\ndef noisy(split):\n"
        "    print('hi'); os.write(1, b'raw'); return split.estimate\n"
        "@sb.estimator\ndef broken(split):\n    raise ValueError('boom')\n"
    )
    status, out, err = run(
        "leaderboard", "tests.csv", "--plugin", "noisy.py", "-m", "noisy", "-m", "broken",
        "--format", "json",
    )  # fmt: skip
    board = json.loads(out)["boards"][0]
    assert status == 3
    assert {row["methodology"] for row in board["rows"]} == {"noisy", "unbiased"}
    assert "boom" in board["failed"][0]["reason"]
    assert "boom" in err
