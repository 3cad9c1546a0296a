"""Tables and queries in databases, through Ibis. Nothing is ever written to one."""

import contextlib
import importlib.util
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa

from splitbench.contract.errors import InputError, unknown_name
from splitbench.storage.urls import Url, answering
from splitbench.tables.names import alike, listing
from splitbench.tables.sources import Batch, Source, contiguous, from_series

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
        if importlib.util.find_spec("ibis") is None:
            raise InputError(
                f"{name} is a database, which needs the extra sql: install splitbench[sql]."
            )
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
        from ibis.common.exceptions import TableNotFound

        if self.table:
            *schema, name = self.table.split(".")
            with contextlib.suppress(TableNotFound):
                place = tuple(schema) if schema[1:] else next(iter(schema), None)
                return backend.table(name, database=place)
        known = backend.list_tables()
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
            for cells in _fetch(table.select(**chosen), min(size, _FETCH_ROWS)):
                yield cells[: len(columns)], np.arange(first, first + len(cells[0]))
                first += len(cells[0])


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
    from ibis.common.exceptions import IbisError

    try:
        return str(expression.get_backend().name)
    except IbisError:
        return ""


def _fetch(table: Any, size: int) -> Iterator[list[pa.Array]]:
    if dialect(table) != "sqlite":
        with table.to_pyarrow_batches(chunk_size=size, limit=None) as reader:
            yield from ([contiguous(c) for c in batch.columns] for batch in reader if len(batch))
        return
    # A cell of SQLite need not have its column's type, to which Ibis would force it.
    backend = table.get_backend()
    with contextlib.closing(backend.raw_sql(backend.compile(table))) as cursor:
        while rows := cursor.fetchmany(size):
            frame = pd.DataFrame(rows, dtype=object)
            yield [contiguous(from_series(frame[position])) for position in frame]


def _connect(database: Url | tuple[str, str]) -> Any:
    """Connect, so that nothing can be written wherever the database can enforce that."""
    import ibis

    kind, path = (
        (database.scheme, unquote(database.place)) if isinstance(database, Url) else database
    )
    if kind == "sqlite":
        address = f"{Path(path).absolute().as_uri()}?mode=ro"
        return ibis.sqlite.from_connection(sqlite3.connect(address, uri=True))
    if kind == "duckdb":
        return ibis.duckdb.connect(path, read_only=True, autoinstall_known_extensions=False)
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
    import sqlglot
    from sqlglot import exp

    parsed = [s for s in sqlglot.parse(sql, backend.dialect) if s and s.key != "semicolon"]
    writes = (exp.DML, exp.DDL, exp.Into, exp.Lock, exp.Command)
    if len(parsed) != 1 or not isinstance(parsed[0], exp.Query) or parsed[0].find(*writes):
        raise InputError("--query must be one SELECT statement, since splitbench only reads.")
    sql = parsed[0].sql(backend.dialect, comments=False)
    if backend.name != "postgres":
        return backend.sql(sql)
    # Ibis would learn the columns by creating a view, which a read-only session refuses.
    with backend.con.transaction():
        columns = backend.con.execute(f"SELECT * FROM ({sql}) AS q LIMIT 0").description
        names = "SELECT format_type(%s, NULL)"
        types = [backend.con.execute(names, [c.type_code]).fetchone()[0] for c in columns]
    kinds = map(backend.compiler.type_mapper.from_string, types)
    return backend.sql(sql, schema=list(zip((c.name for c in columns), kinds, strict=True)))
