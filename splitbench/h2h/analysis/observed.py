"""Laying results over a plan: whose rows they are, and which of them followed it."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.errors import InputError
from splitbench.contract.protocol import Panel
from splitbench.h2h.panels.gaps import reported_days
from splitbench.h2h.panels.records import Records, read_records
from splitbench.h2h.panels.spellings import bare_key, name_key
from splitbench.h2h.planning.plan import Plan
from splitbench.tables.names import listing, plain_name

#: A name that the plan does not know is A or B if this much of its outcome is on that side's days.
_CLEAR_SIDE = 0.75
_MOST_NAMES = 10


@attrs.frozen(eq=False)
class Observed:
    """Results on the plan's geos and days.

    Attributes
    ----------
    panel
        What each day's planned competitor reported. NaN where it has no row.
    stray
        The outcome that the other competitor reported. None if the rows do not say whose they are.
    reported
        Whether that competitor has a row for some geo on that day.
    last_day
        The last date that the results of both competitors reach.
    """

    panel: Panel
    stray: Floats | None
    reported: Array
    last_day: np.datetime64
    competitors: tuple[str, str]
    columns: Mapping[str, str]
    notes: tuple[str, ...]


@attrs.frozen(eq=False)
class _Part:
    """The rows of one competitor, or all rows where none is named."""

    name: str | None
    panel: Panel
    last_day: np.datetime64
    columns: Mapping[str, str]


def observe(
    plan: Plan, results: Any, columns: Mapping[str, str], sum_repeats: bool, **reading: Any
) -> Observed:
    """Read one table, a list of tables, or tables by competitor."""
    sources: list[tuple[str | None, Any]] = [(None, results)]
    if isinstance(results, Mapping):
        sources = [(str(name), source) for name, source in results.items()]
    elif isinstance(results, list | tuple):
        sources = [(None, source) for source in results]
    if strangers := {key.rpartition(".")[0] for key in columns} - {"", *(n for n, _ in sources)}:
        owner = min(strangers)
        raise InputError(f"--column names {owner!r}, but no results are given as {owner}=FILE.")
    parts: list[_Part] = []
    notes: list[str] = []
    for name, source in sources:
        own = {
            k.removeprefix(f"{name}."): v for k, v in columns.items() if k.startswith(f"{name}.")
        }
        chosen = {key: value for key, value in columns.items() if "." not in key} | own
        records = read_records(source, columns=chosen, expected=plan.columns, **reading)
        stem = records.rows.chunks[0].source.constants.get("filename") if len(sources) > 1 else None
        parts += _parts(plan, records, name or _named_in(stem, plan), sum_repeats, notes)
    if not parts:
        raise InputError(f"The results have no figure in the test, {plan.start} to {plan.end}.")
    _check_metrics(plan, parts, notes)
    if all(part.name is None for part in parts) and (named := _by_vendor(plan, parts)):
        parts = named
    if all(part.name is None for part in parts):
        panel = _joined(parts, sum_repeats)
        reported = reported_days(panel)
        last = max(part.last_day for part in parts)
        notes.append(
            "The results do not say whose each row is, so they are taken to have followed the "
            "plan. A competitor column, or a file for each, would let that be checked."
        )
        return Observed(panel, None, reported, last, plan.competitors, parts[0].columns, (*notes,))
    return _by_side(plan, parts, sum_repeats, notes)


def _named_in(stem: str | None, plan: Plan) -> str | None:
    """A file called acme.csv holds Acme's results."""
    return next((n for n in plan.competitors if plain_name(n) == plain_name(stem or "")), None)


def _parts(
    plan: Plan, records: Records, name: str | None, sum_repeats: bool, notes: list[str]
) -> list[_Part]:
    place = _places(plan, records.geos)
    if (place < 0).all():
        raise InputError(
            f"No geo of the results ({listing(records.geos, 4)}) is in the plan "
            f"({listing(plan.names, 4)}). Check the plan, and --column geo=NAME."
        )
    excluded = set(map(name_key, plan.excluded))
    if unknown := [geo for geo in records.geos[place < 0] if name_key(geo) not in excluded]:
        notes.append(f"Not in the plan, and not counted: {listing(unknown, 5)}.")
    notes += records.notes
    geo, dates = place[records.geo], plan.dates
    inside = (geo >= 0) & (records.date >= dates[0]) & (records.date <= dates[-1])
    owners = [name] if name or not len(records.competitors) else list(records.competitors)
    if len(owners) > _MOST_NAMES:
        raise InputError(
            f"The column {records.columns['competitor']!r} has {len(owners):,} names, and a test "
            "has two competitors. Name the right one with --column competitor=NAME."
        )
    # A schedule that is being filled in has rows for days that are yet to come.
    filled = ~np.isnan(list(records.values.values())).all(axis=0)
    parts = []
    for number, owner in enumerate(owners):
        theirs = filled & ((records.competitor == number) | (len(owners) == 1))
        if (inside & theirs).any():
            panel = records.grid(inside & theirs, geo, plan.names, dates, sum_repeats)
            parts.append(_Part(owner, panel, records.date[theirs].max(), records.columns))
    return parts


