"""Results that cannot be compared name no winner, and those that can are read in any shape."""

import attrs
import numpy as np
import pandas as pd
import pytest

import splitbench as sb
from splitbench.cli.main import main
from tests.h2h import samples

analyze = sb.h2h.analyze
STATES = ["Alabama", "Georgia", "Idaho", "Maine", "Nevada", "Ohio", "Texas", "Utah"]


def design(metric="conversions", **options):
    history = samples.history(days=21, names=STATES).rename(columns={"outcome": metric})
    return sb.h2h.design(history, start=samples.START, seed=1, **options)


@pytest.fixture(scope="module")
def plan():
    return design()


@pytest.fixture
def results(plan):
    return samples.results(plan).rename(columns={"outcome": "conversions"})


def by_vendor(results):
    return {name: rows.drop(columns="competitor") for name, rows in results.groupby("competitor")}


def same(first, second):
    return attrs.astuple(first.uplift) == pytest.approx(attrs.astuple(second.uplift))


@pytest.mark.parametrize("other", ["clicks", "Conv. value", "All conv."])
def test_another_metric_needs_the_users_word(plan, results, other):
    renamed = results.rename(columns={"conversions": other})
    assert "where the plan had" in analyze(plan, renamed).reason
    assert analyze(plan, renamed, columns={"outcome": other}).winner == "B"
    mixed = by_vendor(results) | {"B": by_vendor(renamed)["B"]}
    assert "not one metric" in analyze(plan, mixed).reason


@pytest.mark.parametrize(
    "dress",
    [
        lambda rows, code: rows.assign(**{"Currency code": code}),
        lambda rows, code: rows.rename(columns={"revenue": f"Revenue ({code})"}),
        lambda rows, code: rows.rename(columns={"revenue": f"revenue_{code.lower()}"}),
    ],
)
def test_currencies_are_known_by_a_column_or_a_heading(dress):
    plan = design("revenue")
    tables = by_vendor(samples.results(plan).rename(columns={"outcome": "revenue"}))
    for code, winner in (("USD", "B"), ("CAD", None)):
        found = analyze(plan, {"A": dress(tables["A"], "USD"), "B": dress(tables["B"], code)})
        assert found.winner == winner and ("CAD, USD" in str(found.reason)) == (winner is None)


def test_spend_in_two_currencies_or_unreadable_is_left_out_of_a_verdict_on_conversions(
    plan, results
):
    for cost, note in (("€9", "several currencies"), ("ask Bo", "could not be read")):
        found = analyze(
            plan, results.assign(cost=np.where(results["competitor"] == "A", "$9", cost))
        )
        assert found.winner == "B" and len(found.metrics) == 1 and note in found.notes[0]


@pytest.mark.parametrize("filling", ["zeros of one competitor", "copies"])
def test_a_sheet_that_was_filled_in_advance_is_unfinished(plan, results, filling):
    later, results["conversions"] = results["date"] > "2027-04-22", results["conversions"].round()
    copies = results["conversions"].mask(later).groupby(results["geo"]).ffill()
    zeros = results["conversions"].mask(later & (results["competitor"] == "A"), 0)
    found = analyze(plan, results.assign(conversions=copies if filling == "copies" else zeros))
    assert found.verdict == "unfinished" and "reach 2027-04-22" in found.reason


def test_a_cost_per_conversion_waits_for_its_conversions(plan, results):
    results.loc[results["date"] > "2027-04-22", "conversions"] = 0
    ratio = {"outcome": "cost", "denominator": "conversions"}
    assert analyze(plan, results.assign(cost=results.index), columns=ratio).verdict == "unfinished"


@pytest.mark.parametrize("competitor", ["A", "B"])
def test_one_wild_cell_decides_nothing(plan, results, competitor):
    cell = ((results["geo"] == "Idaho") & (results["competitor"] == competitor)).idxmax()
    results.loc[cell, "conversions"] = 99_999
    found = analyze(plan, results)
    assert found.verdict == "unreliable" and "99,999 in Idaho" in found.reason
    assert analyze(plan, results, cap=np.inf).verdict != "unreliable"
    capped = analyze(design(cap=3), results)
    median = results.loc[results["geo"] == "Idaho", "conversions"].quantile(0.5, "lower")
    results.loc[cell, "conversions"] = 3 * median
    assert capped.winner == "B" and same(capped, analyze(plan, results, cap=np.inf))


def test_a_sale_in_every_geo_is_not_wild(plan, results):
    results.loc[results["date"] == "2027-03-19", "conversions"] *= 4
    assert "far outside" not in str(analyze(plan, results))


def test_a_cap_does_not_collapse_on_a_geo_of_mostly_zeros():
    plan = design(cap=3)
    results = samples.results(plan).assign(outcome=lambda r: r["outcome"] * (r.index % 3 == 0))
    assert same(*(analyze(plan, results, absent="zero", cap=cap) for cap in (None, np.inf)))


