import attrs
import numpy as np
import pytest

import splitbench as sb
from splitbench.h2h.analysis import late
from tests.h2h import samples

analyze = sb.h2h.analyze
FADING, EVEN, PROMPT = 0.65 ** np.arange(8), np.ones(8), [1]


def design(**options):
    return sb.h2h.design(samples.history(20, 21), start=samples.START, seed=1, **options)


@pytest.fixture(scope="module")
def plan():
    return design()


@pytest.mark.parametrize("incumbent", [False, True])
@pytest.mark.parametrize("delays", [(EVEN, EVEN), (PROMPT, EVEN), ([0, 0, 1], FADING)])
def test_each_competitors_late_conversions_are_its_own(plan, delays, incumbent):
    found = analyze(plan, samples.late_results(plan, delays, daily=1e6, incumbent=incumbent))
    assert found.uplift.estimate == pytest.approx(0.1, abs=0.01)
    assert (found.winner, found.off_plan, found.lag.method) == ("B", 0, "credited")


def test_a_lag_longer_than_the_swaps_is_allowed_for_too():
    plan = design(protocol="paired-swaps:period=1")
    found = analyze(plan, samples.late_results(plan, [FADING] * 2, daily=1e6))
    assert found.uplift.estimate == pytest.approx(0.1, abs=0.01)


def test_a_real_departure_is_still_found_among_late_conversions(plan):
    results = samples.late_results(plan, [FADING] * 2, daily=1e5)
    week = (results["geo"] == "g03") & results["date"].between("2027-03-08", "2027-03-14")
    results = (
        samples.pooled(results[week])
        .assign(competitor=plan.competitors[int(not plan.to_b[3, 7])])
        .merge(results[~week], how="outer")
    )
    found = analyze(plan, results)
    assert found.off_plan == 7 and found.uplift.estimate == pytest.approx(0.1, abs=0.015)


@pytest.mark.parametrize("uplift", [0.1, -0.3])
def test_totals_by_date_are_corrected(plan, uplift):
    results = samples.late_results(plan, [FADING] * 2, uplift, daily=1e5, incumbent=True)
    found = analyze(plan, samples.pooled(results))
    assert found.uplift.estimate == pytest.approx(uplift, abs=0.01)
    assert found.lag.mean_days == pytest.approx(np.average(range(8), weights=FADING), abs=0.2)


def test_so_are_weekly_totals(plan):
    results = samples.late_results(plan, [FADING] * 2, daily=1e5)
    results["date"] = results["date"].dt.to_period("W").dt.start_time
    found = analyze(plan, samples.pooled(results))
    assert found.lag and found.uplift.estimate == pytest.approx(0.1, abs=0.01)


def test_a_competitor_who_is_better_on_some_weekdays_has_no_lag(plan):
    results = samples.results(plan, 0)
    late_in_the_week = (results["competitor"] == "B") & (results["date"].dt.day_of_week > 1)
    found = analyze(
        plan, results.assign(outcome=results["outcome"] * (1 + 0.14 * late_in_the_week))
    )
    assert found.lag is None and found.uplift.estimate == pytest.approx(0.1, abs=0.01)


def test_a_lag_that_is_not_evident_is_in_the_interval_of_totals(plan):
    totals = [
        samples.pooled(samples.late_results(plan, [FADING] * 2, 0.05, incumbent=True, seed=seed))
        for seed in range(20)
    ]
    found = [analyze(plan, each) for each in totals]
    assert np.mean([each.lag is None for each in found]) > 0.5
    # At 95%, more than four misses in 20 have a chance of 0.3%. Assuming no lag misses half.
    assert sum(each.uplift.low < 0.05 < each.uplift.high for each in found) >= 16
    for each, results in zip(found[:3], totals, strict=False):
        stated = analyze(plan, results, washout=0)
        assert (each.winner, each.uplift.p_value) == (stated.winner, stated.uplift.p_value)
        assert each.lag or each.uplift.high > stated.uplift.high


