import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.multitest import multipletests

import splitbench as sb
from splitbench.inference.pairs import _holm_cutoffs
from splitbench.inference.standings import Inference
from splitbench.scoring.scores import Scores
from tests.simulations.limits import corpus_of, skewed_a_a_tests, tied_weights, verdict_rates


def infer(rows, better="higher", **fields):
    scores = Scores(names=list(rows), values=np.array(list(rows.values()), dtype=float), **fields)
    return Inference(scores, better=better, baseline=next(iter(rows)))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_clustered_errors_agree_with_statsmodels(rng):
    groups = np.arange(300) // 5
    a, b = rng.normal(size=(2, 300)) + rng.normal(size=(2, 60))[:, groups]
    found = infer({"a": a, "b": b}, starts=np.arange(0, 300, 5)).compare("b", "a").difference
    fit = sm.OLS(b - a, np.ones(300)).fit(cov_type="cluster", cov_kwds={"groups": groups})
    assert (found.estimate, found.std_error) == pytest.approx((fit.params[0], fit.bse[0]))


@pytest.mark.parametrize("largest", [2, 1e6])
def test_weighted_errors_are_the_jackknifes_even_where_one_weight_dominates(rng, largest):
    values, weight = rng.normal(size=50), np.append(rng.uniform(0.5, 2, 49), largest)
    found = infer({"a": values}, weight=weight).standings()["a"].performance
    without = [np.average(np.delete(values, g), weights=np.delete(weight, g)) for g in range(50)]
    assert found.std_error**2 == pytest.approx(
        49 / 50 * np.sum((without - np.array(found.estimate)) ** 2)
    )


def test_a_handful_of_experiments_gives_no_verdict():
    def verdict(count):
        corpus = pd.DataFrame({"estimate": 5 + np.arange(count) / 10, "std_error": 1.0})
        return sb.leaderboard(corpus, ["never-launch"]).boards[0]["never-launch"].verdict

    assert (verdict(9), verdict(10)) == ("unclear", "worse")


@pytest.mark.parametrize("sizes", [(1000, 9000), (9000, 1000), (5000, 5000)])
def test_skewed_a_a_tests_with_unequal_arms_give_no_verdict(rng, sizes):
    corpus = skewed_a_a_tests(rng, sizes, 3000)
    board = sb.leaderboard(
        corpus, ["significant", "significant:z=1"], baseline="never-launch"
    ).boards[0]
    assert {row.verdict for row in board.rows} == {"baseline", "unclear"}
    assert any("skewed" in note for note in board.notes) == (sizes[0] != sizes[1])


def test_equal_influence_gives_students_interval():
    values = np.array([1.0, 3.0] * 5)
    found = infer({"a": values}).standings()["a"].performance
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )


def test_one_dominant_experiment_leaves_about_one_effective(rng):
    b = rng.normal(size=100)
    b[17] = 500
    standing = infer({"a": np.zeros(100), "b": b}).standings()["b"]
    assert standing.effective_experiments < 1.1
    assert standing.verdict == "unclear"
    assert standing.drivers[0].experiment == "17"


def test_relative_is_fiellers_interval_in_large_samples(rng):
    a = 1 + rng.normal(0, 20, 20_000)
    b = 2 + 0.5 * a + rng.normal(0, 20, 20_000)
    found = infer({"a": a, "b": b}).compare("b", "a").relative
    c, d = np.cov(a, b - a) / len(a) * stats.norm.ppf(0.975) ** 2, (b - a).mean()
    ends = np.roots([a.mean() ** 2 - c[0, 0], -2 * (a.mean() * d - c[0, 1]), d**2 - c[1, 1]])
    assert [found.low, found.high] == pytest.approx(sorted(ends), rel=1e-3)


def test_a_negative_baseline_keeps_the_direction_and_one_near_zero_is_unbounded(rng):
    noise = rng.normal(size=500)
    negative = infer({"a": noise - 4, "b": noise - 2}).compare("b", "a")
    assert 0 < negative.relative.low < negative.relative.estimate < negative.relative.high
    doubtful = infer({"a": noise - noise.mean() - 0.01, "b": noise + 1}).compare("b", "a")
    assert doubtful.relative.estimate > 0
    assert (doubtful.relative.low, doubtful.relative.high) == (-np.inf, np.inf)
    assert negative.verdict == doubtful.verdict == "better"


def test_intervals_and_p_values_agree(rng):
    seen = set()
    for _ in range(150):
        a = 5 + rng.standard_t(3, 25)
        found = infer({"a": a, "b": a + 0.6 + rng.standard_t(3, 25)}).compare("b", "a")
        answers = {
            found.p_value < 0.05,
            found.verdict != "unclear",
            found.difference.low * found.difference.high > 0,
            found.relative.low * found.relative.high > 0,
        }
        assert len(answers) == 1
        seen |= answers
    assert seen == {True, False}


def test_holm_agrees_with_statsmodels(rng):
    p_values = rng.uniform(0, 0.4, 40) ** 3
    decided = p_values < _holm_cutoffs(p_values, np.ones(40), 0.05)
    assert 0 < decided.sum() < 40
    assert decided.tolist() == multipletests(p_values, method="holm")[0].tolist()


def test_twenty_equals_seldom_yield_any_verdict_or_narrowed_rank(rng):
    def any_claim():
        standings = infer(dict(enumerate(rng.normal(size=(20, 200))))).standings().values()
        return any((s.rank_low, s.rank_high) != (1, 20) for s in standings)

    assert np.mean([any_claim() for _ in range(200)]) <= 0.06


