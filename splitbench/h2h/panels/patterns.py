"""The rhythms of a history, which decide how often swaps are needed."""

import math

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Integers
from splitbench.contract.protocol import Panel, daily_mean

_RECENT_DAYS = 364
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@attrs.frozen
class Patterns:
    """The last year of a history, summed over geos. Unknown figures are None.

    Attributes
    ----------
    first_day, last_day
        Of the whole history.
    weekdays
        Each weekday's level over the average day's, from Monday.
    weekly_trend
        The growth from one week to the next, as a share of the average day.
    """

    first_day: str
    last_day: str
    weekdays: tuple[float | None, ...] = attrs.field(converter=tuple[float | None, ...])
    weekly_trend: float | None


def weekday_of(dates: Array) -> Integers:
    """Each date's place in ``WEEKDAYS``."""
    weekday: Integers = (dates.astype(int) + 3) % 7  # 1 January 1970 was a Thursday
    return weekday


def measure_patterns(history: Panel) -> Patterns:
    """Regress each day's level on its weekday and on time."""
    outcome, dates = history.outcome[:, -_RECENT_DAYS:], history.dates[-_RECENT_DAYS:]
    # Against the usual total of the geos that reported, so that a gap is not taken for a dip.
    usual = daily_mean(outcome) @ ~np.isnan(outcome)
    day = np.flatnonzero(usual > 0)
    weekday = weekday_of(dates[day])
    levels, trend = [math.nan] * 7, None
    if len(day) >= 14:
        terms = np.column_stack([np.eye(7)[weekday], (day - day.mean()) / 7])
        level = np.nansum(outcome, axis=0)[day] / usual[day]
        *levels, trend = np.linalg.lstsq(terms, level, rcond=None)[0].tolist()
    seen = [x if trend is not None and n in weekday else None for n, x in enumerate(levels)]
    return Patterns(str(history.dates[0]), str(history.dates[-1]), tuple(seen), trend)
