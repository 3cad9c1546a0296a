"""Absent rows, zeros and misspelt names never make a winner."""

import numpy as np
import pandas as pd
import pytest

import splitbench as sb
from tests.h2h import samples

analyze, RNG = sb.h2h.analyze, np.random.default_rng
HISTORY = samples.history(days=27)


def design(history=HISTORY, **options):
    return sb.h2h.design(history, start=samples.START, seed=1, **options)


def counts(frame, mean, seed):
    """Small counts, exported without their empty days."""
    drawn = frame.assign(outcome=RNG(seed).poisson(mean, len(frame)))
    return drawn[drawn["outcome"] > 0]


@pytest.fixture(scope="module")
def plan():
    return design()


@pytest.fixture(scope="module")
def small_plan():
    return design(counts(samples.history(30, 27), 3, 0))


@pytest.mark.parametrize(
    "factor",
    [
        lambda frame: np.where(frame["date"].dt.day_of_week == 6, 0.3, 1),
        lambda frame: RNG(len(frame)).lognormal(0, 0.7, len(frame)),
    ],
    ids=["weak Sundays", "noisy revenue"],
)
def test_rows_that_one_vendor_lost_in_large_geos_are_not_zeros(factor):
    plan = design(HISTORY.assign(outcome=HISTORY["outcome"] * factor(HISTORY)))
    results = samples.results(plan, 0)
    lost = (results["competitor"] == "B") & (RNG(0).random(len(results)) < 0.1)
    found = analyze(plan, results[~lost])
    assert found.missing >= lost.sum() and found.uplift.estimate == pytest.approx(0, abs=0.01)


def test_a_zero_in_a_large_geo_is_read_like_an_absent_row(plan):
    results = samples.results(plan, 0)
    idle = (results["competitor"] == "B") & (results["geo"] == "g04")
    zeros = results.assign(outcome=results["outcome"].mask(idle, 0))
    found = analyze(plan, zeros)
    assert found.uplift == analyze(plan, results[~idle]).uplift
    assert "with a zero" in found.notes[1] and "leaves out the 7%" in str(found)
    assert analyze(plan, zeros, absent="zero").uplift.estimate < -0.05


def test_a_geo_that_one_vendor_lacks_is_lost_whole(plan):
    results = samples.results(plan)
    found = analyze(plan, results.query("not (competitor == 'B' and geo == 'g00')"))
    assert found.verdict == "unreliable" and found.lost == pytest.approx(plan.shares[0])


def test_a_small_geo_that_one_vendor_lacks_is_not_its_zeros(small_plan):
    results = counts(small_plan.schedule, 3, 1)
    found = analyze(small_plan, results.query("not (competitor == 'B' and geo == 'g04')"))
    assert not found.counted[4, small_plan.to_b[4]].any() and found.counted[5:].all()
    assert "far more empty days" in " ".join(found.notes)


@pytest.mark.parametrize("unit", [1, 0.01])
def test_a_weak_vendors_empty_days_are_its_zeros(small_plan, unit):
    schedule = small_plan.schedule
    results = counts(schedule, np.where(schedule["competitor"] == "B", 0.75, 3), 1)
    results = results.assign(outcome=results["outcome"] * unit)
    assert analyze(small_plan, results).uplift == analyze(small_plan, results, absent="zero").uplift


def test_spend_on_a_day_with_blank_orders_still_counts():
    def with_cost(frame, seed):
        return frame.assign(outcome=RNG(seed).poisson(2, len(frame)), denominator=10.0)

    plan = design(with_cost(HISTORY, 0))
    results = with_cost(plan.schedule, 1)
    blank = (results["outcome"] == 0) & (results["competitor"] == "B")
    found = analyze(plan, results.assign(outcome=results["outcome"].mask(blank)))
    assert blank.sum() > 20 and found.uplift == analyze(plan, results).uplift


def test_a_business_that_closes_at_weekends_gets_its_verdict():
    plan = design(HISTORY[HISTORY["date"].dt.day_of_week < 5])
    results = samples.results(plan)
    found = analyze(plan, results[results["date"].dt.day_of_week < 5])
    assert plan.closed_weekdays == ("Saturday", "Sunday") and "closed" in plan.notes[-1]
    assert (found.winner, found.missing, found.lost) == ("B", 0, 0)


CITIES = samples.history(days=27, names=["Ambato", "São Paulo", "Quito", "zone 11", "zone 12"])


def test_results_may_spell_a_geo_without_its_accents():
    plan = design(CITIES)
    results = samples.results(plan)
    other = results.replace({"geo": {"São Paulo": "Sao-Paulo", "Ambato": "Ambato."}})
    assert analyze(plan, other).uplift == analyze(plan, results).uplift


def test_online_retail_gets_a_verdict_though_it_is_sparse_and_closed_on_saturdays(real_data):
    frame = pd.read_csv(real_data("online-retail.csv"), parse_dates=["date"])
    plan = sb.h2h.design(frame, start="2011-05-20", seed=170)
    placebo = analyze(plan, frame, cap=np.inf)
    assert placebo.verdict in ("too close to call", "winner") and placebo.lost < 0.1
    assert placebo.lag is None and not placebo.counted[:, 1::7].any()  # the Saturdays
    # Whatever the calendar, four times the revenue on B's days is four times the ratio, and wins.
    days = frame.merge(plan.schedule, left_on=["date", "Country"], right_on=["date", "geo"])
    days["revenue"] *= np.where(days["competitor"] == "B", 4, 1)
    found = analyze(plan, days[["date", "geo", "revenue"]], cap=np.inf)
    assert 1 + found.uplift.estimate == pytest.approx(4 * (1 + placebo.uplift.estimate), rel=1e-4)
    assert found.winner == "B"
