"""Where rows come from: Parquet files, and tables in memory."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, ClassVar, Self

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa

from splitbench.contract.arrays import Integers, indices
from splitbench.contract.errors import InputError
from splitbench.tables.files import File, reading
from splitbench.tables.numbers import Notation

#: Some columns of consecutive rows, and those rows' numbers as the user counts them.
Batch = tuple[list[pa.Array], Integers]


@attrs.frozen(eq=False, kw_only=True)
class Source:
    """One file, or one table in memory. It holds no open handle, so it can be pickled.

    Attributes
    ----------
    name
        What messages call it.
    header
        The names of its columns, in order.
    constants
        Columns that its path supplies: the file's name, and folders such as ``year=2024``.
    """

    name: str
    header: tuple[str, ...]
    constants: dict[str, str | None] = attrs.field(factory=dict)
    notation: Notation = attrs.field(factory=Notation)
    notes: Collection[str] = ()
    file: File | None = None
    is_database: ClassVar[bool] = False

    def batches(self, columns: Sequence[int], size: int) -> Iterator[Batch]:
        """Yield the columns at these positions, about ``size`` rows at a time."""
        raise NotImplementedError

    def whole(self, columns: Sequence[int], numbers: Collection[int]) -> Iterator[Batch]:
        """Yield the same for a reader that keeps them all. ``numbers`` need not come as text."""
        return self.batches(columns, 1 << 24)

    def pieces(self) -> list[Self]:
        """Return parts that can be read apart and together hold every row."""
        return [self]

    def count(self) -> int | None:
        """Return the number of rows, where that needs no reading."""
        return None


@attrs.frozen(eq=False, kw_only=True)
class Memory(Source):
    """An Arrow table or a DataFrame, whose columns are converted only when they are read."""

    data: Any
    row: Integers | None = None

    def batches(self, columns: Sequence[int], size: int) -> Iterator[Batch]:
        if isinstance(self.data, pd.DataFrame):
            whole = [from_series(self.data.iloc[:, position]) for position in columns]
        else:
            whole = [self.data.column(position) for position in columns]
        for start in range(0, len(self.data), size):
            stop = min(start + size, len(self.data))
            row = row_numbers(start + 1, stop - start) if self.row is None else self.row[start:stop]
            yield [contiguous(column[start:stop]) for column in whole], row

    def count(self) -> int:
        return len(self.data)


@attrs.frozen(eq=False, kw_only=True)
class Parquet(Source):
    """Row groups of a Parquet file, each as its index, its first row's number and its length."""

    file: File
    groups: tuple[tuple[int, int, int], ...]
    #: Text columns with few distinct values, which are quicker left encoded.
    repetitive: tuple[str, ...]

    @classmethod
    def open(cls, source: File) -> Source:
        import pyarrow.parquet as pq

        with reading(source.name), source.open() as opened, pq.ParquetFile(opened) as file:
            if source.member or source.data is not None:  # no worker could seek in it
                data = file.read(use_threads=False)
                return Memory(name=source.name, header=tuple(data.column_names), data=data)
            sizes = [file.metadata.row_group(g).num_rows for g in range(file.num_row_groups)]
            header = tuple(file.schema_arrow.names)
            stored = range(file.metadata.num_columns if sizes else 0)
            repetitive = tuple(
                column.path_in_schema
                for column in (file.metadata.row_group(0).column(i) for i in stored)
                if column.physical_type == "BYTE_ARRAY"
                and column.path_in_schema in header
                and column.total_uncompressed_size < 2 * column.num_values
            )
        firsts = np.cumsum([1, *sizes]).tolist()
        groups = tuple((g, firsts[g], size) for g, size in enumerate(sizes))
        return cls(
            name=source.name,
            header=header,
            file=source,
            groups=groups,
            repetitive=repetitive,
        )

    def batches(self, columns: Sequence[int], size: int) -> Iterator[Batch]:
        import pyarrow.parquet as pq

        if not self.groups:
            return
        names = [self.header[position] for position in columns]
        groups, first = [group[0] for group in self.groups], self.groups[0][1]
        size = max(min(size, self.count()), 1)
        # Without these two options Arrow holds on to every row group that it has read.
        options = {"pre_buffer": False, "buffer_size": 1 << 20}
        with (
            reading(self.name),
            self.file.open() as opened,
            pq.ParquetFile(opened, read_dictionary=self.repetitive, **options) as file,
        ):
            for batch in file.iter_batches(size, groups, list(dict.fromkeys(names))):
                yield [contiguous(batch[name]) for name in names], row_numbers(first, len(batch))
                first += len(batch)

    def pieces(self) -> list[Self]:
        return [attrs.evolve(self, groups=(group,)) for group in self.groups] or [self]

    def count(self) -> int:
        return sum(group[2] for group in self.groups)


def row_numbers(first: int, count: int) -> Integers:
    return indices(first + count)[first:] if first < count else np.arange(first, first + count)


def from_object(data: Any) -> Memory:
    """Wrap a pandas, Polars or Arrow table, or a dictionary of columns."""
    if isinstance(data, dict):
        try:
            data = pd.DataFrame(data)
        except ValueError as error:
            raise InputError(f"The dictionary of columns is not a table: {error}.") from error
    if isinstance(data, pd.DataFrame):
        named = [n for n in data.index.names if n is not None and n not in data.columns]
        data = data.reset_index(named) if named else data
        parts = [name if isinstance(name, tuple) else (name,) for name in data.columns]
        header = tuple(" ".join(map(str, name)).strip() for name in parts)
        return Memory(name="the table", header=header, data=data)
    if hasattr(data, "collect_schema") and hasattr(data, "collect"):
        data = data.collect()
    if not hasattr(data, "__arrow_c_stream__"):
        raise InputError(
            f"Cannot read a {type(data).__name__} as a table. Pass a path, a list of paths, "
            "or a pandas, Polars, Arrow or Ibis table."
        )
    with reading("the table"):
        data = pa.table(data)
    return Memory(name="the table", header=tuple(data.column_names), data=data)


def from_series(cells: pd.Series) -> pa.Array:
    """Convert a column to Arrow, as text if its cells are of several types."""
    # Arrow's own conversion looks at each cell for a gap, and holds the GIL meanwhile.
    if isinstance(cells.dtype, pd.CategoricalDtype):
        if (codes := cells.cat.codes.to_numpy()).min(initial=0) >= 0:
            names = contiguous(from_series(cells.cat.categories.to_series()))
            return pa.DictionaryArray.from_arrays(codes, names, safe=False)
    elif cells.dtype == np.float64 and not np.isnan(cells.to_numpy().min(initial=0)):
        return pa.array(cells.to_numpy())
    try:
        column = pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    else:
        if not isinstance(column.type, pa.BaseExtensionType):
            return column
    return pa.array([None if gap else str(c) for c, gap in zip(cells, cells.isna(), strict=True)])


def contiguous(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return one array, in a type that Arrow's functions accept."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if isinstance(column.type, pa.BaseExtensionType):
        return contiguous(column.storage)
    if pa.types.is_dictionary(column.type):
        return pa.DictionaryArray.from_arrays(
            column.indices, contiguous(column.dictionary), safe=False
        )
    if pa.types.is_string_view(column.type):
        return pa.array(column.to_numpy(zero_copy_only=False), pa.large_string())
    return column.cast(pa.large_string()) if pa.types.is_null(column.type) else column
