"""Stopping rules on units that have a date of entry."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import splitbench as sb
from splitbench_plugins.units import cuped
from tests.reduction.helpers import corpus, reduce

EXPERIMENTS, UNITS, RULE = 60, 2000, "fixed-horizon:fraction=0.5"


@pytest.fixture(scope="module")
def fading():
    """Units of the first half gain 0.3, and those of the second lose 0.5."""
    rng, size = np.random.default_rng(0), EXPERIMENTS * UNITS
    day, treated = rng.integers(10, size=size), rng.random(size) < 0.5
    return pd.DataFrame(
        {
            "experiment": np.arange(size) // UNITS,
            "unit": np.arange(size),
            "arm": np.where(treated, "treatment", "control"),
            "date": np.datetime64("2024-03-01") + day.astype("timedelta64[D]"),
            "outcome": treated * np.where(day < 5, 0.3, -0.5) + rng.standard_normal(size),
        }
    )


def value(table, names=(RULE,), **options):
    board = sb.leaderboard(table, names, looks=4, cache=False, **options).boards[0]
    assert not board.failed
    return board[names[0]].performance


@pytest.mark.parametrize("alpha", [0.9, 1])
def test_a_rule_that_stops_early_pays_for_an_effect_that_fades(fading, alpha):
    chance = stats.norm.cdf(0.3 / np.sqrt(4 / (alpha * UNITS / 2)) - 1.96)
    found = value(fading, alpha=alpha, hindsight=True)
    assert found.estimate == pytest.approx(-0.1 * chance, abs=3 * found.std_error)
    assert abs(value(fading.drop(columns="date"), alpha=alpha).estimate) < 0.005


@pytest.mark.parametrize("dropped", [[], ["unit"]])
def test_row_order_does_not_matter_and_plain_rules_keep_their_numbers(fading, dropped):
    table = fading[: 12 * UNITS].drop(columns=dropped)
    found = value(table, ["naive-peeking"]).estimate
    assert value(table[::-1], ["naive-peeking"]).estimate == pytest.approx(found, rel=1e-9)
    plain = sb.leaderboard(table, ["positive"], cache=False).boards[0]["positive"].performance
    assert value(table, ["positive"]).estimate == plain.estimate


def test_a_unit_enters_on_its_first_date(fading):
    table = fading[: 12 * UNITS]
    later = table.assign(date=np.datetime64("2024-04-01"), outcome=0.0)
    assert value(pd.concat([later, table])).estimate == pytest.approx(value(table).estimate)


def test_a_unit_without_a_date_is_refused(fading):
    table = fading[: 12 * UNITS].assign(date=lambda t: t.date.mask(t.index == 7))
    with pytest.raises(sb.InputError, match="no date of entry"):
        value(table)


def test_a_checksum_follows_the_dates_and_nothing_else():
    frame = corpus(2, outcome="revenue").drop(columns="unit").assign(date=lambda f: f.index % 7)

    def checksum(rows, *reducers, **options):
        return reduce(rows, *reducers, **{"looks": 4, **options}).groups[0][0].checksums["arrivals"]

    expected = checksum(frame)
    assert checksum(frame[::-1], cuped, seed=3, looks=2) == pytest.approx(expected, rel=1e-12)
    assert (abs(checksum(frame.assign(date=6 - frame.date)) / expected - 1) > 1e-3).all()
