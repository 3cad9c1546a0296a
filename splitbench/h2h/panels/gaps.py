"""What an absent row means: platforms omit days with nothing to report, and exports get lost."""

from collections.abc import Sequence
from typing import Literal, TypeAlias, get_args

import numpy as np
from scipy import special

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.errors import unknown_name
from splitbench.contract.protocol import Panel, daily_mean
from splitbench.h2h.panels.patterns import WEEKDAYS, weekday_of
from splitbench.phrases import counted, listing

Absent: TypeAlias = Literal["auto", "zero", "missing"]

_RECENT_DAYS = 91
_MOST_MISSING = 1 / 3
_NOTABLE = 0.2
_TOO_RARE = 1e-3


def reported_days(panel: Panel) -> Array:
    """The days on which some geo has a figure."""
    return np.asarray(~np.isnan(panel.outcome).all(axis=0))


def closed_weekdays(panel: Panel) -> tuple[str, ...]:
    """The days of the week on which no geo has lately had anything."""
    weekday = weekday_of(panel.dates[-_RECENT_DAYS:])
    busy = np.nan_to_num(panel.outcome[:, -_RECENT_DAYS:]).any(axis=0)
    closed = (np.bincount(weekday, minlength=7) >= 2) & (np.bincount(weekday, busy, 7) == 0)
    return tuple(WEEKDAYS[day] for day in np.flatnonzero(closed)) if busy.any() else ()


def closed_days(panel: Panel, weekdays: Sequence[str]) -> Array:
    """The days of those ``weekdays`` that indeed have no figure."""
    closed: Array = np.isin(WEEKDAYS, weekdays)[weekday_of(panel.dates)] & ~reported_days(panel)
    return closed


def low_volume(panel: Panel) -> Array:
    """The geos for which a day with nothing is ordinary.

    A weak weekday or a noisy revenue does not make it so: the geo must have come close to nothing.
    """
    days = np.flatnonzero(np.nan_to_num(panel.outcome).any(axis=0))[-_RECENT_DAYS:]
    begun = np.logical_or.accumulate(~np.isnan(panel.outcome), axis=1)[:, days]
    recent = [metric[:, days] for metric in panel.compared]
    return np.asarray(np.any([counts_to_one(m) | _often_empty(m, begun) for m in recent], axis=0))


def counts_to_one(values: Floats) -> Array:
    """The geos whose figures go in steps, as counts do in any unit, and have been just one step."""
    ordered = np.sort(np.where(values > 0, values, np.nan), axis=1)
    steps = np.diff(ordered, axis=1)
    steps[~(steps > 1e-9 * ordered[:, 1:])] = np.inf
    one_step = np.isclose(steps.min(axis=1, initial=np.inf) / ordered[:, 0], 1)
    counts: Array = one_step & (np.isfinite(steps).sum(axis=1) >= 2)
    return counts


def _often_empty(values: Floats, begun: Array) -> Array:
    """A day was empty, and one in ten is under half the geo's usual share of the day's total."""
    values = np.nan_to_num(values)
    total = np.abs(values).sum(axis=0)
    shares = np.sort(np.where(begun, values / np.where(total > 0, total, 1.0), np.inf), axis=1)
    geos, days = np.arange(len(values)), begun.sum(axis=1)
    uneven = shares[geos, days // 10] <= 0.500001 * shares[geos, days // 2]
    low: Array = uneven & (((values == 0) & begun).any(axis=1) | (days == 0))
    return low


def one_sided(volume: Floats, due: Array, to_b: Array) -> Array:
    """The geos where one competitor has too many empty days to be merely the weaker.

    Halving a small count takes the chance of an empty day to its square root. That much is allowed,
    and more where the competitor's other days are lower too.
    """
    days, gaps, totals = (
        np.array([(cells * (due & (to_b == side))).sum(axis=1) for side in (False, True)])
        for cells in (due, volume == 0, volume)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        busy_day = totals / (days - gaps)
        weaker = np.fmin(busy_day / busy_day[::-1], 1)
    chance = ((gaps[::-1] + 1) / (days[::-1] + 2)) ** (weaker / 2)
    lopsided: Array = (special.bdtrc(gaps - 1, days, chance) < _TOO_RARE / len(due)).any(axis=0)
    return lopsided


def fill_absent(
    panel: Panel, absent: Absent, ordinary: Array, aside: Array
) -> tuple[Panel, list[str]]:
    """Put zeros where they are meant, and say what was done with every absent geo-day.

    ``auto`` takes zero where an empty day is ``ordinary``. Geo-days that are set ``aside`` become
    unknown without a word. A ratio with one blank figure is absent, and as a zero keeps the other.
    """
    if absent not in get_args(Absent):
        raise unknown_name("--absent", str(absent), get_args(Absent))
    blank = np.isnan(panel.compared).any(axis=0)
    gaps = blank & ~aside
    zero = gaps & (ordinary if absent == "auto" else absent == "zero")
    notes = []
    if zero.any():
        why = " They had spend, or are in geos small enough to have empty days. See --absent."
        notes.append(
            f"Absent and counted as zero: {describe(zero, panel)}.{why * (absent == 'auto')}"
        )
    missing = gaps & ~zero
    if missing.any():
        advice = " If nothing happened on those days, use --absent zero."
        notes.append(
            f"Missing and left out: {describe(missing, panel)}.{advice * (absent == 'auto')}"
        )
    panel = panel.transformed(lambda values: np.where(zero & np.isnan(values), 0.0, values))
    broken = _broken_days(missing, blank & ~zero, daily_mean(np.abs(panel.outcome)))
    if broken.any():
        notes.append(
            "Left out for every geo, since over a third of them are missing: "
            f"{listing(panel.dates[broken], 5)}."
        )
    unknown = missing | broken | aside
    return panel.transformed(lambda values: np.where(unknown, np.nan, values)), notes


def _broken_days(missing: Array, unknown: Array, size: Floats) -> Array:
    """Holidays and lost exports, on which the geos that remain have too little to stand against."""
    begun = np.logical_or.accumulate(~unknown, axis=1)
    active = begun & np.logical_or.accumulate(~unknown[:, ::-1], axis=1)[:, ::-1]
    many = (missing & active).sum(axis=0) > _MOST_MISSING * active.sum(axis=0)
    many &= size @ (missing & active) > _NOTABLE * size.sum()
    broken: Array = many & ~missing.all(axis=0)
    return broken


def describe(cells: Array, panel: Panel) -> str:
    """Count some geo-days, and name the whole days, whole geos and others among them."""
    days = cells.all(axis=0) & (len(cells) > 1)
    rest = cells & ~days
    geos = cells.all(axis=1) & rest.any(axis=1)
    rest[geos] = False
    parts = [f"every geo on {listing(panel.dates[days], 5)}"] if days.any() else []
    if geos.any():
        parts.append(f"every day of {listing(panel.geos[geos], 5)}")
    some = []
    for geo in np.argsort(-rest.sum(axis=1), kind="stable")[: rest.any(axis=1).sum()]:
        dates = panel.dates[rest[geo]]
        when = f"on {listing(dates)}" if len(dates) <= 2 else f"on {len(dates):,} days"
        some.append(f"{panel.geos[geo]} {when}")
    parts += [listing(some, 4)] if some else []
    return f"{counted(int(cells.sum()), 'geo-day')} ({'; '.join(parts)})"
