"""Hindsight, against the spread of reruns of the same experiments."""

import numpy as np
import pandas as pd
import pytest

import splitbench as sb
from splitbench.policy import REDRAW_SHARE
from tests.conftest import SHARED_DATA
from tests.simulations import hindsight


def row_of(corpus, name, **options):
    boards = sb.leaderboard(corpus, [name], hindsight=True, **options).boards
    return next(board[name] for board in boards)


def test_it_is_given_on_request_and_moves_no_other_figure():
    corpus = sb.simulate(experiments=50)
    plain, asked = (
        sb.leaderboard(corpus, ["shrinkage"]).boards[0]["shrinkage"],
        row_of(corpus, "shrinkage"),
    )
    assert plain.hindsight is None
    assert plain.difference == asked.difference
    assert asked.hindsight.difference.estimate == asked.difference.estimate


@pytest.mark.parametrize("alpha", [0.5, 0.9, 1])
def test_a_linear_score_has_its_closed_form(alpha):
    error = np.linspace(1, 3, 20)
    corpus = pd.DataFrame({"estimate": np.linspace(-30, 30, 20), "std_error": error})
    found = row_of(corpus, "always-launch", baseline="never-launch", alpha=alpha).hindsight
    assert found.difference.std_error == pytest.approx(np.linalg.norm(error) / 20, rel=0.01)


def test_a_sample_stands_for_a_large_corpus():
    rng = np.random.default_rng(0)
    error = rng.lognormal(0, 1, 5000)
    z = rng.normal(0, 5, 5000)
    found = row_of(pd.DataFrame({"estimate": z * error, "std_error": error}), "shrinkage").hindsight
    # The score is a quarter of the squared estimate, less a constant.
    variance = error**4 * (4 * z**2 + 2 * REDRAW_SHARE**2) / 16
    assert found.difference.std_error == pytest.approx(variance.sum() ** 0.5 / 5000, rel=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_a_difference_on_a_few_of_many_tests_keeps_its_noise(seed):
    @sb.decision_rule
    def in_a_niche(split):
        return split.context["niche"] > 0

    z = np.random.default_rng(seed).standard_normal(3000)
    corpus = pd.DataFrame({"estimate": z, "std_error": 1.0, "niche": 1.0 * (np.arange(3000) < 20)})
    result = sb.leaderboard(
        corpus, [in_a_niche], baseline="never-launch", context="niche", hindsight=True
    )
    found = result.boards[0]["in-a-niche"].hindsight.difference
    assert found.std_error == pytest.approx(20**0.5 / 3000, rel=0.5)


def test_arms_that_share_a_control_share_its_noise():
    rng = np.random.default_rng(1)
    corpus = hindsight.arms(rng.normal(0, 20, (20, 4)))(rng)
    found = row_of(corpus, "always-launch", baseline="never-launch").hindsight.difference
    assert found.std_error**2 == pytest.approx((0.5 + 0.5 / 3) / 20, rel=0.02)


def test_tests_whose_correlation_is_unknown_count_as_one():
    alone = pd.DataFrame({"experiment": range(20), "estimate": range(20), "std_error": 1.0})
    copied = pd.concat(
        [alone.assign(arm=arm, estimate=alone.estimate + arm / 99) for arm in (1, 2)]
    )
    one, two = (row_of(c, "shrinkage").hindsight.difference.std_error for c in (alone, copied))
    assert two == pytest.approx(one, rel=0.01)


@pytest.mark.parametrize(
    ("level", "name", "options"),
    [
        ("summaries", "positive", {"draws": 2}),
        ("summaries", "empirical-bayes", {"nodes": 12}),
        ("summaries", "naive-peeking", {"looks": 3, "nodes": 12}),
        ("arms", "best-arm", {"per_experiment": True, "nodes": 32}),
        ("units", "cuped", {"cache": False, "jobs": 1}),
    ],
)
def test_its_error_is_no_less_than_the_spread_of_reruns(level, name, options):
    rng = np.random.default_rng(2)
    effect = rng.normal(0, 2, (12, 3))
    make = {
        "summaries": hindsight.summaries(effect[:, 0], np.ones(12)),
        "arms": hindsight.arms(effect),
        "units": hindsight.units(effect[:, 0], 200),
    }[level]
    found = [row_of(make(rng), name, **options).hindsight.difference for _ in range(20)]
    stated = np.mean([each.std_error**2 for each in found]) ** 0.5
    assert 0.8 < stated / np.std([each.estimate for each in found], ddof=1) < 3


@pytest.mark.skipif(not (SHARED_DATA / "asos.csv").exists(), reason="needs the public ASOS data")
def test_it_settles_on_asos_what_the_future_leaves_open():
    row = row_of(SHARED_DATA / "asos.csv", "shrinkage", metric="1")
    assert (row.verdict, row.hindsight.verdict) == ("unclear", "worse")