def test_downloads_with_their_own_columns_filters_and_names(plan, results, tmp_path, capsys):
    google, meta = by_vendor(results.assign(cost=10.0)).values()
    google = google.set_axis(["Day", "Region (Matched)", "Conversions", "Cost"], axis=1)
    google["Region (Matched)"] += ", United States"
    pd.concat(google.assign(Campaign=n) for n in ("test", "brand")).to_csv(tmp_path / "g.csv")
    meta = meta.set_axis(["Reporting starts", "Region", "Results", "Amount spent (USD)"], axis=1)
    meta.assign(**{"Reporting ends": meta["Reporting starts"]}).to_csv(tmp_path / "m.csv")
    plan.save(tmp_path / "plan.json")
    files = [f"{tmp_path}/plan.json", f"A={tmp_path}/g.csv", f"B={tmp_path}/m.csv"]
    assert main(["h2h", "analyze", *files, "--where", "A:Campaign = 'test'"]) == 0
    printed = capsys.readouterr().out
    assert "B wins" in printed and "cost per conversion" in printed
    assert str(analyze(plan, by_vendor(results))).splitlines()[3] in printed


def test_two_places_of_one_name_are_not_both_the_plans(plan, results):
    country = results[results["geo"] == "Georgia"].assign(geo="Georgia, Asia")
    found = analyze(plan, pd.concat([results, country]))
    assert same(found, analyze(plan, results)) and "Georgia, Asia" in found.notes[0]


@pytest.mark.parametrize(("index", "columns"), [("date", "geo"), ("geo", "date")])
def test_wide_tables(plan, results, tmp_path, index, columns):
    wide = results.pivot(index=index, columns=columns, values="conversions")
    wide = wide.rename_axis({"geo": "Shop", "date": "Day"}[index])
    wide.assign(Total=wide.sum(axis=1)).to_csv(tmp_path / "wide.csv")
    totals = results.drop(columns="competitor")
    assert same(analyze(plan, tmp_path / "wide.csv"), analyze(plan, totals))


def test_weekly_rows(plan, results):
    weeks = results.groupby([results["date"].dt.to_period("W").dt.start_time, "geo"])
    weeks = weeks["conversions"].sum().reset_index()
    found = analyze(plan, weeks)
    assert found.uplift.estimate == pytest.approx(analyze(plan, results).uplift.estimate, abs=1e-3)
    ends = weeks.assign(date=weeks["date"] + pd.Timedelta(days=6))
    assert same(analyze(plan, ends.rename(columns={"date": "Week ending"})), found)
    with pytest.raises(sb.InputError, match="covers a week, within which"):
        analyze(plan, ends)
    with pytest.raises(sb.InputError, match="leaves no day"):
        analyze(plan, weeks, washout=2)


def test_the_whole_decision_matches_figures_without_noise(plan):
    orders, value, cost = (samples.results(plan, u, 0)["outcome"] for u in (0.1, 0.32, 0.2))
    found = analyze(plan, plan.schedule.assign(cost=5 * cost, sales=40 * value, conversions=orders))
    expected = {
        "conversions": (3000 * 36 / 35, 0.1),
        "revenue": (40 * 3000 * 36 / 35, 0.32),
        "spend": (5 * 3000 * 36 / 35, 0.2),
        "cost per conversion": (5, 1.2 / 1.1 - 1),
        "return on spend": (8, 0.1),
    }
    assert [each.kind for each in found.metrics] == list(expected)
    for each in found.metrics:
        assert (each.a, each.uplift.estimate) == pytest.approx(expected[each.kind])
    assert found.metrics[0].yearly.estimate == pytest.approx(365 * 300 * 36 / 35)
    for parts in (found.geos, found.timeline):
        assert [part.uplift for part in parts] == pytest.approx([0.1] * len(parts), abs=0.005)


@pytest.mark.parametrize("heading", ["{who} {what}", "{what}_{who}", "{what} ({who})"])
@pytest.mark.parametrize("idle", [np.nan, 0])
def test_a_column_for_each_competitor(plan, results, heading, idle):
    results["cost"] = 7 * results["conversions"] * np.where(results["competitor"] == "B", 1.3, 1)
    table = results.pivot(index=["date", "geo"], columns="competitor").fillna(idle)
    table.columns = [heading.format(who=who, what=what) for what, who in table.columns]
    found = analyze(plan, table.reset_index())
    assert same(found, analyze(plan, by_vendor(results)))
    assert found.metrics[-1].uplift.estimate == pytest.approx(0.3)


