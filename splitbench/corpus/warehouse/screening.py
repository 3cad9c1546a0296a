"""Which of a database's sums count, judged as a file's rows are."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.errors import InputError
from splitbench.corpus.choices import combine, first_of_each
from splitbench.corpus.repairs.repeats import FEWEST_DOUBLED
from splitbench.corpus.units import clusters
from splitbench.corpus.units.copies import MOST_COPIES
from splitbench.corpus.units.schema import Schema
from splitbench.corpus.units.screening import FEWEST_IDS, NEARLY_ALL, PLACEHOLDERS
from splitbench.corpus.warehouse.query import BucketQuery
from splitbench.tables import Rows, Table
from splitbench.tables.databases import Relation, dialect
from splitbench.tables.expressions import filtered

#: DuckDB counts distinct ids at six times the time and memory of sorting their hashes here. It runs
#: in this process, so between these numbers of rows it hands the hashes over.
SORTED_ROWS = range(1_000_000, 50_000_000)


def ids_repeat(relation: Relation, query: BucketQuery, table: Any) -> bool:
    """Whether any unit has several rows. Every id is looked at."""
    size = int(table.count().execute()) if dialect(table) == "duckdb" else -1
    if size not in SORTED_ROWS:
        return len(relation.fetch(query.repeats(table))) > 0

    def repeat(parts: Iterator[list[pa.Array]]) -> bool:
        hashes, filled = np.empty(size, dtype=np.uint64), 0
        for [part] in parts:
            hashes[filled : (filled := filled + len(part))] = part.to_numpy()
        hashes[:filled].sort()
        return bool((hashes[:filled][1:] == hashes[:filled][:-1]).any())

    return relation.consume(query.fingerprints(table), repeat)


def require_independent_rows(relation: Relation, source: Table, schema: Schema) -> None:
    """As for a file, but from counts of the first rows."""
    if not (spare := clusters.suspects(source, schema)):
        return
    query = BucketQuery(schema=schema, outcomes=())

    def cells(rows: Rows) -> Integers:
        counted = [_cells(query, rows, with_arm=False), rows.labels(query.arm_label).codes]
        each = np.array([*counted, rows.numbers("value")], int).repeat(_sizes(rows), axis=1)
        each[2] = np.where(each[2], each[2], 3 * clusters.ROWS + np.arange(each.shape[1]))
        return each

    def with_other_arms(name: str, head: Rows, row: int) -> Integers:
        arm = head.chunks[0].columns[query.arm_label][
            int(_sizes(head).cumsum().searchsorted(row + 1))
        ]
        return cells(relation.fetch(query.shared_values(table, name, clusters.ROWS, arm.as_py())))

    with relation.connected() as whole:
        table = filtered(whole, source)
        for name in spare:
            kind = table[name].type()
            if kind.is_floating() or kind.is_nested() or kind.is_temporal():
                continue
            if head := relation.fetch(query.shared_values(table, name, clusters.ROWS)):
                more = functools.partial(with_other_arms, name, head)
                clusters.refuse_if_clustered(source, name, cells(head), more)


def unnamed(query: BucketQuery, rows: Rows) -> dict[str, Array]:
    """Return, for each label that every unit needs, which rows lack it."""
    roles, found = query.schema.roles, {}
    for role in ("experiment", "arm", "metric"):
        if role in roles:
            labels = rows.labels(f"label{query.labels.index(roles[role])}")
            found[roles[role]] = (labels if role == "metric" else labels.without_na()).codes < 0
    return found


def in_several_arms(query: BucketQuery, rows: Rows) -> tuple[Array, Array]:
    """Return the rows of units that are in several arms: those left out, and those that count."""
    if not query.by_unit:
        return np.zeros(len(rows), dtype=bool), np.zeros(len(rows), dtype=bool)
    n, arms = rows.numbers("n"), np.maximum(rows.numbers("arms"), 1)
    arm, board = _cells(query, rows, with_arm=True), _cells(query, rows, with_arm=False)
    owner, size = board[first_of_each(arm)], np.bincount(arm, n)
    by_size = np.lexsort((size, owner))
    last = np.flatnonzero(np.diff(owner[by_size], append=-1))
    second_largest = size[by_size[last - 1]]
    most = (np.bincount(board, n / arms * (arms > 1)) > NEARLY_ALL * second_largest)[board]
    return (arms > 1) & ~most, (arms > 1) & most


def has_placeholder(query: BucketQuery, rows: Rows) -> Array:
    """Return the rows of the few ids that have many rows where no other has two."""
    if not query.by_unit:
        return np.zeros(len(rows), dtype=bool)
    board = _cells(query, rows, with_arm=False)
    n, many = rows.numbers("n") * (rows.numbers("no_id") == 0), rows.numbers("many") > 0
    ids, repeated, heavy = (
        np.bincount(board, x / np.maximum(rows.numbers("arms"), 1))
        for x in (n, rows.numbers("count_repeated"), n * many)
    )
    alone = np.isclose(repeated, heavy) & (heavy < PLACEHOLDERS + 0.5) & (ids > FEWEST_IDS)
    return np.asarray(alone[board] & many)


def refuse_faults(name: str, query: BucketQuery, rows: Rows, faults: list[str]) -> None:
    """Raise for what the query found wrong with some unit, or for rows that were given twice."""
    rows = rows.filter(~np.any(list(unnamed(query, rows).values()), axis=0))
    for index, fault in enumerate(faults):
        if (rows.numbers(f"fault{index}") > 0).any():
            raise InputError(f"In {name}, {fault}.")
    if not rows:
        return
    board = _cells(query, rows, with_arm=False)

    def total(column: str) -> Floats:
        return np.bincount(board, rows.numbers(column)).astype(float)

    if "count_unequal" in rows.chunks[0].columns:
        telling = np.minimum(total("count_not_0"), total("count_not_1")) >= FEWEST_DOUBLED
        if (telling & (total("count_unequal") == 0)).any():
            raise InputError(
                f"In {name}, the rows of each unit of some experiment have the very same numbers. "
                "Add --repeats drop if they are copies, or --repeats sum if they are events."
            )
    if "count_alone" in rows.chunks[0].columns:
        distinct = total("count_distinct")
        telling = (distinct > 2 * FEWEST_DOUBLED) & (total("n") < (MOST_COPIES + 0.5) * distinct)
        if (telling & (total("count_alone") == 0)).any():
            raise InputError(
                f"In {name}, every row of some experiment has a copy. Remove the copies with "
                "--query, or add --repeats keep if they are different units."
            )


def _sizes(rows: Rows) -> Integers:
    return rows.numbers("n").astype(np.intp)


def _cells(query: BucketQuery, rows: Rows, with_arm: bool) -> Integers:
    keys = query.test_labels if with_arm else query.board_labels
    return combine(np.zeros(len(rows), dtype=np.int8), *(rows.labels(key).codes for key in keys))
