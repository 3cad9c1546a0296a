"""Tables as people lay them out: under a title, with gaps and a total."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitbench.contract.arrays import Array
from splitbench.contract.errors import InputError
from splitbench.tables.labels import is_text
from splitbench.tables.names import is_total
from splitbench.tables.numbers import Notation, looks_numeric, marks_shown
from splitbench.tables.sources import Batch, Memory, Source

#: The header, the separator and the decimal mark are found from this many rows.
HEAD_ROWS = 200


def find_header(head: Sequence[Sequence[str]], name: str) -> int:
    """Return the index of the row that names the columns: the fullest that holds no number."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in head]
    fullest = max(map(len, filled), default=0)
    if not fullest:
        raise InputError(f"{name} is empty.")
    wide = [i for i, cells in enumerate(filled) if 2 * len(cells) > fullest]
    numeric = {i for i in wide if any(map(looks_numeric, filled[i]))}

    def promise(i: int) -> tuple[int, bool]:
        return len(filled[i]), (i == 0 or not filled[i - 1]) and i + 1 in numeric

    return max((i for i in wide if i not in numeric), key=promise, default=wide[0])


def notation_of(body: Sequence[Sequence[str]], point_by_default: bool = True) -> Notation:
    shown = marks_shown({cell for row in body for cell in row})
    return Notation(shown.pop() if len(shown) == 1 else None, point_by_default=point_by_default)


def filled_rows(columns: Sequence[pa.Array]) -> Array:
    """Return which rows have something in some column."""
    filled = np.zeros(len(columns[0]), dtype=bool)
    for column in columns:
        has = pc.invert(pc.utf8_is_space(column)) if is_text(column) else column.is_valid()
        filled |= has.fill_null(False).to_numpy(zero_copy_only=False)
        if filled.all():
            break
    return filled


def without_total(
    name: str, blocks: Callable[[], Iterable[Batch]], notes: set[str]
) -> Iterator[Batch]:
    """Yield the rows of ``blocks()``, but note and leave out a last one that alone is a total."""
    filled = (block for block in blocks() if len(block[1]))
    if (last := next(filled, None)) is None:
        return
    count = len(last[1])
    for block in filled:
        yield last
        last, count = block, count + len(block[1])
    cells, row = last
    texts = ((i, column[-1].as_py()) for i, column in enumerate(cells) if is_text(column))
    position, label = next(
        ((i, text) for i, text in texts if not looks_numeric(text or "")), (0, "")
    )
    if count > 1 and is_total(label):
        same = (pc.sum(pc.equal(earlier[position], label), min_count=0) for earlier, _ in blocks())
        if sum(found.as_py() for found in same) == 1:
            notes.add(total_note(name, row[-1], label))
            last = [column[:-1] for column in cells], row[:-1]
    yield last


def total_note(name: str, row: int, label: str) -> str:
    return f"Row {row} of {name} is labelled {label!r}, and was left out."


def in_memory(source: Source, blocks: Sequence[Batch]) -> Memory:
    """Hold these rows of a file, which have every column, without any total."""
    notes = set(source.notes)
    kept = list(without_total(source.name, lambda: blocks, notes))
    columns = {
        str(position): pa.chunked_array([cells[position] for cells, _ in kept] or [pa.nulls(0)])
        for position in range(len(source.header))
    }
    row = np.concatenate([np.empty(0, np.int64), *(row for _, row in kept)])
    shared = {field.name: getattr(source, field.name) for field in attrs.fields(Source)}
    shared["notes"] = notes
    return Memory(**shared, data=pa.table(columns), row=row)
