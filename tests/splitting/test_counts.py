"""Exact splits of counts."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import splitbench as sb
from splitbench.splitting.counts import Counts, hypergeometric_quantiles, needs_exact_split
from tests.reduction.helpers import rows
from tests.simulations.units import counts_errors


def table(control, treatment, n=(4000, 4000), experiments=50):
    successes = np.random.default_rng(0).poisson([control, treatment], (experiments, 2)).ravel()
    ids, arm = np.divmod(np.arange(2 * experiments), 2)
    return pd.DataFrame(
        {"experiment": ids, "arm": arm, "n": np.array(n)[arm], "successes": successes}
    )


def group(frame):
    return sb.read_corpus(frame).groups[0]


def test_quantiles_are_scipys():
    cases = [
        (20, 3, 2),
        (50, 50, 5),
        (900, 0, 90),
        (30, 28, 15),
        (4000, 2000, 2000),
        (9e4, 500, 9e3),
    ]
    n, marked, drawn = np.array(cases, dtype=float).T
    chances = np.random.default_rng(0).random((8, len(cases)))
    expected = stats.hypergeom.ppf(chances, n, marked, drawn)
    np.testing.assert_array_equal(hypergeometric_quantiles(n, marked, drawn, chances), expected)


def test_a_wide_distribution_is_within_its_stated_error():
    case, chances = (10**7, 120_000, 10**6), np.array([[0.001], [0.2], [0.5], [0.97]])
    found = hypergeometric_quantiles(*np.array(case, dtype=float)[:, None], chances).ravel()
    support = np.arange(11_000, 13_000)
    cumulative = np.cumsum(np.exp(stats.hypergeom.logpmf(support, *case)))
    assert np.all(cumulative[(found - 11_001).astype(int)] - 1e-5 < chances.ravel())
    assert np.all(chances.ravel() < cumulative[(found - 11_000).astype(int)] + 1e-5)


def test_the_parts_add_up_and_each_test_is_split_alike_in_any_block():
    tests = group(table(5, 8))
    [piece], [part] = Counts().split(tests, 0.9), Counts().split(tests.take(np.array([7, 3])), 0.9)
    training, proxy = (
        v.estimate.reshape(-1, len(tests)) for v in (piece.training, piece.proxies[0][0])
    )
    np.testing.assert_allclose(0.9 * training + 0.1 * proxy - tests.estimate, 0, atol=1e-15)
    np.testing.assert_array_equal(part.training.estimate, training[:, [7, 3]].ravel())


@pytest.mark.parametrize(
    ("frame", "exact"),
    [
        (table(4, 4), True),
        (table(3980, 3980).assign(successes=lambda f: 4000 - f.successes % 9), True),
        (table(40, 40), False),
        (table(160, 40, n=(16_000, 4000)), True),
        (table(16_000, 4000, n=(160_000, 40_000)), False),
    ],
)
def test_few_or_lopsided_events_are_split_exactly_by_default(frame, exact):
    assert needs_exact_split(group(frame), 0.9) == exact
    [board] = sb.leaderboard(frame, ["shrinkage"]).boards
    assert (board.splitting["method"] == "hypergeometric") == exact


def test_row_order_does_not_matter():
    frame = table(4, 6)
    first, second = (
        rows(sb.leaderboard(f, ["shrinkage"]))["shrinkage"]["difference"]
        for f in (frame, frame[::-1])
    )
    assert first == approx(second)


def test_arms_too_small_to_split_are_left_out_and_counted():
    tests = group(pd.concat([table(4, 6), table(3, 3, (12, 12), 1).assign(experiment=99)]))
    kept = Counts().usable(tests, [0.9])
    assert len(kept) == len(tests) - 1 and "--alpha 0.8 would keep them" in kept.notes[-1]


def test_with_few_events_the_exact_split_finds_the_truth_and_the_normal_one_does_not():
    errors = counts_errors(events=2, control_share=1, experiments=8000)
    assert abs(errors["exact"]) < 0.25 < abs(errors["normal"])
