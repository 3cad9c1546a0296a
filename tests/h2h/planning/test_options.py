"""Unequal shares, planned looks, weekly histories, and a calendar that is safe to enter."""

import numpy as np
import pandas as pd
import pytest

import splitbench as sb
from splitbench.h2h.planning.looks import levels_of
from tests.h2h import samples

analyze = sb.h2h.analyze


def design(history=None, **options):
    history = samples.history(24, 21) if history is None else history
    return sb.h2h.design(history, **{"start": samples.START, "seed": 1} | options)


@pytest.mark.parametrize("share", [0.2, 0.8])
def test_a_competitor_gets_its_share_and_a_turn_in_every_geo(share):
    plan = design(share=share)
    assert plan.shares @ plan.to_b.mean(axis=1) == pytest.approx(share, abs=0.01)
    assert plan.to_b.any(axis=1).all() and not plan.to_b.all(axis=1).any()
    found = analyze(sb.h2h.read_plan(plan.to_dict()), samples.results(plan))
    assert found.winner == "B" and found.uplift.estimate == pytest.approx(0.1, abs=0.015)


def test_a_small_share_weights_an_uneven_uplift_by_volume():
    past = samples.panel(100 / np.arange(1, 13), days=84)
    found = sb.h2h.replay(
        "paired-swaps:share=0.2", past, sb.h2h.Scenario(0.1, "largest"), replays=60
    )
    assert found.error.mean() == pytest.approx(0, abs=0.001)


def test_a_small_share_of_few_geos_still_has_an_interval():
    assert design(samples.history(6, 21), share=0.2).has_interval


def test_a_share_too_small_for_the_test_says_what_would_do():
    with pytest.raises(sb.InputError, match="needs a test of 70 days"):
        design(share=0.1)


def test_the_looks_errors_add_up_to_the_tests():
    assert sum(1 - level for _, level in levels_of([14, 28, 42], 56, 0.95)) == pytest.approx(0.05)


def test_a_disaster_stops_at_a_look_and_a_test_cut_short_has_an_answer():
    plan = design(samples.history(24, 60), looks=4)
    assert plan.looks == (14, 28, 42)
    bad, even = (samples.results(plan, uplift) for uplift in (-0.3, 0))
    assert not analyze(plan, bad[bad["date"] < "2027-03-10"]).uplift.has_interval
    stopped = analyze(plan, bad[bad["date"] < "2027-03-18"])
    assert (stopped.winner, stopped.look, stopped.counted.sum()) == ("A", 14, 24 * 14)
    assert "may end here" in " ".join(str(stopped).split())
    so_far = even[even["date"] < "2027-04-01"]
    going, ended = analyze(plan, so_far), analyze(plan, so_far, final=True)
    assert (going.verdict, ended.verdict) == ("unfinished", "too close to call")
    assert going.uplift == ended.uplift and ended.uplift.has_interval
    assert analyze(plan, even).interval_level == pytest.approx(0.96)
    with pytest.raises(sb.InputError, match="fewer --looks"):
        design(looks=5)


@pytest.mark.parametrize(
    "edit", [{"lag": 3}, {"looks": [14]}, {"cap": 3.0}, {"lower_is_better": True}, {"sealed": []}]
)
def test_the_terms_of_the_analysis_belong_to_the_id(edit):
    plan = design(lag=2)
    with pytest.raises(sb.InputError, match="was edited"):
        sb.h2h.read_plan(plan.to_dict() | edit)


def test_a_weekly_history_gets_whole_weeks():
    daily = samples.history(days=140)
    weeks = daily.groupby(["geo", daily["date"].dt.to_period("W").dt.start_time])["outcome"].sum()
    plan = design(weeks.reset_index(), lag=2)
    assert (plan.lag, plan.recommended_period % 14) == (7, 0)
    assert plan.shares == pytest.approx(design(daily[daily["date"] > "2027-01-03"], days=14).shares)
    with pytest.raises(sb.InputError, match="weekly rows"):
        design(weeks.reset_index(), protocol="daily-swaps")


def test_a_spike_that_falls_in_the_test_is_named():
    history = samples.history(4, 400)
    history.loc[history["date"].between("2026-03-13", "2026-03-16"), "outcome"] *= 3
    span = "2027-03-12..2027-03-15"
    assert f"--sale {span}" in " ".join(design(history, days=28).notes)


def test_so_is_a_busy_month_that_the_history_has_only_once():
    history = samples.history(4, 400)
    history.loc[history["date"].between("2026-03-09", "2026-04-12"), "outcome"] *= 2
    assert "--sale 2027-03-08..2027-04-11" in " ".join(design(history).notes)


def test_each_day_shows_the_uplift_though_the_shares_are_unequal():
    plan = design(share=0.25)
    results = samples.results(plan, -0.3, noise=0)
    days = [
        day.uplift for day in sb.h2h.analyze(plan, results[results["date"] < "2027-03-29"]).timeline
    ]
    assert days[:28] == pytest.approx([-0.3] * 28, abs=0.005)


@pytest.mark.parametrize(
    "options", [{}, {"protocol": "time-only"}, {"share": 0.2, "history": samples.history(2, 21)}]
)
def test_no_step_leaves_a_live_campaign_without_a_location(options):
    plan = design(**options)
    for side, name in enumerate(plan.competitors):
        held, live, changes = set(), True, plan.changes(name)
        for day, date in enumerate(plan.dates):
            for action, geo in changes.loc[changes["Date"] == date, ["Action", "Location"]].values:
                live = {"pause": False, "resume": True}.get(action, live)
                held ^= {geo} - {""}
                assert held or not live
            assert held == set(plan.names[plan.to_b[:, day] == side]) and live == bool(held)


def test_google_ads_editor_gets_a_file_for_each_day_of_changes(tmp_path):
    targets = pd.DataFrame({"Criteria ID": [1, 2, 3], "Name": ["Ohio", "Utah", "Utah"]}).assign(
        **{"Canonical Name": ["Ohio,US", "Utah,US", "Utah,Iowa,US"], "Country Code": "US"},
        **{"Target Type": ["State", "State", "City"]},
    )
    history = samples.history(days=21, names=["Ohio", "Utah"]).rename(columns={"geo": "state"})
    options = {"protocol": "time-only", "geo_targets": targets, "days": 14}
    plan = design(history, campaigns=["Ours", "Theirs"], **options)
    plan.export(tmp_path)
    name, campaign = [("A", "Ours"), ("B", "Theirs")][int(plan.to_b[0, 0])]
    assert (tmp_path / f"editor-{name}-2027-03-08.csv").read_text().splitlines() == [
        "Campaign,Campaign status,Location ID,Location,Status",
        f"{campaign},Paused,,,",
        f'{campaign},,1,"Ohio,US",Removed',
        f'{campaign},,2,"Utah,US",Removed',
    ]
    design().export(tmp_path, overwrite=True)
    assert not list(tmp_path.glob("editor-*"))
