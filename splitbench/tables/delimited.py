"""CSV and its relatives. No column's type is guessed, since that ruins ids."""

import contextlib
import csv
import itertools
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.csv

from splitbench.contract.errors import InputError
from splitbench.tables import sheets
from splitbench.tables.files import File, reading
from splitbench.tables.names import is_total
from splitbench.tables.sources import Batch, Source, contiguous, row_numbers

#: A file up to this many bytes is held as text. A larger one is read on every pass.
SMALL = 16 << 20

_MOST_AT_ONCE = 1 << 30
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_SEPARATORS = "\t;|,"


@attrs.frozen(eq=False, kw_only=True)
class Delimited(Source):
    """A text file whose data starts after ``skip`` lines, at row number ``first``."""

    file: File
    separator: str
    encoding: str
    skip: int
    first: int
    #: A row of totals is noted once a pass has reached it.
    notes: set[str] = attrs.field(factory=set, repr=False)

    def batches(self, columns: Sequence[int], size: int) -> Iterator[Batch]:
        for cells, row in sheets.without_total(self.name, self._blocks, self.notes):
            for start in range(0, len(row), size):
                part = slice(start, start + size)
                yield [cells[position][part] for position in columns], row[part]

    def whole(self, columns: Sequence[int], numbers: Collection[int]) -> Iterator[Batch]:
        """Read on every core if each line is one row, and none is empty or a total."""
        with reading(self.name), self.file.stream() as stream, ThreadPoolExecutor(1) as pool:
            plain = self.encoding == "utf_8" and self.file.is_local and stream.seekable()
            if plain and columns and self.file.size <= _MOST_AT_ONCE:
                surveyed = pool.submit(_count_lines, stream)
                cells, (lines, last) = self._in_parallel(columns, numbers), surveyed.result()
                if (
                    cells
                    and len(cells[0]) == lines - self.skip
                    and not any(is_total(cell.strip('" ')) for cell in last.split(self.separator))
                    and sheets.filled_rows(cells).all()
                ):
                    return iter([(cells, row_numbers(self.first, len(cells[0])))])
        return super().whole(columns, numbers)

    def _in_parallel(self, columns: Sequence[int], numbers: Collection[int]) -> list[pa.Array]:
        """Return the columns, or none if a line is irregular. Numbers that fail come as text."""
        mark = self.notation.mark or "." * self.notation.point_by_default
        types = {str(k): pa.float64() if mark and k in numbers else pa.string() for k in columns}
        try:
            with self.file.open() as file:
                table = pyarrow.csv.read_csv(
                    file,
                    pyarrow.csv.ReadOptions(column_names=self._names, skip_rows=self.skip),
                    pyarrow.csv.ParseOptions(delimiter=self.separator),
                    _conversion(types, decimal_point=mark or "."),
                )
        except pa.ArrowInvalid as error:
            failed = {k for k in numbers if f"column #{k}:" in str(error)}
            return self._in_parallel(columns, {*numbers} - failed) if failed else []
        return [contiguous(table[str(position)]) for position in columns]

    @property
    def _names(self) -> list[str]:
        return [str(position) for position in range(len(self.header))]

    def _blocks(self) -> Iterator[Batch]:
        with reading(self.name), contextlib.ExitStack() as stack:
            stream = self.file.stream()
            if self.encoding != "utf_8" or self.file.member:
                # Arrow would transcode or unzip in a thread, which hangs Python if left midway.
                folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
                copy = Path(stack.enter_context(folder), "utf-8.csv")
                with stream as raw, copy.open("wb") as file:
                    stream = pa.OSFile(str(copy))
                    with contextlib.suppress(OSError):
                        copy.unlink()  # so that no row outlives a process that is killed
                    text = pa.transcoding_input_stream(raw, self.encoding, "utf-8")
                    shutil.copyfileobj(text, file)
            yield from self.parse(stream)

    def parse(self, stream: pa.NativeFile, block: int = 4 << 20) -> Iterator[Batch]:
        """Yield every column of the rows that are not empty."""
        names = self._names
        blank: list[int] = []
        ragged: list[pyarrow.csv.InvalidRow] = []

        def misfit(line: pyarrow.csv.InvalidRow) -> str:
            label = line.text.rpartition(self.separator)[2].strip('" ')
            number = line.number - self.skip - 1
            if line.actual_columns == len(names) + 1 and is_total(label):  # as GA4 writes it
                self.notes.add(sheets.total_note(self.name, self.first + number, label))
            elif line.text.strip(f" \t\x1a{self.separator}"):
                ragged.append(line)
                return "error"
            blank.append(number - len(blank))
            return "skip"

        try:
            reader = pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    column_names=names, skip_rows=self.skip, use_threads=False, block_size=block
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=misfit,
                ),
                _conversion(dict.fromkeys(names, pa.string())),
            )
            done, last, end = 0, "", 0
            for batch in reader:
                index = np.arange(done, done + len(batch))
                row = self.first + index + np.searchsorted(blank, index, side="right")
                done += len(batch)
                if len(batch):
                    last, end = batch.columns[-1][-1].as_py() or "", row[-1]
                filled = sheets.filled_rows(batch.columns)
                if not filled.all():
                    batch, row = batch.filter(filled), row[filled]
                yield batch.columns, row
        except pa.ArrowInvalid as error:
            if "UTF8" in str(error):
                raise InputError(f"{self.name} is only partly UTF-8. Save it as UTF-8.") from error
            if not ragged:
                raise
            line = ragged[0]
            raise InputError(
                f"{self.name}, row {self.first + line.number - self.skip - 1}: expected "
                f"{line.expected_columns} cells, as in the header, but found "
                f"{line.actual_columns} in {line.text[:80]!r}. Remove the row if it is not data, "
                f"and put quotes around any value that holds {self.separator!r}."
            ) from error
        if last.endswith(("\n", "\r")) and self.separator in last:
            raise InputError(f"{self.name}, row {end}: a quote opens and is never closed.")


