"""Tables and queries in databases, through Ibis. Nothing is ever written to one."""

import contextlib
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import unquote

import attrs
import duckdb
import ibis
import numpy as np
import pandas as pd
import pyarrow as pa
import sqlglot
from ibis.common.exceptions import IbisError, TableNotFound
from sqlglot import exp

from splitbench.contract.errors import InputError, unknown_name
from splitbench.phrases import listing
from splitbench.storage.urls import Url, answering
from splitbench.tables.labels import as_text
from splitbench.tables.names import alike
from splitbench.tables.rows import Chunk, Rows
from splitbench.tables.sources import Batch, Source, contiguous, from_series

T = TypeVar("T")

_FETCH_ROWS = 100_000


@attrs.frozen(eq=False, kw_only=True)
class Relation(Source):
    """A table or query in a database. It is connected to only while it is read.

    Attributes
    ----------
    database
        A URL, a file's ``(backend, path)``, or the caller's Ibis connection or table.
    """

    database: Any = attrs.field(repr=False)
    table: str | None = None
    query: str | None = None
    is_database = True

    @classmethod
    def open(cls, name: str, database: Any, table: str | None, query: str | None) -> Self:
        if table and query:
            raise InputError("Give --table or --query, not both.")
        if hasattr(database, "get_backend") and (table or query):
            raise InputError("An Ibis table takes no table or query. Pass its connection instead.")
        name += f", table {table}" if table else ", query" if query else ""
        relation = cls(name=name, header=(), database=database, table=table, query=query)
        with relation.connected() as expression:
            return attrs.evolve(relation, header=tuple(expression.columns))

    @contextlib.contextmanager
    def connected(self) -> Iterator[Any]:
        """Yield it as an Ibis table. What the database raises meanwhile becomes a message."""
        url = self.database if isinstance(self.database, Url) else None
        with answering(self.name, url), contextlib.ExitStack() as stack:
            backend = self.database
            if isinstance(backend, Url | tuple):
                backend = _connect(backend)
                stack.callback(backend.disconnect)
            if hasattr(backend, "get_backend"):
                yield backend
            else:
                yield _query(backend, self.query) if self.query else self._table(backend)

    def _table(self, backend: Any) -> Any:
        if self.table:
            *schema, name = self.table.split(".")
            with contextlib.suppress(TableNotFound):
                place = tuple(schema) if schema[1:] else next(iter(schema), None)
                return backend.table(name, database=place)
        known = _tables_of(backend)
        if len(found := alike(self.table, known) if self.table else known) == 1:
            return backend.table(found[0])
        if self.table:
            raise unknown_name(
                f"table in {self.name.rpartition(', table ')[0]}:", self.table, known
            )
        has = f"the tables {listing(known)}" if known else "no table in its default schema"
        raise InputError(f"{self.name} has {has}. Choose with --table NAME or --query SQL.")

    def batches(self, columns: Sequence[int], size: int) -> Iterator[Batch]:
        with self.connected() as table:
            chosen = {
                f"c{k}": portable(table[self.header[c]]) for k, c in enumerate(columns or [0])
            }
            first = 1
            for cells in _fetch(table.select(**chosen), min(size, _FETCH_ROWS), streamed=True):
                yield cells[: len(columns)], np.arange(first, first + len(cells[0]))
                first += len(cells[0])

    def fetch(self, answer: Any) -> Rows:
        """Return all that a query answers, while connected."""
        parts = self.consume(answer, list)
        columns = [_joined(cells) for cells in zip(*parts, strict=True)]
        row = np.arange(1, len(columns[0]) + 1) if columns else np.empty(0, np.int64)
        return Rows((Chunk(self, dict(zip(answer.columns, columns, strict=False)), row),))

    def consume(self, answer: Any, reader: Callable[[Iterator[list[pa.Array]]], T]) -> T:
        """Return what ``reader`` makes of an answer's columns, part by part. It may start over."""
        if isinstance(self.database, tuple) and self.database[0] == "duckdb":
            # It runs in this process, and would keep every block that it reads, unless held short.
            own = ibis.get_backend(answer).con
            own.execute("SET memory_limit = '160MB'; SET temp_directory = ''")
            with contextlib.ExitStack() as stack:
                stack.callback(own.execute, "RESET memory_limit; RESET temp_directory")
                with contextlib.suppress(duckdb.OutOfMemoryException, OSError):
                    return reader(_fetch(answer, _FETCH_ROWS, streamed=False))
        return reader(_fetch(answer, _FETCH_ROWS, streamed=False))


def _joined(parts: Sequence[pa.Array]) -> pa.Array:
    filled = [part for part in parts if part.null_count < len(part)] or parts
    if len({part.type for part in filled}) > 1:
        return pa.concat_arrays(list(map(as_text, parts)))
    return pa.concat_arrays([part.cast(filled[0].type) for part in parts])


