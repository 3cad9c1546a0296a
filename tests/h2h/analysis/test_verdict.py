import datetime
import json

import attrs
import numpy as np
import pandas as pd
import pytest

import splitbench as sb
from tests.h2h import samples

analyze = sb.h2h.analyze


def design(history=None, **options):
    history = samples.history(days=21) if history is None else history
    defaults = {"start": samples.START, "seed": 1, "competitors": ("Acme", "Bolt")}
    return sb.h2h.design(history, **defaults | options)


@pytest.fixture(scope="module")
def plan():
    return design()


@pytest.fixture
def results(plan):
    return samples.results(plan)


@pytest.mark.parametrize(("uplift", "winner"), [(0.1, "Bolt"), (-0.1, "Acme"), (0, None)])
def test_the_winner_the_interval_and_the_p_value_agree(plan, uplift, winner):
    found = analyze(plan, samples.results(plan, uplift))
    assert found.uplift.low < uplift < found.uplift.high
    assert found.winner == winner and (found.uplift.p_value < 0.05) == bool(winner)
    assert (f"{winner} wins" if winner else "Too close to call") in str(found)


def test_identical_competitors_without_noise_are_too_close_to_call(plan):
    found = analyze(plan, samples.results(plan, 0, noise=0))
    assert found.verdict == "too close to call" and found.uplift.p_value == 1


def test_lower_can_be_better(results):
    assert analyze(design(lower_is_better=True), results).winner == "Acme"


def test_every_way_to_hand_in_results_gives_one_answer(plan, results):
    acme, bolt = (rows.drop(columns="competitor") for _, rows in results.groupby("competitor"))
    theirs = bolt.set_axis(["Day", "Location", "Orders won"], axis=1).assign(clicks=1)
    ways = [
        (results.sample(frac=1, random_state=0).eval("outcome = outcome * 1e9"), {}),
        # Rows that name no competitor are totals, which leave a lag open until one is stated.
        (results.drop(columns="competitor"), {"washout": 0}),
        ([bolt, acme], {"washout": 0}),
        ([results[:100], results[100:]], {}),
        ({"bolt": theirs, "Acme": acme}, {"columns": {"bolt.outcome": "orders won"}}),
        (pd.concat([results.eval("outcome = outcome / 2")] * 2), {"sum_repeats": True}),
    ]
    expected = attrs.astuple(analyze(plan, results).uplift)
    for given, options in ways:
        assert attrs.astuple(analyze(plan, given, **options).uplift) == pytest.approx(expected)


def test_names_that_the_plan_lacks_are_placed_by_the_schedule(results):
    found = analyze(design(competitors=("A", "B")), results)
    assert found.winner == "Bolt" and "Bolt followed the schedule of B." in found.notes


def test_results_of_another_plan_get_no_verdict(results):
    assert analyze(design(seed=2), results).verdict == "unreliable"
    with pytest.raises(sb.InputError, match="follow neither"):
        analyze(design(seed=2, competitors=("A", "B")), results)


def test_gaps_are_named_and_do_not_bend_the_estimate(plan, results):
    lost = (results["geo"] == "g07") | (results["date"] == "2027-03-10") | (results.index == 0)
    found = analyze(plan, results[~lost])
    assert found.missing == lost.sum() and found.uplift.estimate == pytest.approx(0.1, abs=0.01)
    assert "every geo on 2027-03-10; every day of g07; g00 on 2027-03-01" in found.notes[0]


def test_a_week_with_the_wrong_competitor_is_left_out(plan, results):
    wrong = (results["geo"] == "g03") & (results["date"] < "2027-03-08")
    results.loc[wrong, "competitor"] = results["competitor"].map({"Acme": "Bolt", "Bolt": "Acme"})
    results.loc[wrong, "outcome"] *= 50
    found = analyze(plan, results)
    assert (found.off_plan, found.missing) == (7, 0) and "g03 on 7 days" in found.notes[0]
    assert found.uplift.estimate == pytest.approx(0.1, abs=0.01)


