"""Laying results over a plan: whose rows they are, and whether they can be compared."""

from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.errors import InputError
from splitbench.contract.protocol import Panel
from splitbench.h2h.panels import metrics
from splitbench.h2h.panels.gaps import counts_to_one
from splitbench.h2h.panels.records import Records, panel_of, read_records
from splitbench.h2h.panels.spellings import find_places, name_key
from splitbench.h2h.planning.plan import Plan
from splitbench.tables.names import is_total, listing, plain_name

#: A name that the plan does not know is A or B if this much of its outcome is on that side's days.
_CLEAR_SIDE = 0.75
_MOST_NAMES = 10
_COMPARED = ("outcome", "denominator")


@attrs.frozen(eq=False, kw_only=True)
class Observed:
    """Results on the plan's geos and days.

    Attributes
    ----------
    panel
        What each day's planned competitor reported. NaN where it has no row. ``others`` holds the
        conversions, revenue and spend that all tables have.
    stray
        By metric, what the other competitor reported. Empty if the rows do not say whose they are.
    reported
        Whether that competitor has a row for some geo on that day.
    low_volume
        The geos for which a day with nothing is ordinary, by the history or by these results.
    last_day
        The last date that the results of both competitors reach.
    concerns
        Why the competitors' figures cannot be compared, if they cannot.
    """

    panel: Panel
    stray: Mapping[str, Floats]
    reported: Array
    low_volume: Array
    last_day: np.datetime64
    competitors: tuple[str, str]
    columns: Mapping[str, str]
    concerns: tuple[str, ...]
    notes: tuple[str, ...]


@attrs.frozen(eq=False)
class _Part:
    """The rows of one competitor, or all rows where none is named."""

    name: str | None
    grids: Mapping[str, Floats]
    last_day: np.datetime64
    records: Records
    chosen: Mapping[str, str]


def observe(
    plan: Plan,
    results: Any,
    columns: Mapping[str, str],
    where: str | Mapping[str, str] | None,
    sum_repeats: bool,
    **reading: Any,
) -> Observed:
    """Read one table, a list of tables, or tables by competitor."""
    sources: list[tuple[str | None, Any]] = [(None, results)]
    if isinstance(results, Mapping):
        sources = [(str(name), source) for name, source in results.items()]
    elif isinstance(results, list | tuple):
        sources = [(None, source) for source in results]
    filters = where if isinstance(where, Mapping) else {"": where or ""}
    owners = {"--column": {key.rpartition(".")[0] for key in columns}, "--where": set(filters)}
    for flag, named in owners.items():
        if strangers := named - {"", *(name for name, _ in sources)}:
            owner = min(strangers)
            raise InputError(f"{flag} names {owner!r}, but no results are given as {owner}=FILE.")
    parts: list[_Part] = []
    notes: list[str] = []
    for name, source in sources:
        own = {
            k.removeprefix(f"{name}."): v for k, v in columns.items() if k.startswith(f"{name}.")
        }
        chosen = {key: value for key, value in columns.items() if "." not in key} | own
        sql = [filters[key] for key in filters if key in ("", name) and filters[key]]
        condition = f"({sql[0]}) AND ({sql[1]})" if sql[1:] else "".join(sql)
        records = read_records(
            source, columns=chosen, expected=plan.columns, where=condition, **reading
        )
        stem = records.rows.chunks[0].source.constants.get("filename") if len(sources) > 1 else None
        parts += _parts(plan, records, name or _named_in(stem, plan), chosen, sum_repeats, notes)
    if not parts:
        raise InputError(f"The results have no figure in the test, {plan.start} to {plan.end}.")
    concerns = list(_other_metrics(plan, parts, notes))
    shared = _shared_metrics(parts, concerns, notes)
    if all(part.name is None for part in parts) and (vendors := _by_vendor(plan, parts)):
        parts = vendors
    competitors, stray = plan.competitors, {}
    if all(part.name is None for part in parts):
        own_rows = _joined(plan, parts, shared, sum_repeats)
        reported, last = _reported(own_rows), max(part.last_day for part in parts)
        notes.append(
            "The results do not say whose each row is, so they are taken to have followed the "
            "plan. A competitor column, or a file for each, would let that be checked."
        )
    else:
        sides, competitors = _by_side(plan, parts, notes)
        of_a, of_b = (_joined(plan, theirs, shared, sum_repeats) for theirs in sides)
        own_rows = {name: np.where(plan.to_b, of_b[name], of_a[name]) for name in shared}
        stray = {n: np.nan_to_num(np.where(plan.to_b, of_a[n], of_b[n])) for n in shared}
        reported = np.where(plan.to_b, _reported(of_b), _reported(of_a))
        # A competitor that holds nothing at the end has nothing to report then.
        ends = [max(part.last_day for part in theirs) for theirs in sides]
        owed = (end for n, end in enumerate(ends) if (plan.to_b[:, plan.dates > end] == n).any())
        last, parts = min(owed, default=max(ends)), [*sides[0], *sides[1]]
    names = {
        role: min((part.records.columns[role] for part in parts), key=metrics.is_generic)
        for role in shared
    }
    counts = [counts_to_one(own_rows[role]) for role in _COMPARED if role in shared]
    return Observed(
        panel=panel_of(plan.names, plan.dates, own_rows, max(p.records.step for p in parts)),
        stray=stray,
        reported=np.broadcast_to(reported, plan.to_b.shape),
        low_volume=np.any(counts, axis=0) | np.array([geo.low_volume for geo in plan.geos]),
        last_day=last,
        competitors=competitors,
        columns=names,
        concerns=tuple(concerns),
        notes=tuple(dict.fromkeys(notes)),
    )


