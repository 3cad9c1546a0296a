"""From a table of geos' days or weeks to arrays of geos × days."""

import contextlib
import datetime
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.errors import InputError
from splitbench.contract.protocol import Panel
from splitbench.h2h.panels import layouts, metrics
from splitbench.h2h.panels.currencies import currency_column, currency_in
from splitbench.h2h.panels.spellings import name_key
from splitbench.phrases import counted, listing
from splitbench.tables import Labels, Rows, Table, open_table, plain_name
from splitbench.tables.names import is_total

MAX_GEOS = 20_000
MAX_CELLS = 20_000_000

_WEEK_END = re.compile(r"(?i)(?:(?<![a-z])|week)end|^w/e\b")
#: A week may be written as its first and last days, or by its number in ISO 8601.
_SPAN = re.compile(r"(\d{4}-\d\d-\d\d)\s*(?:[-–/]|to)\s*(\d{4}-\d\d-\d\d)")
_ISO_WEEK = re.compile(r"\d{4}-?W\d\d")
_NUMBER = re.compile(r"\W*\d|[A-Z]{1,3}\W+\d")
_DAY = np.timedelta64(1, "D")
#: Ad platforms divide a geo's day by these.
_SEGMENTS = "campaign", "campaign name", "ad group", "ad set name", "ad name", "device", "network"


@attrs.frozen(eq=False, kw_only=True)
class Records:
    """A table's figures, with an element for each geo's day that one of its rows covers.

    Attributes
    ----------
    rows, row
        The table, and the row that each element came from.
    columns
        Their names by role.
    geos, geo, competitors, competitor
        Sorted names, and each element's index into them.
    opens
        False on the later days of a weekly row, whose figures are spread evenly.
    values
        The outcome, then the denominator if there is one, then other metrics.
    currencies
        The codes and signs that each metric is written with.
    segmented
        Whether rows that share a geo's day are different campaigns, devices or the like.
    """

    rows: Rows
    row: Integers
    columns: Mapping[str, str]
    geos: Array
    geo: Integers
    competitors: Array
    competitor: Integers
    date: Array
    opens: Array
    values: Mapping[str, Floats]
    currencies: Mapping[str, set[str]]
    segmented: bool
    notes: tuple[str, ...]

    @property
    def step(self) -> int:
        return 1 if self.opens.all() else 7

    def grids(
        self, kept: Array, geo: Integers, geos: int, dates: Array, sum_repeats: bool
    ) -> dict[str, Floats]:
        """Lay out the ``kept`` elements, with NaN where a row is absent or its figure is blank."""
        index = np.flatnonzero(kept)
        cell = geo[index] * len(dates) + (self.date[index] - dates[0]).astype(int)
        size = geos * len(dates)
        if not sum_repeats and (twice := np.bincount(cell, minlength=size)[cell] > 1).any():
            first, second = index[cell == cell[twice.argmax()]][:2]
            raise InputError(
                f"{self.rows.place(self.row[second])}: {self.geos[self.geo[first]]} on "
                f"{self.date[first]} is also in {self.rows.place(self.row[first])}. If the rows "
                "are parts of a day, such as campaigns, add them up with --sum-repeats or choose "
                "some with --where."
            )
        grids = {}
        for name, values in self.values.items():
            known = ~np.isnan(values[index])
            total = np.bincount(cell[known], values[index][known], size).astype(float)
            total[np.bincount(cell[known], minlength=size) == 0] = np.nan
            grids[name] = total.reshape(geos, len(dates))
        return grids


def panel_of(geos: Array, dates: Array, grids: Mapping[str, Floats], step: int = 1) -> Panel:
    others = {name: grid for name, grid in grids.items() if name not in metrics.COMPARED}
    return Panel(geos, dates, grids["outcome"], grids.get("denominator"), others, step)


def grids_of(panel: Panel) -> dict[str, Floats]:
    return dict(zip(metrics.COMPARED, panel.compared, strict=False)) | {**panel.others}


