"""Tables as people lay them out: under a title, with gaps and a total. And Excel workbooks."""

from collections.abc import Sequence
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from splitbench.contract.arrays import Array, Integers
from splitbench.contract.errors import InputError, unknown_name
from splitbench.tables.labels import as_text, is_text
from splitbench.tables.names import alike, listing, plain_name
from splitbench.tables.numbers import Notation, looks_numeric, marks_shown
from splitbench.tables.sources import Memory, Source, contiguous, from_series

#: The header, the separator and the decimal mark are found from this many rows.
HEAD_ROWS = 200

_TOTALS = {"total", "totals", "grandtotal", "sum", "average", "gesamt", "summe", "totaal"}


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


def without_total(source: Memory) -> Memory:
    """Leave out a last row that alone is labelled as a total."""
    if source.row is None or len(source.row) < 2:
        return source
    found = find_total(source, [column[-1].as_py() for column in source.data.columns])
    if found is None:
        return source
    return attrs.evolve(source, data=source.data[:-1], row=source.row[:-1], notes=(found[1],))


def find_total(source: Source, last: Sequence[object]) -> tuple[int, str] | None:
    """Return the last row's number and a note, if it alone is labelled as a total.

    The source is read only if ``last``, that row's cells, has such a label.
    """
    texts = ((i, cell) for i, cell in enumerate(last) if isinstance(cell, str))
    position, label = next(((i, cell) for i, cell in texts if not looks_numeric(cell)), (0, ""))
    if plain_name(label) not in _TOTALS or position >= len(source.header):
        return None
    labelled: list[int] = []
    end = 0
    for [cells], row in source.batches([position], 1 << 20):
        labelled += row[pc.indices_nonzero(pc.equal(cells, label)).to_numpy()].tolist()
        end = int(row[-1])
        if len(labelled) > 1:
            return None
    if labelled != [end]:
        return None
    return end, f"Row {end} of {source.name} is labelled {label!r}, and was left out."


def as_table(columns: Sequence[pa.Array | pa.ChunkedArray]) -> pa.Table:
    return pa.table(list(columns), names=[str(position) for position in range(len(columns))])


def open_workbook(path: Path, sheet: str | None) -> Memory:
    """Read the named sheet, or the only visible one that holds a table."""
    import python_calamine as calamine

    try:
        with path.open("rb") as file:
            book = calamine.load_workbook(file)
        visible = calamine.SheetVisibleEnum.Visible
        titles = [found.name for found in book.sheets_metadata if found.visible == visible]
        if sheet is not None and not (titles := alike(sheet, book.sheet_names)):
            raise unknown_name(f"sheet of {path}:", sheet, book.sheet_names)
        merges = path.suffix.lower() != ".ods"  # the library cannot read that format's
        sheets = {t: book.get_sheet_by_name(t, load_merged_cells=merges) for t in titles}
    except calamine.CalamineError as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}.") from error
    tables = [title for title, found in sheets.items() if min(found.height, found.width) > 1]
    if len(tables) > 1:
        raise InputError(f"{path} has several sheets: {listing(tables)}. Choose one with --sheet.")
    title = (tables or titles)[0]
    name = str(path) if len(book.sheet_names) == 1 else f"{path}, sheet {title}"
    cells = sheets[title].to_python(skip_empty_area=False) if sheets[title].height else []
    head = [[str(cell) for cell in row] for row in cells[:HEAD_ROWS]]
    top = find_header(head, name)
    for (first, left), (last, _) in (merges and sheets[title].merged_cell_ranges) or ():
        for line in cells[first + 1 : last + 1] if first > top and left < len(cells[0]) else ():
            line[left] = cells[first][left]
    body = pd.DataFrame(cells[top + 1 :], columns=range(len(cells[top])), dtype=object)
    columns = [_cells(body[position].where(body[position] != "")) for position in body]
    filled = filled_rows(columns)
    row: Integers = np.flatnonzero(filled) + top + 2
    typed = [[cell for cell in line if isinstance(cell, str)] for line in cells[top:HEAD_ROWS]]
    source = Memory(
        name=name,
        header=tuple(as_text(_cells(pd.Series(cells[top], dtype=object))).fill_null("").tolist()),
        data=as_table(columns).filter(filled),
        row=row,
        notation=notation_of(typed),
        path=path.absolute(),
    )
    return without_total(source)


def _cells(cells: pd.Series) -> pa.Array:
    """Convert cells to one type. A workbook has no integers, so an id of 7 arrives as 7.0."""
    if cells.dropna().map(type).nunique() > 1:
        cells = pd.Series([_shown(cell) for cell in cells], dtype=object)
    return contiguous(from_series(cells))


def _shown(cell: object) -> str | None:
    if not isinstance(cell, float):
        return str(cell)
    if cell.is_integer():
        return str(int(cell))
    return None if np.isnan(cell) else str(cell)