@pytest.mark.parametrize(
    ("better", "order"), [("higher", "cba"), ("lower", "abc"), ("zero", "bca")]
)
def test_ranks_follow_the_direction(rng, better, order):
    rows = {name: mean + rng.normal(size=400) for name, mean in {"a": -3, "b": 0.5, "c": 2}.items()}
    standings = infer(rows, better).standings()
    assert "".join(standings) == order
    assert [(s.rank_low, s.rank_high) for s in standings.values()] == [(1, 1), (2, 2), (3, 3)]


def test_opposite_biases_of_one_size_are_unclear(rng):
    noise = rng.normal(size=(2, 400))
    noise -= noise.mean(axis=1, keepdims=True)
    found = infer({"a": noise[0] + 1, "b": noise[1] - 0.99}, "zero").compare("b", "a")
    assert (found.verdict, found.relative) == ("unclear", None)


def test_a_tiny_real_difference_is_seen_but_rounding_is_not(rng):
    a = rng.normal(size=400)
    rows = {"a": a, "rounded": a * (1 + 1e-15), "tiny": a + 1e-7 * (1 + rng.normal(size=400))}
    standings = infer(rows).standings()
    assert [standings[name].verdict for name in rows] == ["baseline", "same", "better"]
    assert standings["rounded"].rank == standings["a"].rank == 2


@pytest.mark.parametrize("alpha", [0.5, 0.9, 1])
def test_unbiased_has_no_bias_at_all(alpha):
    corpus = sb.simulate(experiments=500)
    found = sb.leaderboard(corpus, ["unbiased"], performance="bias", alpha=alpha).boards[0]
    assert found["unbiased"].performance == type(found["unbiased"].performance)(0, 0, 0, 0)


def test_a_verdict_that_rests_on_one_experiment_does_not_survive():
    b = np.array([2.0, 1.0, 1.5, 0.8, 1.9])
    assert infer({"a": 0 * b, "b": np.tile(b, 1)}).standings()["b"].verdict == "better"
    assert infer({"a": np.zeros(50), "b": np.tile(b, 10)}).standings()["b"].survives
    assert infer({"a": np.zeros(3), "b": [1.0, 1.2, 1.25]}).standings()["b"].survives is False


def test_a_rule_that_never_launched_may_meet_what_the_corpus_lacks():
    """No test here comes near the threshold, so the scores alone show almost no variance."""
    corpus = pd.DataFrame({"estimate": np.linspace(-1, 1.8, 100), "std_error": 1.0})
    found = sb.leaderboard(corpus, ["significant:z=3"]).boards[0]["significant:z=3"].performance
    # Three in a hundred might have twice the z-score that a hundred tests reach by chance.
    size = corpus.estimate.abs() + 1
    count = size.sum() ** 2 / (size**2).sum()
    unseen = 2 * stats.norm.isf(0.5 / 101) * (2 - count / 100)
    assert found.high == pytest.approx((1 - 0.05 ** (1 / count)) * unseen, rel=0.02)
    assert -found.high / 10 < found.low < found.estimate


@pytest.mark.parametrize("size", [10, 30])
def test_a_true_tie_gets_no_verdict_from_a_corpus_without_its_rare_effects(rng, size):
    names = tied_weights("equal errors")
    now, students_alone = verdict_rates(names, "equal errors", size, 0.95, 40, rng)
    assert now <= 0.07 < students_alone


def test_unseen_experiments_cost_no_power_in_a_large_normal_corpus(rng):
    names = tied_weights("equal errors", gap=0.05)
    now, students_alone = verdict_rates(names, "equal errors", 1000, 0.0, 20, rng)
    assert 0 < now == students_alone < 1


def test_lopsided_intervals_agree_with_their_p_values(rng):
    seen = set()
    for size in range(40, 200, 8):
        corpus = corpus_of(rng, size, 0.0)
        for row in sb.leaderboard(corpus, ["shrinkage"], hindsight=True, nodes=12).boards[0].rows:
            for found in (row, row.hindsight) if row.verdict != "baseline" else ():
                ends = (found.difference, found.relative)
                answers = {found.p_value < 0.05, *(end.low * end.high > 0 for end in ends)}
                assert answers == {found.verdict != "unclear"}
                seen |= answers
    assert seen == {True, False}


def test_squared_error_falls_by_no_more_than_all_of_it():
    corpus = pd.DataFrame({"estimate": np.linspace(-1.4, 1.4, 50), "std_error": 1.0})
    row = sb.leaderboard(corpus, ["shrinkage:weight=0"]).boards[0]["shrinkage:weight=0"]
    assert row.performance.estimate < 0
    assert (row.relative.low, row.relative.estimate) == (-1, -1)


def test_two_huge_gains_do_not_hide_a_verdict_on_thousands_of_experiments():
    rng = np.random.default_rng(0)
    error = np.append([8.0, 8.0], np.ones(3000))
    table = {"estimate": error * np.append([0.0, 0.1], rng.normal(size=3000)), "std_error": error}
    row = sb.leaderboard(table, ["shrinkage"]).boards[0]["shrinkage"]
    by_student = 2 * stats.t.cdf(row.difference.estimate / row.difference.std_error, 3)
    assert row.effective_experiments < 3 and row.p_value < by_student / 100 and row.survives
