"""From a table with a row for each geo's day to arrays of geos × days."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.errors import InputError
from splitbench.contract.protocol import Panel
from splitbench.h2h.panels.spellings import name_key
from splitbench.tables import Rows, Table, open_table
from splitbench.tables.names import listing

MAX_GEOS = 20_000
MAX_CELLS = 20_000_000

_PLACES = "city", "dma", "dma region", "metro", "region", "state", "province", "market", "country"
_CODES = "location id", "criteria id", "geo id", "postal code", "zip"
#: GeoLift has location, date and Y. Google's geo tools have geo, date, and response or sales.
_ROLES: dict[str, tuple[str, ...]] = {
    "date": ("day",),
    "geo": ("location", "matched location", *_PLACES, *_CODES),
    "outcome": ("Y", "response"),
    "denominator": (),
    "competitor": ("vendor",),
}
_OUTCOMES = "sales", "revenue", "conversions", "conv. value", "transactions", "orders"


@attrs.frozen(eq=False)
class Records:
    """A table's rows, with each geo and competitor as an index into its sorted names.

    ``values`` has the outcome, then the denominator if ``columns`` has one, then other metrics.
    """

    rows: Rows
    columns: Mapping[str, str]
    geos: Array
    geo: Integers
    date: Array
    values: Mapping[str, Floats]
    competitors: Array
    competitor: Integers
    notes: tuple[str, ...]

    def grid(
        self, kept: Array, geo: Integers, geos: Array, dates: Array, sum_repeats: bool
    ) -> Panel:
        """Lay out the ``kept`` rows, with NaN where one is absent or its figure is blank."""
        index = np.flatnonzero(kept)
        cell = geo[index] * len(dates) + (self.date[index] - dates[0]).astype(int)
        size = len(geos) * len(dates)
        if not sum_repeats and (twice := np.bincount(cell, minlength=size)[cell] > 1).any():
            first, second = index[cell == cell[twice.argmax()]][:2]
            raise InputError(
                f"{self.rows.place(second)}: {self.geos[self.geo[first]]} on {self.date[first]} "
                f"is also in {self.rows.place(first)}. If the rows are parts of a day, such as "
                "campaigns, add them up with --sum-repeats or choose some with --where."
            )
        grids = {}
        for name, values in self.values.items():
            known = ~np.isnan(values[index])
            total = np.bincount(cell[known], values[index][known], size).astype(float)
            total[np.bincount(cell[known], minlength=size) == 0] = np.nan
            grids[name] = total.reshape(len(geos), len(dates))
        outcome, ratio = grids.pop("outcome"), grids.pop("denominator", None)
        return Panel(geos, dates, outcome, ratio, grids)


def read_records(
    source: Any,
    *,
    columns: Mapping[str, str] | None = None,
    expected: Mapping[str, str] | None = None,
    others: Sequence[str] = (),
    where: str | None = None,
    **reading: Any,
) -> Records:
    """Read a table. ``expected`` has the names to try first for roles that ``columns`` omits."""
    table = open_table(source, **reading).where(where)
    roles = _match(table, columns or {}, expected or {})
    metrics: dict[str, str] = {r: roles[r] for r in ("outcome", "denominator") if r in roles}
    metrics |= {name: name for name in map(table.column, others) if name not in metrics.values()}
    rows = table.read([*roles.values(), *metrics.values()])
    date = rows.dates(roles["date"]).astype("datetime64[D]")
    rows.refuse(np.isnat(date), roles["date"], "is where a date belongs")
    values = {name: rows.numbers(column) for name, column in metrics.items()}
    for name, column in metrics.items():
        rows.refuse(np.isinf(values[name]), column, "is not a finite number")
    competitors: Array = np.array([], dtype=object)
    competitor: Integers = np.zeros(len(rows), dtype=np.intp)
    if "competitor" in roles:
        competitors, competitor = _names(rows, roles["competitor"], "competitor")
    geos, geo = _names(rows, roles["geo"], "geo")
    return Records(rows, roles, geos, geo, date, values, competitors, competitor, table.notes)


def _match(table: Table, chosen: Mapping[str, str], expected: Mapping[str, str]) -> dict[str, str]:
    hints = {role: name for role, name in expected.items() if table.find(name)}
    roles = table.match(
        _ROLES, {r: n for r, n in hints.items() if n not in chosen.values()} | {**chosen}
    )
    if "outcome" not in roles:
        unused = [name for name in table.columns if name not in roles.values()]
        likely = [name for name in map(table.find, _OUTCOMES) if name in unused] or unused
        if len(likely) == 1:
            roles["outcome"] = str(likely[0])
    if lacking := [role for role in ("date", "geo", "outcome") if role not in roles]:
        flags = " ".join(f"--column {role}=NAME" for role in lacking)
        raise InputError(
            f"Cannot tell which column of {table.name} is the {' or the '.join(lacking)}. "
            f"Its columns are: {listing(table.columns, 40)}. Say which with {flags}."
        )
    return roles


def _names(rows: Rows, column: str, role: str) -> tuple[Array, Integers]:
    """Number the names in sorted order. Those that differ only in case or spacing are one."""
    labels = rows.labels(column)
    rows.refuse(labels.codes < 0, column, f"is where a {role}'s name belongs")
    order = np.argsort(labels.names)
    keys = np.array([name_key(name) for name in labels.names[order]], dtype=object)
    _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
    return labels.names[order][first], codes[np.argsort(order)][labels.codes]


def calendar(dates: Array, geos: int, name: str) -> Array:
    """Every day from the first of ``dates`` to the last, if they are daily and within limits."""
    first, last = dates.min(), dates.max()
    span, distinct = int((last - first).astype(int)) + 1, len(pd.unique(dates.astype(int)))
    if distinct < 0.4 * span:
        raise InputError(
            f"{name} has {distinct:,} different dates in the {span:,} days from {first} to {last}. "
            "Give a row for each day, not each week or month, and check for a mistyped date."
        )
    if geos > MAX_GEOS or geos * span > MAX_CELLS:
        raise InputError(
            f"{name} has {geos:,} geos over {span:,} days. The limits are {MAX_GEOS:,} geos and "
            f"{MAX_CELLS:,} geo-days: use larger geos, or choose recent dates with --where."
        )
    days: Array = first + np.arange(span, dtype="timedelta64[D]")
    return days
