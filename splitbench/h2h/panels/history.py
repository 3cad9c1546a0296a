"""The advertiser's past days, ready for a protocol: gaps settled, geos excluded and tied."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.errors import InputError
from splitbench.contract.protocol import RECENT_DAYS, Panel
from splitbench.h2h.panels.currencies import are_mixed
from splitbench.h2h.panels.gaps import (
    Absent,
    closed_days,
    closed_weekdays,
    fill_absent,
    low_volume,
    reported_days,
)
from splitbench.h2h.panels.market import DEMO, Market, demo_market
from splitbench.h2h.panels.records import calendar, panel_of, read_records
from splitbench.h2h.panels.spellings import find_places, misspellings, name_key
from splitbench.phrases import listing
from splitbench.tables.names import is_total

#: Reports list these among their locations, and none can be targeted.
_NOT_PLACES = {"all", "(not set)", "(other)", "unknown", "unspecified", "--"}


@attrs.frozen(eq=False, kw_only=True)
class GeoHistory:
    """A history as it was understood.

    Attributes
    ----------
    panel
        What protocols see, in which tied geos are one row.
    members
        The same with a row for each geo.
    row
        The row of ``panel`` that each geo belongs to.
    low_volume
        Whether an absent day of each geo is taken as zero by default.
    market
        The model behind it, if it was simulated.
    """

    panel: Panel
    members: Panel
    row: Integers
    low_volume: Array
    columns: Mapping[str, str]
    excluded: tuple[str, ...]
    notes: tuple[str, ...]
    market: Market | None


def read_history(
    source: Any,
    *,
    exclude: Iterable[str] = (),
    tie: Iterable[Sequence[str]] = (),
    balance: Sequence[str] = (),
    absent: Absent = "auto",
    sum_repeats: bool = False,
    before: np.datetime64 | None = None,
    **reading: Any,
) -> GeoHistory:
    """Read a table of each geo's days or weeks, long or wide, as an ad platform saves it.

    Parameters
    ----------
    source
        A file or frame with ``date``, ``geo`` and ``outcome``, a :class:`Market`, or ``"demo"``.
    exclude
        Geos that stay out of the test.
    tie
        Groups of geos that always go to the same competitor, such as neighbours.
    balance
        Further columns that a neutral split should halve.
    absent
        Whether an absent row is ``zero`` or ``missing``. ``auto`` takes zero for geos that are
        small enough to have empty days. The notes say what was done.
    sum_repeats
        Add up the rows of one geo's day, in place of refusing them.
    before
        Use only the days before this one.
    **reading
        ``columns`` (names by role), ``where`` (an SQL condition), ``sheet``, ``decimal`` and
        ``date_order``, as for a corpus.

    Returns
    -------
    GeoHistory
    """
    if isinstance(source, str) and source == DEMO:
        source = demo_market()
    market = source if isinstance(source, Market) else None
    panel, columns, notes = _panel_of(source, _listed(balance), sum_repeats, reading)
    if before is not None and before <= panel.dates[-1]:
        if before <= panel.dates[0]:
            raise InputError(f"The history begins on {panel.dates[0]}, after the test's start.")
        panel = panel.between(0, int(np.searchsorted(panel.dates, before)))
        notes.append(f"The history's days from {before} on were not used.")

    left_out = np.array([is_total(geo) or name_key(geo) in _NOT_PLACES for geo in panel.geos])
    left_out &= len(left_out) > 1
    left_out |= _sum_of_others(panel.outcome, left_out)
    if left_out.any():
        notes.append(f"A total or no place, and so excluded: {listing(panel.geos[left_out])}.")
    left_out[_find(_listed(exclude), panel.geos, "--exclude")] = True
    excluded = tuple(panel.geos[left_out])
    panel = panel.transformed(lambda values: values[~left_out], geos=panel.geos[~left_out])
    if not np.nansum(panel.outcome) > 0:
        raise InputError(f"The history's {columns['outcome']} must add up to more than 0.")
    row = _tied_rows(panel.geos, tie)
    notes += _check_names(panel, row)
    low = low_volume(panel)
    panel, gaps = _settle_gaps(panel, absent, low)
    return GeoHistory(
        panel=merge_rows(panel, row),
        members=panel,
        row=row,
        low_volume=low,
        columns=columns,
        excluded=excluded,
        notes=(*notes, *gaps),
        market=None if excluded else market,
    )


def _panel_of(
    source: Any, balance: list[str], sum_repeats: bool, reading: Mapping[str, Any]
) -> tuple[Panel, dict[str, str], list[str]]:
    """Return the figures as they were given, their columns by role, and the reader's notes."""
    if isinstance(source, Market | Panel):
        if balance or any(reading.values()):
            raise InputError("A simulated history has no columns or rows to choose from.")
        if isinstance(source, Market):
            return source.history(), {"outcome": "conversions"}, []
        return source, {"outcome": "outcome"}, []
    records = read_records(source, others=balance, **reading)
    for name, currencies in records.currencies.items():
        if are_mixed(currencies):
            raise InputError(
                f"The history's {records.columns.get(name, name)} is in several currencies "
                f"({listing(sorted(currencies))}). Convert it to one."
            )
    dates = calendar(records.date, len(records.geos), "The history")
    every = np.ones(len(records.geo), dtype=bool)
    grids = records.grids(
        every, records.geo, len(records.geos), dates, sum_repeats or records.segmented
    )
    notes = list(records.notes)
    if records.segmented and len(every) > np.count_nonzero(~np.isnan(grids["outcome"])):
        notes.append("The history's campaigns or segments were added up. --where chooses some.")
    if records.step > 1:
        # Whole weeks alone, so that every replay starts with one.
        first = np.bincount((records.date[records.opens] - dates[0]).astype(int) % 7).argmax()
        weeks = slice(first, first + (len(dates) - first) // 7 * 7 or None)
        dates, grids = dates[weeks], {name: grid[:, weeks] for name, grid in grids.items()}
    return panel_of(records.geos, dates, grids, records.step), dict(records.columns), notes


def _sum_of_others(outcome: Floats, no_place: Array) -> Array:
    """Mark the largest geo if it adds up the rest, far more closely than they keep their shares."""
    found = np.zeros(len(outcome), dtype=bool)
    recent = np.nan_to_num(outcome[:, -RECENT_DAYS:])
    order = np.argsort(np.where(no_place, np.inf, -recent.sum(axis=1)))[: np.sum(~no_place)]
    if len(order) > 2 and (days := recent[order[0]] > 0).sum() > 7:
        largest, *others = recent[order][:, days] / recent[order[0], days]
        # What could not be placed may be in the sum.
        gap = np.sum(others, axis=0) - largest
        unplaced = recent[no_place][:, days] / recent[order[0], days]
        gap = np.abs([gap, gap + unplaced.sum(axis=0, where=unplaced < 0.5)]).max(axis=1).min()
        found[order[0]] = gap < 0.1 * np.ptp(others[0]) - 1e-9
    return found


def _check_names(panel: Panel, row: Integers) -> list[str]:
    """Refuse a geo under two names, which could go to both competitors at once."""
    days = reported_days(panel)
    present = ~np.isnan(panel.outcome[:, days])
    for rare, usual in misspellings(panel.geos, present):
        if row[rare] != row[usual]:
            raise InputError(
                f"{panel.geos[rare]!r} (on {listing(panel.dates[days][present[rare]], 3)}) looks "
                f"like another spelling of {panel.geos[usual]!r}, which has no row then. Correct "
                "the history, or else name it in --exclude, or both in --tie."
            )
    once = present.sum(axis=1) <= panel.step
    if not once.any() or once.all():
        return []
    advice = "If a name is mistyped or no place, correct it or --exclude it."
    return [f"In the history on one day at most: {listing(panel.geos[once], 5)}. {advice}"]


def _settle_gaps(panel: Panel, absent: Absent, low: Array) -> tuple[Panel, list[str]]:
    weekdays = () if absent == "zero" else closed_weekdays(panel)
    closed = closed_days(panel, weekdays)
    filled, notes = fill_absent(panel, absent, low[:, None] & reported_days(panel), closed)
    if closed.any():
        notes.append(f"Taken as closed, since no geo has a row: every {listing(weekdays, 7)}.")
    return filled, [f"In the history: {note[0].lower()}{note[1:]}" for note in notes]


def as_history(history: Any, **options: Any) -> GeoHistory:
    if not isinstance(history, GeoHistory):
        return read_history(history, **options)
    if given := [name for name in options if name != "before"]:
        raise InputError(f"This history is already read: pass {given[0]} to read_history.")
    return history


def merge_rows(panel: Panel, row: Integers) -> Panel:
    """Add up tied geos. Their day is missing if one member's is, unless that one never reports."""
    if row.max() + 1 == len(row):
        return panel
    order = np.argsort(row, kind="stable")
    starts = np.flatnonzero(np.diff(row[order], prepend=-1))

    def merged(values: Floats) -> Floats:
        silent = np.asarray(np.isnan(values).all(axis=1))
        total: Floats = np.add.reduceat(np.where(silent[:, None], 0.0, values)[order], starts)
        total[np.logical_and.reduceat(silent[order], starts)] = np.nan
        return total

    names = [" + ".join(group) for group in np.split(panel.geos[order], starts[1:])]
    return panel.transformed(merged, geos=np.array(names, dtype=object))


def _tied_rows(geos: Array, ties: Iterable[Sequence[str]]) -> Integers:
    first = np.arange(len(geos))
    for names in ties:
        if isinstance(names, str) or len(names) < 2:
            raise InputError(f"Each tie is a list of two or more geos, not {names!r}.")
        groups = first[_find(names, geos, "--tie")]
        first[np.isin(first, groups)] = groups.min()
    return np.unique(first, return_inverse=True)[1]


def _find(names: Iterable[object], geos: Array, flag: str) -> list[int]:
    given = [str(name) for name in names]
    found = find_places(given, [[geo] for geo in geos])
    if -1 in found:
        name = given[found.index(-1)]
        close = difflib.get_close_matches(name, geos, n=1)
        advice = f"Did you mean {close[0]!r}?" if close else f"It has: {listing(geos)}."
        raise InputError(f"{flag} names {name!r}, which the history lacks. {advice}")
    return found


def _listed(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
