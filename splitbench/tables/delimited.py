"""CSV and its relatives. Every cell is read as text, since a guess at types ruins ids."""

import codecs
import contextlib
import csv
import io
import itertools
import math
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs
import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.csv

from splitbench.contract.errors import InputError
from splitbench.tables import sheets
from splitbench.tables.sources import Batch, Memory, Source, contiguous, reading

#: A file up to this many bytes is read at once. A larger one is streamed on every pass.
SMALL = 16 << 20

_HEAD_BYTES = 1 << 20
_TAIL_BYTES = 1 << 16
_SEPARATORS = "\t;|,"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@attrs.frozen(eq=False, kw_only=True)
class Delimited(Source):
    """A text file whose data starts ``offset`` bytes in, at row number ``first``.

    ``total`` is the number of a last row of totals, which is left out.
    """

    separator: str
    encoding: str
    offset: int
    first: int
    total: int | None = None

    def batches(self, columns: Sequence[int], size: int) -> Iterator[Batch]:
        with reading(self.name), self._in_utf8() as path:
            stream = pa.input_stream(path)
            stream.read(self.offset)
            for cells, row in self.parse(stream):
                count = len(row) - int(self.total in row[-1:].tolist())
                for start in range(0, count, size):
                    part = slice(start, min(start + size, count))
                    yield [cells[position][part] for position in columns], row[part]

    @contextlib.contextmanager
    def _in_utf8(self) -> Iterator[Path | None]:
        if codecs.lookup(self.encoding).name == "utf-8":
            yield self.path
            return
        # Arrow can transcode as it reads, but in a thread that hangs Python if it is left midway.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            copy = Path(folder, "utf-8.csv")
            with pa.input_stream(self.path) as raw, copy.open("wb") as file:
                shutil.copyfileobj(pa.transcoding_input_stream(raw, self.encoding, "utf-8"), file)
            yield copy

    def parse(self, stream: pa.NativeFile, block: int = 4 << 20) -> Iterator[Batch]:
        """Yield every column of the rows that are not empty."""
        names = [str(position) for position in range(len(self.header))]
        blank: list[int] = []
        ragged: list[pyarrow.csv.InvalidRow] = []

        def misfit(line: pyarrow.csv.InvalidRow) -> str:
            if line.text.strip(f" \t\x1a{self.separator}"):
                ragged.append(line)
                return "error"
            blank.append(line.number - 1 - len(blank))
            return "skip"

        try:
            reader = pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=block),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=misfit,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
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
                f"{self.name}, row {self.first + line.number - 1}: expected "
                f"{line.expected_columns} cells, as in the header, but found "
                f"{line.actual_columns} in {line.text[:80]!r}. Remove the row if it is not data, "
                f"and put quotes around any value that holds {self.separator!r}."
            ) from error
        if last.endswith(("\n", "\r")) and self.separator in last:
            raise InputError(f"{self.name}, row {end}: a quote opens and is never closed.")


def open_delimited(path: Path, hold: bool = True) -> Source:
    """Find a file's header. If it is small and ``hold`` allows, read its rows as well."""
    name = str(path)
    with reading(name), pa.input_stream(path) if path.is_file() else path.open("rb") as file:
        small = hold and path.stat().st_size < SMALL
        most = -1 if not path.is_file() else SMALL if small else min(SMALL, _HEAD_BYTES)
        data = file.read(most)
    complete = len(data) != most
    if not complete:  # cut at a line end, and at a whole UTF-16 character
        end = max(data.rfind(b"\n"), data.rfind(b"\r"), 0)
        data = data[: end // 2 * 2 if data[:2] in (b"\xff\xfe", b"\xfe\xff") else end]
    # Left to rank them, the library can prefer cp1252 for valid UTF-8 that is mostly digits.
    fitting = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    decoded = min(fitting, key=lambda match: match.encoding == "cp1252", default=None)
    text = str(decoded)
    if decoded is None or text[:1000].count("\0") > len(text[:1000]) / 3:
        raise InputError(f"Cannot read {name} as text. Save it as CSV in UTF-8, Excel or Parquet.")
    if re.match(r'\s*(\[\s*)?\{\s*"|\s*<[!?a-z]+[ >]\s*[<a-z]', text, re.IGNORECASE):
        raise InputError(f"{name} looks like JSON or HTML. Save it as CSV, Excel or Parquet.")

    lines = io.StringIO(text[:_HEAD_BYTES], newline="").readlines()
    try:
        separator = max(_SEPARATORS, key=lambda choice: _regularity(_head(lines, choice)[0]))
        if not _regularity(_head(lines, separator)[0]):
            separator = " "
        head, ends = _head(lines, separator)
    except csv.Error as error:
        raise InputError(f"Cannot read {name} as CSV: {error}. Is a quote left open?") from error
    top = sheets.find_header(head, name)
    header, body = [cell.strip() for cell in head[top]], [row for row in head[top + 1 :] if row]
    if body and all(row[len(header) :] == [""] for row in body):
        header.append("")  # each row but the header ends with a separator
    start = len("".join(lines[: ends[top]]).encode())
    source = Delimited(
        name=name,
        header=tuple(header),
        notation=sheets.notation_of(body, point_by_default=separator != ";"),
        path=path.absolute(),
        separator=separator,
        encoding=decoded.encoding,
        offset=start + 3 * (decoded.bom and decoded.encoding == "utf_8"),
        first=top + 2,
    )
    return _in_memory(source, text.encode()[start:]) if complete else _streamed(source)


def _streamed(source: Delimited) -> Delimited:
    """Leave out a row of totals, as for a file in memory."""
    with reading(source.name), pa.input_stream(source.path) as file:
        if file.seekable():
            file.seek(max(file.size() - _TAIL_BYTES, 0))
        tail = b""
        while block := file.read(_HEAD_BYTES):
            tail = (tail + block[-_TAIL_BYTES:])[-_TAIL_BYTES:]
    # The labels of totals are ASCII, which every encoding here spells alike but for zero bytes.
    lines = tail.replace(b"\0", b"").splitlines()
    filled = [line for line in lines if line.strip(f" \t\x1a{source.separator}".encode())]
    last = csv.reader((line.decode("latin-1") for line in filled[-1:]), delimiter=source.separator)
    found = sheets.find_total(source, next(last, []))
    return source if found is None else attrs.evolve(source, total=found[0], notes=(found[1],))


def _head(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """Return the first rows, and how many lines have passed at the end of each."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    found = [(row, reader.line_num) for row in itertools.islice(reader, sheets.HEAD_ROWS)]
    return [row for row, _ in found], [end for _, end in found]


def _regularity(head: list[list[str]]) -> int:
    """Count the rows that share the commonest width above one."""
    return max(Counter(len(row) for row in head if len(row) > 1).values(), default=0)


def _in_memory(source: Delimited, body: bytes) -> Memory:
    with reading(source.name):
        parts = list(source.parse(pa.BufferReader(body + b"\n"), block=len(body) + 1))
    columns = [
        contiguous(pa.chunked_array([cells[position] for cells, _ in parts], pa.string()))
        for position in range(len(source.header))
    ]
    shared = {field.name: getattr(source, field.name) for field in attrs.fields(Source)}
    row = np.concatenate([row for _, row in parts])
    return sheets.without_total(Memory(**shared, data=sheets.as_table(columns), row=row))
