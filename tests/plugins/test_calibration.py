"""Scores of stated variances, against closed forms. Effects are N(0, 1), with unit errors."""

import numpy as np
import pytest

import splitbench as sb

TESTS = {
    "estimate": np.random.default_rng(0).normal(0, 2**0.5, 20_000),
    "std_error": np.ones(20_000),
}


@sb.estimator
def overconfident(split):
    return sb.Estimate(split.estimate, split.variance / 3)


@sb.estimator
def silent(split):
    return split.estimate


@pytest.mark.parametrize(
    ("performance", "expected"),
    [
        ("calibration", [0, 0, 2, 1]),
        ("dawid-sebastiani", [1, 1 - np.log(2), 3 - np.log(3), 2 - np.log(4)]),
    ],
)
def test_scores_match_their_closed_forms(performance, expected):
    rows = ["bayes:prior_variance=1", overconfident, "shrinkage", silent]
    result = sb.leaderboard(TESTS, rows, performance=performance, alpha=1)
    board, names = result.boards[0], ["unbiased", rows[0], "overconfident", "shrinkage"]
    assert [board[name].performance.estimate for name in names] == pytest.approx(expected, abs=0.06)
    assert [absent.methodology for absent in board.skipped] == ["silent"]
    assert result.ok
    assert all(row.relative is None for row in board.rows)
