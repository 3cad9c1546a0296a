"""Rows whose labels show them to be headers, totals, or groups that are no arm."""

from collections.abc import Iterable

import numpy as np

from splitbench.contract.arrays import Array
from splitbench.contract.errors import InputError
from splitbench.corpus import choices
from splitbench.corpus.repairs.names import (
    A_TOTAL,
    NO_EXPERIMENT,
    PERHAPS_TOTAL,
    TOTAL,
    UNKNOWN,
    matching,
    non_arms,
    suspect_arms,
)
from splitbench.corpus.sheet import BY_HAND, Sheet, holds_text, is_time
from splitbench.tables import Labels, plain_name


def drop_headers(sheet: Sheet) -> None:
    """Leave out the lines of column names that joining files leaves among the rows."""
    role = sheet.roles.required[-1]
    try:
        sheet.numbers(role)
    except InputError:
        headers = _naming(sheet, sheet.roles[role], sheet.table.columns)
        problem = "heads rows whose columns are in another order. Give them as a file of their own"
        for column in sheet.roles.all() if headers.any() else ():
            moved = _naming(sheet, column, set(sheet.table.columns) - {column})
            sheet.rows.refuse(headers & moved, column, problem)
        sheet.drop(headers, "it repeats the column names")


def _naming(sheet: Sheet, column: str, names: Iterable[str]) -> Array:
    """Return the rows whose cell in a column is one of these names."""
    cells = sheet.rows.labels(column)
    known, worded = set(map(plain_name, names)), matching(cells.written, r"^[^\d+.-]")
    worded[worded] = [plain_name(cell) in known for cell in cells.names[worded]]
    return rows_of(cells, worded)


def drop_labelled_totals(sheet: Sheet) -> None:
    """Leave out the rows that are called totals, or half called so and unlike any other row."""
    column = sheet.roles.get("experiment")
    worded = sheet.labels("experiment") if column and holds_text(sheet.rows, column) else None
    total = _rows_named(worded, f"{TOTAL}|{UNKNOWN}", len(sheet.rows))
    for time in (*sheet.roles.all("snapshot", "date"), *filter(is_time, sheet.spare)):
        total |= _rows_named(sheet.rows.labels(time), TOTAL)
    total |= _named_elsewhere(sheet)
    if len(total) <= BY_HAND:
        total |= _half_named(sheet, total)
    unknown = _rows_named(worded if total.any() else None, UNKNOWN, len(total))
    sheet.drop_each({A_TOTAL: total & ~unknown, NO_EXPERIMENT: unknown}.items())


def _named_elsewhere(sheet: Sheet) -> Array:
    """Return the rows without an experiment that an unused column calls totals."""
    experiment, total = sheet.labels("experiment"), np.zeros(len(sheet.rows), dtype=bool)
    nameless = ~total if experiment is None else experiment.codes < 0
    for labels in sheet.spare_labels().values() if nameless.any() else ():
        # A word that many tests share, such as "mean", describes them.
        if (named := _rows_named(labels, TOTAL) & nameless).any():
            total |= named & (experiment is not None or named.sum() <= sheet.cells().max() + 1)
    return total


def _half_named(sheet: Sheet, total: Array) -> Array:
    """Return the rows whose label hints at a total, and whose other cells are unlike the rest's."""
    experiment, odd = sheet.labels("experiment"), np.zeros(len(total), dtype=bool)
    if not (hinted := hinted_rows(sheet) | total).any() or hinted.all():
        return odd
    described = map(sheet.labels, ("experiment", "arm", "date"))
    for labels in filter(None, (*described, *sheet.spare_labels().values())):
        if (labels.codes[~hinted] >= 0).all():
            odd |= labels.codes < 0
    if size := sheet.first_of("n", "n_treatment"):
        odd |= (sheet.numbers(size) % 1 > 0) & ~(sheet.numbers(size)[~hinted] % 1 > 0).any()
    if size := sheet.first_of("n", "n_treatment", "std_error", "variance"):
        odd |= sheet.numbers(size) > 3 * np.nanmax(sheet.numbers(size)[~hinted], initial=0)
    if total.any():  # a spreadsheet's subtotals come with a grand total
        odd |= _rows_named(experiment, r"(?-i:\b(Total|Subtotal))$", len(total))
    nameless = experiment is not None and experiment.codes < 0
    odd &= (nameless & hinted) | hinted_rows(sheet, own=True)
    return odd


def drop_non_arms(sheet: Sheet) -> None:
    """Leave out groups, such as the units that saw several arms, which stand among the arms."""
    arm = sheet.labels("arm")
    if arm is None or len(arm.names) > BY_HAND or not (suspects := suspect_arms(arm.names)):
        return
    # An arm may have a row for each day.
    cell, size = sheet.cells("experiment"), sheet.first_of("n", "n_treatment")
    group = choices.combine(cell, arm.codes)
    first = choices.first_of_each(group)
    sizes = np.bincount(group, sheet.numbers(size)).astype(float) if size else None
    is_control = np.isfinite(choices.control_ranks(arm.names.tolist(), sheet.options))
    by_group = {kind: rows_of(arm, flags & ~is_control)[first] for kind, flags in suspects.items()}
    sheet.drop_each((why, flags[group]) for why, flags in non_arms(by_group, cell[first], sizes))


def rows_of(labels: Labels, flags: Array) -> Array:
    found: Array = np.append(flags, False)[labels.codes]
    return found


def _rows_named(labels: Labels | None, pattern: str, count: int = 0) -> Array:
    if labels is None:
        return np.zeros(count, dtype=bool)
    return rows_of(labels, matching(labels.written, pattern))


def hinted_rows(sheet: Sheet, own: bool = False) -> Array:
    """Return the rows that have a label which a total might. ``own`` labels name few rows."""
    hinted = _rows_named(sheet.labels("experiment"), PERHAPS_TOTAL, len(sheet.rows))
    hinted |= _rows_named(sheet.labels("arm"), PERHAPS_TOTAL, len(hinted))
    for labels in sheet.spare_labels().values():
        named = _rows_named(labels, PERHAPS_TOTAL)
        names_rows = "experiment" not in sheet.roles and 2 * len(labels.names) > len(labels)
        hinted |= named & (names_rows if own else 2 * named.sum() <= len(named))
    return hinted
