"""Excel and OpenDocument workbooks."""

import io
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import python_calamine as calamine

from splitbench.contract.errors import InputError, unknown_name
from splitbench.phrases import listing
from splitbench.tables.files import File, reading
from splitbench.tables.labels import as_text
from splitbench.tables.names import alike
from splitbench.tables.sheets import HEAD_ROWS, filled_rows, find_header, in_memory, notation_of
from splitbench.tables.sources import Memory, Source, contiguous

#: A sheet is held whole, from A1 to its furthest cell.
MAX_CELLS = 50_000_000


def open_workbook(file: File, sheet: str | None) -> Memory:
    """Read the named sheet, or the only visible one that holds a table."""
    path = file.name
    try:
        with reading(path), file.open() as opened:
            book = calamine.load_workbook(io.BytesIO(opened.read()))
        visible = calamine.SheetVisibleEnum.Visible
        titles = [found.name for found in book.sheets_metadata if found.visible == visible]
        if sheet is not None and not (titles := alike(sheet, book.sheet_names)):
            raise unknown_name(f"sheet of {path}:", sheet, book.sheet_names)
        merges = not path.lower().endswith(".ods")  # the library cannot read that format's
        sheets = {t: book.get_sheet_by_name(t, load_merged_cells=merges) for t in titles}
    except calamine.CalamineError as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}.") from error
    tables = [title for title, found in sheets.items() if min(found.height, found.width) > 1]
    if len(tables) > 1:
        raise InputError(f"{path} has several sheets: {listing(tables)}. Choose one with --sheet.")
    title = (tables or titles)[0]
    name = path if len(book.sheet_names) == 1 else f"{path}, sheet {title}"
    height, width = (place + 1 for place in sheets[title].end or (0, 0))
    if height * width > MAX_CELLS:
        raise InputError(
            f"{name} spans {height:,} rows and {width:,} columns, over the limit of "
            f"{MAX_CELLS:,} cells. Delete any stray cell, or save it as CSV."
        )
    cells = sheets[title].to_python(skip_empty_area=False) if sheets[title].height else []
    head = [[str(cell) for cell in row] for row in cells[:HEAD_ROWS]]
    top = find_header(head, name)
    for (first, left), (last, _) in (merges and sheets[title].merged_cell_ranges) or ():
        for line in cells[first + 1 : last + 1] if first > top and left < len(cells[0]) else ():
            line[left] = cells[first][left]
    header, *body = cells[top:]
    columns = [_column(line[position] for line in body) for position in range(len(header))]
    filled = filled_rows(columns)
    typed = [[cell for cell in line if isinstance(cell, str)] for line in cells[top:HEAD_ROWS]]
    names = tuple(as_text(_column(header)).fill_null("").tolist())
    source = Source(name=name, header=names, notation=notation_of(typed))
    kept = pa.array(filled)
    return in_memory(
        source, [([column.filter(kept) for column in columns], np.flatnonzero(filled) + top + 2)]
    )


def _column(cells: Iterable[object]) -> pa.Array:
    """Convert cells to one type. A workbook has no integers, so an id of 7 arrives as 7.0."""
    values = [None if cell == "" else cell for cell in cells]
    if len(set(map(type, values)) - {type(None)}) > 1:
        values = [None if cell is None else _shown(cell) for cell in values]
    return contiguous(pa.array(values))


def _shown(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
