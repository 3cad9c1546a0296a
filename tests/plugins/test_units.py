"""The first-party unit-level estimators, against other libraries."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import tea_tasting as tt
from pytest import approx
from scipy import stats

import splitbench as sb
from splitbench_plugins.units import (
    cuped,
    huber,
    post_stratified,
    regression_adjusted,
    trimmed,
    winsorized,
)
from tests.reduction.helpers import corpus, on_all_units, reduce

EVERY = [cuped, regression_adjusted, post_stratified, winsorized, trimmed, huber]
TWO = {"columns": {"covariate": ["covariate", "other"]}}


@pytest.fixture(scope="module")
def frame():
    units = corpus(1, 2000, strata=4).iloc[300:]
    noise = np.random.default_rng(1).normal(size=len(units))
    return units.assign(other=noise + units.outcome / 3, treated=1.0 * (units.arm != "control"))


def arms(frame):
    return [frame.outcome[frame.treated == side].to_numpy() for side in (0, 1)]


def test_cuped_is_the_analysis_of_covariance(frame):
    design = sm.add_constant(frame[["treated", "covariate", "other"]])
    fit = sm.OLS(frame.outcome, design).fit(cov_type="HC1")
    estimate, variance = on_all_units(frame, cuped, **TWO)
    assert estimate == approx(fit.params["treated"])
    assert variance == approx(fit.bse["treated"] ** 2, rel=0.02)


def test_cuped_can_be_held_to_some_covariates(frame):
    one = sb.configure(cuped, covariates=["covariate"])
    assert on_all_units(frame, one, **TWO) == approx(on_all_units(frame, cuped))
    assert "needs the covariate age" in str(reduce(frame, sb.configure(cuped, covariates="age")))


@pytest.mark.parametrize("denominator", [None, "denominator"])
def test_plain_and_cuped_estimates_agree_with_tea_tasting(denominator):
    frame = corpus(1, 3000, sessions=3 if denominator else 0).astype({"arm": str})

    def theirs(covariate):
        metric = tt.RatioOfMeans("outcome", denominator, covariate)
        result = metric.analyze(frame, "control", "variant-1", "arm")
        return result.effect_size, (result.effect_size / result.statistic) ** 2

    [tests] = sb.read_corpus(frame).summarise().groups
    assert (tests.estimate[0], tests.variance[0]) == approx(theirs(None))
    # Their slope is fitted across arms and ours within them, which differs at order 1/n.
    (estimate, variance), (expected, noise) = on_all_units(frame, cuped), theirs("covariate")
    assert estimate == approx(expected, abs=0.01 * noise**0.5)
    assert variance == approx(noise, rel=0.001)


def test_regression_adjusted_is_the_interacted_regression(frame):
    centred = frame[["covariate", "other"]] - frame[["covariate", "other"]].mean()
    design = np.column_stack([frame.treated, centred, centred.mul(frame.treated, axis=0)])
    fit = sm.OLS(frame.outcome.to_numpy(), sm.add_constant(design)).fit(cov_type="HC1")
    estimate, variance = on_all_units(frame, regression_adjusted, **TWO)
    assert estimate == approx(fit.params[1])
    assert variance == approx(fit.bse[1] ** 2, rel=0.03)


def test_post_stratified_is_the_regression_on_interacted_strata(frame):
    centred = pd.get_dummies(frame.stratum, drop_first=True, dtype=float)
    centred -= centred.mean()
    design = np.column_stack([frame.treated, centred, centred.mul(frame.treated, axis=0)])
    fit = sm.OLS(frame.outcome.to_numpy(), sm.add_constant(design)).fit(cov_type="HC2")
    estimate, variance = on_all_units(frame, post_stratified)
    assert estimate == approx(fit.params[1])
    assert variance == approx(fit.bse[1] ** 2, rel=0.01)


def test_strata_that_are_all_too_thin_give_the_plain_difference(frame):
    few = frame.iloc[1600:1800]
    control, treatment = arms(few)
    estimate, _ = on_all_units(few.assign(stratum=range(200)), post_stratified)
    assert estimate == approx(treatment.mean() - control.mean())


def test_winsorized_caps_both_arms_at_the_pooled_quantiles(frame):
    limits = np.quantile(frame.outcome, [0.02, 0.95])
    control, treatment = (values.clip(*limits) for values in arms(frame))
    estimate, variance = on_all_units(frame, sb.configure(winsorized, lower=0.02, upper=0.95))
    assert estimate == approx(treatment.mean() - control.mean())
    welch = stats.ttest_ind(treatment, control, equal_var=False)
    assert estimate / variance**0.5 == approx(welch.statistic)


def test_trimmed_is_yuens_test(frame):
    control, treatment = arms(frame)
    estimate, variance = on_all_units(frame, sb.configure(trimmed, proportion=0.1))
    assert estimate == approx(stats.trim_mean(treatment, 0.1) - stats.trim_mean(control, 0.1))
    yuen = stats.ttest_ind(treatment, control, equal_var=False, trim=0.1)
    assert estimate / variance**0.5 == approx(yuen.statistic)


def test_huber_agrees_with_statsmodels(frame):
    scale = sm.robust.mad(np.concatenate([y - np.median(y) for y in arms(frame)]), center=0)
    control, treatment = (
        sm.robust.norms.estimate_location(y, scale, sm.robust.norms.HuberT(), tol=1e-12)
        for y in arms(frame)
    )
    assert on_all_units(frame, huber)[0] == approx(treatment - control)


@pytest.mark.parametrize("estimator", [winsorized, trimmed, huber])
def test_an_outcome_that_is_mostly_zeros_is_not_flattened(estimator):
    outcome = np.zeros(20_000)
    outcome[:20], outcome[10_000:10_060] = np.linspace(5, 15, 20), np.linspace(5, 15, 60)
    frame = pd.DataFrame({"arm": np.repeat([0, 1], 10_000), "outcome": outcome})
    assert on_all_units(frame, estimator)[0] == approx(0.04, rel=0.1)


@pytest.mark.parametrize("estimator", [cuped, regression_adjusted])
@pytest.mark.parametrize("covariate", [0.0, 0.1, 1e9 + 0.1, np.nan])
def test_a_constant_or_missing_covariate_gives_the_plain_difference(estimator, covariate):
    [(_, folds)] = reduce(corpus(2).assign(covariate=covariate), estimator).groups
    [output] = folds.reduced.values()
    np.testing.assert_allclose(output[:, :-1], folds.plain[:2], rtol=1e-9)


def test_a_covariate_that_is_partly_missing_is_adjusted_with_an_indicator(frame):
    gaps = frame.assign(covariate=frame.covariate.where(frame.unit % 5 > 0))
    design = gaps[["treated"]].assign(x=gaps.covariate.fillna(99), gap=1 * gaps.covariate.isna())
    fit = sm.OLS(gaps.outcome, sm.add_constant(design)).fit()
    assert on_all_units(gaps, cuped)[0] == approx(fit.params["treated"])


@pytest.mark.parametrize("sessions", [0, 3])
def test_each_variance_is_the_spread_of_its_estimate(sessions):
    frame = corpus(300, 250, strata=3, sessions=sessions, outcome="normal")
    [(tests, _)] = reduce(frame, *EVERY, alphas=[0.5], draws=2).groups
    effect = frame.groupby("experiment").true_effect.last()[tests.experiment_id.astype(int)]
    for name, output in tests.reduced.items():
        z = (output.value - effect) / np.sqrt(output.variance)
        assert (z.mean(), z.std()) == approx((0, 1), abs=0.17), name


def test_a_parameter_out_of_range_is_the_users_error(frame):
    with pytest.raises(sb.InputError, match=r"winsorized:upper=99: .* such as upper=0\.99"):
        reduce(frame, sb.configure(winsorized, upper=99))
