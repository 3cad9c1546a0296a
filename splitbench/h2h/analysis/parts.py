"""Reading tables of results onto a plan's geos and days, competitor by competitor."""

from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.errors import InputError
from splitbench.h2h.panels import layouts, metrics
from splitbench.h2h.panels.records import Records, read_records
from splitbench.h2h.panels.spellings import find_places
from splitbench.h2h.planning.plan import Plan
from splitbench.phrases import listing
from splitbench.tables import Table, open_table
from splitbench.tables.names import alike, is_total, plain_name

_MOST_NAMES = 10


@attrs.frozen(eq=False)
class Part:
    """The rows of one competitor, or all rows where none is named."""

    name: str | None
    grids: Mapping[str, Floats]
    last_day: np.datetime64
    records: Records
    chosen: Mapping[str, str]


def read_parts(
    plan: Plan,
    results: Any,
    columns: Mapping[str, str],
    where: str | Mapping[str, str] | None,
    sum_repeats: bool,
    notes: list[str],
    **reading: Any,
) -> list[Part]:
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
            who = min(strangers)
            raise InputError(f"{flag} names {who!r}, but no results are given as {who}=FILE.")
    parts: list[Part] = []
    for name, source in sources:
        own = {
            k.removeprefix(f"{name}."): v for k, v in columns.items() if k.startswith(f"{name}.")
        }
        chosen = {key: value for key, value in columns.items() if "." not in key} | own
        sql = [filters[key] for key in filters if key in ("", name) and filters[key]]
        condition = f"({sql[0]}) AND ({sql[1]})" if sql[1:] else "".join(sql)
        table = open_table(source, **reading).where(condition)
        for owner, records in _records(plan, table, name, chosen):
            stem = records.rows.chunks[0].source.constants.get("filename") if sources[1:] else None
            owner = owner or _named_in(stem, plan)
            parts += _parts(plan, records, owner, chosen, sum_repeats, notes)
    if not parts:
        raise InputError(f"The results have no figure in the test, {plan.start} to {plan.end}.")
    return parts


def _records(
    plan: Plan, table: Table, name: str | None, chosen: Mapping[str, str]
) -> Iterator[tuple[str | None, Records]]:
    """Read a table once, or once for each competitor if each has columns of its own."""
    split = {} if name else layouts.competitor_columns(table, plan.competitors)
    roles = {} if name else layouts.match_roles(table, _labels(chosen), plan.columns)[0]
    unnamed = "geo" in roles and "competitor" not in {*roles, *chosen}
    if not (split and unnamed) or table.find(chosen.get("outcome", "")):
        taken = [*roles.values(), *layouts.decision_columns(table, roles).values()]
        if unnamed and "date" in roles:
            named = layouts.column_of_names(table, plan.competitors, taken)
            chosen = {**chosen, "competitor": named} if named else chosen
        yield name, read_records(table, columns=chosen, expected=plan.columns)
        return
    for owner, own in split.items():
        names = {kind: metric for metric in own if (kind := metrics.kind_of(metric))}
        free = list(own)
        for role in metrics.COMPARED:
            if wanted := chosen.get(role, plan.columns.get(role)):
                fits = alike(wanted, free) or [m for m in free if metrics.are_alike(m, wanted)]
                if len(fits := fits or free * (role not in chosen)) != 1:
                    raise InputError(
                        f"{table.name} has {listing(own)} for each competitor. Say which is the "
                        f"{role} with --column {role}=NAME."
                    )
                names[role] = free.pop(free.index(fits[0]))
        columns = _labels(chosen) | {role: own[metric] for role, metric in names.items()}
        records = read_records(table, columns=columns, expected=_labels(plan.columns))
        values = {role: figures for role, figures in records.values.items() if role in names}
        yield owner, attrs.evolve(records, columns={**records.columns, **names}, values=values)


def _labels(columns: Mapping[str, str]) -> dict[str, str]:
    return {role: columns[role] for role in ("date", "geo") if role in columns}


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
) -> list[Part]:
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
    filled = ~np.isnan([records.values[r] for r in metrics.COMPARED if r in records.values]).all(
        axis=0
    )
    paid = records.values.get("spend", 0) > 0
    parts = []
    for number, owner in enumerate(owners):
        theirs = (records.competitor == number) | (len(owners) == 1)
        if (inside & theirs & filled).any():
            kept = inside & theirs & (filled | paid)
            grids = records.grids(kept, geo, len(plan.geos), dates, sum_repeats)
            parts.append(Part(owner, grids, records.date[theirs & filled].max(), records, chosen))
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