def test_late_conversions_are_reported_and_zero_rows_are_not(plan, results):
    rival = results.replace({"competitor": {"Acme": "Bolt", "Bolt": "Acme"}})
    assert not analyze(plan, pd.concat([results, rival.assign(outcome=0)])).notes
    found = analyze(plan, pd.concat([results, rival.eval("outcome = outcome / 50")]))
    assert "2% of the total" in found.notes[0] and found.winner == "Bolt"


@pytest.mark.parametrize(
    ("spoil", "verdict"),
    [
        (lambda r: r[r["date"] < "2027-04-25"], "unfinished"),
        (lambda r: r[r["date"] < "2027-03-04"], "unfinished"),
        (lambda r: r[(r["date"] < "2027-04-25") | (r["competitor"] == "Acme")], "unfinished"),
        (lambda r: r.assign(outcome=r["outcome"].where(r["date"] < "2027-04-25")), "unfinished"),
        (lambda r: r[r["geo"] != "g00"], "unreliable"),
        (
            lambda r: r.assign(outcome=r["outcome"] * np.where(r["competitor"] == "Bolt", 100, 1)),
            "unreliable",
        ),
    ],
)
def test_no_verdict_where_the_results_cannot_bear_one(plan, results, spoil, verdict):
    found = analyze(plan, spoil(results))
    stored = json.loads(found.render("json"))
    assert (stored["verdict"], stored["winner"]) == (verdict, None)
    assert stored["uplift"]["low"] is stored["uplift"]["p_value"] is None
    assert "No verdict" in str(found)


def test_final_closes_a_test_only_once_it_is_over():
    today = datetime.date.today()
    history = samples.history(days=21).assign(date=lambda h: h["date"] - pd.Timedelta(days=3650))
    over, running = (design(history, start=today - datetime.timedelta(days)) for days in (60, 55))
    assert analyze(over, samples.results(over)[:-10], final=True).winner == "Bolt"
    with pytest.raises(sb.InputError, match="runs to"):
        analyze(running, samples.results(running)[:-10], final=True)


def test_a_washout_removes_what_carries_over():
    plan = design(lag=2)
    results = samples.results(plan, 0, noise=0)
    credited = results.groupby("geo")["competitor"].shift(2) == "Bolt"
    results["outcome"] *= 1 + 0.1 * credited
    assert analyze(plan, results).uplift.estimate == pytest.approx(0.1, abs=1e-6)
    assert analyze(plan, results).lag is None and analyze(plan, results, washout=0).lag.days == 2


def test_a_ratio_compares_revenue_per_cost():
    history = samples.history(days=21).assign(cost=lambda h: h["outcome"] / 4)
    plan = design(history, columns={"denominator": "cost"})
    results = samples.results(plan, 0.2, noise=0)
    with pytest.raises(sb.InputError, match="denominator"):
        analyze(plan, results)
    found = analyze(plan, results.assign(cost=samples.results(plan, 0.5, noise=0)["outcome"]))
    assert found.uplift.estimate == pytest.approx(1.2 / 1.5 - 1, abs=1e-6)
    assert (found.winner, found.metric) == ("Acme", "outcome per cost")


@pytest.mark.parametrize("protocol", ["weekly-swaps", "daily-swaps", "time-only", "fixed-split"])
def test_a_protocol_without_an_interval_says_so(protocol):
    plan = design(protocol=protocol)
    found = analyze(plan, samples.results(plan))
    assert found.uplift.estimate == pytest.approx(0.1, abs=0.05)
    assert not plan.has_interval and not found.uplift.has_interval
    assert (found.verdict, found.winner) == ("no interval", None)
    assert "no interval" in " ".join(str(found).split())


def test_spend_is_not_measured_against_the_history_of_another_metric():
    plan = design(protocol="incumbent-history")
    found = analyze(plan, samples.results(plan).assign(cost=2.0))
    assert [each.name for each in found.metrics] == ["outcome"]


def test_geos_that_drift_apart_do_not_show_as_weeks_won_and_lost(plan):
    results = samples.results(plan, noise=0)
    fortnight = (results["date"] - results["date"].min()).dt.days // 14
    results["outcome"] *= np.where(results["geo"] == "g00", 1 + fortnight / 3, 1)
    days = [day.uplift for day in analyze(plan, results).timeline]
    assert days == pytest.approx([0.1] * 56, abs=0.01)