def _places(plan: Plan, geos: Array) -> Integers:
    """Match by name, or else loosely: also by the name or id in Google Ads, or without zeros."""
    aliases: dict[str, set[int]] = {}
    for number, geo in enumerate(plan.geos):
        others = attrs.astuple(geo.target) if geo.target else ()
        for alias in (geo.name.lstrip("0") if geo.name.isdigit() else geo.name, *others):
            aliases.setdefault(bare_key(alias), set()).add(number)
    index = {alias: numbers.pop() for alias, numbers in aliases.items() if len(numbers) == 1}
    exact = {name_key(name): -1 for name in plan.excluded}
    exact |= {name_key(name): number for number, name in enumerate(plan.names)}
    return np.array([exact.get(name_key(geo), index.get(bare_key(geo), -1)) for geo in geos])


def _check_metrics(plan: Plan, parts: list[_Part], notes: list[str]) -> None:
    ratios = ["denominator" in part.columns for part in parts]
    if not all(ratios) and (any(ratios) or "denominator" in plan.columns):
        raise InputError(
            "The test compares a ratio, and some results have no denominator. "
            "Name it with --column denominator=NAME."
        )
    for role in ("outcome", "denominator") if all(ratios) else ("outcome",):
        found = sorted({plain_name(p.columns[role]): p.columns[role] for p in parts}.values())
        planned = plan.columns.get(role)
        if any(plain_name(name) not in (plain_name(planned or ""), role) for name in found):
            notes.append(
                f"The {role} is {' and '.join(map(repr, found))} in the results, where the plan "
                f"had {repr(planned) if planned else 'none'}. Check that this is what you meant."
            )


def _side_by_schedule(plan: Plan, part: _Part) -> int | None:
    volume = np.abs(np.nan_to_num(part.panel.outcome))
    # Every geo has one vote, since the largest alone can match another plan by chance.
    active = volume.any(axis=1)
    votes = (volume * plan.to_b)[active].sum(axis=1) / volume[active].sum(axis=1)
    on_b = votes.mean() if active.any() else 0.5
    return int(on_b > 0.5) if max(on_b, 1 - on_b) >= _CLEAR_SIDE else None


def _by_vendor(plan: Plan, parts: list[_Part]) -> list[_Part]:
    """Several unnamed tables are the competitors' own if each keeps to one side of the plan."""
    sides = [_side_by_schedule(plan, part) for part in parts]
    if set(sides) != {0, 1}:
        return []
    pairs = zip(parts, sides, strict=True)
    return [attrs.evolve(part, name=plan.competitors[side or 0]) for part, side in pairs]


def _joined(parts: list[_Part], sum_repeats: bool) -> Panel:
    first = parts[0].panel
    figures = np.array([part.panel.compared for part in parts])
    blank = np.isnan(figures)
    rows = (~blank).any(axis=1).sum(axis=0)
    if rows.max() > 1 and not sum_repeats:
        geo, day = np.argwhere(rows > 1)[0]
        raise InputError(
            f"{first.geos[geo]} on {first.dates[day]} is in more than one table of results. Say "
            "whose each is, as NAME=FILE, or add them up with --sum-repeats."
        )
    totals = np.where(blank.all(axis=0), np.nan, np.nansum(figures, axis=0))
    return Panel(first.geos, first.dates, *totals)


def _by_side(plan: Plan, parts: list[_Part], sum_repeats: bool, notes: list[str]) -> Observed:
    planned = {name_key(name): side for side, name in enumerate(plan.competitors)}
    sides: tuple[list[_Part], list[_Part]] = ([], [])
    for part in parts:
        side = planned.get(name_key(part.name or ""), _side_by_schedule(plan, part))
        if side is None:
            raise InputError(
                f"Cannot tell whether {repr(part.name) if part.name else 'a table of results'} is "
                f"{' or '.join(plan.competitors)}: its rows follow neither's schedule. Check that "
                "this is the plan that was run, and use the plan's names."
            )
        sides[side].append(part)
    names = list(plan.competitors)
    for side, theirs in enumerate(sides):
        found = sorted({name_key(p.name): p.name for p in theirs if p.name}.values())
        if not theirs:
            raise InputError(f"The results have no row of {names[side]}. Give both competitors'.")
        if len(found) > 1:
            raise InputError(
                f"{listing(found)} all have rows on the days of {names[side]}, and a test has two "
                "competitors. Use one name for each, or choose rows with --where."
            )
        if found and name_key(found[0]) not in planned:
            notes.append(f"{found[0]} followed the schedule of {names[side]}.")
            names[side] = found[0]
    of_a, of_b = (_joined(theirs, sum_repeats) for theirs in sides)
    # A competitor that holds nothing at the end has nothing to report then.
    ends = [max(part.last_day for part in theirs) for theirs in sides]
    owed = [end for side, end in enumerate(ends) if (plan.to_b[:, plan.dates > end] == side).any()]
    return Observed(
        panel=Panel(plan.names, plan.dates, *np.where(plan.to_b, of_b.compared, of_a.compared)),
        stray=np.nan_to_num(np.where(plan.to_b, of_a.outcome, of_b.outcome)),
        reported=np.where(plan.to_b, reported_days(of_b), reported_days(of_a)),
        last_day=min(owed, default=max(ends)),
        competitors=(names[0], names[1]),
        columns=sides[0][0].columns,
        notes=tuple(dict.fromkeys(notes)),
    )
