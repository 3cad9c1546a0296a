"""Which columns of a table hold what: long tables, ad platforms' downloads, and wide tables."""

import contextlib
import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from splitbench.contract.arrays import Array
from splitbench.contract.errors import InputError
from splitbench.h2h.panels import metrics
from splitbench.h2h.panels.currencies import without_unit
from splitbench.h2h.panels.spellings import name_key
from splitbench.phrases import listing
from splitbench.tables import FILENAME, Table, plain_name
from splitbench.tables.dates import to_dates
from splitbench.tables.names import is_total
from splitbench.tables.numbers import BadCell

_WEEKS = "week", "week start", "week starting", "week of", "week commencing", "week ending"
_PLACES = "city", "dma", "dma region", "metro", "region", "state", "province", "market", "country"
_ALSO = "metro area", "country/territory", "town/city"
_CODES = "location id", "criteria id", "geo id", "postal code", "zip"
#: GeoLift has location, date and Y. Google's geo tools have geo, date, and response or sales.
_ROLES: dict[str, tuple[str, ...]] = {
    "date": ("day", "reporting starts", *_WEEKS, "week end"),
    "geo": ("location", "matched location", *_PLACES, *_ALSO, *_CODES),
    "outcome": ("Y", "response"),
    "denominator": (),
    "competitor": ("vendor",),
}
#: Beside a column for each geo, these are parts of the date.
_CALENDAR = {"year", "quarter", "month", "week", "weeknumber", "day", "weekday", "dayofweek"}
_OUTCOMES = "sales", "revenue", "conversions", "conv. value", "transactions", "orders"
#: What ad platforms call the results that campaigns are run for.
_GOALS = "conversions", "purchases", "key events", "results"


def match_roles(
    table: Table, chosen: Mapping[str, str], expected: Mapping[str, str]
) -> tuple[dict[str, str], list[str]]:
    """Return the column of each role that the table fills, and notes on what was assumed."""
    hints = {r: n for r, n in expected.items() if table.find(n) and n not in chosen.values()}
    known = {role: _spellings(table, (role, *names)) for role, names in _ROLES.items()}
    roles = table.match(known | dict.fromkeys(metrics.KINDS, ()), hints | {**chosen})
    roles = {r: n for r, n in roles.items() if r in _ROLES or r in chosen or r in hints}
    words = [name for name in table.columns if not re.search(r"\d", name) and not is_total(name)]
    if not roles and len(words) == 1 and len(table.columns) > 7:  # beside a column for each date
        roles["geo"] = words[0]
    notes = []
    if "outcome" not in roles:
        taken = [roles[role] for role in _ROLES if role in roles]
        unused = [name for name in table.columns if name not in taken]
        planned = metrics.kind_of(expected.get("outcome", ""))
        alike, usual, goals = (
            [name for name in _spellings(table, names) if name in unused]
            for names in (metrics.KINDS.get(planned or "", ()), _OUTCOMES, _GOALS)
        )
        if likely := next((c for c in (alike, usual, goals, unused) if len(c) == 1), None):
            roles["outcome"] = likely[0]
            if likely is goals and len(unused) > 1:
                notes.append(f"The outcome is {likely[0]!r}. --column outcome=NAME names another.")
    return roles, notes


def decision_columns(table: Table, roles: Mapping[str, str]) -> dict[str, str]:
    """The columns of conversions, revenue and spend, of which the outcome may be one."""
    compared = [roles[role] for role in metrics.COMPARED if role in roles]
    found = {}
    for kind, names in metrics.KINDS.items():
        options = [n for n in compared if metrics.kind_of(n) == kind] + _spellings(table, names)
        if name := roles.get(kind) or next(iter(options), None):
            found[kind] = name
    return found


def _spellings(table: Table, names: Sequence[str]) -> list[str]:
    """The columns that have one of these names, perhaps before a remark: Region (User location)."""
    bare = {c: re.sub(r"\s*\(.*\)$", "", without_unit(c)) for c in table.columns}
    found: list[str] = []
    for name in names:
        remarked = (c for c in bare if plain_name(bare[c]) == plain_name(name))
        found += [exact] if (exact := table.find(name)) else remarked
    return list(dict.fromkeys(found))


def says_total(name: str) -> bool:
    """Also in one of its words, as in a spreadsheet's ``Ohio Total``."""
    return any(map(is_total, [name, *name.split()]))


def wide_columns(table: Table, roles: Mapping[str, str]) -> tuple[list[str], Array | None]:
    """The columns of a table that has one for each geo or each date, and those dates.

    There are none if the table is not wide.
    """
    labels = [roles.get(role) for role in ("date", "geo", "competitor")]
    rest = [name for name in table.columns if name not in labels and not says_total(name)]
    if len(rest) < 2 or "outcome" in roles or ("date" in roles) == ("geo" in roles):
        return [], None
    if "date" in roles:
        geos = [name for name in rest if plain_name(name) not in _CALENDAR]
        return ([] if any(map(metrics.kind_of, rest)) else geos), None
    dated = [name for name in rest if re.search(r"\d", name)]
    try:
        dates = to_dates(np.array(dated, dtype=object), table.date_order)
    except BadCell as bad:
        if len(dated) < 7:
            return [], None
        raise InputError(f"{table.name}: the heading {dated[bad.index]!r} {bad.problem}.") from None
    return dated, dates.astype("datetime64[D]")


def competitor_columns(table: Table, competitors: Sequence[str]) -> dict[str, dict[str, str]]:
    """Each competitor's columns by metric, where both have the same: ``Acme cost``, ``cost_bolt``.

    A column that has just the competitor's name is its ``outcome``.
    """
    found: dict[str, dict[str, str]] = {name: {} for name in competitors}
    for column in table.columns:
        for name in sorted(competitors, key=len, reverse=True):
            word = rf"(?i)[(\[]?(?<![^\W_]){re.escape(name)}(?![^\W_])[)\]]?"
            if (rest := re.sub(word, "", column)) != column:
                found[name][rest.strip(" _-:.,/|") or "outcome"] = column
                break
    first, second = ({plain_name(without_unit(m)) for m in own} for own in found.values())
    return found if first and first == second else {}


def column_of_names(table: Table, competitors: Sequence[str], taken: Iterable[str]) -> str | None:
    """The column that holds just the competitors' names, whatever its heading."""
    if free := sorted(set(table.columns) - set(taken) - {FILENAME}):
        rows, wanted = table.read(free), set(map(name_key, competitors))
        for name in free:
            with contextlib.suppress(InputError):
                names = rows.labels(name).names
                if len(names) < 10 and set(map(name_key, names)) == wanted:
                    return name
    return None


def unclear(table: Table, roles: Mapping[str, str]) -> InputError:
    lacking = [role for role in ("date", "geo", "outcome") if role not in roles]
    flags = " ".join(f"--column {role}=NAME" for role in lacking)
    return InputError(
        f"Cannot tell which column of {table.name} is the {' or the '.join(lacking)}. "
        f"Its columns are: {listing(table.columns, 40)}. Say which with {flags}."
    )