def _conversion(types: dict[str, pa.DataType], **more: str) -> pyarrow.csv.ConvertOptions:
    return pyarrow.csv.ConvertOptions(
        include_columns=types,
        column_types=types,
        null_values=[""],
        strings_can_be_null=True,
        **more,
    )


def _count_lines(file: pa.NativeFile) -> tuple[int, str]:
    """Return how many lines a file has, up to the last that is not empty; and that line."""
    block, ends = np.empty(1 << 18, np.uint8), 0
    while size := file.readinto(block):
        ends += int(np.count_nonzero(block[:size] == ord("\n")))
    tail = file.read_at(len(block), max(file.size() - len(block), 0)).decode(errors="replace")
    kept = tail.rstrip("\r\n")
    return ends - tail.count("\n", len(kept)) + 1, kept.rpartition("\n")[2]


def open_delimited(file: File, text: str, encoding: str, streamed: bool) -> Source:
    """Find the header in a file's text, and hold its rows unless that is only its beginning."""
    name = file.name
    if re.match(r"\s*<[!?a-z]+[ >]\s*[<a-z]", text, re.IGNORECASE):
        raise InputError(f"{name} looks like HTML. Save it as CSV, Excel or Parquet.")
    lines = [line[0] for line in itertools.islice(_LINE.finditer(text), sheets.HEAD_ROWS)]
    try:
        fits = {choice: _regularity(_head(lines, choice)[0]) for choice in _SEPARATORS}
        separator = max(fits, key=fits.__getitem__) if any(fits.values()) else " "
        head, ends = _head((line[0] for line in _LINE.finditer(text)), separator)
    except csv.Error as error:
        raise InputError(f"Cannot read {name} as CSV: {error}. Is a quote left open?") from error
    top = sheets.find_header(head, name)
    header, body = [cell.strip() for cell in head[top]], [row for row in head[top + 1 :] if row]
    if body and all(row[len(header) :] == [""] for row in body):
        header.append("")  # each row but the header ends with a separator
    source = Delimited(
        name=name,
        header=tuple(header),
        notation=sheets.notation_of(body, point_by_default=separator != ";"),
        file=file,
        separator=separator,
        encoding=encoding,
        skip=ends[top],
        first=top + 2,
    )
    if streamed:
        return source
    data = (text if text.endswith("\n") else f"{text}\n").encode()
    with reading(name):
        return sheets.in_memory(source, list(source.parse(pa.BufferReader(data), 64 << 20)))


def _head(lines: Iterable[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """Return the first rows, and how many lines have passed at the end of each."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    found = [(row, reader.line_num) for row in itertools.islice(reader, sheets.HEAD_ROWS)]
    return [row for row, _ in found], [end for _, end in found]


def _regularity(head: list[list[str]]) -> int:
    """Count the rows that share the commonest width above one."""
    return max(Counter(len(row) for row in head if len(row) > 1).values(), default=0)
