"""Tables and coarse quadratures, against closed forms and against many nodes."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import splitbench as sb


def corpus(tests, spread=0.4):
    rng = np.random.default_rng(tests)
    variance = rng.lognormal(0, 2 * spread, tests)
    estimate = rng.normal(0, np.sqrt(1 + variance)) * np.where(np.arange(tests) % 999, 1, 20)
    return pd.DataFrame({"estimate": estimate, "variance": variance, "team": np.arange(tests) % 2})


def counted(function, marker=sb.estimator, **options):
    asked = []

    def methodology(split):
        asked.append(len(split.estimate))
        return function(split)

    return marker(methodology, name="counted", **options), asked


def performance(table, methodology, **options):
    return sb.leaderboard(table, [methodology], **options).boards[0]["counted"].performance


def launch_value(table, threshold):
    """E[proxy · 1(training > threshold)] at α = 0.9, by Stein's lemma."""
    spread = np.sqrt(table.variance / 9)
    above = (table.estimate - threshold) / spread
    return np.mean(table.estimate * stats.norm.cdf(above) - 9 * spread * stats.norm.pdf(above))


@pytest.mark.parametrize("options", [{}, {"full_sample": True, "hindsight": True}])
def test_a_smooth_methodology_is_asked_for_few_values(options):
    smooth, asked = counted(lambda split: split.estimate * np.tanh(split.estimate**2 / 4))
    few = performance(corpus(1000), smooth, **options)
    assert sum(asked) <= 150 * 1000
    many = performance(corpus(1000), smooth, nodes=1024)
    assert few.estimate == pytest.approx(many.estimate, abs=0.01 * many.std_error)


@pytest.mark.parametrize("width", [np.inf, 0.02])
def test_a_step_or_a_narrow_window_gets_every_node(width):
    rule, _ = counted(lambda s: (s.estimate > 1) & (s.estimate < 1 + width), sb.decision_rule)
    assert performance(corpus(1000), rule) == performance(corpus(1000), rule, nodes=1024)


@pytest.mark.parametrize("spread", [0, 0.001, 0.15])
def test_a_table_gives_closed_forms_from_a_few_values(spread):
    table = corpus(100_000, spread)
    rule, asked = counted(lambda split: split.estimate > 2 * split.std_error, sb.decision_rule)
    found = performance(table, rule)
    exact = launch_value(table, 2 * np.sqrt(table.variance / 0.9))
    assert found.estimate == pytest.approx(exact, abs=0.1 * found.std_error)
    assert sum(asked) < 16 * len(table)  # what the nodes would ask
    found = performance(table, counted(lambda split: split.estimate / 2)[0])
    exact = np.mean((table.estimate**2 - table.variance + table.variance / 0.9) / 4)
    assert found.estimate == pytest.approx(exact, abs=0.1 * found.std_error)


@pytest.mark.parametrize(
    "function",
    [
        lambda split: split.estimate * (split.variance < 1.3),
        lambda split: split.estimate * split.context.get("team", 1),
    ],
)
def test_what_a_table_cannot_follow_is_scored_test_by_test(function):
    table, (methodology, _) = corpus(40_000), counted(function)
    found, direct = (performance(table, methodology, context=["team"], nodes=n) for n in (None, 16))
    assert found == direct


def test_a_table_follows_neither_the_order_of_rows_nor_the_unit():
    table, (methodology, _) = corpus(40_000), counted(lambda split: split.estimate / 2)
    other = table[::-1].assign(estimate=table.estimate * 1024, variance=table.variance * 1024**2)
    found, again = (performance(each, methodology).estimate for each in (table, other))
    assert again / 1024**2 == pytest.approx(found, rel=1e-10)


def test_a_failure_on_a_large_corpus_names_a_real_test():
    table = corpus(40_000).assign(experiment=lambda t: "e" + t.index.astype(str))
    broken, _ = counted(lambda s: np.where(np.abs(s.estimate / s.std_error - 7) < 0.5, np.nan, 0))
    [failure] = sb.leaderboard(table, [broken]).boards[0].failed
    assert "returned nan" in failure.reason and "on experiment e" in failure.reason


@pytest.mark.parametrize("alpha", [0.9, 1])
def test_rounding_does_not_decide_a_threshold_at_zero_in_a_table(alpha):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"std_error": rng.lognormal(0, 0.2, 70_000)})
    table["estimate"] = rng.normal(0, table.std_error)
    rule, _ = counted(lambda split: split.estimate > 0, sb.decision_rule)
    found, exact = (performance(table, rule, alpha=alpha, nodes=n) for n in (None, 256))
    assert found.estimate == pytest.approx(exact.estimate, abs=0.1 * exact.std_error)


def test_an_estimator_that_bends_sharply_gets_more_nodes_but_not_all():
    bent, asked = counted(
        lambda split: split.estimate * special.expit(6 * split.estimate**2 / split.variance - 24)
    )
    few = performance(corpus(1000), bent)
    assert 100 * 1000 < sum(asked) <= 250 * 1000
    many = performance(corpus(1000), bent, nodes=1024)
    assert few.estimate == pytest.approx(many.estimate, abs=0.01 * many.std_error)