def _reported(grids: Mapping[str, Floats]) -> Array:
    return np.asarray(~np.isnan(grids["outcome"]).all(axis=0))


def _named_in(stem: str | None, plan: Plan) -> str | None:
    """A file called acme.csv holds Acme's results."""
    return next((n for n in plan.competitors if plain_name(n) == plain_name(stem or "")), None)


def _parts(
    plan: Plan,
    records: Records,
    name: str | None,
    chosen: Mapping[str, str],
    sum_repeats: bool,
    notes: list[str],
) -> list[_Part]:
    place = _places(plan, records.geos, notes)
    notes += records.notes
    geo, dates = place[records.geo], plan.dates
    inside = (geo >= 0) & (records.date >= dates[0]) & (records.date <= dates[-1])
    if records.step > 1:
        _check_weeks(plan, records, geo, inside)
    owners = [name] if name or not len(records.competitors) else list(records.competitors)
    if len(owners) > _MOST_NAMES:
        raise InputError(
            f"The column {records.columns['competitor']!r} has {len(owners):,} names, and a test "
            "has two competitors. Name the right one with --column competitor=NAME."
        )
    # A schedule that is being filled in has rows for days that are yet to come.
    filled = ~np.isnan([records.values[r] for r in _COMPARED if r in records.values]).all(axis=0)
    paid = records.values.get("spend", 0) > 0
    parts = []
    for number, owner in enumerate(owners):
        theirs = (records.competitor == number) | (len(owners) == 1)
        if (inside & theirs & filled).any():
            kept = inside & theirs & (filled | paid)
            grids = records.grids(kept, geo, len(plan.geos), dates, sum_repeats)
            parts.append(_Part(owner, grids, records.date[theirs & filled].max(), records, chosen))
    return parts


def _places(plan: Plan, geos: Array, notes: list[str]) -> Integers:
    """Match by name: also by the name or id in Google Ads, or without leading zeros."""
    known = [
        [geo.name, *[geo.name.lstrip("0")] * geo.name.isdigit()]
        + (list(attrs.astuple(geo.target)) if geo.target else [])
        for geo in plan.geos
    ]
    place = np.array(find_places(list(geos), known + [[name] for name in plan.excluded]))
    unknown = [geo for geo in geos[place < 0] if not is_total(geo)]
    place[place >= len(known)] = -1
    if (place < 0).all():
        raise InputError(
            f"No geo of the results ({listing(geos, 4)}) is in the plan "
            f"({listing(plan.names, 4)}). Check the plan, and --column geo=NAME."
        )
    if unknown:
        notes.append(f"Not in the plan, and not counted: {listing(unknown, 5)}.")
    return place


def _check_weeks(plan: Plan, records: Records, geo: Integers, inside: Array) -> None:
    later = np.flatnonzero(inside & ~records.opens)
    changes = np.diff(plan.to_b, axis=1, prepend=~plan.to_b[:, :1])
    split = later[changes[geo[later], (records.date[later] - plan.dates[0]).astype(int)]]
    if len(split):
        raise InputError(
            f"{records.rows.place(records.row[split[0]])} covers a week, within which the plan "
            f"starts or swaps, on {records.date[split[0]]}. Give a row for each day, or weeks that "
            "start with the plan's. If the dates are the weeks' last days, name their column "
            "'week ending'."
        )