def test_a_plan_of_the_first_release_keeps_its_analysis_where_no_lag_shows(plan):
    totals = samples.pooled(samples.late_results(plan, [PROMPT] * 2))
    stated = analyze(plan, totals, washout=0).uplift
    assert analyze(plan, totals).uplift.high > stated.high
    assert analyze(attrs.evolve(plan, sealed=()), totals).uplift == stated


def test_results_that_name_their_competitor_get_no_such_allowance(plan):
    results = samples.late_results(plan, [PROMPT] * 2)
    zeros = results.replace({"competitor": {"A": "B", "B": "A"}}).assign(outcome=0)
    apart = dict(list(results.groupby("competitor")))
    for own in (results, apart, results.merge(zeros, how="outer")):
        assert analyze(plan, own).uplift == analyze(plan, results, washout=0).uplift


@pytest.mark.parametrize(("geos", "days", "period"), [(20, 56, 1), (3, 28, 7)])
def test_frequent_swaps_and_few_figures_rule_out_no_lag(geos, days, period):
    protocol = f"paired-swaps:period={period}"
    history = samples.history(geos, 21)
    plan = sb.h2h.design(history, start=samples.START, seed=1, days=days, protocol=protocol)
    found = analyze(plan, samples.pooled(samples.late_results(plan, [FADING] * 2, incumbent=True)))
    assert found.lag is None and not found.uplift.high < 0.1


@pytest.mark.parametrize(
    ("delays", "form"),
    [
        ((PROMPT, FADING), samples.totals_on_schedule),
        ((FADING, 0.4 ** np.arange(8)), samples.totals_on_schedule),
        ((PROMPT, FADING), samples.own_on_schedule),
        ((FADING, FADING), samples.own_on_schedule),
    ],
)
def test_unequal_lags_and_lost_late_conversions_give_the_settled_uplift(plan, delays, form):
    results = form(plan, samples.late_results(plan, delays, daily=1e5, incumbent=True))
    found = analyze(plan, results)
    assert found.uplift.estimate == pytest.approx(0.1, abs=0.012) and found.winner == "B"
    assert "to settle" in found.notes[-1]
    assert analyze(plan, results, washout=0).uplift.estimate != pytest.approx(0.1, abs=0.012)


def test_a_cost_per_late_conversion_is_corrected_too(plan):
    totals = samples.pooled(samples.late_results(plan, [FADING] * 2, daily=1e5, incumbent=True))
    costs = samples.results(plan, 0.08, noise=0.001).rename(columns={"outcome": "cost"})
    totals = totals.rename(columns={"outcome": "conversions"}).merge(costs[["date", "geo", "cost"]])
    cost = analyze(plan, totals).metrics[-1]
    assert cost.uplift.estimate == pytest.approx(1.08 / 1.1 - 1, abs=0.005)
    assert cost.favours == "B" and cost.uplift.p_value < 0.05


def test_the_noise_of_a_fitted_lag_is_at_least_how_far_it_moves_the_uplift(plan, monkeypatch):
    fit, stated = late._fit, []

    def fitted(*given):
        stated.append((found := fit(*given)).variance)
        return found

    def true(*given):
        return late._Fit(FADING / FADING.sum())

    moved = []
    for seed in range(15):
        results = samples.late_results(plan, [FADING] * 2, seed=seed)
        for way in (fitted, true):
            monkeypatch.setattr(late, "_fit", way)
            moved.append(np.log1p(analyze(plan, results).uplift.estimate))
    # Both competitors' fits add to it. The delta method ignores that no weight is negative, and
    # so overstates it, though not by so much as to matter beside the counts' noise of 1%.
    spread = np.std(np.subtract(moved[::2], moved[1::2]), ddof=1)
    assert spread < np.sqrt(2 * np.mean(stated)) < 0.002
