"""The fitted methodologies against independent solvers and simulated true effects."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import splitbench as sb
from splitbench_plugins.fitted import (
    Close,
    EmpiricalBayes,
    Npmle,
    ScaledT,
    StudentT,
    TunedThreshold,
)
from splitbench_plugins.fitted.likelihood import Likelihood
from splitbench_plugins.fitted.sample import Sample


def fitted(kind, estimate, variance, **options):
    model = kind()
    model.fit(sb.History(estimate, variance, **options))
    return model


def observe(effect, rng, least=0.5, most=2.0):
    error = np.exp(rng.uniform(np.log(least), np.log(most), len(effect)))
    return effect + error * rng.standard_normal(len(effect)), error**2


def test_empirical_bayes_with_equal_errors_has_a_closed_form():
    estimate = np.random.default_rng(0).normal(3, 2, 500)
    model = fitted(EmpiricalBayes, estimate, np.ones(500))
    assert model.prior_mean == pytest.approx(estimate.mean(), rel=1e-12)
    assert model.prior_variance == pytest.approx(estimate.var() - 1, rel=1e-12)


def test_empirical_bayes_maximises_the_weighted_likelihood():
    rng = np.random.default_rng(1)
    estimate, variance = observe(rng.standard_t(3, 300) - 0.4, rng, 0.02, 30)
    weight = rng.uniform(0.1, 3, 300)

    def loss(p):
        return -weight @ stats.norm.logpdf(estimate, p[0], np.sqrt(variance + np.exp(p[1])))

    best = optimize.minimize(loss, [0, 0], method="Nelder-Mead", tol=1e-10).x
    model = fitted(EmpiricalBayes, estimate, variance, weight=weight)
    assert [model.prior_mean, np.log(model.prior_variance)] == pytest.approx(best, abs=1e-5)


def test_empirical_bayes_finds_the_higher_of_two_peaks():
    """Precise null tests make a peak at zero, and noisy large effects a higher one far away."""
    estimate = np.array([0.0] * 5 + [-30.0, 30.0] * 10)
    variance = np.array([1e-4] * 5 + [25.0] * 20)
    assert fitted(EmpiricalBayes, estimate, variance).prior_variance > 300


def test_student_t_recovers_its_prior():
    rng = np.random.default_rng(2)
    model = fitted(StudentT, *observe(0.3 + 1.5 * rng.standard_t(2.5, 100_000), rng))
    assert (model.location, model.scale, model.df) == pytest.approx((0.3, 1.5, 2.5), rel=0.06)


def by_quadrature(estimate, error, df, location, scale):
    """The posterior mean and variance under Student's t, on a grid that is fine at both peaks."""
    peaks = estimate + error * np.linspace(-12, 12, 4001)
    effect = np.union1d(peaks, location + scale * np.sinh(np.linspace(-30, 30, 12001)))
    logs = stats.t.logpdf(effect, df, location, scale) + stats.norm.logpdf(estimate, effect, error)
    density = np.exp(logs - logs.max())
    density /= integrate.trapezoid(density, effect)
    mean = integrate.trapezoid(density * effect, effect)
    return mean, integrate.trapezoid(density * (effect - mean) ** 2, effect)


@pytest.mark.parametrize("tails", [2, 200])
@pytest.mark.parametrize("error", [1, 100, 10_000])
def test_student_t_keeps_its_tail_for_a_test_far_noisier_than_its_corpus(tails, error):
    rng = np.random.default_rng(10)
    model = fitted(StudentT, 0.7 + 0.05 * rng.standard_t(tails, 300), np.full(300, 1e-4))
    for z in (-100, 2, 40, 100):
        mean, _ = by_quadrature(z * error, error, model.df, model.location, model.scale)
        found = model(sb.Split([z * error], [error**2])).value[0]
        assert found == pytest.approx(mean, abs=0.02 * error)


@pytest.mark.parametrize("kind", [StudentT, ScaledT, Close, Npmle])
def test_an_overwhelming_result_is_kept_however_noisy_the_test(kind):
    rng = np.random.default_rng(11)
    model = fitted(kind, *observe(rng.normal(size=300), rng))
    error = 10.0 ** np.arange(0, 12, 0.5)
    assert model(sb.Split(100 * error, error**2)).value == pytest.approx(100 * error, rel=0.01)


