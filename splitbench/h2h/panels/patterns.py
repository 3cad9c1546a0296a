"""The rhythms of a history: weekdays, the trend, yearly seasons and spikes."""

from collections.abc import Iterator

import attrs
import numpy as np
import pandas as pd

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.protocol import Panel, daily_mean

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

_YEAR = 364
#: A trend is told from a season once so many days can be compared with the year before.
_OVERLAP = 28
#: How far from its surroundings a season of at least a fortnight stands, and a spike of any length.
_SEASON, _SPIKE = 0.15, 0.25


@attrs.frozen
class Season:
    """Days of the latest year that stood ``level`` above the usual, as did the year before's."""

    first_day: str
    last_day: str
    level: float


@attrs.frozen
class Patterns:
    """A history summed over geos. Unknown figures are None.

    Attributes
    ----------
    first_day, last_day
        Of the whole history.
    weekdays
        Each weekday's level over the average day's in the last year, from Monday.
    weekly_trend
        The growth from one week to the next, as a share of the average day.
    year_on_year
        Whether the trend compares each week with that of the year before, so that no season can
        pass for one. It is then 0 unless most months agree on its sign.
    """

    first_day: str
    last_day: str
    weekdays: tuple[float | None, ...] = attrs.field(converter=tuple[float | None, ...])
    weekly_trend: float | None
    year_on_year: bool = False
    seasons: tuple[Season, ...] = ()


def weekday_of(dates: Array) -> Integers:
    """Each date's place in ``WEEKDAYS``."""
    weekday: Integers = (dates.astype(int) + 3) % 7  # 1 January 1970 was a Thursday
    return weekday


def measure_patterns(history: Panel) -> Patterns:
    """Regress each day's level on its weekday and on time, and compare it with the year before."""
    span = str(history.dates[0]), str(history.dates[-1])
    level, dates = _levels(history)
    day = np.flatnonzero(~np.isnan(level[-_YEAR:]))
    if len(day) < 14:
        return Patterns(*span, (None,) * 7, None)
    weekday = weekday_of(dates[-_YEAR:][day])
    terms = np.column_stack([np.eye(7)[weekday], (day - day.mean()) / 7])
    *means, trend = np.linalg.lstsq(terms, level[-_YEAR:][day], rcond=None)[0].tolist()
    weekdays = tuple(x if n in weekday and history.step == 1 else None for n, x in enumerate(means))
    smooth = _running_median(_less_weekdays(level, dates), 7)
    growth = smooth[_YEAR:] / smooth[:-_YEAR]
    if np.isfinite(growth).sum() < _OVERLAP:
        return Patterns(*span, weekdays, trend)
    months = growth[np.isfinite(growth)][::-_OVERLAP]
    agreed = abs(np.sign(months - 1).sum()) > 2 * np.sqrt(len(months)) or np.ptp(months) < abs(
        np.median(months) - 1
    )
    trend = float(np.nanmedian(growth) ** (1 / 52) - 1) if agreed else 0.0
    steady = smooth / (1 + trend) ** (np.arange(len(smooth)) / 7)
    steady = steady / np.nanmedian(steady[-_YEAR:]) - 1
    this, before = steady[_YEAR:], steady[:-_YEAR]
    shared = np.where(this * before > 0, np.sign(this) * np.fmin(abs(this), abs(before)), 0.0)
    seasons = [
        Season(str(dates[_YEAR + first]), str(dates[_YEAR + last]), float(this[days].mean()))
        for side in (1, -1)
        for first, last in _runs(side * shared > _SEASON, gap=7)
        if last - first >= 13
        for days in [first + np.flatnonzero(np.isfinite(this[first : last + 1]))]
    ]
    return Patterns(*span, weekdays, trend, True, tuple(seasons))


def spikes_within(history: Panel, dates: Array) -> list[tuple[Array, float]]:
    """The runs of these future ``dates`` that were spikes a year before, each with its height."""
    level, past = _levels(history)
    level = _less_weekdays(level, past)
    usual = _running_median(level, 8 * 7 + 1)
    # A rise of a month or two is a season if the year before had it. The first year cannot tell.
    usual = np.append(np.fmin(usual, _running_median(level, 26 * 7 + 1))[:_YEAR], usual[_YEAR:])
    height = level / usual - 1
    if not np.isfinite(height).any():
        return []
    unusual = height > max(_SPIKE, 6 * np.nanmedian(np.abs(height)))
    ahead = (dates - past[-1]).astype(int)
    then = len(past) - 1 + ahead - _YEAR * np.maximum(-(-ahead // _YEAR), 1)
    found = (then >= 0) & unusual[np.maximum(then, 0)]
    return [
        (dates[first : last + 1], float(np.nanmax(height[then[first : last + 1]])))
        for first, last in _runs(found, gap=1)
    ]


def seasons_within(patterns: Patterns, dates: Array) -> Iterator[tuple[Season, Array]]:
    """Each season that begins or ends within these future ``dates``, with its days among them."""
    for season in patterns.seasons:
        first, last = (np.datetime64(day, "D") for day in (season.first_day, season.last_day))
        inside = (dates - first).astype(int) % 365 <= (last - first).astype(int)
        if inside.any() and not inside.all():
            yield season, dates[inside]


def _levels(history: Panel) -> tuple[Floats, Array]:
    """Two years' daily totals, over the usual total of the geos that reported: a gap is no dip."""
    outcome = history.outcome[:, -2 * _YEAR :]
    usual = daily_mean(outcome[:, -_YEAR:]) @ ~np.isnan(outcome)
    level = np.nansum(outcome, axis=0) / np.where(usual > 0, usual, np.nan)
    return level, history.dates[-2 * _YEAR :]


def _less_weekdays(level: Floats, dates: Array) -> Floats:
    series = pd.Series(level).where(level > 0)
    return np.asarray(series / series.groupby(weekday_of(dates)).transform("median"))


def _running_median(values: Floats, days: int) -> Floats:
    return np.asarray(pd.Series(values).rolling(days, center=True, min_periods=1).median())


def _runs(marked: Array, gap: int) -> list[tuple[int, int]]:
    """The first and last index of each run, which may skip up to ``gap`` days at a time."""
    index = np.flatnonzero(marked)
    runs = np.split(index, np.flatnonzero(np.diff(index) > gap + 1) + 1)
    return [(int(run[0]), int(run[-1])) for run in runs if len(run)]
