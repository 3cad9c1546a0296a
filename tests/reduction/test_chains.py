"""Unit steps that hand on, against an independent implementation on the same training units."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx

import splitbench as sb
from splitbench_plugins.units import (
    cupac,
    cuped,
    post_stratified,
    regression_adjusted,
    trimmed,
    winsorized,
)
from tests.reduction.helpers import corpus, on_all_units, reduce, rows


@sb.estimator(level="units")
def unchanged(units):
    return sb.Units(units.control, units.treatment)


def by_hand(adjust, upper=0.99, lower=0.0, zeros=False):
    """Cap with NumPy, and then regress with statsmodels or stratify with pandas."""

    @sb.estimator(level="units", name="by-hand")
    def reducer(units):
        arms = (units.control, units.treatment)
        y = np.concatenate([arm.outcome for arm in arms])
        treated = np.repeat([0, 1], [arm.n for arm in arms])
        low, high = np.quantile(y if zeros else y[y != 0], [lower, upper])
        y = np.where((y == 0) & (not zeros), 0, y.clip(low if lower else -np.inf, high))
        if adjust is cuped:
            x = np.concatenate([arm.covariate for arm in arms])
            return sm.OLS(y, np.column_stack([treated, x, np.ones(len(y))])).fit().params[0]
        stratum = np.concatenate([arm.stratum for arm in arms])
        means = pd.Series(y).groupby([stratum, treated]).mean().unstack()
        return np.average(means[1] - means[0], weights=np.bincount(stratum))

    return reducer


def outputs(frame, *reducers, **options):
    found = reduce(frame, *reducers, **{"alphas": [0.5, 0.9], "draws": 4, **options})
    assert not found.failed and not found.skipped
    return found.groups[0][1].reduced


@pytest.mark.parametrize("adjust", [cuped, post_stratified])
@pytest.mark.parametrize(
    ("limits", "change"),
    [
        ({}, lambda y: y),
        ({"upper": 0.9, "lower": 0.2}, lambda y: y * (y > 0.5)),
        ({"upper": 0.9, "lower": 0.6, "zeros": True}, lambda y: y * (y > 1)),
        ({"upper": 0.8}, np.round),
        ({"upper": 0.6}, lambda y: 1e6 + y),
        ({}, lambda y: np.where(y == y.max(), 1e12, y)),
    ],
)
def test_a_chain_is_capping_and_then_adjusting_on_each_training_split(adjust, limits, change):
    frame = corpus(1, 700, strata=3)
    frame["outcome"] = change(frame.outcome)
    cap = sb.configure(winsorized, **limits)
    found = outputs(frame, (cap, adjust), (unchanged, cap, adjust), by_hand(adjust, **limits))
    expected, on_units, on_moments = (found[label] for label in sorted(found))
    np.testing.assert_allclose(on_moments[0], expected[0], atol=1e-7)
    np.testing.assert_allclose(on_moments, on_units, atol=1e-7)


def test_both_ways_agree_on_ratios_with_empty_denominators():
    frame = corpus(2, 300, sessions=3)
    frame.loc[frame.unit % 9 == 0, "denominator"] = 0
    cap = sb.configure(winsorized, upper=0.9, lower=0.1)
    np.testing.assert_allclose(*outputs(frame, (cap, cuped), (cap, unchanged, cuped)).values())


def test_a_rule_sees_the_turned_metric_after_the_right_tail_is_capped():
    frame = corpus(8, 200)
    rule = sb.decision_rule(lambda m: m.difference().value > 0, name="up", level="moments")
    reading = {"lower_is_better": True}
    found = outputs(frame, winsorized, (winsorized, rule), reading=reading)
    np.testing.assert_array_equal(found["winsorized+up"][0], found["winsorized"][0] > 0)


def test_sums_by_band_give_the_units_capped_at_the_next_ceiling():
    units = corpus(1, 2000).assign(bucket=lambda f: f.unit % 64)
    units["ceiling"] = 2 ** (np.ceil(4 * np.log2(units.outcome)) / 4)
    y, x = units.outcome, units.covariate
    sums = units.assign(
        n=1,
        sum_outcome=y,
        sum_covariate=x,
        sum_outcome_outcome=y * y,
        sum_outcome_covariate=x * y,
        sum_covariate_covariate=x * x,
    )
    keys = ["experiment", "arm", "bucket", "ceiling"]
    sums = sums.groupby(keys, observed=True)[["n", *sums.filter(like="sum_")]].sum().reset_index()

    @sb.estimator(level="units")
    def on_grid(units):
        y = np.concatenate([units.control.outcome, units.treatment.outcome])
        edges = 2 ** (np.ceil(4 * np.log2(y)) / 4)
        low, high = (
            np.quantile(edges, 0.1, method="lower"),
            np.quantile(edges, 0.9, method="higher"),
        )
        arms = (units.control, units.treatment)
        return units.with_outcomes(*(a.outcome.clip(edges[edges < low].max(), high) for a in arms))

    [found] = outputs(sums, (sb.configure(winsorized, upper=0.9, lower=0.1), cuped)).values()
    [expected] = outputs(
        units, (on_grid, cuped), reading={"columns": {"bucket": "bucket"}}
    ).values()
    np.testing.assert_allclose(found, expected)
    assert "unit data" in reduce(sums, trimmed).skipped["trimmed"]


def test_chains_are_ranked_by_name_and_the_board_says_what_the_cap_was():
    frame = corpus(1, 2000, outcome="revenue", strata=3)
    chains = [
        "winsorized+cuped+significant",
        "winsorized+post-stratified",
        "unchanged+cuped",
        "cuped",
    ]
    result = sb.leaderboard(frame, chains, plugins=[unchanged], draws=10)
    assert not result.problems and chains[0] in rows(result, 1)
    assert rows(result)["unchanged+cuped"]["performance"] == approx(
        rows(result)["cuped"]["performance"]
    )
    cap = frame.outcome[frame.outcome != 0].quantile(0.99)
    said = f"winsorized capped outcomes above at {cap:.4g}"
    assert said in result.render("table").replace("\n  ", " ")
    assert f"moved {100 * (frame.outcome > cap).mean():.2g}%" in " ".join(result.boards[0].notes)


def test_a_step_that_hands_nothing_on_must_be_last():
    with pytest.raises(sb.InputError, match=r"as in winsorized\+cuped"):
        sb.leaderboard(corpus(2, 50), ["cuped+winsorized"])


def test_a_step_may_drop_units_but_not_a_whole_arm():
    @sb.estimator(level="units")
    def below(units, *, most=1.0):
        arms = (units.control, units.treatment)
        return sb.Units(*(arm.where(arm.covariate < most) for arm in arms))

    frame = corpus(1, 300)
    expected = on_all_units(frame[frame.covariate < 1], cuped)
    assert on_all_units(frame, (below, cuped)) == approx(expected)
    assert "fewer than 2 units" in str(reduce(frame, (sb.configure(below, most=-9), cuped)).failed)


def test_scores_of_chains_are_unbiased_for_their_errors_about_the_true_effects():
    frame = corpus(300, 100, strata=2)
    chains = [(sb.configure(winsorized, upper=0.9), step) for step in (cuped, post_stratified)]
    [(tests, folds)] = reduce(frame, *chains, alphas=[0.5], draws=4).groups
    truth = frame[frame.arm != "control"].groupby("experiment").true_effect.first()
    truth = truth[tests.experiment_id.astype(int)].to_numpy()
    proxy, noise = folds.plain[4:6]
    for value, _ in folds.reduced.values():
        gap = ((value[:-1] - proxy) ** 2 - noise - (value[:-1] - truth) ** 2).mean(axis=0)
        assert abs(gap.mean()) < 3 * gap.std() / np.sqrt(len(gap))


@pytest.mark.parametrize("reducer", [cuped, regression_adjusted, cupac, (winsorized, cuped)])
@pytest.mark.parametrize("lost", [lambda f: f.outcome > -1, lambda f: f.outcome > 1])
@pytest.mark.parametrize("filled", [np.nan, 0.0])
def test_a_covariate_that_one_arm_lacks_more_often_is_not_used(reducer, lost, filled):
    frame = corpus(1, 500).assign(covariate=lambda f: f.covariate + 100)
    frame.loc[lost(frame) & (frame.arm == "control"), "covariate"] = filled
    plain = winsorized if isinstance(reducer, tuple) else unchanged
    assert on_all_units(frame, reducer) == approx(on_all_units(frame, plain))
    assert "missing more often in one" in " ".join(reduce(frame, reducer).notes)


@pytest.mark.parametrize("reducer", [cuped, regression_adjusted, cupac])
def test_a_few_missing_covariates_in_one_arm_leave_the_origin_irrelevant(reducer):
    frame = corpus(1, 500)
    frame.loc[:4, "covariate"] = np.nan
    moved = on_all_units(frame.assign(covariate=frame.covariate + 1000), reducer)
    assert moved == approx(on_all_units(frame, reducer), rel=1e-5)
    assert moved[1] < on_all_units(frame, unchanged)[1]


def test_chance_never_costs_a_covariate_even_with_long_tails_and_a_small_arm():
    frame = corpus(150, 300)
    frame = frame[(frame.arm == "control") | (frame.unit % 25 == 0)]
    frame["covariate"] = np.random.default_rng(0).lognormal(0, 3, len(frame))
    assert "beyond chance" not in " ".join(reduce(frame, cuped, alphas=[0.5], draws=2).notes)


def made_up(rng, signal, n=400):
    x = rng.normal(size=(2, n, 1))
    y = signal(x[..., 0]) + rng.normal(size=(2, n)) + [[0], [0.5]]
    return sb.Units(*(sb.Arm({"outcome": y[k], "covariates": x[k]}) for k in (0, 1)))


def test_a_regressor_is_checked_once_and_then_answers_alike_unchecked():
    units = made_up(np.random.default_rng(0), np.square)
    tree = {"model": "DecisionTreeRegressor", "options": {"max_depth": 5}}
    first, again = (cupac(units, **tree).control.outcome for _ in range(2))
    np.testing.assert_array_equal(first, again)
    for _ in range(2):
        with pytest.raises(ValueError, match="max_depth"):
            cupac(units, **tree | {"options": {"max_depth": -1}})


def test_cupac_is_cuped_on_scikit_learns_own_cross_validated_prediction():
    from sklearn.model_selection import PredefinedSplit, cross_val_predict
    from sklearn.neighbors import KNeighborsRegressor

    units = made_up(np.random.default_rng(0), np.square)
    x = np.concatenate([units.control.covariates, units.treatment.covariates])
    y, treated = np.append(units.control.outcome, units.treatment.outcome), np.arange(800) >= 400
    centred = y - np.where(treated, y[treated].mean(), y[~treated].mean())
    folds = PredefinedSplit(np.arange(800) % 3)
    predicted = cross_val_predict(KNeighborsRegressor(20), x, centred, cv=folds)
    fit = sm.OLS(y, np.column_stack([treated, predicted, np.ones(800)])).fit(cov_type="HC1")
    found = cupac(units, model="KNeighborsRegressor", options={"n_neighbors": 20}).difference()
    # It centres each arm on the fitting folds alone, which moves the predictions a little.
    assert found.value == approx(fit.params[0], abs=0.1 * fit.bse[0])
    assert found.variance == approx(fit.bse[0] ** 2, rel=0.02)


@pytest.mark.parametrize(("model", "most"), [(None, 0.45), ("DecisionTreeRegressor", 0.7)])
def test_cupac_is_unbiased_and_honest_even_with_a_model_that_memorises(model, most):
    rng = np.random.default_rng(0)
    found = [cupac(made_up(rng, np.square, 200), model=model).difference() for _ in range(100)]
    values, claimed = np.array([e.value for e in found]), np.mean([e.variance for e in found])
    assert abs(values.mean() - 0.5) < 3 * values.std() / 10
    assert 0.65 < values.var() / claimed < 1.5 and claimed < most * 2 * 3 / 200


def test_only_a_step_that_says_so_can_cap_whoever_else_runs():
    @sb.estimator(level="moments")
    def undeclared(moments):
        return moments.quantile(0.5)

    assert "caps_only=True" in reduce(corpus(1), undeclared, winsorized).failed["undeclared"]