def test_the_likelihoods_derivatives_agree_with_differences():
    rng = np.random.default_rng(12)
    sample = Sample.of(sb.History(*observe(rng.standard_t(3, 200), rng, 0.1, 10)))
    likelihood, point = Likelihood(sample, trend=True), np.array([-0.3, -1, 0.2, 0.1, 0.7])
    for order in (0, 1):
        slopes = optimize.approx_fprime(point, lambda p, order=order: likelihood(p)[order], 1e-7)
        assert likelihood(point)[order + 1] == pytest.approx(slopes, abs=1e-5)


@pytest.mark.parametrize(("slope", "power"), [(0, 0), (0.4, 1), (-0.5, 0.5)])
def test_close_recovers_how_the_prior_follows_precision(slope, power):
    rng = np.random.default_rng(13)
    error = np.exp(rng.uniform(-1.5, 1.5, 30_000))
    effect = 0.3 + slope * (error - 1) + 1.5 * error**power * rng.standard_t(3, 30_000)
    model = fitted(Close, effect + error * rng.standard_normal(30_000), error**2)
    found = model.location, model.slope, model.scale, model.power
    assert found == pytest.approx((0.3, slope, 1.5, power), abs=0.06)


@pytest.mark.parametrize("kind", [ScaledT, Close])
def test_a_training_split_gets_the_prior_of_its_whole_test(kind):
    """A quarter of the data has twice the error, but no larger an effect."""
    rng = np.random.default_rng(14)
    error = np.exp(rng.uniform(-2, 2, 30_000))
    model = fitted(kind, error * (rng.standard_t(3, 30_000) + rng.normal(size=30_000)), error**2)
    found = model(sb.Split([15.0], [36.0], share=0.25)).value[0]
    assert found == pytest.approx(by_quadrature(15, 6, 3, 0, 3)[0], rel=0.05)


@pytest.mark.parametrize("z", [-40, -4, 0.3, 2, 4.5, 2000])
@pytest.mark.parametrize("error", [0.01, 0.7, 2.3, 20])
def test_student_t_posterior_agrees_with_quadrature(z, error):
    rng = np.random.default_rng(3)
    model = fitted(StudentT, *observe(rng.standard_t(2, 2000), rng))
    mean, variance = by_quadrature(z * error, error, model.df, model.location, model.scale)
    found = model(sb.Split([z * error], [error**2]))
    assert found.value[0] == pytest.approx(mean, abs=0.02 * error, rel=1e-3)
    assert found.variance[0] == pytest.approx(variance, rel=0.03)


def solve_by_slsqp(density):
    def loss(shares):
        marginal = shares @ density + 1e-300
        return shares.sum() - np.log(marginal).mean(), 1 - (density / marginal).mean(axis=1)

    count = len(density)
    options = {"ftol": 1e-14, "maxiter": 1000}
    start, bounds = np.full(count, 1 / count), [(0, 1)] * count
    return optimize.minimize(loss, start, (), "SLSQP", True, bounds=bounds, options=options).x


def test_the_mixture_solver_meets_the_conditions_for_the_optimum():
    rng = np.random.default_rng(4)
    estimate, variance = observe(rng.standard_t(3, 400), rng)
    density = stats.norm.pdf(estimate, np.linspace(-12, 12, 150)[:, None], np.sqrt(variance))
    shares = sb.mixing_weights(density, np.full(400, 1 / 400))
    assert (density / (shares @ density)).mean(axis=1).max() == pytest.approx(1, abs=1e-8)


@pytest.mark.parametrize("atoms", [(-2, 2), (0, 0, 0, 0, 3), tuple(np.linspace(-3, 3, 50))])
def test_npmle_agrees_with_an_independent_solver(atoms):
    """SciPy's SLSQP, on point masses and unpooled tests, gives the same posterior means."""
    rng = np.random.default_rng(5)
    estimate, variance = observe(rng.choice(atoms, 2000), rng)
    grid = np.linspace(-5, 5, 101)
    density = stats.norm.pdf(estimate, grid[:, None], np.sqrt(variance))
    shares = solve_by_slsqp(density)
    expected = (shares * grid) @ density / (shares @ density)
    found = fitted(Npmle, estimate, variance)(sb.Split(estimate, variance)).value
    assert np.sqrt(np.mean((found - expected) ** 2 / variance)) < 0.02