def read_records(
    source: Any,
    *,
    columns: Mapping[str, str] | None = None,
    expected: Mapping[str, str] | None = None,
    others: Sequence[str] = (),
    where: str | None = None,
    **reading: Any,
) -> Records:
    """Read a table.

    ``expected`` is for results: the plan's names, which are tried first for roles that ``columns``
    omits. Conversions, revenue and spend are then read too.
    """
    table = open_table(source, **reading).where(where)
    roles, notes = layouts.match_roles(table, columns or {}, expected or {})
    across, dates = layouts.wide_columns(table, roles)
    if not across and not {"date", "geo", "outcome"} <= roles.keys():
        raise layouts.unclear(table, roles)
    wanted: dict[str, str] = {r: roles[r] for r in metrics.COMPARED if r in roles}
    wanted |= {name: name for name in map(table.column, others) if name not in wanted.values()}
    optional = {} if expected is None or across else layouts.decision_columns(table, roles)
    ends, currency = table.find("reporting ends"), currency_column(table.columns)
    segments = [name for name in map(table.find, _SEGMENTS) if name and not across]
    read = [*roles.values(), *wanted.values(), *optional.values(), *across, *segments]
    rows = _without_totals(table.read(filter(None, [*read, ends, currency])), roles, ends, notes)

    values = {name: _figures(rows, column) for name, column in wanted.items()}
    for kind, column in optional.items():
        try:
            values[kind] = _figures(rows, column)
            roles[kind] = wanted[kind] = column
        except InputError as error:
            if kind in roles:
                raise
            notes.append(f"The {kind} could not be read, and is not shown. {error}")
    # Such a name may also head amounts, as "Cost (converted currency)" does.
    labels = rows.labels(currency).names if currency else ()
    stated = {plain_name(label).upper() for label in labels if not re.search(r"\d", label)} - {"--"}
    currencies = {name: _currencies(rows, [column], stated) for name, column in wanted.items()}
    if across and dates is None:
        across = _columns_of_figures(table, rows, roles, across, notes)
    row = np.tile(np.arange(len(rows)), len(across) or 1)
    if across:
        values["outcome"] = np.concatenate([_figures(rows, column) for column in across])
        roles["outcome"], currencies["outcome"] = "outcome", _currencies(rows, across, stated)
    heading = np.repeat(np.arange(len(across)), len(rows))
    date = _dates(rows, roles["date"])[row] if dates is None else dates[heading]
    if "geo" in roles:
        geos, geo = _sorted_names(_labels(rows, roles["geo"], "geo").take(row))
    else:
        geos, geo = _sorted_names(Labels(heading, np.array(across, dtype=object)))
    competitors: Array = np.array([], dtype=object)
    competitor: Integers = np.zeros(len(rows), dtype=np.intp)
    if "competitor" in roles:
        competitors, competitor = _sorted_names(_labels(rows, roles["competitor"], "competitor"))
    keys = {name: rows.labels(name).codes for name in segments}
    segmented = bool(keys) and not pd.DataFrame(keys | {0: geo, 1: date}).duplicated().any()

    date, span = _spans(rows, roles.get("date", ""), ends, date, row)
    each: Integers | slice = slice(None)
    later = span - 1
    if later.any():
        each = np.repeat(np.arange(len(row)), span)
        later = np.arange(len(each)) - np.repeat(span.cumsum() - span, span)
    return Records(
        rows=rows,
        row=row[each],
        columns=roles,
        geos=geos,
        geo=geo[each],
        competitors=competitors,
        competitor=competitor[row[each]],
        date=date[each] + later * _DAY,
        opens=later == 0,
        values={name: (figures / span)[each] for name, figures in values.items()},
        currencies=currencies,
        segmented=segmented,
        notes=(*table.notes, *notes),
    )


def _without_totals(
    rows: Rows, roles: Mapping[str, str], ends: str | None, notes: list[str]
) -> Rows:
    """Leave out rows whose date or competitor says Total, and those that sum up all dates."""
    if "date" not in roles:
        return rows

    def marked(role: str, blank: bool, test: Callable[[str], bool] = is_total) -> Array:
        labels = rows.labels(roles[role])
        return np.asarray(np.append([test(name) for name in labels.names], blank)[labels.codes] > 0)

    total = marked("date", False)
    if "competitor" in roles:
        total |= marked("competitor", False)
    if "geo" in roles:
        nowhere = marked("geo", True, layouts.says_total)
        total |= nowhere & (rows.labels(roles["date"]).codes < 0)
        blank = rows.labels(roles["geo"]).codes < 0
        if ends and np.count_nonzero(blank) == 1:  # Meta's summary
            total |= blank
    if total.all():
        raise rows.error(0, roles["date"], "is in a row of totals, and there are no other rows")
    if total.any():
        notes.append(
            f"Left out as totals: {counted(int(total.sum()), 'row')}, "
            f"starting with {rows.place(int(total.argmax()))}."
        )
    return rows.filter(~total)


