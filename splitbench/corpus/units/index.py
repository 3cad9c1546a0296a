"""Some of a batch's rows: a slice where they are adjacent, and otherwise their positions."""

from typing import TypeAlias

import attrs
import numpy as np

from splitbench.contract.arrays import Array, Integers
from splitbench.tables import Rows
from splitbench.tables.rows import Chunk

#: Some rows, in order.
Index: TypeAlias = slice | Integers

_FEW_CODES = 8


def take(chunk: Chunk, index: Index) -> Chunk:
    if isinstance(index, slice):
        columns = {name: cells[index] for name, cells in chunk.columns.items()}
    else:
        columns = {name: cells.take(index) for name, cells in chunk.columns.items()}
    return Chunk(chunk.source, columns, chunk.row[index])


def pick(values: Array, index: Index) -> Array:
    return values[index] if isinstance(index, slice) else values.take(index)


def one_row(rows: Rows, index: int) -> Rows:
    for chunk in rows.chunks:
        if index < len(chunk.row):
            return attrs.evolve(rows, chunks=(take(chunk, slice(index, index + 1)),))
        index -= len(chunk.row)
    raise IndexError(index)


def within(index: Index, part: Index) -> Index:
    """The rows at ``part`` among those at ``index``."""
    if not isinstance(index, slice):
        return index[part]
    if isinstance(part, slice):
        return slice(index.start + part.start, index.start + part.stop)
    return part + index.start if index.start else part


def positions(index: Index) -> Integers:
    return np.arange(index.start, index.stop) if isinstance(index, slice) else index


def first_of(index: Index) -> int:
    return int(index.start if isinstance(index, slice) else index[0])


def size_of(index: Index) -> int:
    return index.stop - index.start if isinstance(index, slice) else len(index)


def by_code(codes: Array) -> dict[int, Index]:
    """Return the rows of each code: a slice where they are adjacent."""
    if not len(codes):
        return {}
    changed = codes[1:] != codes[:-1]
    low, high = int(codes.min()), int(codes.max())
    if np.count_nonzero(changed) <= high - low:
        runs = _runs(codes, changed)
        if len(runs) == np.count_nonzero(changed) + 1:
            return dict(runs)
    if high - low < _FEW_CODES:
        found = {code: np.flatnonzero(codes == code) for code in range(low, high + 1)}
        return {code: index for code, index in found.items() if len(index)}
    order = np.argsort(codes, kind="stable")
    ordered = codes[order]
    return {code: order[run] for code, run in _runs(ordered, ordered[1:] != ordered[:-1]).items()}


def _runs(codes: Array, changed: Array) -> dict[int, slice]:
    starts = [0, *(np.flatnonzero(changed) + 1).tolist()]
    return dict(
        zip(codes[starts].tolist(), map(slice, starts, [*starts[1:], len(codes)]), strict=True)
    )
