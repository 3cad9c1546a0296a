import numpy as np
import pandas as pd
import pytest

import splitbench as sb
from splitbench.h2h.panels.patterns import measure_patterns
from tests.h2h import samples

HISTORY = samples.history(days=27)
CITIES = samples.history(days=27, names=["Ambato", "São Paulo", "Quito", "zone 11", "zone 12"])


def test_patterns_recover_the_markets_weekdays_and_trend():
    market = sb.h2h.simulate_market(trend=0.52, seasonality=0.2, sale=1.0)
    patterns = measure_patterns(market.history(364))
    assert patterns.weekdays[5] == pytest.approx(0.8, abs=0.01)
    assert patterns.weekly_trend == pytest.approx(0.01 / 1.26, rel=0.03)


@pytest.mark.parametrize(
    "names",
    [
        ("location", "date", "Y"),
        ("geo", "date", "response"),
        ("geo", "date", "sales"),
        ("City", "Day", "Conv. value"),
    ],
)
def test_the_columns_of_geolift_and_google_are_known(names):
    frame = samples.history(days=21).set_axis(names, axis=1).assign(cost=1.0)
    found = sb.h2h.read_history(frame)
    assert found.columns["outcome"] == names[2] and found.panel.denominator is None


def test_a_total_is_not_a_geo():
    found = sb.h2h.read_history(samples.history(days=21, names=["Total", "north", "south"]))
    assert list(found.panel.geos) == ["north", "south"] and "Total" in found.notes[0]


def test_absent_days_are_zero_only_in_small_geos_and_always_reported():
    frame = samples.history(days=21)
    absent = (frame["geo"] == "g09") & (frame.index % 3 == 1) | (frame.index == 5)
    found = sb.h2h.read_history(frame[~absent])
    assert np.isnan(found.panel.outcome[0, 5]) and found.panel.outcome[9, 1] == 0
    assert "as zero: 7 geo-days (g09" in found.notes[0]
    assert "left out: 1 geo-day (g00 on 2027-02-13)" in found.notes[1]


def test_a_day_without_the_small_geos_is_kept_for_the_large_one():
    history = HISTORY.assign(outcome=HISTORY["outcome"].where(HISTORY["geo"] != "g00", 1e5))
    lost = (history["date"] == "2027-02-10") & (history["geo"] != "g00")
    assert not np.isnan(sb.h2h.read_history(history[~lost]).panel.outcome[0]).any()


@pytest.mark.parametrize(
    ("row", "typed"), [(3, "Ambato."), (3, "Ambto"), (3, "Ambado"), (30, "Sao Paulo")]
)
def test_a_mistyped_geo_is_refused_in_a_history(row, typed):
    history = CITIES.copy()
    history.loc[row, "geo"] = typed
    with pytest.raises(sb.InputError, match=f"'{typed}' .on 2027-02-05. looks like"):
        sb.h2h.read_history(history)
    assert len(sb.h2h.read_history(history, exclude=[typed]).panel.geos) == 5


def test_other_names_are_geos_and_one_with_a_single_day_is_pointed_out():
    history = CITIES.copy()
    history.loc[history["geo"].eq("zone 11").idxmax(), "geo"] = "zone 13"
    history = pd.concat([history, CITIES[CITIES["geo"] == "Quito"].assign(geo="Quita")])
    found = sb.h2h.read_history(history)
    assert len(found.panel.geos) == 7 and "one day at most: zone 13" in found.notes[0]
