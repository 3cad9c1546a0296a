"""Suggest the flags that would let a table be read, from its columns' names and values."""

import contextlib
import re
import shlex
from collections.abc import Container, Mapping, Sequence

import numpy as np
import pyarrow as pa

from splitbench.contract.errors import InputError
from splitbench.corpus import forms
from splitbench.corpus.forms import Form
from splitbench.phrases import listing
from splitbench.tables import Rows, Table

CHOICES = """A row can be:
  a test   estimate, with std_error, variance, or low and high
  an arm   experiment, arm, n, and successes or mean with sd, variance or std_error
  both     n_control, n_treatment, successes_control, successes_treatment, and so on
  a unit   arm, outcome"""


#: How many of a table's first rows and columns are looked at.
_ROWS, _COLUMNS = 2_000, 100
_IDS = ("experiment", "arm", "metric")
#: What the values of each role look like.
_KINDS = {
    "spread": ("std_error", "sd", "variance", "half_width", "sum_squares"),
    "count": ("n", "successes"),
    "label": ("arm", "metric", "bucket"),
    "id": ("experiment",),
}
#: What to compute where a spreadsheet holds a figure that is made from the one we need.
_FROM_P_VALUE = (
    "A p-value is no standard error. If it is two-sided, unrounded and from a fixed-horizon test, "
    "add a column of =ABS(estimate / NORM.S.INV(p / 2)). Each arm's counts are safer."
)
_FROM_RATE = "For a conversion rate, add a column of successes: =ROUND(rate * n, 0)."


def unknown_layout(
    table: Table, found: Mapping[str, tuple[str, ...]], possible: Sequence[Form]
) -> InputError:
    """Return the error for a table whose columns fill no form, with flags for the nearest."""
    rows = _first_rows(table)
    kinds = {} if rows is None else {x: _kinds_of(rows, x) for x in table.columns[:_COLUMNS]}

    def free(role: str, used: Sequence[str]) -> list[str]:
        taken = {*used, *(name for names in found.values() for name in names)}
        measure = role.removesuffix("_control").removesuffix("_treatment")
        kind = next((kind for kind, roles in _KINDS.items() if measure in roles), "number")
        return [
            name for name in table.columns if name not in taken and kind in kinds.get(name, (kind,))
        ]

    def suggested(roles: Sequence[str], used: Sequence[str] = ()) -> dict[str, str]:
        result: dict[str, str] = {}
        # "lift_se" is an error and not a lift, so the vaguest roles choose last.
        for role in sorted(roles, key=lambda role: role in ("estimate", "n", "arm", "outcome")):
            if role not in found and (
                name := likely_column(role, free(role, [*used, *result.values()]))
            ):
                result[role] = name
        if "arm" in roles and "arm" not in found:
            for name in [x for x in free("arm", used) if "control" in kinds.get(x, ())][:1]:
                result["arm"] = name
        return result

    ids = {role: found[role][0] for role in _IDS if role in found} | suggested(_IDS)

    def nearness(form: Form) -> tuple[float, int]:
        present, guessed = found.keys() & set(form[1]), suggested(form[1]).keys()
        # Any kind of row may name its arm, so that speaks for none.
        evidence = 2 * len(present - {"arm"}) + len(guessed - {"arm"})
        return (len(present) + len(guessed)) / len(form[1]), evidence

    unlikely = {"buckets": "bucket" not in found, "units": _are_summaries(rows, ids, kinds)}
    usual = [form for form in possible if not unlikely.get(form[0])]
    shape, required = max(usual or possible, key=nearness)
    flags = suggested(required)
    missing = [role for role in required if role not in found]
    for role in reversed(missing):  # a role that only one column could fill
        left = free(role, list(flags.values()))
        left = [name for name in left if "count" not in kinds.get(name, ())] or left
        if role not in flags and len(left) == 1 and left[0] in kinds:
            flags[role] = left[0]
    flags = {role: flags.get(role, "NAME") for role in missing} | suggested(
        [role for role in _IDS if role not in required], list(flags.values())
    )
    advice = " ".join(f"--column {shlex.quote(f'{role}={name}')}" for role, name in flags.items())
    if flags.get("std_error") == "NAME" and shape == "tests" and "p_value" in found:
        advice += f"\n{_FROM_P_VALUE}"
    elif flags.get("successes") == "NAME" and likely_column("rate", table.columns):
        advice += f"\n{_FROM_RATE}"
    return InputError(
        f"Cannot tell what a row of {table.name} is. Its columns are: "
        f"{listing(table.columns, 40)}.\n"
        f"If each row is {forms.ROW_IS[shape]}, add: {advice}\n{CHOICES}"
    )


def _first_rows(table: Table) -> Rows | None:
    if any(source.is_database for source in table.sources):
        return None  # its rows may be units, which stay there
    with contextlib.suppress(InputError, pa.ArrowException):
        for rows in table.batches(table.columns[:_COLUMNS], _ROWS):
            return rows
    return None


def _are_summaries(rows: Rows | None, ids: Mapping[str, str], read: Container[str]) -> bool:
    """Return whether an experiment's arm has about one row, where units would give it many."""
    if rows is None or "experiment" not in ids or not all(name in read for name in ids.values()):
        return False
    cells = set(zip(*(rows.labels(name).codes for name in ids.values()), strict=True))
    return len(cells) > 0.9 * len(rows)


def _kinds_of(rows: Rows, column: str) -> set[str]:
    """Return what a column's first values could be."""
    try:
        names = rows.labels(column).names
    except (InputError, pa.ArrowException):
        return set()
    labels = {"id", "label"} if len(names) <= max(2, len(rows) / 2) else {"id"}
    if any(name.casefold() == "control" for name in names):
        return {*labels, "label", "control"}
    try:
        values = rows.numbers(column)
    except InputError:
        return labels
    values = values[np.isfinite(values)]
    whole, signed = not (values % 1).any(), (values < 0).any()
    holds = {"number": True, "spread": not signed, "count": whole and not signed}
    return {kind for kind in holds if holds[kind] and len(values)} | (labels if whole else set())


def likely_column(role: str, columns: Sequence[str]) -> str | None:
    """Return the column whose name best suggests ``role``. It is for advice alone."""
    measure, _, side = role.rpartition("_")
    sides = {
        "control": {"control", "ctrl", "c", "a", "baseline"},
        "treatment": {"treatment", "test", "t", "b", "variant"},
    }.get(side)
    named = {name: words(name) for name in columns}
    for hint in forms.HINTS.get(measure if sides else role, ()):
        fitting = [name for name in columns if {hint, f"{hint}s"} & named[name]]
        if fitting := [name for name in fitting if sides is None or sides & named[name]]:
            return min(fitting, key=len)
    return None


def words(name: str) -> set[str]:
    """Return the words of a name such as ``page_load`` or ``PageLoad``, in lower case."""
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
