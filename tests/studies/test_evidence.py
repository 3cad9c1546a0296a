"""Small seeded versions of the simulations in ``tests/simulations``.

Limits on a rate are the target, less three standard errors of so few corpora.
"""

import numpy as np
import pytest

from tests.simulations import coverage, figures, full_sample
from tests.simulations.truths import BAYES, Population, true_figures


def slack(corpora, rate=0.95):
    return 3 * np.sqrt(rate * (1 - rate) / corpora)


@pytest.mark.parametrize(
    ("alpha", "estimator", "rule"), [(0.5, -0.85958, 3.97928), (1.0, -0.75667, 2.98229)]
)
def test_the_truths_match_reference_values(alpha, estimator, rule):
    truths = Population.of().truths(alpha)
    assert true_figures(truths, BAYES, "unbiased")["relative"] == pytest.approx(estimator, rel=1e-4)
    assert true_figures(truths, "positive", "significant")["relative"] == pytest.approx(rule, 1e-3)


@pytest.mark.parametrize("process", ["paper", "shared-controls"])
def test_split_intervals_cover(process):
    found = coverage.on_process(80, process, 200).coverage()
    assert min(found.values()) >= 0.95 - slack(80)
    assert np.mean(list(found.values())) < 0.99


def test_intervals_cover_on_corpora_like_asos(real_data):
    found = coverage.on_asos(60, real_data("asos.parquet"), "1").coverage()
    assert min(v for (_, figure), v in found.items() if figure != "performance") >= 0.9 - slack(60)


def test_equals_are_rarely_told_apart():
    assert coverage.false_verdicts(30, 200).max() <= 0.05 + slack(30)


def test_full_sample_intervals_cover():
    assert min(full_sample.tally_fixed(80, "mostly-null", 500).coverage().values()) >= 0.92 - slack(
        80
    )


def test_full_sample_intervals_of_fitted_methodologies_cover():
    found = full_sample.tally_fitted(20, "mostly-null", 500).coverage()
    assert min(found.values()) >= 0.92 - slack(20)


@pytest.mark.parametrize("tests", [500, 50_000])
def test_the_extrapolations_bias_leaves_92_percent(tests):
    assert max(map(abs, full_sample.exact_bias("mostly-null", tests, 100_000).values())) < 0.5


def test_extrapolation_beats_an_even_split_on_the_benchmark():
    errors = full_sample.errors_on_benchmark(20, alphas=[0.5]).loc[BAYES, "relative"]
    assert errors[0.5] == pytest.approx(0.104, rel=0.1)
    assert errors["ours"] < errors[0.5] / 3.5


def test_upworthys_other_half_bears_out_the_full_sample_figure(real_data):
    found = full_sample.held_out_half(real_data("upworthy.csv"), 0).loc["shrinkage"]
    # Both halves are noisy, each by about the interval's half-width over two.
    assert abs(found.estimate - found["held out"]) < found.high - found.low
    assert found["α = 0.5"] < found["held out"] - 0.1


def test_planned_power_is_reached():
    _, found = full_sample.achieved_power(100, BAYES, "shrinkage")
    assert found == pytest.approx(0.8, abs=slack(100, 0.8))


@pytest.mark.long
def test_the_figures_are_drawn(tmp_path):
    figures.main(3, tmp_path, tests=2000)
    assert len(list(tmp_path.glob("*.png"))) == 5
