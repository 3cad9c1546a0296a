"""Tables as people keep them give the plain table's panel."""

import numpy as np
import pandas as pd
import pytest

import splitbench as sb
from tests.h2h import samples

LONG = samples.history(5, 28)
WIDE = LONG.pivot(index="date", columns="geo", values="outcome").reset_index()
WEEKS = LONG.groupby([LONG["date"].dt.to_period("W"), "geo"])["outcome"].sum().reset_index()
FIRST, LAST = WEEKS["date"].dt.start_time, WEEKS["date"].dt.end_time.dt.normalize()


def same(table, expected=LONG, **options):
    found, plain = sb.h2h.read_history(table, **options).panel, sb.h2h.read_history(expected).panel
    return all(np.array_equal(getattr(found, x), getattr(plain, x)) for x in ("dates", "outcome"))


@pytest.mark.parametrize(
    "more",
    [
        {"Year": 2027, "Week": 9, "Day of week": WIDE["date"].dt.day_name()},
        {"Remarks": "checked", "Notes": None},
        {"Total US": 1.0},
        {"National": WIDE.iloc[:, 1:].sum(axis=1).round()},
    ],
)
def test_a_wide_tables_other_columns_are_no_geos(more):
    assert same(WIDE.assign(**more))


def test_a_geo_that_adds_up_the_others_is_excluded_and_one_that_is_just_as_large_is_not():
    whole = LONG.groupby("date", as_index=False)["outcome"].sum().assign(geo="United States")
    assert sb.h2h.read_history(pd.concat([LONG, whole])).excluded == ("United States",)
    whole["outcome"] *= np.random.default_rng(0).lognormal(0, 0.03, len(whole))
    assert not sb.h2h.read_history(pd.concat([LONG, whole])).excluded


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("Calendar week", FIRST),
        ("W/E", LAST),
        ("week_ending", LAST),
        ("Week", FIRST.dt.strftime("%G-W%V")),
        ("Week", FIRST.astype(str) + " - " + LAST.astype(str)),
    ],
)
def test_ways_to_write_a_week(heading, cells):
    table = WEEKS.drop(columns="date").assign(**{heading: cells})
    assert same(table, WEEKS.assign(date=FIRST), columns={"date": heading})


def test_headings_and_currencies_may_be_typed_loosely():
    table = LONG.rename(columns={"geo": "Region （User location）"})
    assert same(table.assign(currency=np.resize(["USD", "usd.", "ＵＳＤ"], len(table))))
