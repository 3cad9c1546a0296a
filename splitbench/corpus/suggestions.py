"""Suggest the flags that would let a table be read, from its columns' names and values."""

import contextlib
import re
import shlex
from collections.abc import Mapping, Sequence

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
#: What the values of each role look like.
_KINDS = {
    "spread": ("std_error", "sd", "variance", "half_width", "sum_squares"),
    "count": ("n", "successes"),
    "label": ("arm", "metric", "bucket"),
    "id": ("experiment",),
}


def unknown_layout(
    table: Table, found: Mapping[str, tuple[str, ...]], possible: Sequence[Form]
) -> InputError:
    """Return the error for a table whose columns fill no form, with flags for the nearest."""
    kinds = _kinds(table)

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

    def nearness(form: Form) -> tuple[float, int]:
        present, guessed = len(found.keys() & set(form[1])), len(suggested(form[1]))
        return (present + guessed) / len(form[1]), 2 * present + guessed

    usual = [form for form in possible if form[0] != "buckets" or "bucket" in found]
    shape, required = max(usual or possible, key=nearness)
    flags = suggested(required)
    missing = [role for role in required if role not in found]
    for role in reversed(missing):  # a role that only one column could fill
        left = free(role, list(flags.values()))
        left = [name for name in left if "count" not in kinds.get(name, ())] or left
        if role not in flags and len(left) == 1 and left[0] in kinds:
            flags[role] = left[0]
    flags = {role: flags.get(role, "NAME") for role in missing} | suggested(
        [role for role in ("experiment", "arm", "metric") if role not in required],
        list(flags.values()),
    )
    advice = " ".join(f"--column {shlex.quote(f'{role}={name}')}" for role, name in flags.items())
    return InputError(
        f"Cannot tell what a row of {table.name} is. Its columns are: "
        f"{listing(table.columns, 40)}.\n"
        f"If each row is {forms.ROW_IS[shape]}, add: {advice}\n{CHOICES}"
    )


def _kinds(table: Table) -> dict[str, set[str]]:
    """Return what each column's first values could be."""
    if any(source.is_database for source in table.sources):
        return {}  # its rows may be units, which stay there
    names = table.columns[:_COLUMNS]
    with contextlib.suppress(InputError, pa.ArrowException):
        for rows in table.batches(names, _ROWS):
            return {name: _kinds_of(rows, name) for name in names}
    return {}


def _kinds_of(rows: Rows, column: str) -> set[str]:
    names = rows.labels(column).names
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
    words = {
        name: set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
        for name in columns
    }
    for hint in forms.HINTS.get(measure if sides else role, ()):
        fitting = [name for name in columns if {hint, f"{hint}s"} & words[name]]
        if fitting := [name for name in fitting if sides is None or sides & words[name]]:
            return min(fitting, key=len)
    return None
