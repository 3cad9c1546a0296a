"""Ordinary files that once gave the wrong vendor or no answer. All are synthetic."""

import json
from pathlib import Path

import pandas as pd
import pytest

import splitbench as sb
from splitbench.cli.main import main

CASES = Path(__file__).parent / "cases"


def analyze(results, **options):
    results = CASES / results if isinstance(results, str) else results
    return sb.h2h.analyze(CASES / "plan.json", results, **options)


def words(result):
    return " ".join(str(result).split())


def test_zeros_on_days_with_spend_are_real():
    found = analyze("real-zeros.csv")
    assert (found.winner, found.fingerprint) == ("Acme", "3f6f0c209355")
    assert found.uplift.estimate == pytest.approx(-0.1, abs=0.01)


def test_so_are_blanks_and_without_the_spend_they_give_no_winner():
    results = pd.read_csv(CASES / "real-zeros.csv")
    blanks = results.assign(conversions=results["conversions"].where(results["conversions"] > 0))
    assert analyze(blanks).uplift == analyze(results).uplift
    for unsure in (results, blanks, blanks.dropna()):
        found = analyze(unsure.drop(columns="cost"))
        assert found.verdict == "unreliable" and "--absent zero" in found.reason
    assert analyze(results.drop(columns="cost"), absent="zero").winner == "Acme"


def test_more_conversions_for_yet_more_spend_gives_both_facts():
    found = analyze("spend.csv")
    conversions, spend, cost = found.metrics
    assert (conversions.favours, spend.favours, cost.favours) == ("Bolt", None, "Acme")
    assert spend.uplift.estimate == pytest.approx(0.3)
    assert cost.uplift.low < 1.3 / 1.1 - 1 < cost.uplift.high
    assert spend.yearly.estimate == pytest.approx(20 * 300 * 365)
    assert "Bolt spent 30% more. Acme is cheaper." in words(found)


@pytest.mark.parametrize(("flags", "winner"), [([], "Acme"), (["--higher-is-better"], "Bolt")])
def test_the_dearer_vendor_does_not_win_on_cost_per_conversion(capsys, flags, winner):
    files = [str(CASES / name) for name in ("plan.json", "spend.csv")]
    ratio = ["--column", "outcome=cost", "--column", "denominator=conversions"]
    assert main(["h2h", "analyze", *files, *ratio, *flags, "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["winner"] == winner


def test_two_currencies_give_a_message():
    found = analyze("two-currencies.csv", columns={"outcome": "revenue"})
    assert found.winner is None and "several currencies ($, €)" in found.reason
    assert analyze("two-currencies.csv").winner is None


def test_trailing_zeros_are_unfinished():
    found = analyze("trailing-zeros.csv")
    assert found.verdict == "unfinished" and "reach 2027-04-21" in found.reason


@pytest.mark.parametrize("pooled", [False, True])
def test_a_lag_is_seen_and_allowed_for(pooled):
    results = pd.read_csv(CASES / "lagged.csv")
    if pooled:
        results = results.groupby(["geo", "date"], as_index=False)["conversions"].sum()
    found = analyze(results)
    assert found.winner == "Bolt" and found.uplift.low < 0.1 < found.uplift.high
    assert found.uplift.estimate == pytest.approx(0.1, abs=0.015)
    assert 1 < found.lag.mean_days < 3 and "Conversions lag" in words(found)
    assert (found.off_plan, found.lost) == (0, 0) and "wrong competitor" not in words(found)


def test_a_busy_winter_is_a_season_and_no_trend():
    plan = sb.h2h.design(CASES / "busy-winters.csv", start="2027-10-04", seed=1)
    assert plan.patterns.weekly_trend == 0 and "there is no trend" in words(plan)
    assert "1 November to 30 December, runs +60%" in words(plan)
    assert "to 2027-11-28 the test is in a season" in words(plan)


@pytest.mark.parametrize("name", ["google-ads.csv", "meta-ads.csv", "ga4.csv"])
def test_downloads_are_read_as_they_are(name):
    listed = pd.read_csv(CASES / "meta-ads.csv").dropna()
    expected = listed.pivot(index="Region", columns="Reporting starts", values="Purchases")
    panel = sb.h2h.read_history(CASES / name).panel
    assert list(panel.geos) == list(expected.index) and (panel.outcome == expected).all(axis=None)


def test_dmas_do_not_get_the_ids_of_cities():
    plan = sb.h2h.design(CASES / "dma.csv", geo_targets=CASES / "geotargets.csv", seed=1)
    assert not any(geo.target for geo in plan.geos) and not plan.campaigns
    assert "the geos are DMAs" in words(plan)