def _figures(rows: Rows, column: str) -> Floats:
    values = rows.numbers(column)
    rows.refuse(np.isinf(values), column, "is not a finite number")
    return values


def _columns_of_figures(
    table: Table, rows: Rows, roles: Mapping[str, str], across: list[str], notes: list[str]
) -> list[str]:
    """The geos of a wide table, without its remarks. Repeated dates show that it is a long one."""
    keys = {role: rows.labels(name).codes for role, name in roles.items()}
    geos = [name for name in across if any(map(_NUMBER.match, rows.labels(name).names))]
    if pd.DataFrame(keys).duplicated().any() or not geos:
        raise layouts.unclear(table, roles)
    if remarks := sorted(set(across) - set(geos)):
        notes.append(f"Without figures, and so taken for no geo: {listing(remarks)}.")
    return geos


def _currencies(rows: Rows, columns: Sequence[str], stated: set[str]) -> set[str]:
    found = set()
    for column in columns:
        signs = rows.signs(column)
        found |= {currency_in(column), *np.unique(signs[signs != ""]).tolist()}
        found |= set() if metrics.is_count(column) else stated
    return found - {"", "%"}


def _dates(rows: Rows, column: str) -> Array:
    labels = rows.labels(column)
    if (firsts := list(map(_first_day, labels.names))) != list(labels.names):
        rows = rows.relabelled(column, Labels(labels.codes, np.array(firsts, dtype=object)))
    date = rows.dates(column).astype("datetime64[D]")
    rows.refuse(np.isnat(date), column, "is where a date belongs")
    return date


def _first_day(text: str) -> str:
    with contextlib.suppress(ValueError):
        if _ISO_WEEK.fullmatch(text):
            return str(datetime.date.fromisoformat(text))
        if (span := _SPAN.fullmatch(text)) and np.ptp(np.array(span.groups(), "M8[D]")) == 6 * _DAY:
            return span[1]
    return text


def _spans(
    rows: Rows, column: str, ends: str | None, date: Array, row: Integers
) -> tuple[Array, Integers]:
    """The first day of each figure, and how many days it covers."""
    name = plain_name(column)
    if ends and name != "day":
        span = (_dates(rows, ends)[row] - date).astype(int) + 1
        advice = "is not within a week of the row's start. Download the report by day or by week"
        rows.refuse((span < 1) | (span > 7), ends, advice)
        return date, span
    distinct = pd.unique(date.view(np.int64))
    aligned = not ((distinct - distinct[0]) % 7).any()
    if aligned and (len(distinct) > 1 or "week" in name):
        return date - 6 * _DAY * bool(_WEEK_END.search(column)), np.full(len(date), 7)
    if name.startswith("week"):
        rows.refuse(
            (date - date[0]).astype(int) % 7 > 0, column, "is not whole weeks from the first"
        )
    return date, np.ones(len(date), dtype=np.intp)


def _labels(rows: Rows, column: str, role: str) -> Labels:
    labels = rows.labels(column)
    rows.refuse(labels.codes < 0, column, f"is where a {role}'s name belongs")
    return labels


def _sorted_names(labels: Labels) -> tuple[Array, Integers]:
    """Number the names in sorted order. Those that differ only in case or spacing are one."""
    order = np.argsort(labels.names)
    keys = np.array([name_key(name) for name in labels.names[order]], dtype=object)
    _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
    return labels.names[order][first], codes[np.argsort(order)][labels.codes]


def calendar(dates: Array, geos: int, name: str) -> Array:
    """Every day from the first of ``dates`` to the last, if they are dense and within limits."""
    first, last = dates.min(), dates.max()
    span, distinct = int((last - first).astype(int)) + 1, len(pd.unique(dates.astype(int)))
    if distinct < 0.4 * span:
        raise InputError(
            f"{name} has {distinct:,} different dates in the {span:,} days from {first} to {last}. "
            "Give a row for each day or each week, and check for a mistyped date."
        )
    if geos > MAX_GEOS or geos * span > MAX_CELLS:
        raise InputError(
            f"{name} has {geos:,} geos over {span:,} days. The limits are {MAX_GEOS:,} geos and "
            f"{MAX_CELLS:,} geo-days: use larger geos, or choose recent dates with --where."
        )
    days: Array = first + np.arange(span, dtype="timedelta64[D]")
    return days