def portable(column: Any) -> Any:
    """Return a column in a type that every driver hands over: any but the plain ones as text."""
    kind = column.type()
    if kind.is_decimal() and kind.scale != 0:
        return column.cast("float64")
    plain = kind.is_string() or kind.is_date() or kind.is_timestamp() or kind.is_null()
    plain = plain or kind.is_boolean() or kind.is_integer() or kind.is_floating()
    return column if plain or dialect(column) == "sqlite" else column.cast("string")


def dialect(expression: Any) -> str:
    """Name the backend of an expression, if it has one."""
    try:
        return str(ibis.get_backend(expression).name)
    except IbisError:
        return ""


def _fetch(table: Any, size: int, streamed: bool) -> Iterator[list[pa.Array]]:
    """Yield a query's columns, ``size`` rows at a time."""
    backend = ibis.get_backend(table) if dialect(table) else ibis.get_backend()
    with contextlib.ExitStack() as stack:
        # Ibis would force SQLite's cells to their column's type, which they need not have. And it
        # streams from PostgreSQL through a cursor, for which no parallel query is planned.
        if backend.name == "sqlite" or (backend.name == "postgres" and not streamed):
            table.limit(0).to_pyarrow()  # which registers the functions that the query calls
            if backend.name == "postgres":
                stack.enter_context(backend.con.transaction())
            cursor = stack.enter_context(
                contextlib.closing(backend.raw_sql(backend.compile(table)))
            )
            while rows := cursor.fetchmany(size):
                frame = pd.DataFrame(rows, dtype=object)
                yield [contiguous(from_series(frame[position])) for position in frame]
            return
        if backend.name == "duckdb":  # Ibis 12 streams by a method that DuckDB 2 lacks
            table.limit(0).to_pyarrow()
            reader = pa.RecordBatchReader.from_stream(backend.con.sql(backend.compile(table)))
        else:
            reader = table.to_pyarrow_batches(chunk_size=size, limit=None)
        for batch in stack.enter_context(reader):
            for start in range(0, len(batch), size):
                yield [contiguous(column[start : start + size]) for column in batch.columns]


def _tables_of(backend: Any) -> list[str]:
    if backend.name == "duckdb":  # as for streaming
        return [name for [name] in backend.con.sql("SHOW TABLES").fetchall()]
    return list(backend.list_tables())


def _connect(database: Url | tuple[str, str]) -> Any:
    """Connect, so that nothing can be written wherever the database can enforce that."""
    kind, path = (
        (database.scheme, unquote(database.place)) if isinstance(database, Url) else database
    )
    if kind == "sqlite":
        address = f"{Path(path).absolute().as_uri()}?mode=ro"
        return ibis.sqlite.from_connection(sqlite3.connect(address, uri=True))
    if kind == "duckdb":
        backend = ibis.duckdb.connect(path, read_only=True, autoinstall_known_extensions=False)
        backend.con.execute("SET enable_progress_bar = false")  # it would go to standard output
        return backend
    assert isinstance(database, Url)
    kind = kind.partition("+")[0]  # SQLAlchemy's URLs also name a driver
    try:
        backend = ibis.connect(attrs.evolve(database, scheme=kind).revealed())
    except ImportError:
        driver = kind.replace("postgresql", "postgres")
        raise InputError(f"{database} needs a driver: install ibis-framework[{driver}].") from None
    if backend.name == "postgres":
        backend.con.read_only = True
    return backend


def _query(backend: Any, sql: str) -> Any:
    """Return the table of one statement that only reads."""
    parsed = [s for s in sqlglot.parse(sql, backend.dialect) if s and s.key != "semicolon"]
    writes = (exp.DML, exp.DDL, exp.Into, exp.Lock, exp.Command)
    if len(parsed) != 1 or not isinstance(parsed[0], exp.Query) or parsed[0].find(*writes):
        raise InputError("--query must be one SELECT statement, since splitbench only reads.")
    sql = parsed[0].sql(backend.dialect, comments=False)
    if backend.name == "duckdb":  # as for streaming
        described = backend.con.sql(sql)
        names, types = described.columns, list(map(str, described.types))
    elif backend.name == "postgres":  # Ibis would create a view, which a read-only session refuses
        with backend.con.transaction():
            columns = backend.con.execute(f"SELECT * FROM ({sql}) AS q LIMIT 0").description
            names, spell = [column.name for column in columns], "SELECT format_type(%s, NULL)"
            types = [backend.con.execute(spell, [c.type_code]).fetchone()[0] for c in columns]
    else:
        return backend.sql(sql)
    kinds = map(backend.compiler.type_mapper.from_string, types)
    return backend.sql(sql, schema=list(zip(names, kinds, strict=True)))
