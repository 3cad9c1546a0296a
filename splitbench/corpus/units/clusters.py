"""Notice rows that were randomised together, and a unit's rows that are separate events."""

import contextlib
import functools
import re
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa

from splitbench.contract.arrays import Array, Integers
from splitbench.contract.errors import InputError
from splitbench.corpus.choices import combine, first_of_each
from splitbench.corpus.repairs.repeats import LOAD_STAMP
from splitbench.corpus.repairs.ties import later_copies
from splitbench.corpus.units.ids import has_repeats, id_keys
from splitbench.corpus.units.index import take
from splitbench.corpus.units.labels import labels_of
from splitbench.corpus.units.schema import Schema
from splitbench.corpus.units.survey import narrowed
from splitbench.tables import Rows, Table
from splitbench.tables.labels import is_text

#: How many of a table's first rows, and of its unused columns, are looked at.
ROWS, _COLUMNS = 30_000, 40
#: A column of units has this many values in an arm. Fewer describe the arm, and cannot be split.
_VALUES_IN_AN_ARM = 10
#: Of the repeats that chance would put in another arm, at least this many, at most this share are.
_EXPECTED, _SHARE = 30, 0.05
_BOOKKEEPING = re.compile(f"{LOAD_STAMP.pattern}|^(unnamed|index$|row)")


def suspects(table: Table, schema: Schema) -> list[str]:
    """Return the columns that might name units, where none is known to."""
    if schema.sums or "unit" in schema.roles or "unit" in schema.options.columns:
        return []
    return [name for name in table.columns if name not in schema.columns][:_COLUMNS]


def require_independent_rows(table: Table, schema: Schema) -> None:
    """Refuse a table in which some column's values repeat, but keep to one arm.

    Splitting such rows one by one puts a unit on both sides, which rewards fitting its noise.
    """
    if not (spare := suspects(table, schema)):
        return
    boards = [*schema.roles.all("experiment", "metric"), *schema.extra.names]
    arm = schema.roles["arm"]
    if (head := _head(table, [*boards, arm, *spare])) is None:
        return

    @functools.cache
    def tests(rows: Rows) -> list[Array]:
        board = combine(np.zeros(len(rows), int), *(labels_of(rows, own).codes for own in boards))
        return [board, labels_of(rows, arm).codes]

    def cells(rows: Rows, name: str) -> Integers:
        return np.array([*tests(rows), labels_of(rows, name).without_na().codes])

    def with_other_arms(name: str, row: int) -> Integers:
        own = labels_of(head, arm).text()
        chunks, own = [take(head.chunks[0], np.flatnonzero(own == own[row]))], own[row]
        for rows in table.batches([*boards, arm, name]):
            arms = labels_of(rows, arm)
            others = np.flatnonzero(np.append(arms.names != own, False)[arms.codes])
            if len(others):
                chunks.append(take(rows.chunks[0], others[:ROWS]))
            if sum(len(chunk.row) for chunk in chunks[1:]) >= ROWS:
                break
        return cells(Rows(tuple(chunks)), name)

    for name in spare:
        if _could_be_ids(head, name):
            refuse_if_clustered(
                table, name, cells(head, name), functools.partial(with_other_arms, name)
            )


def repeats_differ(table: Table, schema: Schema) -> bool | None:
    """Return ``Schema.repeats_differ``, from the table's first rows."""
    spare = [name for name in table.columns if name not in schema.columns][:_COLUMNS]
    if schema.sums or "unit" not in schema.roles or not spare:
        return False
    own = [*schema.roles.all("experiment", "metric", "arm"), *schema.extra.names]
    rows = _head(table, [*own, schema.roles["unit"], *schema.outcomes, *spare])
    if rows is None or not has_repeats(ids := id_keys(rows, schema.roles["unit"])):
        return None
    cell = combine(pd.factorize(ids)[0], *(labels_of(rows, name).codes for name in own))
    same = combine(cell, *(rows.labels(name).codes for name in schema.outcomes))
    # A count of rows, or the load that brought them, differs between copies too.
    telling = [name for name in spare if not _BOOKKEEPING.search(name)]
    with contextlib.suppress(pa.ArrowException):
        if (repeated := len(same) - 1 - same.max()) > 0:
            apart = combine(same, *(rows.labels(name).codes for name in telling))
            return bool(apart.max() - same.max() > repeated / 2)
    return None


def _head(table: Table, names: list[str]) -> Rows | None:
    piece = table.pieces()[0]
    head = narrowed(piece, slice(0, min(ROWS, piece.sources[0].count() or 0)))
    try:
        return next(head.batches(names, ROWS), None)
    except InputError:
        return None  # a fault in a column that the run needs is reported by the run


def refuse_if_clustered(
    table: Table, name: str, cells: Integers, with_other_arms: Callable[[int], Integers]
) -> None:
    """Judge a column by the first rows' (board, arm, value) × rows, as codes.

    A table that is sorted by arm shows only one at first. Given one of its rows,
    ``with_other_arms`` returns the first rows of that arm with the first rows of the others.
    """
    found, arms = _keeps_to_one_arm(cells), cells[1] + 1
    if found is None and (main := arms == np.bincount(arms).argmax()).mean() > 0.9:
        found = _keeps_to_one_arm(with_other_arms(int(main.argmax())), apart=True)
    if found:
        raise InputError(
            f"Rows of {table.name} that share a {name!r} are in the same arm, so they "
            f"seem to have been randomised together. Add --column unit={name} to keep "
            "them together, or --column unit= if each row was randomised on its own."
        )


def _could_be_ids(rows: Rows, name: str) -> bool:
    cells = rows.chunks[0].columns[name]
    return is_text(cells) or pa.types.is_integer(cells.type) or pa.types.is_dictionary(cells.type)


def _keeps_to_one_arm(cells: Integers, apart: bool = False) -> bool | None:
    """None if values repeat, but too few had the chance to be in another arm."""
    board, arm, value = cells.compress((cells >= 0).all(axis=0), axis=1)
    same, test = combine(board, value), combine(board, arm)
    repeat, first = later_copies(same), first_of_each(same)
    if repeat.sum() < _EXPECTED or len(first) < _VALUES_IN_AN_ARM * (test.max() + 1):
        return False
    expected = (1 - np.bincount(test)[test] / np.bincount(board)[board])[repeat].sum()
    if expected < _EXPECTED:
        return None
    if apart:  # arms that were read apart may span more or less of a column that is sorted too
        own = first_of_each(combine(same, arm))
        if len(own) - len(first) > (len(own) - np.bincount(arm[own]).max()) / 2:
            return False
    return bool(np.count_nonzero(arm != arm[first][same]) <= _SHARE * expected)
