"""Rows that have been read, and their conversion by role."""

import contextlib
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

import attrs
import numpy as np
import pyarrow as pa

from splitbench.contract.arrays import Array, Floats, Integers
from splitbench.contract.errors import InputError
from splitbench.tables.dates import to_dates
from splitbench.tables.labels import Labels, as_text
from splitbench.tables.names import spelling
from splitbench.tables.numbers import BadCell, has_codes, signs, to_numbers
from splitbench.tables.sources import Source


@attrs.frozen(eq=False)
class Chunk:
    """Rows of one source: unconverted columns by name, and the rows' numbers."""

    source: Source
    columns: Mapping[str, pa.Array]
    row: Integers

    def filter(self, kept: Array) -> "Chunk":
        mask = pa.array(kept)
        columns = {name: cells.filter(mask) for name, cells in self.columns.items()}
        return Chunk(self.source, columns, self.row[kept])


@attrs.frozen(eq=False, slots=False)
class Rows:
    """Some columns of a table. A conversion that fails names the file, row, column and value.

    Attributes
    ----------
    filtered
        How many rows the table's conditions removed from among these.
    """

    chunks: tuple[Chunk, ...]
    date_order: str | None = None
    filtered: int = 0

    def __len__(self) -> int:
        return sum(len(chunk.row) for chunk in self.chunks)

    @cached_property
    def row(self) -> Integers:
        """Each row's number: a spreadsheet's for CSV and Excel, and otherwise counted from 1."""
        return _joined([chunk.row for chunk in self.chunks])

    def numbers(self, column: str, *, whole: bool = False) -> Floats:
        """Return floats, NaN where missing. Do not write to them: they may be the caller's own.

        ``whole`` says that the column holds counts, so that 1,234 and 1.234 are both 1234.
        """

        def convert(chunk: Chunk, start: int) -> Floats:
            try:
                return to_numbers(chunk.columns[column], chunk.source.notation, whole)
            except BadCell as bad:
                raise self.error(start + bad.index, column, bad.problem) from None

        starts = itertools.accumulate((len(chunk.row) for chunk in self.chunks), initial=0)
        return _joined(list(map(convert, self.chunks, starts)))

    def signs(self, column: str) -> Array:
        """Return the currency or percent sign of each cell of numbers, or ``""``."""
        return _joined([signs(chunk.columns[column]) for chunk in self.chunks])

    def labels(self, column: str) -> Labels:
        """Return the column as text, so that the id 058875 keeps its zero."""
        cells = [chunk.columns[column] for chunk in self.chunks]
        if any(pa.types.is_nested(part.type) for part in cells):
            raise self.error(0, column, "is a list or a record, and not a name")
        return Labels.of(cells)

    def flags(self, column: str, true: Iterable[str] = (), false: Iterable[str] = ()) -> Floats:
        """Return 1 for yes, 0 for no and NaN if empty, given any further words for the two."""
        meaning = dict.fromkeys(("true", "t", "yes", "y", "1", *true), 1.0)
        meaning |= dict.fromkeys(("false", "f", "no", "n", "0", *false), 0.0)
        labels = self.labels(column).without_na()
        known = [meaning.get(spelling(name), -1.0) for name in labels.names]
        flags: Floats = np.array([*known, np.nan])[labels.codes]
        self.refuse(flags < 0, column, "is neither true nor false")
        return flags

    def dates(self, column: str) -> Array:
        """Return ``datetime64[s]`` by the local clock, NaT where missing."""
        labels = self.labels(column)
        try:
            dates = to_dates(labels.names, self.date_order)
        except BadCell as bad:
            raise self.error(
                int(np.argmax(labels.codes == bad.index)), column, bad.problem
            ) from None
        each: Array = np.append(dates, np.datetime64("NaT", "s"))[labels.codes]
        return each

    def ordered(self, column: str) -> Array:
        """Return a column that holds numbers or dates, as whichever it is."""
        failures = []
        for convert in (self.numbers, self.dates):
            try:
                return convert(column)
            except InputError as error:
                failures.append(error)
        first = self.labels(column).names[0]
        raise failures[bool(re.search(r"\d[-/.].*\d[-/.]\d|[A-Za-z]{3}.*\d{4}", first))]

    def values(self, column: str) -> Array:
        """Return a column that has no role: as numbers, as dates, or else as text."""
        if not any(has_codes(chunk.columns[column]) for chunk in self.chunks):
            with contextlib.suppress(InputError):
                values = self.ordered(column)
                # Words such as "none" alone are text, and not missing numbers.
                if not np.isnan(values).all() or not len(self.labels(column).names):
                    return values
        return self.labels(column).text()

    def filter(self, kept: Array) -> "Rows":
        """Return the rows where ``kept`` is true."""
        if kept.all():
            return self
        chunks = (chunk.filter(mask) for chunk, mask in self._by_chunk(kept))
        return attrs.evolve(self, chunks=tuple(chunks))

    def relabelled(self, column: str, labels: Labels) -> "Rows":
        """Return the rows with other text in a column."""
        chunks = (
            attrs.evolve(chunk, columns={**chunk.columns, column: pa.array(text, pa.string())})
            for chunk, text in self._by_chunk(labels.text())
        )
        return attrs.evolve(self, chunks=tuple(chunks))

    def place(self, index: int) -> str:
        """Say where a row is, such as ``tests.csv, row 12``."""
        chunk, offset = self._locate(index)
        return f"{chunk.source.name}, row {chunk.row[offset]}"

    def short_place(self, index: int) -> str:
        """Say where a row is, without the file if there is only one."""
        if self.chunks[0].source is not self.chunks[-1].source:
            return self.place(index)
        return f"row {self.row[index]}"

    def error(self, index: int, column: str, problem: str) -> InputError:
        """Return the error for one cell. ``problem`` follows its value: ``"is negative"``."""
        chunk, offset = self._locate(index)
        value = as_text(chunk.columns[column][offset : offset + 1])[0].as_py()
        shown = "an empty cell" if value is None else repr(value[:60])
        end = "" if problem.endswith((".", ",", "?")) else "."
        return InputError(f"{self.place(index)}, column {column!r}: {shown} {problem}{end}")

    def refuse(self, bad: Array, column: str, problem: str) -> None:
        """Raise the error for the first row where ``bad`` is true, if there is one."""
        if bad.any():
            raise self.error(int(np.argmax(bad)), column, problem)

    def _by_chunk(self, values: Array) -> Iterator[tuple[Chunk, Array]]:
        ends = np.cumsum([len(chunk.row) for chunk in self.chunks])
        return zip(self.chunks, np.split(values, ends[:-1]), strict=True)

    def _locate(self, index: int) -> tuple[Chunk, int]:
        for chunk in self.chunks:
            if index < len(chunk.row):
                break
            index -= len(chunk.row)
        return chunk, int(index)


def _joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
