"""What an absent row means: platforms omit days with nothing to report, and exports get lost."""

from typing import Literal, TypeAlias, get_args

import numpy as np

from splitbench.contract.arrays import Array, Floats
from splitbench.contract.errors import unknown_name
from splitbench.contract.protocol import Panel
from splitbench.tables.names import counted, listing

Absent: TypeAlias = Literal["auto", "zero", "missing"]

_RECENT_DAYS = 91
_MOST_MISSING = 1 / 3


def reported_days(panel: Panel) -> Array:
    """The days on which some geo has a figure."""
    return np.asarray(~np.isnan(panel.outcome).all(axis=0))


def low_volume(outcome: Floats) -> Array:
    """The geos for which a day with nothing is ordinary: one day in ten is under half the usual."""
    reported = outcome[:, ~np.isnan(outcome).all(axis=0)]
    begun = np.logical_or.accumulate(~np.isnan(reported), axis=1)[:, -_RECENT_DAYS:]
    recent = np.where(begun, np.nan_to_num(reported[:, -_RECENT_DAYS:]), np.inf)
    recent.sort(axis=1)
    geos, days = np.arange(len(outcome)), begun.sum(axis=1)
    low: Array = recent[geos, days // 10] <= 0.500001 * recent[geos, days // 2]
    return low


def fill_absent(
    panel: Panel, absent: Absent, low: Array, reported: Array
) -> tuple[Panel, list[str]]:
    """Put zeros where they are meant, and say what was done with every absent geo-day.

    ``auto`` takes zero for the ``low`` geos, where the day was ``reported`` for other geos.
    """
    if absent not in get_args(Absent):
        raise unknown_name("--absent", str(absent), get_args(Absent))
    gaps = np.isnan(panel.outcome)
    zero = gaps & {"zero": True, "missing": False, "auto": low[:, None] & reported}[absent]
    notes = []
    if zero.any():
        why = " These geos are small enough to have empty days; --absent missing leaves them out."
        notes.append(
            f"Absent and counted as zero: {describe(zero, panel)}.{why * (absent == 'auto')}"
        )
    missing = gaps & ~zero
    if missing.any():
        advice = " If nothing happened on those days, use --absent zero."
        notes.append(
            f"Missing and left out: {describe(missing, panel)}.{advice * (absent == 'auto')}"
        )
    broken = _broken_days(missing)
    if broken.any():
        notes.append(
            "Left out for every geo, since over a third of them are missing: "
            f"{listing(panel.dates[broken], 5)}."
        )
    filled = panel.transformed(lambda values: np.where(broken, np.nan, np.where(zero, 0.0, values)))
    return filled, notes


def _broken_days(missing: Array) -> Array:
    """Holidays and lost exports, on which the geos that remain have too little to stand against."""
    begun = np.logical_or.accumulate(~missing, axis=1)
    active = begun & np.logical_or.accumulate(~missing[:, ::-1], axis=1)[:, ::-1]
    many = (missing & active).sum(axis=0) > _MOST_MISSING * active.sum(axis=0)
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
