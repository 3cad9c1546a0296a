"""The closed forms of Kessler, McQueen and Rokkanen, on corpora that stand for a population."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import splitbench as sb

BAYES = "bayes:prior_variance=1"


def population(variances, shares, points=4001):
    """Every estimate that effects from N(0, 1) can give, weighted by its probability."""
    z = np.linspace(-7, 7, points)
    return pd.DataFrame(
        {
            "estimate": np.outer(np.sqrt(1 + variances), z).ravel(),
            "variance": np.repeat(variances, len(z)),
            "weight": np.outer(shares, stats.norm.pdf(z)).ravel(),
        }
    )


def relative(corpus, alpha, **options):
    estimators, rules = sb.leaderboard(
        corpus, [BAYES, f"{BAYES}+positive"], alpha=alpha, **options or {"nodes": 1024}
    ).boards
    return estimators[BAYES].relative.estimate, rules[f"{BAYES}+positive"].relative.estimate


@pytest.mark.parametrize(
    ("alpha", "squared_error", "launch_value"), [(0.5, -2 / 3, 2.599), (1, -0.5, 1.613)]
)
def test_examples_3_to_6(alpha, squared_error, launch_value):
    """The corpus is large, as only then is the extrapolation to α = 1 this fine."""
    found = relative(population(np.array([1.0]), [1.0], 300_001), alpha, nodes=64)
    assert found[0] == pytest.approx(squared_error, abs=1e-6)
    assert found[1] == pytest.approx(launch_value, abs=0.003)


def test_reference_values_of_the_benchmark_process():
    x, shares = np.polynomial.hermite_e.hermegauss(31)
    corpus = population(2 + x[15:] ** 2, shares[15:] * np.where(np.arange(16) == 0, 1, 2))
    assert relative(corpus, 0.5) == pytest.approx((-0.85958, 3.97928), abs=5e-4)
    assert relative(corpus, 1)[0] == pytest.approx(-0.75667, abs=1e-4)


def test_draws_converge_to_nodes_and_follow_the_seed(tests_frame):
    by_nodes = relative(tests_frame, 0.5)
    assert relative(tests_frame, 0.5, draws=4000)[0] == pytest.approx(by_nodes[0], abs=0.005)
    assert relative(tests_frame, 0.5, draws=30, seed=1) == relative(
        tests_frame, 0.5, draws=30, seed=1
    )
    assert relative(tests_frame, 0.5, draws=30, seed=1) != relative(
        tests_frame, 0.5, draws=30, seed=2
    )


@pytest.fixture(scope="module")
def known_effects():
    rng = np.random.default_rng(2)
    effect, variance = 0.3 + rng.standard_t(5, 60_000), 2 + rng.chisquare(1, 60_000)
    estimate = effect + np.sqrt(variance) * rng.standard_normal(len(effect))
    return (
        effect,
        variance,
        sb.read_corpus(pd.DataFrame({"estimate": estimate, "variance": variance})),
    )


@pytest.mark.parametrize("options", [{"alpha": 0.7}, {"alpha": 0.7, "draws": 5}, {"alpha": 1}])
@pytest.mark.parametrize(
    ("performance", "methodology", "ideal"),
    [
        ("bias", "shrinkage", lambda x, z, d: x / 2 - d),
        ("squared-error", "significant-only", lambda x, z, d: (x * (abs(z) > 1.96) - d) ** 2),
        ("exaggeration", "unbiased", lambda x, z, d: np.sign(x) * (x - d)),
        ("launch-only-value:cost=0.2", "significant", lambda x, z, d: (z > 1.96) * (d - 0.2)),
        ("decision-value:cost=0.2", "positive", lambda x, z, d: np.where(x > 0, d - 0.2, 0.2 - d)),
    ],
)
def test_each_score_is_unbiased_for_the_truth(
    known_effects, performance, methodology, ideal, options
):
    effect, variance, corpus = known_effects
    error = np.sqrt(variance / options["alpha"])
    fresh = effect + error * np.random.default_rng(3).standard_normal((10, len(effect)))
    truth = ideal(fresh, fresh / error, effect).mean()
    board = sb.leaderboard(corpus, [methodology], performance=performance, **options).boards[0]
    found = board[methodology].performance
    assert abs(found.estimate - truth) < 3.5 * found.std_error


def test_a_small_change_of_threshold_on_asos_matches_the_closed_form(real_data):
    corpus = sb.read_corpus(real_data("asos.parquet"))
    result = sb.leaderboard(corpus, ["significant:z=1.95"], baseline="significant:z=1.96")
    for tests, board in zip(corpus.groups, result.boards, strict=True):
        error, root = np.sqrt(tests.variance), np.sqrt(1 / 9)

        def value(z, tests=tests, error=error, root=root):
            u = (tests.estimate / error - z / np.sqrt(0.9)) / root
            return np.mean(tests.estimate * stats.norm.cdf(u) - error * stats.norm.pdf(u) / root)

        change = board["significant:z=1.95"].difference.estimate
        assert abs(change - (value(1.95) - value(1.96))) < 0.001 * abs(value(1.96))


def test_sensitivity_undoes_standard_errors_that_are_reported_too_small():
    """With no effects at all, errors that are 10% too small make launching look valuable."""
    z = np.linspace(-7, 7, 7001)
    corpus = pd.DataFrame({"estimate": 1.1 * z, "std_error": 1.0, "weight": stats.norm.pdf(z)})
    board = sb.leaderboard(corpus, ["positive"], baseline="never-launch", sensitivity=True).boards[
        0
    ]
    row = board["positive"]
    assert row.difference.estimate > 0.05
    larger = next(s for s in row.sensitivity if s.factor == 1.1)
    assert larger.comparison.difference.estimate == pytest.approx(0, abs=1e-4)