def test_npmle_posterior_follows_from_its_prior():
    rng = np.random.default_rng(6)
    estimate, variance = observe(rng.standard_t(1.5, 500), rng, 0.05, 5)
    model = fitted(Npmle, estimate, variance)
    split = sb.Split(*observe(3 * rng.standard_t(1.5, 20_000), rng, 0.01, 20))
    mean, spread = model.prior.posterior(split.estimate, split.variance)
    found = model(split)
    assert np.abs((found.value - mean) / split.std_error).max() < 0.02
    assert np.quantile(np.abs(found.variance / spread - 1), 0.99) < 0.05


@pytest.mark.parametrize("kind", [StudentT, Npmle])
def test_an_effect_beyond_all_history_is_kept(kind):
    rng = np.random.default_rng(7)
    model = fitted(kind, *observe(rng.standard_normal(2000), rng))
    assert model(sb.Split([100.0], [1.0])).value[0] == pytest.approx(100, rel=0.01)


@pytest.mark.parametrize("kind", [EmpiricalBayes, StudentT, Npmle])
def test_effects_far_above_the_noise_are_left_alone(kind):
    rng = np.random.default_rng(8)
    model = fitted(kind, *observe(rng.normal(0, 100, 5000), rng))
    effect = rng.normal(0, 100, 20_000)
    split = sb.Split(*observe(effect, rng))
    assert np.mean((model(split).value - effect) ** 2) < 1.02 * np.mean(
        (split.estimate - effect) ** 2
    )


def test_flexible_priors_win_when_most_effects_are_null():
    past, future = (sb.simulate("mostly-null", experiments=20_000, seed=seed) for seed in (0, 1))
    split = sb.Split(future.estimate, future.std_error**2)

    def error(kind):
        model = fitted(kind, past.estimate, past.std_error**2)
        return np.mean((model(split).value - future.true_effect) ** 2)

    assert error(Npmle) < error(StudentT) < 0.8 * error(EmpiricalBayes)


@pytest.mark.parametrize(("mean", "cost"), [(-1, 0), (0, 0), (0.7, 0), (0, 0.5)])
def test_tuned_threshold_nears_the_best_cut_off(mean, cost):
    """With effects N(mean, 1) and unit errors, the posterior mean is (mean + z)/2."""
    estimate = np.random.default_rng(9).normal(mean, np.sqrt(2), 200_000)
    model = TunedThreshold(cost)
    model.fit(sb.History(estimate, np.ones(len(estimate))))
    assert model.z == pytest.approx(2 * cost - mean, abs=0.15)


def test_the_tuned_cut_offs_interval_covers_the_best_one():
    """With effects from N(−0.5, 1) and errors of 1, the posterior mean is positive past z = 0.5."""
    rng, ends = np.random.default_rng(0), []
    for _ in range(200):
        rule = fitted(TunedThreshold, rng.normal(-0.5, 2**0.5, 1000), np.ones(1000))
        ends.append([limit.z for limit in rule.confidence_limits(0.95)])
    low, high = np.transpose(ends)
    assert np.mean((low <= 0.5) & (high >= 0.5)) >= 0.92
    assert np.median(high - low) < 1.5


def test_a_board_shows_that_interval():
    table = {
        "estimate": np.random.default_rng(0).normal(-0.5, 2**0.5, 500),
        "std_error": np.ones(500),
    }
    cutoff = sb.leaderboard(table, ["tuned-threshold"]).boards[0]["tuned-threshold"].learned.cutoff
    ends = [limit.z for limit in sb.fit(table, "tuned-threshold").steps[0].confidence_limits(0.95)]
    assert [cutoff.low, cutoff.high] == pytest.approx(ends, abs=0.011)