def _other_metrics(plan: Plan, parts: list[_Part], notes: list[str]) -> Iterator[str]:
    """Only the user's word puts another metric in the place of the plan's."""
    ratios = ["denominator" in part.grids for part in parts]
    if not all(ratios) and (any(ratios) or "denominator" in plan.columns):
        raise InputError(
            "The test compares a ratio, and some results have no denominator. "
            "Name it with --column denominator=NAME."
        )
    for role in _COMPARED[: 1 + all(ratios)]:
        found = sorted(
            {plain_name(n): n for p in parts for n in [p.records.columns[role]]}.values()
        )
        assumed = [part.records.columns[role] for part in parts if role not in part.chosen]
        planned = plan.columns.get(role)
        fact = f"The {role} is {' and '.join(map(repr, found))} in the results"
        if len({metrics.kind_of(name) for name in found} - {None}) > 1 or not all(
            metrics.are_alike(name, assumed[0]) for name in assumed
        ):
            yield f"{fact}: not one metric. Name the columns with --column NAME.{role}=COLUMN."
        elif planned and not all(metrics.are_alike(name, planned) for name in assumed):
            yield (
                f"{fact}, where the plan had {planned!r}. Give results with that metric, or "
                f"confirm this one with --column {role}=NAME."
            )
        elif any(plain_name(name) not in (plain_name(planned or ""), role) for name in found):
            notes.append(
                f"{fact}, where the plan had {repr(planned) if planned else 'none'}. Check that "
                "this is what you meant."
            )


def _shared_metrics(parts: list[_Part], concerns: list[str], notes: list[str]) -> list[str]:
    """The metrics that every table has, in one currency."""
    shared = []
    for name in dict.fromkeys(name for part in parts for name in part.grids):
        if not all(name in part.grids for part in parts):
            notes.append(f"Not every table of results has the {name}, so it is not shown.")
            continue
        currencies = {each for part in parts for each in part.records.currencies[name]}
        mixed = metrics.are_mixed(currencies)
        column = parts[0].records.columns[name]
        fact = f"The {column} is in several currencies ({listing(sorted(currencies))})"
        if mixed and name in _COMPARED:
            concerns.append(f"{fact}. Convert it to one.")
        elif mixed:
            notes.append(f"{fact}, so it is not compared. Convert it to one.")
            continue
        shared.append(name)
    return shared


def _side_by_schedule(plan: Plan, part: _Part) -> int | None:
    volume = np.abs(np.nan_to_num(part.grids.get("spend", part.grids["outcome"])))
    active = volume.any(axis=1)
    if not active.any():
        return None
    # Every geo has one vote, since the largest alone can match another plan by chance.
    shares, to_b = volume[active] / volume[active].sum(axis=1, keepdims=True), plan.to_b[active]
    spell = to_b.size // (np.diff(to_b).sum() + len(to_b))
    for late in range(min(3, spell // 3) + 1):  # conversions may follow the schedule by some days
        on_b = (shares * to_b[:, np.maximum(np.arange(plan.days) - late, 0)]).sum(axis=1).mean()
        if max(on_b, 1 - on_b) >= _CLEAR_SIDE:
            return int(on_b > 0.5)
    return None


def _by_vendor(plan: Plan, parts: list[_Part]) -> list[_Part]:
    """Several unnamed tables are the competitors' own if each keeps to one side of the plan."""
    sides = [_side_by_schedule(plan, part) for part in parts]
    if set(sides) != {0, 1}:
        return []
    pairs = zip(parts, sides, strict=True)
    return [attrs.evolve(part, name=plan.competitors[side or 0]) for part, side in pairs]


def _joined(
    plan: Plan, parts: list[_Part], shared: list[str], sum_repeats: bool
) -> dict[str, Floats]:
    figures = np.array([[part.grids[name] for name in shared] for part in parts])
    blank = np.isnan(figures)
    rows = (~blank).any(axis=1).sum(axis=0)
    if rows.max() > 1 and not sum_repeats:
        geo, day = np.argwhere(rows > 1)[0]
        raise InputError(
            f"{plan.names[geo]} on {plan.dates[day]} is in more than one table of results. Say "
            "whose each is, as NAME=FILE, or add them up with --sum-repeats."
        )
    totals = np.where(blank.all(axis=0), np.nan, np.nansum(figures, axis=0))
    return dict(zip(shared, totals, strict=True))


def _by_side(
    plan: Plan, parts: list[_Part], notes: list[str]
) -> tuple[tuple[list[_Part], list[_Part]], tuple[str, str]]:
    planned = {name_key(name): side for side, name in enumerate(plan.competitors)}
    sides: tuple[list[_Part], list[_Part]] = ([], [])
    for part in parts:
        side = planned.get(name_key(part.name or ""))
        if side is None and (side := _side_by_schedule(plan, part)) is None:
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
    return sides, (names[0], names[1])