def test_such_columns_may_have_just_the_names_but_not_another_metric(plan, results):
    table = results.pivot(index=["date", "geo"], columns="competitor", values="conversions")
    assert same(analyze(plan, table.reset_index()), analyze(plan, by_vendor(results)))
    clicks = table.add_suffix(" clicks").reset_index()
    assert "where the plan had" in analyze(plan, clicks).reason


@pytest.mark.parametrize("heading", ["revenue_{}", "{} revenue", "Revenue ({})", "Revenue in {}"])
def test_a_heading_may_name_its_currency_anywhere(heading):
    plan = design("revenue")
    tables = by_vendor(samples.results(plan))
    for codes, winner in ((["sek", "nok"], None), (["sek", "SEK"], "B")):
        named = {
            name: table.rename(columns={"outcome": heading.format(code)})
            for (name, table), code in zip(tables.items(), codes, strict=True)
        }
        found = analyze(plan, named)
        assert found.winner == winner and (winner or "NOK, SEK" in found.reason)


@pytest.mark.parametrize("column", ["Account currency", "ccy", "Währung"])
def test_so_may_any_column_of_currencies_which_counts_ignore(results, column):
    results[column] = np.where(results["competitor"] == "B", "PLN", "CZK")
    for metric, winner in (("revenue", None), ("sign_ups", "B")):
        renamed = results.rename(columns={"conversions": metric})
        assert analyze(design(metric), renamed).winner == winner


def test_a_spreadsheets_subtotals_are_left_out(plan, results):
    by_geo = results.groupby("geo", as_index=False)["conversions"].sum()
    subtotals = by_geo.assign(geo=by_geo["geo"] + " Total"), results.assign(competitor="Total")
    assert same(analyze(plan, pd.concat([results, *subtotals])), analyze(plan, results))


@pytest.mark.parametrize("within", [["geo"], ["geo", "competitor"]])
def test_running_totals_name_no_winner(plan, results, within):
    results["conversions"] = results.groupby(within)["conversions"].cumsum()
    assert "running totals" in analyze(plan, results).reason


def test_a_last_week_that_is_not_over_is_unfinished(plan, results):
    days = results[results["date"] < "2027-04-23"]
    week = days["date"].dt.to_period("W").dt.start_time
    weekly = days.groupby([week, "geo", "competitor"])["conversions"].sum().reset_index()
    assert analyze(plan, weekly).verdict == "unfinished"


def test_once_a_test_is_final_its_last_zeros_with_spend_are_real():
    history = samples.history(days=21, names=STATES)
    plan = sb.h2h.design(
        history.assign(date=history["date"] - pd.Timedelta(days=728)), start="2025-03-03", seed=1
    )
    results = samples.results(plan).assign(cost=100.0)
    results.loc[(results["competitor"] == "B") & (results["date"] >= "2025-04-21"), "outcome"] = 0
    assert analyze(plan, results).verdict == "unfinished"
    found = analyze(plan, results, final=True)
    assert found.missing == 0 and found.uplift.estimate < 0


def test_the_cause_is_named_for_swapped_files_and_for_a_figure_that_leaves_no_estimate(
    plan, results
):
    of_a, of_b = by_vendor(results).values()
    assert "names swapped" in analyze(plan, {"A": of_b, "B": of_a}).reason
    results.loc[of_a.index[0], "conversions"] = -999_999
    assert "-999,999 in" in analyze(plan, results).reason


def test_a_weekly_download_may_also_spell_each_week_as_a_span(plan, results):
    week = results["date"].dt.to_period("W")
    weekly = results.groupby([week, "geo", "competitor"])["conversions"].sum().reset_index()
    first, last = (weekly["date"].dt.asfreq("D", end).astype(str) for end in ("start", "end"))
    spans = {"Week": first + " - " + last, "Reporting starts": first, "Reporting ends": last}
    download = weekly.drop(columns="date").rename(columns={"geo": "Town/City"}).assign(**spans)
    assert same(analyze(plan, download), analyze(plan, weekly.assign(date=first)))


def test_a_column_of_the_competitors_names_is_known_by_them(plan, results):
    swapped = results.drop(columns="competitor").assign(
        Platform=results["competitor"].map({"A": "b", "B": "a"})
    )
    assert "names swapped" in analyze(plan, swapped).reason


def test_a_competitors_name_may_be_typed_loosely(plan, results):
    typed = results["competitor"].mask(results.index == 0, results["competitor"] + ".")
    assert same(analyze(plan, results.assign(competitor=typed)), analyze(plan, results))


def test_an_account_whose_dates_are_a_day_behind_loses_no_day_to_zeros(plan, results):
    tables = by_vendor(results.assign(cost=results["conversions"] * 2))
    tables["B"]["date"] += pd.Timedelta(days=1)
    assert analyze(plan, tables).uplift.estimate == pytest.approx(0.1, abs=0.01)
