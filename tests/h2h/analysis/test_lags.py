import numpy as np
import pytest

import splitbench as sb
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
